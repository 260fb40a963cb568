package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/pml"
)

// ErrDetached is an access to a region that has been detached, or whose rank has
// freed the window. It has had no effect.
var ErrDetached = pml.ErrDetached

// A Window is memory that the ranks of a communicator read and write in each
// other with no help from the target's program. It is safe for use by many
// goroutines.
//
// An access takes effect once, at some time between its start and its
// completion. Accesses that overlap in time and in memory must all be reads or
// all be atomic, and the owner's own reads and writes count as accesses. So order
// them: let one complete, pass a message, a notification or a [Window.Fence], and
// start the next. Or make each while holding a [Window.Lock].
type Window[T any] struct {
	comm    *Comm
	p       *pml.Window
	name    pml.CommID // what its regions call it: its id, or that of the saved window that it stands for
	size    int        // of an element
	limit   uint64     // no region has so many elements
	lengths []int      // of each rank's first region
	ops     atomicOps
	defined atomic.Pointer[definedOperators]
	freed   atomic.Bool
	scalars scalars[T]
	shared  sharedMemory[T]
}

// A Region names a slice that a rank has attached to a window. It holds no
// pointers, so [Send] and the collectives can carry it to the ranks that are to
// use it. The zero Region names nothing.
type Region struct {
	window       pml.CommID
	number       uint64
	rank, length int64
}

// Rank returns the rank whose memory the region is.
func (r Region) Rank() int { return int(r.rank) }

// Len returns the number of elements in the region.
func (r Region) Len() int { return int(r.length) }

// A share is what a rank tells the others about its part of a new window.
type share struct {
	Length          int64
	Signature, Size uint32
	Class           numberClass
}

// NewWindow exposes buf, which may be empty and may differ in length from rank
// to rank, to the ranks of c until [Window.Free]. Memory from [Alloc] is the
// fastest for ranks on one node to reach.
//
// T holds no pointers, and is ErrType unless it has the same layout on every
// rank. The call is collective; [Comm.Barrier] gives the rules.
func NewWindow[T any](ctx context.Context, c *Comm, buf []T) (*Window[T], error) {
	const name = "NewWindow"
	return newWindow(ctx, c, name, func(w *Window[T]) error {
		// The region is attached first, so that no rank can come before it is there.
		if layout.Of[T]().Err == nil {
			if _, err := w.p.Attach(layout.Bytes(buf)); err != nil {
				return err
			}
		}
		return w.meet(ctx, name, len(buf))
	})
}

// newWindow makes a window, which open gives its first regions.
func newWindow[T any](ctx context.Context, c *Comm, name string, open func(*Window[T]) error) (*Window[T], error) {
	if err := c.usableIntra(name); err != nil {
		return nil, err
	}
	comm, err := c.Dup(ctx)
	if err != nil {
		return nil, renamed(err, name)
	}
	comm.SetName("window")
	w, err := addWindow[T](comm)
	if err != nil {
		comm.Revoke() // or the others would wait for this rank
	} else {
		if err = open(w); err == nil {
			return w, nil
		}
		// The first error is the one that matters.
		_ = w.p.Remove(ctx)
		_ = private.Unshare(w.p, !w.shared.inDoubt)
	}
	_ = comm.Free() // it fails only if it has been freed
	return nil, renamed(err, name)
}

// addWindow makes this rank's part of a window on its own communicator, with no regions yet.
func addWindow[T any](c *Comm) (w *Window[T], err error) {
	t := layout.Of[T]()
	w = &Window[T]{comm: c, name: c.p.ID(), size: int(t.Size), ops: atomicOpsOf[T]()}
	w.limit = uint64(math.MaxInt/max(w.size, 1)) + 1
	w.p, err = c.p.AddWindow(wireLayout(t), w.ops.operators)
	if err != nil {
		return nil, err
	}
	private.Describe(w.p, w.ops.kinds())
	return w, nil
}

// meet learns the length of each rank's first region, and checks their elements.
func (w *Window[T]) meet(ctx context.Context, name string, length int) error {
	c, t := w.comm, layout.Of[T]()
	own, all := share{int64(length), t.Signature, t.Size, w.ops.class}, make([]share, c.Size())
	if err := Allgather(ctx, c, []share{own}, all); err != nil {
		return err
	}
	if t.Err != nil {
		return c.invalid(name, "%w", t.Err)
	}
	for rank, s := range all {
		w.lengths = append(w.lengths, int(s.Length))
		s.Length = own.Length
		if s != own {
			return c.errorf(name, rank, Undefined, fmt.Errorf("%w: rank %d has other elements than %T", ErrType, rank, *new(T)))
		}
	}
	return nil
}

// Comm returns the window's own communicator, which has the ranks of the one
// that it was made from. Notifications arrive on it as empty messages, and
// revoking it makes later accesses fail. [Window.Free] frees it.
func (w *Window[T]) Comm() *Comm {
	if w == nil {
		return nil
	}
	return w.comm
}

// usable returns the error of op on a nil or freed window.
func (w *Window[T]) usable(op string) error {
	switch {
	case !w.Comm().exists():
		return w.Comm().invalid(op, "the window is nil")
	case w.freed.Load():
		return w.comm.invalid(op, "the window has been freed")
	}
	return nil
}

// Region returns the region that a rank gave to [NewWindow]. Every access to that
// of ProcNull completes at once, and to that of a rank that does not exist is
// ErrInvalid.
func (w *Window[T]) Region(rank int) Region {
	if !w.Comm().exists() {
		return Region{}
	}
	r := Region{window: w.name, rank: int64(rank)}
	if uint(rank) < uint(len(w.lengths)) {
		r.length = int64(w.lengths[rank])
	}
	return r
}

func (w *Window[T]) owns(r Region) bool { return r.window == w.name || r.window == w.comm.p.ID() }

// Attach adds buf to the window, until [Window.Detach] or [Window.Free]. It is
// not collective: other ranks can use the region once they have been sent it.
func (w *Window[T]) Attach(buf []T) (Region, error) {
	if err := w.usable("Attach"); err != nil {
		return Region{}, err
	}
	number, err := w.p.Attach(layout.Bytes(buf))
	if err != nil {
		return Region{}, renamed(err, "Attach")
	}
	return Region{w.name, number, int64(w.comm.Rank()), int64(len(buf))}, nil
}

// Detach takes back one of this rank's regions. An access that races with it
// either takes effect wholly, before Detach returns, or fails with ErrDetached.
//
// When it returns, nothing touches the memory any more. So it waits, even after
// ctx has ended, until the runtime of each rank that has used the region has
// answered or failed. It is not collective.
func (w *Window[T]) Detach(ctx context.Context, r Region) error {
	const name = "Detach"
	if err := w.usable(name); err != nil {
		return err
	}
	if !w.owns(r) || r.Rank() != w.comm.Rank() {
		return w.comm.invalid(name, "the region is not one that this rank has attached to this window")
	}
	return renamed(w.p.Detach(ctx, r.number), name)
}

// Flush completes the nonblocking accesses to a rank that this rank has started,
// as [WaitAll] would, and returns the first failure. Their requests then need no
// wait: those that succeeded are spent, and those that failed still say why.
func (w *Window[T]) Flush(ctx context.Context, rank int) error {
	if err := w.usable("Flush"); err != nil {
		return err
	}
	return w.p.Flush(ctx, rank)
}

// FlushAll is [Window.Flush] for every rank.
func (w *Window[T]) FlushAll(ctx context.Context) error {
	if err := w.usable("FlushAll"); err != nil {
		return err
	}
	return w.p.Flush(ctx, AnySource)
}

// Fence is [Window.FlushAll] and then a barrier: whatever any rank did before it,
// by an access or in its own memory, comes before whatever any rank does after
// it. It is collective; [Comm.Barrier] gives the rules.
func (w *Window[T]) Fence(ctx context.Context) error {
	if err := w.usable("Fence"); err != nil {
		return err
	}
	over, flushed := private.Fence(ctx, w.p)
	if over {
		return flushed
	}
	// The barrier is entered even if an access has failed, since the others will enter it.
	err := w.barrier(ctx, "Fence")
	if errors.Is(err, ErrInvalid) {
		w.comm.Revoke() // it may have overlapped another collective, and yet the fence has been counted
	}
	private.EndFence(w.p)
	return joined(flushed, err)
}

// barrier is of a kind of its own, since a rank that called [Comm.Barrier] instead would lose
// count of the fences.
func (w *Window[T]) barrier(ctx context.Context, name string) error {
	if err := w.comm.usable(name); err != nil {
		return err
	}
	return barrier(new(call), name, w.comm, algorithm.Fence).do(ctx)
}

// joined is errors.Join, but leaves the second error as it is if that is the only one.
func joined(first, second error) error {
	if first == nil {
		return second
	}
	return errors.Join(first, second)
}

// Free is [Window.Fence], then [Window.Detach] for every region of this rank.
// Even if it returns an error, the window is freed and no access touches its
// memory any more. The locks that this rank still holds are abandoned first. It
// is collective; [Comm.Barrier] gives the rules.
func (w *Window[T]) Free(ctx context.Context) error {
	if !w.Comm().exists() || w.freed.Swap(true) {
		return w.usable("Free")
	}
	flushed := w.p.Flush(ctx, AnySource) // while the locks are still held
	private.AbandonLocks(w.p)
	met := w.barrier(ctx, "Free")
	removed := w.p.Remove(ctx)
	if met == nil && w.shared.parts != nil {
		// Another goroutine's access to any rank's part may go on until that rank has removed it.
		met = w.barrier(ctx, "Free")
	}
	removed = cmp.Or(removed, private.Unshare(w.p, met == nil))
	_ = w.comm.Free() // it fails only if the program has freed it, as the barrier has said
	return cmp.Or(joined(flushed, met), renamed(removed, "Free"))
}
