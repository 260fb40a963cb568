package datatype

import "runtime"

// A Kind says how the bytes of a predefined type are read.
type Kind int

// The kinds of predefined types.
const (
	Byte       Kind = iota // MPI_BYTE and MPI_PACKED
	Character              // of 1 or 4 bytes
	Logical                // C's bool and Fortran's LOGICAL: anything but zero is true
	Signed                 // an integer of 1 to 16 bytes
	Unsigned               // an integer of 1 to 8 bytes
	Half                   // IEEE's 16-bit format
	BFloat                 // the upper half of a 4-byte Float
	Float                  // IEEE's 32-bit or 64-bit format
	LongDouble             // x87's 80-bit format, in 16 bytes
	Quad                   // IEEE's 128-bit format
	Complex                // two of Value
	Pair                   // a Value and an Index, for MPI_MINLOC and MPI_MAXLOC
)

// CLongDouble returns the kind of C's long double on this processor.
func CLongDouble() Kind {
	if runtime.GOARCH == "amd64" {
		return LongDouble
	}
	return Quad
}

// A Basic describes a predefined type. There is one for each, so they are compared as pointers.
type Basic struct {
	Kind Kind
	// Size is that of the packed form, in which a Pair has no padding.
	Size int
	// Value is the type of each part of a Complex, or of the first part of a Pair.
	Value *Basic
	// Index is the type of the second part of a Pair.
	Index *Basic
}

// NewScalar returns a new predefined type whose size is the same in external32.
func NewScalar(kind Kind, size int) *Type { return NewNarrowed(kind, size, size) }

// NewNarrowed returns a new predefined type that has only so many bytes in external32.
func NewNarrowed(kind Kind, size, external int) *Type {
	return newElement(&Basic{Kind: kind, Size: size}, size, external)
}

// NewComplex returns a new predefined type of complex numbers whose parts have a predefined type.
func NewComplex(part *Type) *Type {
	return newElement(&Basic{Kind: Complex, Size: 2 * part.size, Value: part.Basic()}, part.align, 2*part.size)
}

func newElement(b *Basic, align, external int) *Type {
	return &Type{
		bounds:    bounds{ub: b.Size, trueUB: b.Size, hasData: true},
		layout:    run{size: b.Size}.piece(),
		signature: &signature{size: b.Size, external: external, elements: 1, basic: b},
		size:      b.Size,
		align:     align,
	}
}

// NewPair returns a new predefined type that is laid out as C's struct of two predefined types.
func NewPair(value, index *Type) *Type {
	var b builder
	indexOffset := (value.size + index.align - 1) / index.align * index.align
	t := b.join(*value, b.shift(*index, indexOffset))
	t.pad(&b.arithmetic, t.align)
	t.signature = newSignature([]term{{value.signature, 1}, {index.signature, 1}})
	t.signature.basic = &Basic{Kind: Pair, Size: t.size, Value: value.Basic(), Index: index.Basic()}
	return &t
}

// LowerMarker returns the type MPI_LB, which has no data and sets the lower bound of a struct.
func LowerMarker() *Type { return &Type{bounds: bounds{markedLB: true}} }

// UpperMarker returns the type MPI_UB, which has no data and sets the upper bound of a struct.
func UpperMarker() *Type { return &Type{bounds: bounds{markedUB: true}} }
