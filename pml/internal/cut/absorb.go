package cut

import (
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
)

// An Allocator provides memory for a payload, as pml.Room does. The nil Allocator is the Go heap.
type Allocator func(size int) (buf []byte, free func(), err error)

// A Payload is that of a stored message which lies in an Allocator: one that a cut has pulled from
// its sender, or that has come from a checkpoint.
type Payload struct {
	buf  []byte
	free func()
	// users counts its maker, its message, its pull and its readers.
	users int

	pulling bool
	message stored.Ref // 0 once the message has been freed
	// dst and done are of the receive that it met while it was being pulled.
	dst  []byte
	done func(error)
}

// NewPayload takes memory from an allocator. It is called with the engine unlocked, and Drop must follow.
func NewPayload(allocate Allocator, size int) (p *Payload, err error) {
	p = &Payload{users: 1}
	if allocate == nil || size == 0 {
		p.buf, err = pool.Bytes(size)
	} else {
		p.buf, p.free, err = allocate(size)
	}
	if err != nil {
		return nil, err
	}
	if len(p.buf) < size {
		p.Drop()
		return nil, errs.Invalid("the Room gave %d bytes when it was asked for %d", len(p.buf), size)
	}
	p.buf = p.buf[:size]
	return p, nil
}

// Bytes returns the memory.
func (p *Payload) Bytes() []byte { return p.buf }

// Drop ends one use of the payload. After the last, its memory goes back to its allocator.
func (p *Payload) Drop() {
	p.users--
	if p.users == 0 && p.free != nil {
		p.free()
	}
}

func (t *Tracker) adopt(r stored.Ref, p *Payload) {
	p.message = r
	p.users++
	t.absorbed[r] = p
}

// Restore stores a message from a checkpoint, as if it had just arrived.
func (t *Tracker) Restore(key match.Key, size int, signature uint32, p *Payload) stored.Ref {
	r, _ := t.store.Add(&match.Entry{Key: key, Size: uint64(size), Signature: signature, Flags: stored.Absorbed}, nil)
	t.adopt(r, p)
	t.Stored(r, 0)
	return r
}

// absorb starts to pull each message of the cut that has only been announced. Until then its
// sender can withdraw it, and it leaves the cut.
func (c *Cut) absorb(allocate Allocator) error {
	store := c.tracker.store
	for i := range c.messages {
		m := &c.messages[i]
		if m.receive != nil || !c.holds(m) || !store.Is(m.ref, stored.Announced) || store.Is(m.ref, stored.Orphaned) {
			continue
		}
		c.host.Unlock()
		p, err := NewPayload(allocate, m.Size)
		c.host.Lock()
		if err != nil {
			return fmt.Errorf("there is no room for %v: %w", m, err)
		}
		if !c.over() && c.holds(m) && !store.Is(m.ref, stored.Orphaned) {
			c.pull(m.ref, p)
		}
		p.Drop()
		if c.over() {
			return c.host.Thawed()
		}
	}
	c.messages = slices.DeleteFunc(c.messages, func(m message) bool {
		return m.receive == nil && !c.holds(&m) && m.Comm.Broken() == nil
	})
	return nil
}

// pull receives an announced message on its own behalf, so that it keeps its place in the
// queue. To the sender it is a receive like any other.
func (c *Cut) pull(r stored.Ref, p *Payload) {
	t := c.tracker
	offer := t.store.Offer(r)
	t.store.MakeAbsorbed(r)
	t.adopt(r, p)
	p.pulling = true
	p.users++
	c.host.Pull(r, p.buf, offer, func(err error) { t.pulled(p, err) })
}

func (t *Tracker) pulled(p *Payload, err error) {
	p.pulling = false
	switch {
	case p.done != nil:
		if err == nil {
			copy(p.dst, p.buf)
		}
		p.done(err)
	case err != nil && p.message != 0:
		t.store.At(p.message).Flags |= stored.Orphaned
	}
	p.Drop()
}

// Consume copies an absorbed message to the buffer of its receive, and calls done. That is at
// once, unless the message is still being pulled for a cut that was given up.
func (t *Tracker) Consume(r stored.Ref, dst []byte, done func(error)) {
	p := t.absorbed[r]
	if p.pulling {
		p.dst, p.done = dst, done
		return
	}
	copy(dst, p.buf)
	done(nil)
}
