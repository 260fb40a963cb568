// Package datatype describes where the data of an MPI datatype lies, and moves it to and
// from its packed form: the bytes of its elements in order, with no gaps.
//
// A [Type] has three parts. Its bounds (bounds.go) say where one element ends and the next
// begins. Its layout (layout.go) says which bytes are data, and knows nothing of what they
// mean. Its signature (signature.go) says what they mean, and nothing of where they are.
// Each takes memory in proportion to the arguments of the constructors, not to the data.
//
// Handles, names, and the record of how a type was made belong to package core.
package datatype

import (
	"iter"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// A Type never changes, so goroutines and other types may share it.
type Type struct {
	bounds
	layout    piece
	signature *signature // nil if there is no data
	size      int
	align     int // that of the most strictly aligned part
	depth     int // at least the depth of the layout and of the signature
}

// Size returns the bytes of data in one element.
func (t *Type) Size() int { return t.size }

// LB returns the lower bound.
func (t *Type) LB() int { return t.lb }

// UB returns the upper bound.
func (t *Type) UB() int { return t.ub }

// Extent returns the distance from one element to the next, which may be negative.
func (t *Type) Extent() int { return t.ub - t.lb }

// TrueLB returns the offset of the lowest byte of data.
func (t *Type) TrueLB() int { return t.trueLB }

// TrueExtent returns the distance from the lowest byte of data to the end of the highest.
func (t *Type) TrueExtent() int { return t.trueUB - t.trueLB }

// Basic returns the one predefined type that all the data has, or nil if there are several or none.
func (t *Type) Basic() *Basic {
	if t.signature == nil {
		return nil
	}
	return t.signature.basic
}

// Contiguous reports whether count elements lie in memory just as they do when packed.
// They then start at TrueLB.
func (t *Type) Contiguous(count int) bool {
	return count == 0 || t.size == 0 || t.layout.isRun() && (count == 1 || t.Extent() == t.size)
}

// PackedSize returns the bytes of data in count elements. The methods that take a count
// and return no error need one that this has accepted.
func (t *Type) PackedSize(count int) (int, error) {
	var a arithmetic
	size := a.mul(count, t.size)
	if count < 0 || a.overflow {
		return 0, t.countError(count)
	}
	return size, nil
}

// Span returns the offsets of the lowest byte of count elements and of the end of the
// highest. Both are 0 if there is no data.
func (t *Type) Span(count int) (lo, hi int, err error) {
	if count == 0 || count > 0 && t.size == 0 {
		return 0, 0, nil
	}
	var a arithmetic
	last := a.mul(count-1, t.Extent())
	lo, hi = a.add(t.trueLB, min(last, 0)), a.add(t.trueUB, max(last, 0))
	a.sub(hi, lo)
	if count < 0 || a.overflow {
		return 0, 0, t.countError(count)
	}
	return lo, hi, nil
}

func (t *Type) countError(count int) error {
	if count < 0 {
		return fault.New(abi.ERR_COUNT, "the count %d is negative", count)
	}
	return fault.New(abi.ERR_COUNT, "%d elements of size %d and extent %d are more than addresses can reach", count, t.size, t.Extent())
}

// Blocks yields the offset and length of each block of count elements, in packed order.
// No block is empty, and none starts where the one before it ends.
func (t *Type) Blocks(count int) iter.Seq2[int, int] {
	return func(yield func(offset, length int) bool) {
		all := t.layout.repeated(count, t.Extent())
		var pending run
		finished := all.walk(0, func(next run) bool {
			if pending.end() == next.offset {
				pending.size += next.size
				return true
			}
			block := pending
			pending = next
			return block.size == 0 || yield(block.offset, block.size)
		})
		if finished && pending.size > 0 {
			yield(pending.offset, pending.size)
		}
	}
}
