package datatype

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// A Unit says what a stride or a displacement counts.
type Unit bool

// Extents are those of the old type. The constructors with an h in their names count bytes.
const (
	InExtents Unit = false
	InBytes   Unit = true
)

func (u Unit) bytes(old *Type) int {
	if u == InBytes {
		return 1
	}
	return old.Extent()
}

// Contiguous returns the type of count consecutive elements.
func Contiguous(count int, old *Type) (*Type, error) {
	if count < 0 {
		return nil, old.countError(count)
	}
	var b builder
	return b.finish(b.block(old, count, 0))
}

// Vector returns the type of count blocks of one length, at a constant stride.
func Vector(count, length, stride int, unit Unit, old *Type) (*Type, error) {
	if count < 0 {
		return nil, old.countError(count)
	}
	if err := checkLengths(length); err != nil {
		return nil, err
	}
	var b builder
	return b.finish(b.repeat(b.block(old, length, 0), count, b.mul(stride, unit.bytes(old))))
}

// Indexed returns the type that has a block at each displacement. There is a length for each.
func Indexed(lengths, displacements []int, unit Unit, old *Type) (*Type, error) {
	if err := checkLengths(lengths...); err != nil {
		return nil, err
	}
	var b builder
	return b.finish(b.sequence(len(displacements), func(i int) Type {
		return b.block(old, lengths[i], b.mul(displacements[i], unit.bytes(old)))
	}))
}

// IndexedBlock is Indexed for blocks of one length.
func IndexedBlock(length int, displacements []int, unit Unit, old *Type) (*Type, error) {
	if err := checkLengths(length); err != nil {
		return nil, err
	}
	var b builder
	block := b.block(old, length, 0)
	return b.finish(b.sequence(len(displacements), func(i int) Type {
		return b.shift(block, b.mul(displacements[i], unit.bytes(old)))
	}))
}

// Struct returns the type that has a block of each of the types, at displacements in bytes.
// Its extent is padded as that of C's struct is.
func Struct(lengths, displacements []int, types []*Type) (*Type, error) {
	if err := checkLengths(lengths...); err != nil {
		return nil, err
	}
	var b builder
	t := b.sequence(len(types), func(i int) Type { return b.block(types[i], lengths[i], displacements[i]) })
	t.pad(&b.arithmetic, t.align)
	return b.finish(t)
}

// Resized returns the type with the data of another, and new bounds.
func Resized(lb, extent int, old *Type) (*Type, error) {
	var b builder
	return b.finish(b.resize(*old, lb, extent))
}

func checkLengths(lengths ...int) error {
	for i, length := range lengths {
		if length < 0 {
			return fault.New(abi.ERR_ARG, "block %d has the negative length %d", i, length)
		}
	}
	return nil
}
