package reduce

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
	"github.com/railyard-mpi/railyard/libmpi/internal/scratch"
)

// A Function is a program's own operation on one datatype.
type Function interface {
	// Apply sets inout to in∘inout. Each is the address of count elements, laid out as the datatype says.
	Apply(in, inout abi.Addr, count int)
	// Commutes reports whether the operands may change places.
	Commutes() bool
}

// An Adapter makes a Function an [Operation], for one collective at a time. They differ in two ways.
// An Operation has packed elements, and it writes its left operand. So the adapter lays both out in
// memory of its own, a strip at a time, and packs the result. It leaves out each copy that it can.
//
// The zero Adapter is ready for use, and must not be copied afterwards.
type Adapter struct {
	f Function
	t *datatype.Type
	// left and right are where a strip of so many elements is laid out, in space.
	strip       int
	left, right abi.Addr
	space       *scratch.Space

	// operation calls combine, and is kept for the next collective on elements of the same size.
	operation Operation
	size      int
}

const (
	// stripBytes is about how much of each operand is laid out at a time, so that it stays in the cache.
	stripBytes = 8 << 10
	// alignment is what malloc gives, and so the most that a Function can count on.
	alignment = 16
)

// Bind returns f as an operation on at most count elements of t, which serves until Release.
func (a *Adapter) Bind(f Function, t *datatype.Type, count int) (Operation, error) {
	if count == 0 || t.Size() == 0 {
		return keep, nil
	}
	strip := min(max(stripBytes/max(t.Extent(), -t.Extent(), t.Size()), 1), count)
	lo, hi, err := t.Span(strip)
	if err != nil {
		return nil, err
	}
	each := min(hi-lo, 1<<60) + alignment // No machine has that much, and more would overflow.
	space, err := scratch.Get(2 * each)
	if err != nil {
		return nil, err
	}
	origin := func(room []byte) abi.Addr {
		return (abi.AddrOf(room) - abi.Addr(lo) + alignment - 1) &^ (alignment - 1)
	}
	a.f, a.t, a.strip, a.space = f, t, strip, space
	a.left, a.right = origin(space.Bytes), origin(space.Bytes[each:])
	if a.size != t.Size() {
		a.operation, a.size = ofRecords(t.Size(), a.combine), t.Size()
	}
	return a.operation, nil
}

// Release gives back what Bind has taken, if anything.
func (a *Adapter) Release() {
	a.space.Release()
	a.f, a.t, a.space = nil, nil, nil
}

func (a *Adapter) combine(acc, in []byte) {
	for len(acc) > 0 {
		count := min(len(acc)/a.size, a.strip)
		length := count * a.size
		a.combineStrip(acc[:length], in[:length], count)
		acc, in = acc[length:], in[length:]
	}
}

func (a *Adapter) combineStrip(acc, in []byte, count int) {
	left := a.layOut(acc, count, a.left)
	result := a.right
	if a.f.Commutes() {
		a.f.Apply(a.layOut(in, count, a.right), left, count)
		if left != a.left {
			return // The result is in acc itself.
		}
		result = left
	} else {
		a.t.Unpack(in, a.right, count)
		a.f.Apply(left, a.right, count)
	}
	a.t.Pack(acc, result, count)
}

// layOut returns an address at which packed elements lie as their datatype says. That is where they
// are if it will do, and otherwise spare, to which it copies them.
func (a *Adapter) layOut(packed []byte, count int, spare abi.Addr) abi.Addr {
	origin := abi.AddrOf(packed) - abi.Addr(a.t.TrueLB())
	// No C type is more strictly aligned than the greatest power of two that divides its size.
	extent := a.t.Extent() | alignment
	if a.t.Contiguous(count) && origin%abi.Addr(extent&-extent) == 0 {
		return origin
	}
	a.t.Unpack(packed, spare, count)
	return spare
}
