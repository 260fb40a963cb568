// Package rma is MPI's one-sided communication, on a window of bytes of package mpi.
//
// That window is always open and knows nothing of datatypes. This package adds the rest:
//
//	window.go       the four flavours, with each rank's size and displacement unit
//	shared.go       the memory of MPI_Win_allocate_shared
//	dynamic.go      the memory of MPI_Win_attach, and how an origin finds it
//	epoch.go        which synchronizations are open
//	synchronize.go  fences, post and start, locks and flushes
//	operator.go     the predefined operations, which either end's runtime carries out
//	pair.go         pairs that have a gap, or no name
//	access.go       an access, from its displacement and datatype to its blocks
//	unfinished.go   what must wait for an access to complete
//	memory.go       MPI_Alloc_mem
//
// Handles, and the buffers at the origin, belong to package core. Every rank that is passed here has
// been checked, and is not MPI_PROC_NULL.
package rma

import (
	"cmp"
	"context"
	"slices"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// A Window is one process's part of an MPI window. Many threads may use it.
type Window struct {
	mpi   *mpi.Window[byte]
	rt    *mpi.Runtime
	parts []part // by rank
	// memory has each rank's bytes, as far as this process can address them.
	memory func(rank int) []byte
	// release frees what the window has allocated, once nothing touches that.
	release func() error
	dynamic *dynamic // nil for the other flavours

	epochs     epochs
	exposure   exposure
	unfinished unfinished
}

// A part is what a rank tells the others about itself.
type part struct {
	Size, Unit int
	// Class is that of the rank's error, if it could not get ready.
	Class int
}

// A Config is what every flavour of window is made from.
type Config struct {
	Runtime *mpi.Runtime
	Comm    *mpi.Comm
	// Size and Unit are this rank's bytes, and the bytes in one step of a displacement to it.
	Size, Unit int
}

// Check returns what is wrong with the size or the unit.
func (c Config) Check() error {
	switch {
	case c.Size < 0:
		return fault.New(abi.ERR_SIZE, "the size %d is negative", c.Size)
	case c.Unit <= 0:
		return fault.New(abi.ERR_DISP, "the displacement unit %d is not positive", c.Unit)
	}
	return nil
}

// meet is collective. It returns every rank's part, unless one of them has failed to get ready.
func (c Config) meet(ctx context.Context, own error) ([]part, error) {
	parts := make([]part, c.Comm.Size())
	err := mpi.Allgather(ctx, c.Comm, []part{{c.Size, c.Unit, fault.Class(own)}}, parts)
	if own != nil || err != nil {
		return nil, cmp.Or(own, err)
	}
	for rank, p := range parts {
		if p.Class != abi.SUCCESS {
			return nil, fault.New(p.Class, "rank %d could not get the memory for its part of the window", rank)
		}
	}
	return parts, nil
}

// Create returns a window on the program's memory. Like the other flavours it is collective.
func Create(ctx context.Context, c Config, memory []byte) (*Window, error) {
	parts, err := c.meet(ctx, nil)
	if err != nil {
		return nil, err
	}
	return c.expose(ctx, parts, memory)
}

// Allocate returns a window on new memory, which has an alignment.
func Allocate(ctx context.Context, c Config, alignment int) (*Window, error) {
	own, err := allocate(c.Runtime, c.Size, alignment)
	parts, err := c.meet(ctx, err)
	var w *Window
	if err == nil {
		w, err = c.expose(ctx, parts, own.bytes)
	}
	if err != nil {
		_ = own.free(c.Runtime) // The first error is the one that matters.
		return nil, err
	}
	w.release = func() error { return own.free(c.Runtime) }
	return w, nil
}

// expose returns a window in which this rank can address only its own memory.
func (c Config) expose(ctx context.Context, parts []part, memory []byte) (*Window, error) {
	inner, err := mpi.NewWindow(ctx, c.Comm, memory)
	if err != nil {
		return nil, err
	}
	self := c.Comm.Rank()
	return c.open(ctx, inner, parts, func(rank int) []byte {
		if rank != self {
			return nil
		}
		return memory
	})
}

// open is the last step for every flavour. It frees inner if it fails.
func (c Config) open(ctx context.Context, inner *mpi.Window[byte], parts []part, memory func(int) []byte) (*Window, error) {
	if err := mpi.DefineOperators(ctx, inner, operators().list); err != nil {
		abandon(ctx, inner)
		return nil, err
	}
	return &Window{mpi: inner, rt: c.Runtime, parts: parts, memory: memory, release: func() error { return nil }}, nil
}

// abandon frees a window without waiting for the other ranks, whose later calls on it then fail.
func abandon(ctx context.Context, inner *mpi.Window[byte]) {
	inner.Comm().Revoke()
	_ = inner.Free(ctx) // It says that the window has been revoked.
}

// Abandon frees a new window that this process cannot give to the program. It is not collective.
func (w *Window) Abandon(ctx context.Context) error {
	abandon(ctx, w.mpi)
	return w.release()
}

// Ranks returns the number of ranks.
func (w *Window) Ranks() int { return len(w.parts) }

// Rank returns this process's rank.
func (w *Window) Rank() int { return w.mpi.Comm().Rank() }

// Part returns a rank's memory and its displacement unit. The memory is nil if it is empty, or if
// this process cannot address it.
func (w *Window) Part(rank int) (memory []byte, unit int) {
	if w.parts[rank].Size > 0 {
		memory = w.memory(rank)
	}
	return memory, w.parts[rank].Unit
}

// FirstWithMemory returns the lowest rank whose part is not empty, or else 0.
func (w *Window) FirstWithMemory() int {
	return max(slices.IndexFunc(w.parts, func(p part) bool { return p.Size > 0 }), 0)
}

// SetName names the window in the runtime's reports.
func (w *Window) SetName(name string) { w.mpi.Comm().SetName(name) }

// CheckFree returns an error if an epoch must be closed before the window is freed.
func (w *Window) CheckFree() error { return w.epochs.free() }

// Free is collective. It completes the accesses, and frees the window even if it returns an error.
func (w *Window) Free(ctx context.Context) error {
	err := w.complete(everyRank, func() error { return w.mpi.Free(ctx) })
	return cmp.Or(err, w.release())
}
