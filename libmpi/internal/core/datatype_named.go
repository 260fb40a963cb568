package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
)

const namedSlots = 256

// namedSlot returns a number that is different for each named type, in either ABI.
func namedSlot(h abi.Datatype) uint8 { return uint8(h ^ h>>24) }

// addNamed makes the types that mpi.h names.
func (d *datatypes) addNamed() {
	add := func(h abi.Datatype, name string, layout *datatype.Type) {
		t := &Datatype{Type: layout, handle: h, recipe: recipe{combiner: abi.COMBINER_NAMED}}
		t.committed.Store(true)
		t.name.Store(&name)
		d.named[namedSlot(h)] = t
	}
	scalar := datatype.NewScalar

	// These are also the parts of other types.
	var (
		short           = scalar(datatype.Signed, 2)
		cInt            = scalar(datatype.Signed, 4)
		long            = datatype.NewNarrowed(datatype.Signed, 8, 4)
		float           = scalar(datatype.Float, 4)
		double          = scalar(datatype.Float, 8)
		longDouble      = scalar(datatype.CLongDouble(), 16)
		integer         = scalar(datatype.Signed, 4)
		half            = scalar(datatype.Half, 2)
		single          = scalar(datatype.Float, 4)
		doublePrecision = scalar(datatype.Float, 8)
		quad            = scalar(datatype.Quad, 16)
	)

	// C's types.
	add(abi.BYTE, "MPI_BYTE", scalar(datatype.Byte, 1))
	add(abi.PACKED, "MPI_PACKED", scalar(datatype.Byte, 1))
	add(abi.CHAR, "MPI_CHAR", scalar(datatype.Character, 1))
	add(abi.WCHAR, "MPI_WCHAR", datatype.NewNarrowed(datatype.Character, 4, 2))
	add(abi.C_BOOL, "MPI_C_BOOL", scalar(datatype.Logical, 1))
	add(abi.CXX_BOOL, "MPI_CXX_BOOL", scalar(datatype.Logical, 1))
	add(abi.SIGNED_CHAR, "MPI_SIGNED_CHAR", scalar(datatype.Signed, 1))
	add(abi.INT8_T, "MPI_INT8_T", scalar(datatype.Signed, 1))
	add(abi.SHORT, "MPI_SHORT", short)
	add(abi.INT16_T, "MPI_INT16_T", scalar(datatype.Signed, 2))
	add(abi.INT, "MPI_INT", cInt)
	add(abi.INT32_T, "MPI_INT32_T", scalar(datatype.Signed, 4))
	add(abi.LONG, "MPI_LONG", long)
	add(abi.LONG_LONG_INT, "MPI_LONG_LONG_INT", scalar(datatype.Signed, 8))
	add(abi.INT64_T, "MPI_INT64_T", scalar(datatype.Signed, 8))
	add(abi.AINT, "MPI_AINT", scalar(datatype.Signed, 8))
	add(abi.OFFSET, "MPI_OFFSET", scalar(datatype.Signed, 8))
	add(abi.COUNT, "MPI_COUNT", scalar(datatype.Signed, 8))
	add(abi.UNSIGNED_CHAR, "MPI_UNSIGNED_CHAR", scalar(datatype.Unsigned, 1))
	add(abi.UINT8_T, "MPI_UINT8_T", scalar(datatype.Unsigned, 1))
	add(abi.UNSIGNED_SHORT, "MPI_UNSIGNED_SHORT", scalar(datatype.Unsigned, 2))
	add(abi.UINT16_T, "MPI_UINT16_T", scalar(datatype.Unsigned, 2))
	add(abi.UNSIGNED, "MPI_UNSIGNED", scalar(datatype.Unsigned, 4))
	add(abi.UINT32_T, "MPI_UINT32_T", scalar(datatype.Unsigned, 4))
	add(abi.UNSIGNED_LONG, "MPI_UNSIGNED_LONG", datatype.NewNarrowed(datatype.Unsigned, 8, 4))
	add(abi.UNSIGNED_LONG_LONG, "MPI_UNSIGNED_LONG_LONG", scalar(datatype.Unsigned, 8))
	add(abi.UINT64_T, "MPI_UINT64_T", scalar(datatype.Unsigned, 8))
	add(abi.MPIX_C_FLOAT16, "MPIX_C_FLOAT16", scalar(datatype.Half, 2))
	add(abi.MPIX_BFLOAT16, "MPIX_BFLOAT16", scalar(datatype.BFloat, 2))
	add(abi.FLOAT, "MPI_FLOAT", float)
	add(abi.DOUBLE, "MPI_DOUBLE", double)
	add(abi.LONG_DOUBLE, "MPI_LONG_DOUBLE", longDouble)
	add(abi.C_COMPLEX, "MPI_C_COMPLEX", datatype.NewComplex(float))
	add(abi.CXX_FLOAT_COMPLEX, "MPI_CXX_FLOAT_COMPLEX", datatype.NewComplex(float))
	add(abi.C_DOUBLE_COMPLEX, "MPI_C_DOUBLE_COMPLEX", datatype.NewComplex(double))
	add(abi.CXX_DOUBLE_COMPLEX, "MPI_CXX_DOUBLE_COMPLEX", datatype.NewComplex(double))
	add(abi.C_LONG_DOUBLE_COMPLEX, "MPI_C_LONG_DOUBLE_COMPLEX", datatype.NewComplex(longDouble))
	add(abi.CXX_LONG_DOUBLE_COMPLEX, "MPI_CXX_LONG_DOUBLE_COMPLEX", datatype.NewComplex(longDouble))

	// Fortran's types.
	add(abi.CHARACTER, "MPI_CHARACTER", scalar(datatype.Character, 1))
	add(abi.LOGICAL, "MPI_LOGICAL", scalar(datatype.Logical, 4))
	add(abi.LOGICAL1, "MPI_LOGICAL1", scalar(datatype.Logical, 1))
	add(abi.LOGICAL2, "MPI_LOGICAL2", scalar(datatype.Logical, 2))
	add(abi.LOGICAL4, "MPI_LOGICAL4", scalar(datatype.Logical, 4))
	add(abi.LOGICAL8, "MPI_LOGICAL8", scalar(datatype.Logical, 8))
	add(abi.LOGICAL16, "MPI_LOGICAL16", scalar(datatype.Logical, 16))
	add(abi.INTEGER, "MPI_INTEGER", integer)
	add(abi.INTEGER1, "MPI_INTEGER1", scalar(datatype.Signed, 1))
	add(abi.INTEGER2, "MPI_INTEGER2", scalar(datatype.Signed, 2))
	add(abi.INTEGER4, "MPI_INTEGER4", scalar(datatype.Signed, 4))
	add(abi.INTEGER8, "MPI_INTEGER8", scalar(datatype.Signed, 8))
	add(abi.INTEGER16, "MPI_INTEGER16", scalar(datatype.Signed, 16))
	add(abi.REAL, "MPI_REAL", single)
	add(abi.DOUBLE_PRECISION, "MPI_DOUBLE_PRECISION", doublePrecision)
	add(abi.REAL2, "MPI_REAL2", half)
	add(abi.REAL4, "MPI_REAL4", scalar(datatype.Float, 4))
	add(abi.REAL8, "MPI_REAL8", scalar(datatype.Float, 8))
	add(abi.REAL16, "MPI_REAL16", quad)
	add(abi.COMPLEX, "MPI_COMPLEX", datatype.NewComplex(single))
	add(abi.COMPLEX8, "MPI_COMPLEX8", datatype.NewComplex(single))
	add(abi.DOUBLE_COMPLEX, "MPI_DOUBLE_COMPLEX", datatype.NewComplex(doublePrecision))
	add(abi.COMPLEX16, "MPI_COMPLEX16", datatype.NewComplex(doublePrecision))
	add(abi.COMPLEX4, "MPI_COMPLEX4", datatype.NewComplex(half))
	add(abi.COMPLEX32, "MPI_COMPLEX32", datatype.NewComplex(quad))

	// The pairs, and MPI-1's markers.
	add(abi.SHORT_INT, "MPI_SHORT_INT", datatype.NewPair(short, cInt))
	add(abi.TWO_INT, "MPI_2INT", datatype.NewPair(cInt, cInt))
	add(abi.LONG_INT, "MPI_LONG_INT", datatype.NewPair(long, cInt))
	add(abi.FLOAT_INT, "MPI_FLOAT_INT", datatype.NewPair(float, cInt))
	add(abi.DOUBLE_INT, "MPI_DOUBLE_INT", datatype.NewPair(double, cInt))
	add(abi.LONG_DOUBLE_INT, "MPI_LONG_DOUBLE_INT", datatype.NewPair(longDouble, cInt))
	add(abi.TWO_INTEGER, "MPI_2INTEGER", datatype.NewPair(integer, integer))
	add(abi.TWO_REAL, "MPI_2REAL", datatype.NewPair(single, single))
	add(abi.TWO_DOUBLE_PRECISION, "MPI_2DOUBLE_PRECISION", datatype.NewPair(doublePrecision, doublePrecision))
	add(abi.LB, "MPI_LB", datatype.LowerMarker())
	add(abi.UB, "MPI_UB", datatype.UpperMarker())
}
