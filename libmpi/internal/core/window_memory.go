package core

import (
	"errors"
	"math"
	"strconv"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/info"
	"github.com/railyard-mpi/railyard/libmpi/internal/rma"
)

// This file has the calls that give a window its memory.

// addressAt returns the pointer that MPI has the program pass as a void *, for a call to set.
func addressAt(baseptr abi.Addr) (*abi.Addr, error) {
	if baseptr.IsNull() {
		return nil, abi.Null("baseptr")
	}
	return abi.At[abi.Addr](baseptr), nil
}

// alignmentIn returns the alignment that the hints ask for, or 0.
func alignmentIn(hints info.Pairs) int {
	value, _ := hints.Get("mpi_minimum_memory_alignment")
	alignment, _ := strconv.Atoi(value) // A bad hint is ignored.
	return alignment
}

// checkMemory returns an error unless the program can have so many bytes at an address.
func checkMemory(base abi.Addr, size int) error {
	switch {
	case size < 0:
		return fault.New(abi.ERR_SIZE, "the size %d is negative", size)
	case size > 0 && base.IsNull():
		return fault.New(abi.ERR_BASE, "the base is NULL or MPI_BOTTOM, but the size is %d", size)
	case size > 0 && base > abi.Addr(math.MaxInt-size):
		return fault.New(abi.ERR_SIZE, "%d bytes at %#x are more than addresses can reach", size, uintptr(base))
	}
	return nil
}

// AllocMem is MPI_Alloc_mem.
func (l *Library) AllocMem(size int, h abi.Info, baseptr abi.Addr) error {
	out, err := addressAt(baseptr)
	if err != nil {
		return err
	}
	hints, err := l.hints(h)
	if err != nil {
		return err
	}
	*out, err = l.windows.heap.Alloc(l.rt, size, alignmentIn(hints))
	return err
}

// FreeMem is MPI_Free_mem.
func (l *Library) FreeMem(base abi.Addr) error { return l.windows.heap.Free(l.rt, base) }

// An opener makes a window of one flavour.
type opener func(rma.Config, info.Pairs) (*rma.Window, error)

// newWin makes a window. Its base is where its memory is, unless the caller changes that.
func (l *Library) newWin(flavor, size, unit int, h abi.Info, c *Comm, out *abi.Win, open opener) (*Win, error) {
	*out = abi.WIN_NULL
	if c.mpi.RemoteSize() > 0 {
		return nil, fault.New(abi.ERR_COMM, "a window cannot be made on an intercommunicator; merge it first")
	}
	config := rma.Config{Runtime: l.rt, Comm: c.mpi, Size: size, Unit: unit}
	if err := config.Check(); err != nil {
		return nil, err
	}
	hints, err := l.hints(h)
	if err != nil {
		return nil, err
	}
	w := &Win{group: c.group(), flavor: flavor, size: size}
	w.rma, err = open(config, hints)
	if err != nil {
		return nil, err
	}
	memory, _ := w.rma.Part(w.rma.Rank())
	w.base = abi.AddrOf(memory)
	w.takeHints(hints)
	w.handle, err = l.windows.table.Add(w)
	if err != nil {
		return nil, errors.Join(err, w.rma.Abandon(l.ctx))
	}
	w.errors.object, *out = abi.Addr(w.handle), w.handle
	return w, nil
}

// WinCreate is MPI_Win_create.
func (l *Library) WinCreate(base abi.Addr, size, unit int, h abi.Info, c *Comm, out *abi.Win) error {
	if err := checkMemory(base, size); err != nil {
		return err
	}
	w, err := l.newWin(abi.WIN_FLAVOR_CREATE, size, unit, h, c, out, func(config rma.Config, _ info.Pairs) (*rma.Window, error) {
		return rma.Create(l.ctx, config, base.Bytes(size))
	})
	if err == nil {
		w.base = base // An empty window has it too.
	}
	return err
}

// WinCreateDynamic is MPI_Win_create_dynamic.
func (l *Library) WinCreateDynamic(h abi.Info, c *Comm, out *abi.Win) error {
	_, err := l.newWin(abi.WIN_FLAVOR_DYNAMIC, 0, 1, h, c, out, func(config rma.Config, _ info.Pairs) (*rma.Window, error) {
		return rma.CreateDynamic(l.ctx, config)
	})
	return err
}

// WinAllocate is MPI_Win_allocate.
func (l *Library) WinAllocate(size, unit int, h abi.Info, c *Comm, baseptr abi.Addr, out *abi.Win) error {
	return l.allocateWin(abi.WIN_FLAVOR_ALLOCATE, size, unit, h, c, baseptr, out, func(config rma.Config, hints info.Pairs) (*rma.Window, error) {
		return rma.Allocate(l.ctx, config, alignmentIn(hints))
	})
}

// WinAllocateShared is MPI_Win_allocate_shared.
func (l *Library) WinAllocateShared(size, unit int, h abi.Info, c *Comm, baseptr abi.Addr, out *abi.Win) error {
	return l.allocateWin(abi.WIN_FLAVOR_SHARED, size, unit, h, c, baseptr, out, func(config rma.Config, hints info.Pairs) (*rma.Window, error) {
		apart, _ := hints.Get("alloc_shared_noncontig")
		return rma.AllocateShared(l.ctx, config, apart == "true")
	})
}

// allocateWin is newWin for a flavour that tells the program its base.
func (l *Library) allocateWin(flavor, size, unit int, h abi.Info, c *Comm, baseptr abi.Addr, out *abi.Win, open opener) error {
	base, err := addressAt(baseptr)
	if err != nil {
		return err
	}
	w, err := l.newWin(flavor, size, unit, h, c, out, open)
	if err == nil {
		*base = w.base
	}
	return err
}

// WinSharedQuery is MPI_Win_shared_query. In a window that is not from MPI_Win_allocate_shared, the
// part of any other process is empty.
func (l *Library) WinSharedQuery(w *Win, rank int, size, unit abi.Int, baseptr abi.Addr) error {
	base, err := addressAt(baseptr)
	if err != nil {
		return err
	}
	if err := w.checkRank(rank); err != nil {
		return err
	}
	if w.flavor == abi.WIN_FLAVOR_DYNAMIC {
		return fault.New(abi.ERR_RMA_FLAVOR, "a dynamic window has no parts to ask for")
	}
	if rank == abi.PROC_NULL {
		rank = w.rma.FirstWithMemory()
	}
	memory, step := w.rma.Part(rank)
	*base = abi.AddrOf(memory)
	size.Set(len(memory))
	unit.Set(step)
	return nil
}

// WinAttach is MPI_Win_attach.
func (l *Library) WinAttach(w *Win, base abi.Addr, size int) error {
	if err := checkMemory(base, size); err != nil {
		return err
	}
	return w.rma.Attach(l.ctx, base, size)
}

// WinDetach is MPI_Win_detach.
func (l *Library) WinDetach(w *Win, base abi.Addr) error { return w.rma.Detach(l.ctx, base) }
