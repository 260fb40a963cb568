package core

import (
	"sync"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/attribute"
	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/handle"
)

// A Datatype is a type with its handle. An operation that has it can go on using it after
// MPI_Type_free, which ends only the handle.
type Datatype struct {
	*datatype.Type
	handle    abi.Datatype
	recipe    recipe
	committed atomic.Bool
	name      atomic.Pointer[string] // nil until it has one

	attributes attribute.Set

	// These are unused in a predefined type, which is never freed.
	table *handle.Table[abi.Datatype, Datatype]
	holds atomic.Int32 // on the handle: the program's own, and those of hold
	freed atomic.Bool
}

// datatypes has all the types that have handles.
type datatypes struct {
	named   [namedSlots]*Datatype // by namedSlot
	derived *handle.Table[abi.Datatype, Datatype]

	mu      sync.Mutex
	unnamed map[unnamedKey]*Datatype // the predefined types that are made when first asked for
}

func (d *datatypes) init() {
	d.derived = handle.NewTable[abi.Datatype, Datatype](handle.Datatype)
	d.unnamed = map[unnamedKey]*Datatype{}
	d.addNamed()
}

// lookupDatatype returns the type of a handle, committed or not.
func (l *Library) lookupDatatype(h abi.Datatype) (*Datatype, error) {
	if t := l.datatypes.named[namedSlot(h)]; t != nil && t.handle == h {
		return t, nil
	}
	if t := l.datatypes.derived.Get(h); t != nil {
		return t, nil
	}
	if h == abi.DATATYPE_NULL {
		return nil, fault.New(abi.ERR_TYPE, "the datatype is MPI_DATATYPE_NULL")
	}
	return nil, fault.New(abi.ERR_TYPE, "%#x is no datatype, or one that has been freed", h)
}

// add returns a new type with a handle, not yet committed.
func (d *datatypes) add(layout *datatype.Type, r recipe) (t *Datatype, err error) {
	t = &Datatype{Type: layout, recipe: r, table: d.derived}
	t.holds.Store(1)
	t.handle, err = d.derived.Add(t)
	return t, err
}

// addCopy returns a new type that is committed if t is.
func (d *datatypes) addCopy(t *Datatype, r recipe) (*Datatype, error) {
	twin, err := d.add(t.Type, r)
	if err != nil {
		return nil, err
	}
	twin.committed.Store(t.committed.Load())
	return twin, nil
}

// Handle returns the type's handle.
func (t *Datatype) Handle() abi.Datatype { return t.handle }

func (t *Datatype) predefined() bool { return t.table == nil }

// hold keeps the handle valid until release, even if the program frees it. Only an operation
// that will pass the handle to a function of the program's needs that.
func (t *Datatype) hold() {
	if !t.predefined() {
		t.holds.Add(1)
	}
}

func (t *Datatype) release() {
	if !t.predefined() && t.holds.Add(-1) == 0 {
		t.table.Remove(t.handle)
	}
}

// packedSize returns the bytes of data in count elements of a type that must be committed.
func (t *Datatype) packedSize(count int) (int, error) {
	if !t.committed.Load() {
		return 0, fault.New(abi.ERR_TYPE, "the datatype is not committed: call MPI_Type_commit first")
	}
	return t.PackedSize(count)
}

// TypeCommit is MPI_Type_commit. A type is in its final form from the start.
func (l *Library) TypeCommit(h *abi.Datatype) error {
	t, err := l.lookupDatatype(*h)
	if err != nil {
		return err
	}
	t.committed.Store(true)
	return nil
}

// TypeDup is MPI_Type_dup.
func (l *Library) TypeDup(old *Datatype, out *abi.Datatype) error {
	t, err := l.datatypes.addCopy(old, newRecipe(abi.COMBINER_DUP, false, old))
	if err != nil {
		return err
	}
	if err := copyAttributes(old.owner(), t.owner()); err != nil {
		t.release()
		*out = abi.DATATYPE_NULL
		return err
	}
	*out = t.handle
	return nil
}

// TypeFree is MPI_Type_free.
func (l *Library) TypeFree(h *abi.Datatype) error {
	t, err := l.lookupDatatype(*h)
	if err != nil {
		return err
	}
	if t.predefined() {
		return fault.New(abi.ERR_TYPE, "a predefined datatype cannot be freed")
	}
	if err := t.attributes.Clear(uintptr(t.handle)); err != nil {
		return err
	}
	again := t.freed.Swap(true)
	if again {
		return fault.New(abi.ERR_TYPE, "the datatype has been freed already")
	}
	t.release()
	*h = abi.DATATYPE_NULL
	return nil
}

// TypeSetName is MPI_Type_set_name.
func (l *Library) TypeSetName(t *Datatype, name string) error {
	t.name.Store(new(objectName(name)))
	return nil
}

// TypeGetName is MPI_Type_get_name.
func (l *Library) TypeGetName(h abi.Datatype, out abi.Text, length abi.Int) error {
	name := "MPI_DATATYPE_NULL"
	if h != abi.DATATYPE_NULL {
		t, err := l.lookupDatatype(h)
		if err != nil {
			return err
		}
		name = ""
		if set := t.name.Load(); set != nil {
			name = *set
		}
	}
	return writeName(name, out, length)
}
