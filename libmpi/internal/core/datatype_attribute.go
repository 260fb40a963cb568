package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/attribute"
)

func (t *Datatype) owner() owner {
	return owner{object: attribute.Datatype, handle: uintptr(t.handle), attributes: &t.attributes}
}

// TypeCreateKeyval is MPI_Type_create_keyval.
func (l *Library) TypeCreateKeyval(copyFn, deleteFn abi.Func, out abi.Int, state abi.Addr) error {
	return l.createKeyval(attribute.Datatype, copyFn, deleteFn, out, state)
}

// TypeFreeKeyval is MPI_Type_free_keyval.
func (l *Library) TypeFreeKeyval(key abi.Int) error { return l.freeKeyval(attribute.Datatype, key) }

// TypeSetAttr is MPI_Type_set_attr.
func (l *Library) TypeSetAttr(t *Datatype, key int, value abi.Addr) error {
	return l.setAttributeFromC(t.owner(), key, value)
}

// TypeGetAttr is MPI_Type_get_attr.
func (l *Library) TypeGetAttr(t *Datatype, key int, out abi.Addr, flag abi.Int) error {
	return l.getAttributeForC(t.owner(), key, out, flag)
}

// TypeDeleteAttr is MPI_Type_delete_attr.
func (l *Library) TypeDeleteAttr(t *Datatype, key int) error {
	return l.deleteAttribute(t.owner(), key)
}
