package pml

import (
	"context"

	"github.com/railyard-mpi/railyard/pml/internal/rma"
)

// This file gives a window memory that all its members address directly. Package mpi makes the
// calls in this order: Lend on one member, then Join on the others, Divide on all, and Unshare
// once the window has been removed.

// Lend allocates a window's shared memory.
func (private) Lend(w *Window, size int) ([]byte, error) {
	e := w.comm.e
	memory, err := e.Alloc(size)
	if err != nil {
		return nil, err
	}
	e.lock()
	err = w.rma.Lend(memory)
	e.unlock()
	if err != nil {
		_ = e.Free(memory) // the first error is the one that matters
		return nil, w.comm.errorOf("Lend", err)
	}
	return memory, nil
}

// Join maps the memory that a member has lent.
func (private) Join(ctx context.Context, w *Window, lender int) ([]byte, error) {
	e := w.comm.e
	e.enter()
	_, err := e.finish(ctx, w.startOwn(opGet, lender, rma.JoinRequest()))
	memory := w.rma.Shared()
	e.unlock()
	return memory, err
}

// Divide says which part of the memory each member attaches as its first region.
func (private) Divide(w *Window, parts [][]byte) {
	w.comm.e.lock()
	defer w.comm.e.unlock()
	w.rma.SetParts(parts)
}

// Unshare lets go of the memory, if the window has any. finished says that no member will touch
// it again. Otherwise the lender never uses it for anything else.
func (private) Unshare(w *Window, finished bool) error {
	e := w.comm.e
	e.lock()
	free := w.rma.Unshare(finished)
	e.unlock()
	return e.Free(free)
}
