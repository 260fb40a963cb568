package mpi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// lender is the rank that allocates a window's shared memory.
const lender = 0

// sharedMemory is the memory of a window that [NewSharedWindow] has made.
type sharedMemory[T any] struct {
	all   []T
	parts [][]T // by rank; nil for any other window
	// inDoubt says that this rank has failed to make the window, and that another may have it.
	inDoubt bool
}

// NewSharedWindow allocates memory that all the ranks of c address directly, and returns a
// window on it. This rank's part, which is also its [Window.Region], has n zeroed elements. The
// parts lie one after another in the order of the ranks. [Window.Shared] returns each, and
// [Window.SharedAll] the whole.
//
// Loads and stores there are ordered as accesses are: by [Window.Fence], a lock or a message.
// The memory keeps its contents when a rank dies or closes. It must not be used once this rank
// has called [Window.Free], or its runtime is closed or aborted.
//
// The ranks must be on one node, as those of [Comm.SplitByNode] are, or every rank gets
// ErrInvalid. If their transports cannot share memory it is errors.ErrUnsupported, and if there
// is too little, syscall.ENOMEM. The call is otherwise like [NewWindow].
func NewSharedWindow[T any](ctx context.Context, c *Comm, n int) (*Window[T], error) {
	return newWindow(ctx, c, newShared, func(w *Window[T]) error { return w.openShared(ctx, n) })
}

const newShared = "NewSharedWindow"

func (w *Window[T]) openShared(ctx context.Context, n int) error {
	c := w.comm
	if err := w.meet(ctx, newShared, n); err != nil {
		return err
	}
	total, err := w.checkShared()
	if err != nil {
		return err
	}
	var memory []byte
	if c.Rank() == lender {
		memory, err = private.Lend(w.p, max(total*w.size, 1))
	}
	if err = w.agree(ctx, "allocate", err); err != nil {
		return err
	}
	if c.Rank() != lender {
		memory, err = private.Join(ctx, w.p, lender)
	}
	if err == nil {
		err = w.divide(memory, total)
	}
	return w.agree(ctx, "map", err)
}

// checkShared returns the elements of all the parts together. Every rank finds the same fault.
func (w *Window[T]) checkShared() (total int, err error) {
	c := w.comm
	most, home := maxAllocation/max(w.size, 1), c.rt.Node(c.WorldRank(lender))
	for rank, n := range w.lengths {
		if node := c.rt.Node(c.WorldRank(rank)); node != home {
			return 0, c.invalid(newShared, "rank %d is on node %q and rank %d on %q; make the window on a communicator from SplitByNode",
				lender, home, rank, node)
		}
		if n < 0 || n > most-total {
			return 0, c.invalid(newShared, "rank %d asks for %d elements, and all the parts together must have from 0 to %d", rank, n, most)
		}
		total += n
	}
	return total, nil
}

// divide cuts the memory into parts, and attaches this rank's.
func (w *Window[T]) divide(memory []byte, total int) error {
	if len(memory) < total*w.size {
		return invalidf("rank %d has lent %d bytes, and the parts need %d", lender, len(memory), total*w.size)
	}
	w.shared.all = layout.Slice[T](memory, total)
	var parts [][]byte
	rest := w.shared.all
	for _, n := range w.lengths {
		w.shared.parts = append(w.shared.parts, rest[:n:n])
		parts = append(parts, layout.Bytes(rest[:n]))
		rest = rest[n:]
	}
	private.Divide(w.p, parts)
	_, err := w.p.Attach(parts[w.comm.Rank()])
	return err
}

// agree is collective. It returns this rank's error from a step, or else that of the first rank
// that had one.
func (w *Window[T]) agree(ctx context.Context, step string, own error) error {
	causes := []error{nil, syscall.ENOMEM, errors.ErrUnsupported, ErrInvalid}
	cause := slices.IndexFunc(causes, func(cause error) bool { return errors.Is(own, cause) })
	if cause < 0 {
		cause = len(causes) - 1
	}
	all := make([]uint8, w.comm.Size())
	err := Allgather(ctx, w.comm, []uint8{uint8(cause)}, all)
	w.shared.inDoubt = err != nil && own == nil && w.shared.parts != nil
	rank := slices.IndexFunc(all, func(cause uint8) bool { return cause != 0 })
	switch {
	case own != nil:
		return own
	case err != nil || rank < 0:
		return err
	}
	why := causes[min(int(all[rank]), len(causes)-1)]
	return w.comm.errorf(newShared, rank, Undefined, fmt.Errorf("%w: rank %d could not %s the shared memory", why, rank, step))
}

// Shared returns a rank's part of the memory of a window that [NewSharedWindow] has made. It is nil
// if the window is of another kind or has been freed, or if there is no such rank.
func (w *Window[T]) Shared(rank int) []T {
	if !w.isShared() || uint(rank) >= uint(len(w.shared.parts)) {
		return nil
	}
	return w.shared.parts[rank]
}

// SharedAll is [Window.Shared] for all the parts as one slice.
func (w *Window[T]) SharedAll() []T {
	if !w.isShared() {
		return nil
	}
	return w.shared.all
}

func (w *Window[T]) isShared() bool { return w != nil && w.shared.parts != nil && !w.freed.Load() }
