package collective

import (
	"fmt"

	"github.com/railyard-mpi/railyard/internal/memory"
	"github.com/railyard-mpi/railyard/pml"
)

// A slot names one of the buffers that a collective may use at once.
type slot int

const (
	slotInbox  slot = iota // a message on its way to being combined or copied
	slotHigher             // a partial result
	slotLower              // another
	slotResult             // a result that has no place in the caller's buffers
	slots
)

const (
	// Buffers from this length on come from the engine, so that ranks on the
	// same node can copy to and from them directly.
	sharedScratch = 64 << 10
	// Longer ones are not kept from one collective to the next.
	keptScratch = 2 * pieceLength
)

// scratch is a group's working memory. It is kept while collectives follow
// each other, and released by the watchdog when they stop or the engine closes.
type scratch struct {
	bufs     [slots][]byte
	shared   [slots]bool
	oversize bool // some buffer is longer than keptScratch
}

// buffer returns n bytes, aligned for any type and holding anything. They
// replace what the slot gave out before.
func (c *call) buffer(s slot, n int) ([]byte, error) {
	if len(c.scratch.bufs[s]) < n {
		if err := c.grow(s, n); err != nil {
			return nil, err
		}
	}
	return c.scratch.bufs[s][:n], nil
}

func (c *call) grow(s slot, n int) error {
	m, e := &c.scratch, c.engine
	const cacheLine = 64
	n = max(n, min(2*len(m.bufs[s]), keptScratch))
	n = (n + cacheLine - 1) &^ (cacheLine - 1)
	m.free(e, s)
	m.oversize = m.oversize || n > keptScratch
	if n >= sharedScratch {
		if buf, err := e.Alloc(n); err == nil {
			m.bufs[s], m.shared[s] = buf, true
			return nil
		}
	}
	buf, err := memory.Make[byte](n)
	if err != nil {
		return fmt.Errorf("making scratch space: %w", err)
	}
	m.bufs[s] = buf
	return nil
}

// trim releases the memory if there is too much of it to keep.
func (m *scratch) trim(e *pml.Engine) {
	if m.oversize {
		m.release(e)
	}
}

func (m *scratch) release(e *pml.Engine) {
	for s := range slots {
		m.free(e, s)
	}
	m.oversize = false
}

func (m *scratch) free(e *pml.Engine, s slot) {
	if m.shared[s] {
		_ = e.Free(m.bufs[s]) // at worst its pages stay until the engine closes
	}
	m.bufs[s], m.shared[s] = nil, false
}
