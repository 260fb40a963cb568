package control

import (
	"bufio"
	"io"
	"sync"
)

// An Outbox holds what waits to be written to a rank, so that one which does not
// read holds up no other. It is bounded by the cards and two notices for each
// process of the job, and shares those bytes with the other outboxes.
type Outbox struct {
	mu     sync.Mutex
	filled sync.Cond
	queue  [][]byte
	closed bool
}

// NewOutbox returns an empty Outbox.
func NewOutbox() *Outbox {
	o := new(Outbox)
	o.filled.L = &o.mu
	return o
}

// Send queues encoded messages, which must not change afterwards.
func (o *Outbox) Send(b []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed && len(b) > 0 {
		o.queue = append(o.queue, b)
		o.filled.Signal()
	}
}

// Close drops what waits, and all that is sent later.
func (o *Outbox) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed, o.queue = true, nil
	o.filled.Signal()
}

// Deliver writes until the outbox is closed or the rank stops listening.
func (o *Outbox) Deliver(to io.Writer) {
	defer o.Close()
	w := bufio.NewWriter(to)
	for batch := o.take(); batch != nil; batch = o.take() {
		for _, b := range batch {
			_, _ = w.Write(b) // Flush reports the error
		}
		if w.Flush() != nil {
			return
		}
	}
}

// take waits for something to write, and returns nil once the outbox is closed.
func (o *Outbox) take() (batch [][]byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) == 0 && !o.closed {
		o.filled.Wait()
	}
	batch, o.queue = o.queue, nil
	return batch
}
