package mpi

import (
	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// collectiveState is made on first use, so that a communicator that only
// carries messages does not pay for it.
type collectiveState struct {
	group atomic.Pointer[collective.Group]
}

// group returns c's collectives. c must exist.
func (c *Comm) group() *collective.Group {
	if g := c.coll.group.Load(); g != nil {
		return g
	}
	g := collective.NewGroup(c.rt.engine, c.p, c.rt.sched)
	g.Restore(collective.FirstState(c.rt.firstSequence))
	c.coll.group.CompareAndSwap(nil, g)
	return c.coll.group.Load()
}

// remove removes c from its engine, once the collectives that have been started
// on it have finished.
func (c *Comm) remove() {
	if g := c.coll.group.Load(); g != nil {
		g.Remove()
	} else {
		c.p.Remove()
	}
}

// elementOf checks that c can carry a collective of T, and describes T.
func elementOf[T any](c *Comm, name string) (collective.Element, error) {
	t := layout.Of[T]()
	if !c.accepts(t) {
		return collective.Element{}, c.refusal(name, t, Undefined, Undefined)
	}
	return element(t), nil
}

func element(t *layout.Type) collective.Element {
	return collective.Element{Signature: t.Signature, Size: max(int(t.Size), 1)}
}

// rootedElementOf is elementOf for a collective that has a root.
func rootedElementOf[T any](c *Comm, name string, root int) (collective.Element, error) {
	e, err := elementOf[T](c, name)
	if err == nil {
		err = c.checkRank(name, "root", root)
	}
	return e, err
}

func (c *Comm) checkRank(name, role string, rank int) error {
	if rank < 0 || rank >= c.Size() {
		return c.invalid(name, "%s %d is not from 0 to %d", role, rank, c.Size()-1)
	}
	return nil
}

// checkLength refuses a buffer that has other than want elements.
func (c *Comm) checkLength(name, buffer string, length, want int) error {
	if length != want {
		return c.invalid(name, "%s has %d elements, and must have %d", buffer, length, want)
	}
	return nil
}

// checkPair refuses a recv that is not as long as send, or that overlaps it
// without being it.
func checkPair[T any](c *Comm, name string, send, recv []T) error {
	if len(recv) != len(send) {
		return c.checkLength(name, "recv", len(recv), len(send))
	}
	return c.checkOverlap(name, layout.Bytes(send), layout.Bytes(recv))
}

func (c *Comm) checkOverlap(name string, send, recv []byte) error {
	if layout.Overlap(send, recv) && &send[0] != &recv[0] {
		return c.invalid(name, "send and recv overlap without starting at the same element")
	}
	return nil
}

// checkBlocks refuses a list that lacks a block for some rank, or whose block
// for this rank has other than own elements.
func checkBlocks[T any](c *Comm, name, buffer string, blocks [][]T, own int) error {
	if len(blocks) != c.Size() {
		return c.invalid(name, "%s has %d blocks for %d ranks", buffer, len(blocks), c.Size())
	}
	if got := len(blocks[c.Rank()]); got != own {
		return c.invalid(name, "this rank's own block of %s has %d elements, and must have %d", buffer, got, own)
	}
	return nil
}

// abandon revokes c and returns err. It is for an error that the other ranks
// cannot know of, so that they have gone ahead with the collective.
func (c *Comm) abandon(err error) error {
	c.p.Revoke()
	return err
}

// Partition cuts buf into consecutive blocks of the given lengths, as the
// collectives with varying counts take them. The lengths must add up to that
// of buf. Blocks that lie in any other way are made by plain slicing.
func Partition[T any](buf []T, counts []int) ([][]T, error) {
	if err := checkCounts(counts, len(buf)); err != nil {
		return nil, err
	}
	blocks := make([][]T, len(counts))
	for i, n := range counts {
		blocks[i], buf = buf[:n:n], buf[n:]
	}
	return blocks, nil
}

func checkCounts(counts []int, total int) error {
	left := total
	for i, n := range counts {
		if n < 0 || n > left {
			return invalidf("count %d is %d, where %d of the buffer's %d elements are left", i, n, left, total)
		}
		left -= n
	}
	if left != 0 {
		return invalidf("the counts add up to %d, and the buffer has %d elements", total-left, total)
	}
	return nil
}
