// Package reduce has the operations of MPI's reductions: the predefined ones on each predefined
// type, and a program's own on any datatype. All of them work on packed elements.
//
// It uses unsafe to see bytes as numbers. That is safe because they hold no
// pointers, and because the processors that the library runs on load a number from any address.
package reduce

import (
	"runtime"

	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
)

// An Op names a predefined operation.
type Op int

// The operations.
const (
	User Op = iota // none of the predefined ones
	Sum
	Prod
	Min
	Max
	And
	Or
	Xor
	BitAnd
	BitOr
	BitXor
	MinLoc
	MaxLoc
	Replace
	NoOp
)

var names = [...]string{
	"a user's operation", "MPI_SUM", "MPI_PROD", "MPI_MIN", "MPI_MAX", "MPI_LAND", "MPI_LOR", "MPI_LXOR",
	"MPI_BAND", "MPI_BOR", "MPI_BXOR", "MPI_MINLOC", "MPI_MAXLOC", "MPI_REPLACE", "MPI_NO_OP",
}

func (op Op) String() string { return names[op] }

// Types describes the types that op is defined on, for an error.
func (op Op) Types() string {
	switch op {
	case Sum, Prod:
		return "integers, floating-point numbers and complex numbers"
	case Min, Max:
		return "integers and floating-point numbers"
	case And, Or, Xor:
		return "integers and logical types"
	case BitAnd, BitOr, BitXor:
		return "integers and MPI_BYTE"
	case MinLoc, MaxLoc:
		return "pairs such as MPI_DOUBLE_INT"
	default:
		return "all types"
	}
}

// For returns a predefined operation on a predefined type, and reports whether it is defined on
// that. Only Replace and NoOp are defined on nil, which stands for a mixture of types.
func For(op Op, b *datatype.Basic) (Operation, bool) {
	switch {
	case op == Replace:
		return replace, true
	case op == NoOp:
		return keep, true
	case b == nil:
		return nil, false
	}
	f := familyOf(b)
	if f == nil {
		return nil, false
	}
	return f.ops[op], f.ops[op] != nil
}

// A family is what is defined on one type.
type family struct {
	ops   ops
	order ordering // nil if the type has none
}

// ops has nil for an operation that is not defined.
type ops [MaxLoc + 1]Operation

func familyOf(b *datatype.Basic) *family {
	switch b.Kind {
	case datatype.Byte:
		return plainBytes
	case datatype.Character:
		// MPI defines nothing on characters, but other libraries take them for C's integers.
		if runtime.GOARCH == "amd64" {
			return signed[b.Size]
		}
		return unsigned[b.Size]
	case datatype.Logical:
		return logical[b.Size]
	case datatype.Signed:
		return signed[b.Size]
	case datatype.Unsigned:
		return unsigned[b.Size]
	case datatype.Half:
		return half
	case datatype.BFloat:
		return bfloat
	case datatype.Float:
		return floats[b.Size]
	case datatype.LongDouble:
		return longDouble
	case datatype.Quad:
		return quad
	case datatype.Complex:
		return complexes[familyOf(b.Value)]
	case datatype.Pair:
		return pairFamily(b)
	}
	return nil
}

// Nothing returns the operation of a reduction that has no data.
func Nothing() Operation { return keep }
