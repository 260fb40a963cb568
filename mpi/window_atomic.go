package mpi

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/railyard-mpi/railyard/internal/collective/kernel"
	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/pml"
)

// An AtomicOp is how an atomic access combines its elements into the target's.
// It cannot be any [Op], because it may be the target that carries it out.
type AtomicOp uint8

const (
	// AtomicReplace stores elements of any type.
	AtomicReplace AtomicOp = iota
	// AtomicSum is [Sum], for any numbers.
	AtomicSum
	// AtomicProd is [Prod], for any numbers.
	AtomicProd
	// AtomicMin is [Min], for integers and floats.
	AtomicMin
	// AtomicMax is [Max], for integers and floats.
	AtomicMax
	// AtomicAnd is [BitAnd] for integers, and [And] for booleans.
	AtomicAnd
	// AtomicOr is [BitOr] for integers, and [Or] for booleans.
	AtomicOr
	// AtomicXor is [BitXor] for integers, and [Xor] for booleans.
	AtomicXor
)

// String returns the name of the constant.
func (op AtomicOp) String() string {
	if names := [...]string{"Replace", "Sum", "Prod", "Min", "Max", "And", "Or", "Xor"}; int(op) < len(names) {
		return "Atomic" + names[op]
	}
	return fmt.Sprintf("AtomicOp(%d)", uint8(op))
}

// A numberClass tells apart the types that have the same layout and not the same
// operations, such as a float and a struct of one.
type numberClass uint64

const (
	notNumbers numberClass = iota
	booleans
	integers
	floats
	complexes
)

// atomicOps is the operations on one element type, indexed by AtomicOp.
type atomicOps struct {
	class     numberClass
	operators []pml.Operator
}

// kinds returns what the engine may assume about each operator. AtomicReplace is a copy, which
// knows nothing of elements, and a complex number takes two stores.
func (ops atomicOps) kinds() []plumbing.OperatorKind {
	kinds := make([]plumbing.OperatorKind, len(ops.operators))
	for op := int(AtomicSum); op < len(kinds) && ops.class != complexes; op++ {
		kinds[op] = plumbing.Elementwise
	}
	if ops.class == integers {
		kinds[AtomicSum] = plumbing.IntegerSum
	}
	return kinds
}

// atomicReductions has the reduction of each AtomicOp: for numbers, and for booleans.
var atomicReductions = [...][2]reduction.Op{
	AtomicSum: {reduction.Sum}, AtomicProd: {reduction.Prod}, AtomicMin: {reduction.Min}, AtomicMax: {reduction.Max},
	AtomicAnd: {reduction.BitAnd, reduction.And}, AtomicOr: {reduction.BitOr, reduction.Or}, AtomicXor: {reduction.BitXor, reduction.Xor},
}

func atomicOpsOf[T any]() atomicOps {
	ops := atomicOps{notNumbers, make([]pml.Operator, len(atomicReductions))}
	ops.operators[AtomicReplace] = func(acc, in []byte) { copy(acc, in) }
	number := layout.Of[T]().Number
	switch {
	case number == layout.NoNumber || reflect.TypeFor[T]().Kind() == reflect.Struct:
		return ops
	case number == layout.Bool:
		ops.class = booleans
	case number <= layout.Uint64:
		ops.class = integers
	case number == layout.Complex64 || number == layout.Complex128:
		ops.class = complexes
	default:
		ops.class = floats + numberClass(number)<<8 // halves of two formats have one layout
	}
	for op, reductions := range atomicReductions {
		for _, r := range reductions {
			if k := kernel.For(r, number); k != nil {
				ops.operators[op] = func(acc, in []byte) { k(acc, acc, in) }
			}
		}
	}
	return ops
}

// update fills in a zero access, for an atomic update. old is nil if the old elements are not wanted.
func (w *Window[T]) update(a *pml.Access, name string, buf, old []T, op AtomicOp) error {
	a.Action, a.Operator = pml.Update, int(op)
	a.Buf, a.Old = layout.Bytes(buf), layout.Bytes(old)
	switch {
	case w == nil || w.comm == nil || w.freed.Load():
		return w.usable(name)
	case int(op) >= len(w.ops.operators) || w.ops.operators[op] == nil:
		return w.comm.invalid(name, "%v does not apply to %v", op, reflect.TypeFor[T]())
	case old != nil && layout.Overlap(a.Buf, a.Old):
		return w.comm.invalid(name, "buf and old overlap")
	}
	return nil
}

// Accumulate combines buf into the elements of a region from offset on. [Get]
// gives the rules that all accesses share.
//
// It is atomic, like [GetAccumulate], [AtomicGet], [FetchAndAdd] and
// [CompareAndSwap]: each element is read or changed in one step, whatever other
// atomic accesses there are. Those from one rank to one region take effect in the
// order in which they were started. An element has at most 64 bytes.
func Accumulate[T any](ctx context.Context, w *Window[T], buf []T, to Region, offset int, op AtomicOp) error {
	if w.reaches(to, offset, len(buf)) && ctx.Err() == nil && private.Update(w.p, int(op), int(to.rank), to.number, offset*w.size, layout.Bytes(buf)) {
		return nil
	}
	const name = "Accumulate"
	var a pml.Access
	err := w.update(&a, name, buf, nil, op)
	if err != nil {
		return err
	}
	return w.do(ctx, name, &a, to, offset, len(buf))
}

// Iaccumulate starts an [Accumulate]. See [Iget] for its request.
func Iaccumulate[T any](w *Window[T], buf []T, to Region, offset int, op AtomicOp) Request {
	const name = "Iaccumulate"
	var a pml.Access
	err := w.update(&a, name, buf, nil, op)
	if err != nil {
		return w.refuse(err)
	}
	return w.start(name, &a, to, offset, len(buf))
}

// GetAccumulate is an [Accumulate] that leaves what each element was in old, which
// is as long as buf and does not overlap it.
func GetAccumulate[T any](ctx context.Context, w *Window[T], buf, old []T, to Region, offset int, op AtomicOp) error {
	const name = "GetAccumulate"
	var a pml.Access
	err := w.fetch(&a, name, buf, old, op)
	if err != nil {
		return err
	}
	return w.do(ctx, name, &a, to, offset, len(buf))
}

// IgetAccumulate starts a [GetAccumulate]. See [Iget] for its request.
func IgetAccumulate[T any](w *Window[T], buf, old []T, to Region, offset int, op AtomicOp) Request {
	const name = "IgetAccumulate"
	var a pml.Access
	err := w.fetch(&a, name, buf, old, op)
	if err != nil {
		return w.refuse(err)
	}
	return w.start(name, &a, to, offset, len(buf))
}

// fetch is update for an access that must have room for the old elements.
func (w *Window[T]) fetch(a *pml.Access, name string, buf, old []T, op AtomicOp) error {
	if err := w.update(a, name, buf, old, op); err != nil {
		return err
	}
	return w.comm.checkLength(name, "old", len(old), len(buf))
}

// AtomicGet is a [Get] that is atomic as [Accumulate] is. It is the way to read
// elements that atomic accesses may be changing, also for their owner.
func AtomicGet[T any](ctx context.Context, w *Window[T], buf []T, from Region, offset int) error {
	return w.do(ctx, "AtomicGet", &pml.Access{Action: pml.Load, Buf: layout.Bytes(buf)}, from, offset, len(buf))
}

// IatomicGet starts an [AtomicGet]. See [Iget] for its request.
func IatomicGet[T any](w *Window[T], buf []T, from Region, offset int) Request {
	return w.start("IatomicGet", &pml.Access{Action: pml.Load, Buf: layout.Bytes(buf)}, from, offset, len(buf))
}

// FetchAndAdd adds delta to one element of a region, and returns what it was. It
// is atomic as [Accumulate] is.
func FetchAndAdd[T Number](ctx context.Context, w *Window[T], delta T, to Region, offset int) (old T, err error) {
	return w.exchange(ctx, "FetchAndAdd", pml.Update, to, offset, delta, 0)
}

// CompareAndSwap stores value in one element of a region if that equals expected,
// and either way returns what it was. It is atomic as [Accumulate] is.
func CompareAndSwap[T Integer](ctx context.Context, w *Window[T], expected, value T, to Region, offset int) (old T, err error) {
	return w.exchange(ctx, "CompareAndSwap", pml.CompareAndSwap, to, offset, value, expected)
}

// scalars keeps the buffers of accesses to one element, each a *[3]T, so that
// those allocate nothing.
type scalars[T any] struct{ pool sync.Pool }

func (s *scalars[T]) get() *[3]T {
	if buf, ok := s.pool.Get().(*[3]T); ok {
		return buf
	}
	return new([3]T)
}

// exchange adds operand to one element, or swaps it in, and returns what the element was.
func (w *Window[T]) exchange(ctx context.Context, name string, action pml.Action, to Region, offset int, operand, expected T) (old T, err error) {
	if w.reaches(to, offset, 1) && ctx.Err() == nil {
		word, done := private.Word(w.p, action, int(AtomicSum), int(to.rank), to.number, offset*w.size, layout.ToWord(operand), layout.ToWord(expected))
		if done {
			return layout.FromWord[T](word), nil
		}
	}
	if err := w.usable(name); err != nil {
		return old, err
	}
	buf := w.scalars.get()
	*buf = [3]T{expected, operand}
	a := pml.Access{Action: action, Operator: int(AtomicSum), Buf: layout.Bytes(buf[:2]), Old: layout.Bytes(buf[2:])}
	if action == pml.Update {
		a.Buf = layout.Bytes(buf[1:2])
	}
	if err = w.do(ctx, name, &a, to, offset, 1); err == nil {
		old = buf[2]
	}
	w.scalars.pool.Put(buf)
	return old, err
}
