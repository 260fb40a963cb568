package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/attribute"
)

func (w *Win) owner() owner {
	return owner{attribute.Win, uintptr(w.handle), &w.attributes, func(key int) (*attribute.Value, bool) {
		value, is := w.predefinedAttribute(key)
		if !is {
			return nil, false
		}
		return w.attributes.Constant(key, value), true
	}}
}

// WinCreateKeyval is MPI_Win_create_keyval.
func (l *Library) WinCreateKeyval(copyFn, deleteFn abi.Func, out abi.Int, state abi.Addr) error {
	return l.createKeyval(attribute.Win, copyFn, deleteFn, out, state)
}

// WinFreeKeyval is MPI_Win_free_keyval.
func (l *Library) WinFreeKeyval(key abi.Int) error { return l.freeKeyval(attribute.Win, key) }

// WinSetAttr is MPI_Win_set_attr.
func (l *Library) WinSetAttr(w *Win, key int, value abi.Addr) error {
	return l.setAttributeFromC(w.owner(), key, value)
}

// WinGetAttr is MPI_Win_get_attr.
func (l *Library) WinGetAttr(w *Win, key int, out abi.Addr, flag abi.Int) error {
	return l.getAttributeForC(w.owner(), key, out, flag)
}

// WinDeleteAttr is MPI_Win_delete_attr.
func (l *Library) WinDeleteAttr(w *Win, key int) error { return l.deleteAttribute(w.owner(), key) }
