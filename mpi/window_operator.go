package mpi

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/fnv"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/plumbing"
)

// An Operator is an atomic operation together with the elements that it takes. With operators, one
// window of bytes holds elements of many types, at any offsets: see [DefineOperators].
type Operator struct {
	p plumbing.Operator
	// identity tells the built-in ones apart. It is 0 for any other.
	identity uint64
}

// OperatorOf returns the operator that does op to elements of T. If op does not apply to those,
// [DefineOperators] refuses it.
func OperatorOf[T any](op AtomicOp) Operator {
	t, ops := layout.Of[T](), atomicOpsOf[T]()
	if t.Err != nil || int(op) >= len(ops.operators) || ops.operators[op] == nil {
		return Operator{}
	}
	combine, size := ops.operators[op], int(t.Size)
	unaligned := func(acc, in []byte) {
		if op == AtomicReplace || layout.Aligned(acc, size) && layout.Aligned(in, size) {
			combine(acc, in)
			return
		}
		both := bytes.Repeat(acc, 2) // the heap aligns it
		copy(both[len(acc):], in)
		combine(both[:len(acc)], both[len(acc):])
		copy(acc, both)
	}
	return Operator{plumbing.Operator{Combine: unaligned, Size: size, Kind: ops.kinds()[op]}, uint64(t.Signature)<<32 | uint64(op) + 1}
}

// NewOperator returns an operator of the program's own, on elements of 1 to 64 bytes. combine
// combines each element of in into the same element of acc. Neither need be aligned.
//
// The origin's runtime or the target's calls it, perhaps more than once on copies of an element, and
// does nothing else meanwhile. So it must depend only on its arguments, and must not block, panic,
// keep either slice, or call this package.
func NewOperator(size int, combine func(acc, in []byte)) Operator {
	return Operator{p: plumbing.Operator{Combine: combine, Size: size}}
}

// definedOperators is where a window's defined operators are among the engine's.
type definedOperators struct{ first, count int }

// DefineOperators gives a window up to 248 operators, which an [Access] names by their index in the
// list. Every rank gives the same, once. It is ErrInvalid on every rank if their number or their
// sizes differ, or if one is not sound, and may then be called again. The call is collective;
// [Comm.Barrier] gives the rules.
func DefineOperators(ctx context.Context, w *Window[byte], operators []Operator) error {
	const name = "DefineOperators"
	if err := w.usable(name); err != nil {
		return err
	}
	first, digest, own := define(w, operators)
	// No rank uses them before it has heard that every other has them.
	all := make([]uint64, w.comm.Size())
	err := Allgather(ctx, w.comm, []uint64{digest}, all)
	other := slices.IndexFunc(all, func(d uint64) bool { return d != digest })
	switch {
	case own != nil:
		return renamed(own, name)
	case err != nil:
		return renamed(err, name)
	case other >= 0:
		return w.comm.invalid(name, "rank %d has given other operators than this one", other)
	}
	w.defined.Store(&definedOperators{first, len(operators)})
	return nil
}

// define gives operators to the engine. The digest is the same wherever that has had the same result.
func define(w *Window[byte], operators []Operator) (first int, digest uint64, err error) {
	if w.defined.Load() != nil {
		return 0, 0, w.comm.invalid("", "the window has its operators already")
	}
	list := make([]plumbing.Operator, len(operators))
	var described []byte
	for i, o := range operators {
		list[i] = o.p
		described = binary.LittleEndian.AppendUint64(append(described, byte(o.p.Size)), o.identity)
	}
	first, err = private.Define(w.p, list)
	if err != nil {
		return 0, 0, err
	}
	sum := fnv.New64a()
	sum.Write(append(described, byte(first)))
	return first, sum.Sum64(), nil
}
