package cut

import (
	"fmt"

	"github.com/railyard-mpi/railyard/pml/internal/pool"
)

// Capture calls save for each message, in the order in which they arrived, with the engine
// unlocked. It stops at the first error. The result lost says why a message could not be read,
// and saving is an error that save has returned.
func (c *Cut) Capture(save func(m Envelope, payload []byte) error) (lost, saving error) {
	var scratch []byte
	for i := range c.messages {
		m := &c.messages[i]
		if err := c.loss(m); err != nil {
			return err, nil
		}
		c.tracker.saved = max(c.tracker.saved, m.order)
		payload, held, err := c.read(m, &scratch)
		if err != nil {
			return err, nil
		}
		c.host.Unlock()
		err = save(m.Envelope, payload)
		c.host.Lock()
		if held != nil {
			held.Drop()
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// read returns a message's bytes, from where they lie if that is one piece. The caller drops
// held, if there is one, when it has finished with them.
func (c *Cut) read(m *message, scratch *[]byte) (payload []byte, held *Payload, err error) {
	if m.receive != nil {
		if buf, ok := m.receive.Bytes(); ok {
			return buf[:m.Size], nil, nil
		}
	}
	if p := c.tracker.absorbed[m.ref]; p != nil {
		p.users++
		return p.buf, p, nil
	}
	if len(*scratch) < m.Size {
		if *scratch, err = pool.Bytes(m.Size); err != nil {
			return nil, nil, fmt.Errorf("there is no room for %v: %w", m, err)
		}
	}
	payload = (*scratch)[:m.Size]
	if m.receive != nil {
		m.receive.Refill(payload)
	} else {
		c.tracker.store.Read(m.ref, payload)
	}
	return payload, nil, nil
}
