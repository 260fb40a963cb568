package mpi

import (
	"context"
	"fmt"
)

// Publish gives the elements of one of this rank's regions the addresses from the given one on, so
// that other ranks can [Window.Find] it with no message from this one. An address is any number that
// is not negative, such as an index in an array that grows. It is ErrInvalid if the region has
// addresses already, or if another has one of these.
//
// The addresses last until the region is detached. They are no part of a checkpoint.
func (w *Window[T]) Publish(r Region, address int) error {
	const name = "Publish"
	if err := w.usable(name); err != nil {
		return err
	}
	if !w.owns(r) || r.Rank() != w.comm.Rank() {
		return w.comm.invalid(name, "the region is not one that this rank has attached to this window")
	}
	if uint64(address) >= w.limit {
		return w.comm.invalid(name, "the address is %d, and must be from 0 to %d", address, w.limit-1)
	}
	return w.p.Publish(r.number, address*w.size)
}

// Find returns the region of a rank that has an address, and the offset of that element in it. It is
// ErrDetached if the rank has published no such region. It takes a round trip to the rank's runtime,
// so keep what it returns.
func (w *Window[T]) Find(ctx context.Context, rank, address int) (r Region, offset int, err error) {
	const name = "Find"
	if err := w.usable(name); err != nil {
		return Region{}, 0, err
	}
	if uint(rank) >= uint(len(w.lengths)) || uint64(address) >= w.limit {
		return Region{}, 0, w.comm.invalid(name, "the rank is %d and the address %d; they must be from 0 to %d and from 0 to %d",
			rank, address, len(w.lengths)-1, w.limit-1)
	}
	p, err := w.p.Find(ctx, rank, address*w.size)
	if err != nil {
		return Region{}, 0, err
	}
	if p.Size == 0 || w.size == 0 {
		return Region{}, 0, w.comm.errorf(name, rank, Undefined, fmt.Errorf("%w: no region has the address %d", ErrDetached, address))
	}
	return Region{w.name, p.Region, int64(rank), int64(p.Size / w.size)}, p.Offset / w.size, nil
}
