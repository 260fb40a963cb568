package core

// The calls in this file choose a predefined type by its properties. Where mpi.h names none,
// one is made at the first request and kept.

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// An unnamedKey is a combiner with its arguments.
type unnamedKey struct{ combiner, first, second int }

// addUnnamed sets out to the predefined type for a key, which it makes if there is none yet.
func (d *datatypes) addUnnamed(key unnamedKey, layout *datatype.Type, r recipe, out *abi.Datatype) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.unnamed[key]
	if t == nil {
		t = &Datatype{Type: layout, recipe: r}
		t.committed.Store(true)
		if t.handle, err = d.derived.Add(t); err != nil {
			return err
		}
		d.unnamed[key] = t
	}
	*out = t.handle
	return nil
}

// A fortranKind is a type that Fortran's SELECTED_REAL_KIND or SELECTED_INT_KIND can choose.
type fortranKind struct {
	precision, exponentRange int // in decimal digits
	handle                   abi.Datatype
}

var (
	integerKinds = []fortranKind{{0, 2, abi.INTEGER1}, {0, 4, abi.INTEGER2}, {0, 9, abi.INTEGER4}, {0, 18, abi.INTEGER8}, {0, 38, abi.INTEGER16}}
	realKinds    = []fortranKind{{6, 37, abi.REAL4}, {15, 307, abi.REAL8}, {18, 4931, abi.LONG_DOUBLE}, {33, 4931, abi.REAL16}}
	complexKinds = []fortranKind{{6, 37, abi.COMPLEX8}, {15, 307, abi.COMPLEX16}, {18, 4931, abi.C_LONG_DOUBLE_COMPLEX}, {33, 4931, abi.COMPLEX32}}
)

// TypeCreateF90Integer is MPI_Type_create_f90_integer.
func (l *Library) TypeCreateF90Integer(exponentRange int, out *abi.Datatype) error {
	r := recipe{combiner: abi.COMBINER_F90_INTEGER, integers: []int{exponentRange}}
	return l.datatypes.selectKind(integerKinds, abi.UNDEFINED, exponentRange, r, out)
}

// TypeCreateF90Real is MPI_Type_create_f90_real.
func (l *Library) TypeCreateF90Real(precision, exponentRange int, out *abi.Datatype) error {
	r := recipe{combiner: abi.COMBINER_F90_REAL, integers: []int{precision, exponentRange}}
	return l.datatypes.selectKind(realKinds, precision, exponentRange, r, out)
}

// TypeCreateF90Complex is MPI_Type_create_f90_complex.
func (l *Library) TypeCreateF90Complex(precision, exponentRange int, out *abi.Datatype) error {
	r := recipe{combiner: abi.COMBINER_F90_COMPLEX, integers: []int{precision, exponentRange}}
	return l.datatypes.selectKind(complexKinds, precision, exponentRange, r, out)
}

// selectKind chooses the first of the kinds that is good enough. MPI_UNDEFINED, which is
// negative, asks for nothing.
func (d *datatypes) selectKind(kinds []fortranKind, precision, exponentRange int, r recipe, out *abi.Datatype) error {
	if precision == abi.UNDEFINED && exponentRange == abi.UNDEFINED {
		return fault.New(abi.ERR_ARG, "a precision or a range is needed, and not only MPI_UNDEFINED")
	}
	for _, kind := range kinds {
		if precision <= kind.precision && exponentRange <= kind.exponentRange {
			return d.addUnnamed(unnamedKey{r.combiner, precision, exponentRange}, d.named[namedSlot(kind.handle)].Type, r, out)
		}
	}
	return fault.New(abi.ERR_ARG, "no Fortran type has as many digits as %v", r.integers)
}

// sizedTypes has the types of each class whose names tell their sizes.
var sizedTypes = map[int][]abi.Datatype{
	abi.TYPECLASS_INTEGER: {abi.INTEGER1, abi.INTEGER2, abi.INTEGER4, abi.INTEGER8, abi.INTEGER16},
	abi.TYPECLASS_REAL:    {abi.REAL2, abi.REAL4, abi.REAL8, abi.REAL16},
	abi.TYPECLASS_COMPLEX: {abi.COMPLEX4, abi.COMPLEX8, abi.COMPLEX16, abi.COMPLEX32},
}

// TypeMatchSize is MPI_Type_match_size.
func (l *Library) TypeMatchSize(class, size int, out *abi.Datatype) error {
	for _, h := range sizedTypes[class] {
		if l.datatypes.named[namedSlot(h)].Size() == size {
			*out = h
			return nil
		}
	}
	return fault.New(abi.ERR_ARG, "no type of the class %d has %d bytes", class, size)
}

// TypeGetValueIndex is MPI_Type_get_value_index. As in MPICH, the only pairs are the named ones.
func (l *Library) TypeGetValueIndex(value, index *Datatype, out *abi.Datatype) error {
	*out = abi.DATATYPE_NULL
	if value.recipe.combiner != abi.COMBINER_NAMED || index.recipe.combiner != abi.COMBINER_NAMED || index.Size() == 0 {
		return nil
	}
	for _, t := range l.datatypes.named {
		if t != nil && t.Size() > 0 && t.Basic().Value == value.Basic() && t.Basic().Index == index.Basic() {
			*out = t.handle
		}
	}
	return nil
}
