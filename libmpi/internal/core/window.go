package core

import (
	"cmp"
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/attribute"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/group"
	"github.com/railyard-mpi/railyard/libmpi/internal/handle"
	"github.com/railyard-mpi/railyard/libmpi/internal/info"
	"github.com/railyard-mpi/railyard/libmpi/internal/rma"
)

// A Win is a window.
type Win struct {
	rma    *rma.Window
	handle abi.Win
	group  group.Group
	flavor int
	// base and size are this process's part, as the program knows it.
	base abi.Addr
	size int

	errors     handling
	attributes attribute.Set

	mu    sync.Mutex
	name  string
	hints info.Pairs
}

type windows struct {
	table *handle.Table[abi.Win, Win]
	heap  rma.Heap
}

func (ws *windows) init() { ws.table = handle.NewTable[abi.Win, Win](handle.Win) }

func (l *Library) lookupWin(h abi.Win) (*Win, error) {
	w := l.windows.table.Get(h)
	switch {
	case w != nil:
		return w, nil
	case h == abi.WIN_NULL:
		return nil, fault.New(abi.ERR_WIN, "the window is MPI_WIN_NULL")
	}
	return nil, fault.New(abi.ERR_WIN, "%#x is no window, or has been freed", h)
}

// windowHandler returns the error handling of a window, or nil if there is no such window.
func (l *Library) windowHandler(h abi.Win) *handling {
	if w := l.windows.table.Get(h); w != nil {
		return &w.errors
	}
	return nil
}

// Handle returns the window's handle.
func (w *Win) Handle() abi.Win { return w.handle }

// checkRank returns an error unless a rank is one of the window's, or MPI_PROC_NULL.
func (w *Win) checkRank(rank int) error {
	if uint(rank) >= uint(w.rma.Ranks()) && rank != abi.PROC_NULL {
		return fault.New(abi.ERR_RANK, "rank %d is not from 0 to %d, or MPI_PROC_NULL", rank, w.rma.Ranks()-1)
	}
	return nil
}

// predefinedAttribute returns the value of one of the keys that every window has.
func (w *Win) predefinedAttribute(key int) (attribute.Value, bool) {
	switch key {
	case abi.WIN_BASE:
		return attribute.Value{Kind: attribute.Address, Word: int(w.base)}, true
	case abi.WIN_SIZE:
		return attribute.Value{Kind: attribute.Aint, Word: w.size}, true
	case abi.WIN_DISP_UNIT:
		_, unit := w.rma.Part(w.rma.Rank())
		return attribute.Value{Kind: attribute.Int, Word: unit}, true
	case abi.WIN_CREATE_FLAVOR:
		return attribute.Value{Kind: attribute.Int, Word: w.flavor}, true
	case abi.WIN_MODEL:
		return attribute.Value{Kind: attribute.Int, Word: abi.WIN_UNIFIED}, true
	}
	return attribute.Value{}, false
}

// WinFree is MPI_Win_free. If it fails once the ranks have begun to meet, as after a death, the
// window is freed all the same.
func (l *Library) WinFree(h *abi.Win) error {
	w, err := l.lookupWin(*h)
	if err != nil {
		return err
	}
	if err := w.rma.CheckFree(); err != nil {
		return err
	}
	if err := w.attributes.Clear(uintptr(w.handle)); err != nil {
		return err
	}
	l.windows.table.Remove(*h)
	*h = abi.WIN_NULL
	if err := w.rma.Free(l.ctx); err != nil {
		return w.errors.raise(err) // The window keeps its handler, which is yet to hear of this.
	}
	l.clearErrhandler(&w.errors)
	return nil
}

// WinGetGroup is MPI_Win_get_group.
func (l *Library) WinGetGroup(w *Win, out *abi.Group) error { return l.newGroup(w.group, out) }

// WinSetName is MPI_Win_set_name.
func (l *Library) WinSetName(w *Win, name string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.name = objectName(name)
	w.rma.SetName(cmp.Or(w.name, "window"))
	return nil
}

// WinGetName is MPI_Win_get_name.
func (l *Library) WinGetName(h abi.Win, out abi.Text, length abi.Int) error {
	name := "MPI_WIN_NULL"
	if h != abi.WIN_NULL {
		w, err := l.lookupWin(h)
		if err != nil {
			return err
		}
		w.mu.Lock()
		name = w.name
		w.mu.Unlock()
	}
	return writeName(name, out, length)
}

// defaultWindowHints are the hints that MPI defines for a window, with the value of each if the
// program gives none. They promise things, and no promise makes a window here any faster.
var defaultWindowHints = [][2]string{
	{"no_locks", "false"},
	{"accumulate_ordering", "rar,raw,war,waw"},
	{"accumulate_ops", "same_op_no_op"},
	{"mpi_accumulate_granularity", "0"},
	{"same_size", "false"},
	{"same_disp_unit", "false"},
	{"alloc_shared_noncontig", "false"},
}

// takeHints keeps those of the program's hints that MPI defines.
func (w *Win) takeHints(given info.Pairs) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, hint := range defaultWindowHints {
		value, _ := given.Get(hint[0])
		old, _ := w.hints.Get(hint[0])
		w.hints = w.hints.With(hint[0], cmp.Or(value, old, hint[1]))
	}
}

// WinSetInfo is MPI_Win_set_info.
func (l *Library) WinSetInfo(w *Win, h abi.Info) error {
	hints, err := l.hints(h)
	if err == nil {
		w.takeHints(hints)
	}
	return err
}

// WinGetInfo is MPI_Win_get_info.
func (l *Library) WinGetInfo(w *Win, out *abi.Info) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return l.newInfo(w.hints, out)
}
