package self

import (
	"errors"
	"slices"
	"sync"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
)

// mailboxLimit is the backlog, in bytes, at which a mailbox is full.
const mailboxLimit = 1 << 20

var errClosed = errors.New("the peer has closed")

// A mailbox holds what other modules have left for one. Its lock is never held
// while another is taken.
type mailbox struct {
	waiting atomic.Bool // filling holds letters

	mu      sync.Mutex
	filling batch
	blocked []*module // those that were told that it is full
	// added holds the modules that the owner has ever added. To any other the
	// mailbox is full, since its frames would be dropped.
	added  map[*module]bool
	wake   btl.Sink // set while the owner is armed
	closed bool
}

type batch struct {
	letters []letter
	bytes   []byte // the headers and payloads, in order
}

// A letter is a frame, or without a header the news that its sender has room or
// has closed.
type letter struct {
	from            *module
	header, payload int // lengths
	closed          bool
}

// post leaves a letter. Only a frame can find the mailbox full.
func (b *mailbox) post(l letter, header, payload []byte) (btl.Result, error) {
	b.mu.Lock()
	switch {
	case b.closed:
		b.mu.Unlock()
		return btl.Full, errClosed
	case len(header) > 0 && (len(b.filling.bytes) >= mailboxLimit || !b.added[l.from]):
		if n := len(b.blocked); n == 0 || b.blocked[n-1] != l.from {
			b.blocked = append(b.blocked, l.from)
		}
		b.mu.Unlock()
		return btl.Full, nil
	}
	l.header, l.payload = len(header), len(payload)
	b.filling.letters = append(b.filling.letters, l)
	b.filling.bytes = append(append(b.filling.bytes, header...), payload...)
	b.waiting.Store(true)
	if b.wake != nil {
		// Under the lock, so that it cannot come after Close.
		b.wake.Wake()
		b.wake = nil
	}
	b.mu.Unlock()
	return btl.Copied, nil
}

// admit opens the mailbox to a module, and reports whether that waits for room.
func (b *mailbox) admit(m *module) (waits bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.added[m] = true
	return slices.Contains(b.blocked, m)
}

// take swaps the letters for an empty batch, and returns who waits for room.
func (b *mailbox) take(empty batch) (full batch, blocked []*module) {
	b.mu.Lock()
	defer b.mu.Unlock()
	full, blocked = b.filling, b.blocked
	b.filling, b.blocked, b.wake = empty, nil, nil
	b.waiting.Store(false)
	return full, blocked
}

func (b *mailbox) arm(sink btl.Sink) (busy bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.filling.letters) > 0 {
		return true
	}
	b.wake = sink
	return false
}

// close returns the modules that wait for room, and that the owner never added.
func (b *mailbox) close() (strangers []*module) {
	b.mu.Lock()
	defer b.mu.Unlock()
	strangers = slices.DeleteFunc(b.blocked, func(m *module) bool { return b.added[m] })
	b.closed, b.filling, b.blocked, b.wake = true, batch{}, nil, nil
	return strangers
}
