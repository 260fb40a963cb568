package rma

import (
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/reduce"
	"github.com/railyard-mpi/railyard/mpi"
)

// Every window has an operator for each predefined operation on each form of element that has a name.
// So the runtime carries out all of them alike, long double and MPI_MAXLOC too: atomically, in order,
// and with no lock of the window's.

// An Operator is a predefined operation on a predefined type.
type Operator struct {
	index int // in every window's list
	element
}

// A form is the same for the predefined types that no operation can tell apart.
type form uint64

func formOf(b *datatype.Basic) form {
	if b == nil {
		return 0
	}
	return formOf(b.Index)<<32 | formOf(b.Value)<<16 | form(b.Kind)<<8 | form(b.Size)
}

// Alike reports whether no operation can tell two predefined types apart.
func Alike(a, b *datatype.Basic) bool { return a == b || formOf(a) == formOf(b) }

func operatorKey(op reduce.Op, b *datatype.Basic) uint64 { return uint64(op)<<56 | uint64(formOf(b)) }

// OperatorFor returns the operator of an operation that applies to a type. For MPI_NO_OP it gives
// only the size of the elements.
func OperatorFor(op reduce.Op, b *datatype.Basic) (Operator, error) {
	if o, ok := operators().byKey[operatorKey(op, b)]; ok {
		return o, nil
	}
	if op == reduce.User {
		return Operator{}, fault.New(abi.ERR_OP, "a window takes only predefined operations")
	}
	return Operator{}, fault.New(abi.ERR_OP, "%v is defined only on %s", op, op.Types())
}

type operatorTable struct {
	list  []mpi.Operator
	byKey map[uint64]Operator
	// replacing has the index of MPI_REPLACE, which needs only one operator for each layout.
	replacing map[element]int
}

// integerSizes are those of MPI's integers.
var integerSizes = []int{1, 2, 4, 8, 16}

// operators returns the table, which is the same in every process.
var operators = sync.OnceValue(func() *operatorTable {
	table := &operatorTable{byKey: make(map[uint64]Operator), replacing: make(map[element]int)}
	for _, t := range namedTypes() {
		table.addType(t.Basic())
	}
	return table
})

func (t *operatorTable) addType(b *datatype.Basic) {
	e := element{size: b.Size}
	if b.Kind == datatype.Pair {
		e = pairOf(b.Value.Size, b.Index.Size)
	}
	replace := Operator{index: t.addReplace(e), element: e}
	t.byKey[operatorKey(reduce.Replace, b)], t.byKey[operatorKey(reduce.NoOp, b)] = replace, replace
	for op := reduce.Sum; op <= reduce.MaxLoc; op++ {
		if f, applies := reduce.For(op, b); applies {
			t.byKey[operatorKey(op, b)] = Operator{index: len(t.list), element: e}
			t.list = append(t.list, newOperator(op, b, e.around(f.Combine), e.size))
		}
	}
}

func (t *operatorTable) addReplace(e element) (index int) {
	if _, exists := t.replacing[e]; !exists {
		t.replacing[e] = len(t.list)
		t.list = append(t.list, mpi.NewOperator(e.size, e.around(func(acc, in []byte) { copy(acc, in) })))
	}
	return t.replacing[e]
}

// newOperator prefers package mpi's own sums. The runtime knows that they cannot tear an element, so
// it keeps no copy meanwhile, and the processor adds an integer in one atomic instruction.
func newOperator(op reduce.Op, b *datatype.Basic, combine func(acc, in []byte), size int) mpi.Operator {
	integer := b.Kind == datatype.Signed || b.Kind == datatype.Unsigned || b.Kind == datatype.Character
	switch {
	case op != reduce.Sum:
	case integer && size == 1:
		return mpi.OperatorOf[uint8](mpi.AtomicSum)
	case integer && size == 2:
		return mpi.OperatorOf[uint16](mpi.AtomicSum)
	case integer && size == 4:
		return mpi.OperatorOf[uint32](mpi.AtomicSum)
	case integer && size == 8:
		return mpi.OperatorOf[uint64](mpi.AtomicSum)
	case b.Kind == datatype.Float && size == 4:
		return mpi.OperatorOf[float32](mpi.AtomicSum)
	case b.Kind == datatype.Float && size == 8:
		return mpi.OperatorOf[float64](mpi.AtomicSum)
	}
	return mpi.NewOperator(size, combine)
}

// namedTypes returns a type of each form that one with a name can have.
func namedTypes() (types []*datatype.Type) {
	scalar := datatype.NewScalar
	types = append(types, scalar(datatype.Byte, 1), scalar(datatype.Character, 1), scalar(datatype.Character, 4))
	for _, size := range integerSizes {
		types = append(types, scalar(datatype.Logical, size), scalar(datatype.Signed, size), scalar(datatype.Unsigned, size))
	}
	float, double, integer := scalar(datatype.Float, 4), scalar(datatype.Float, 8), scalar(datatype.Signed, 4)
	for _, t := range []*datatype.Type{
		scalar(datatype.Half, 2), scalar(datatype.BFloat, 2), float, double, scalar(datatype.LongDouble, 16), scalar(datatype.Quad, 16),
	} {
		types = append(types, t, datatype.NewComplex(t))
	}
	for _, value := range []*datatype.Type{scalar(datatype.Signed, 2), integer, scalar(datatype.Signed, 8), float, double, scalar(datatype.CLongDouble(), 16)} {
		types = append(types, datatype.NewPair(value, integer))
	}
	return append(types, datatype.NewPair(float, float), datatype.NewPair(double, double))
}
