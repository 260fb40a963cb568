package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/attribute"
	"github.com/railyard-mpi/railyard/libmpi/internal/callback"
	"github.com/railyard-mpi/railyard/mpi"
)

// keyvalFunctions are the functions of a keyval, as C has given them. NULL stands for one that does nothing.
type keyvalFunctions struct {
	program      callback.Caller
	copy, delete abi.Func
	state        abi.Addr
}

func (f *keyvalFunctions) Copy(owner uintptr, key int, value *attribute.Value) (attribute.Value, bool, error) {
	if f.copy.Addr == 0 || f.copy.IsDup() {
		return *value, f.copy.IsDup(), nil
	}
	copied, wanted, code := f.program.CopyAttribute(f.copy, owner, key, f.state, seenFromC(value))
	if copied == seenFromC(value) { // an integer stays one, since the pointer to it goes with its owner
		return *value, wanted, programError(code)
	}
	return attribute.Value{Kind: attribute.Address, Word: int(copied)}, wanted, programError(code)
}

func (f *keyvalFunctions) Delete(owner uintptr, key int, value *attribute.Value) error {
	if f.delete.Addr == 0 {
		return nil
	}
	return programError(f.program.Call(f.delete, owner, uintptr(key), uintptr(seenFromC(value)), uintptr(f.state)))
}

// seenFromC returns the pointer that a value is in C. The library is built only for little-endian
// processors, on which a pointer to a word is also one to its int.
func seenFromC(value *attribute.Value) abi.Addr {
	if value.Kind == attribute.Address {
		return abi.Addr(value.Word)
	}
	return abi.PointerTo(&value.Word)
}

func (l *Library) createKeyval(object attribute.Object, copyFn, deleteFn abi.Func, out abi.Int, state abi.Addr) error {
	key, err := l.keyvals.Create(object, &keyvalFunctions{program: l.program, copy: copyFn, delete: deleteFn, state: state})
	if err == nil {
		out.Set(key)
	}
	return err
}

func (l *Library) freeKeyval(object attribute.Object, key abi.Int) error {
	k, err := l.keyvals.Lookup(object, key.Get())
	if err != nil {
		return err
	}
	k.Free()
	key.Set(abi.KEYVAL_INVALID)
	return nil
}

// An owner is a communicator, a datatype or a window, as the calls on attributes see it.
type owner struct {
	object     attribute.Object
	handle     uintptr
	attributes *attribute.Set
	// predefined, unless it is nil, reports whether a key is one of MPI's own. It then returns the
	// value, or nil if that is not set.
	predefined func(key int) (*attribute.Value, bool)
}

func (l *Library) setAttribute(o owner, key int, value attribute.Value) error {
	k, err := l.keyvals.Lookup(o.object, key)
	if err != nil {
		return err
	}
	return o.attributes.Put(o.handle, k, value)
}

// getAttribute returns nil if the attribute is not set.
func (l *Library) getAttribute(o owner, key int) (*attribute.Value, error) {
	if o.predefined != nil {
		if value, is := o.predefined(keyInC(key)); is {
			return value, nil
		}
	}
	k, err := l.keyvals.Lookup(o.object, key)
	if err != nil {
		return nil, err
	}
	return o.attributes.Get(k), nil
}

func (l *Library) deleteAttribute(o owner, key int) error {
	k, err := l.keyvals.Lookup(o.object, key)
	if err != nil {
		return err
	}
	return o.attributes.Delete(o.handle, k)
}

// copyAttributes gives a duplicate its attributes. If it fails, the duplicate is left with none.
func copyAttributes(from, to owner) error {
	err := from.attributes.CopyTo(from.handle, to.attributes)
	if err != nil {
		_ = to.attributes.Discard(to.handle) // the first failure is the one to report
	}
	return err
}

func (l *Library) setAttributeFromC(o owner, key int, value abi.Addr) error {
	return l.setAttribute(o, key, attribute.Value{Kind: attribute.Address, Word: int(value)})
}

func (l *Library) getAttributeForC(o owner, key int, out abi.Addr, flag abi.Int) error {
	if out == 0 {
		return abi.Null("attribute_val")
	}
	value, err := l.getAttribute(o, key)
	flag.SetBool(value != nil)
	if value != nil {
		*abi.At[abi.Addr](out) = seenFromC(value)
	}
	return err
}

func (c *Comm) owner() owner {
	return owner{attribute.Comm, uintptr(c.handle), &c.attributes, c.library.jobAttribute}
}

// jobAttribute returns the predefined attributes, which every communicator has.
func (l *Library) jobAttribute(key int) (*attribute.Value, bool) {
	value := attribute.Value{Kind: attribute.Int}
	switch key {
	case abi.TAG_UB:
		value.Word = mpi.MaxTag
	case abi.HOST:
		value.Word = abi.PROC_NULL
	case abi.IO:
		value.Word = abi.ANY_SOURCE
	case abi.WTIME_IS_GLOBAL:
		value.Word = 0
	case abi.UNIVERSE_SIZE:
		value.Word = l.rt.World().Size()
	case abi.LASTUSEDCODE:
		return l.codes.updateLastUsed(), true
	case abi.APPNUM:
		return nil, true
	default:
		return nil, false
	}
	return l.comms.world.attributes.Constant(key, value), true
}

// CommCreateKeyval is MPI_Comm_create_keyval.
func (l *Library) CommCreateKeyval(copyFn, deleteFn abi.Func, out abi.Int, state abi.Addr) error {
	return l.createKeyval(attribute.Comm, copyFn, deleteFn, out, state)
}

// CommFreeKeyval is MPI_Comm_free_keyval.
func (l *Library) CommFreeKeyval(key abi.Int) error { return l.freeKeyval(attribute.Comm, key) }

// CommSetAttr is MPI_Comm_set_attr.
func (l *Library) CommSetAttr(c *Comm, key int, value abi.Addr) error {
	return l.setAttributeFromC(c.owner(), key, value)
}

// CommGetAttr is MPI_Comm_get_attr.
func (l *Library) CommGetAttr(c *Comm, key int, out abi.Addr, flag abi.Int) error {
	return l.getAttributeForC(c.owner(), key, out, flag)
}

// CommDeleteAttr is MPI_Comm_delete_attr.
func (l *Library) CommDeleteAttr(c *Comm, key int) error { return l.deleteAttribute(c.owner(), key) }
