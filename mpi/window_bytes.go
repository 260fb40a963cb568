package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/pml"
)

// An Action is what an [Access] does.
type Action uint8

const (
	// ActionGet is [Get]: it fills Buf.
	ActionGet = Action(pml.Get)
	// ActionPut is [Put]: it stores Buf.
	ActionPut = Action(pml.Put)
	// ActionAtomicGet is [AtomicGet]: it fills Buf.
	ActionAtomicGet = Action(pml.Load)
	// ActionAccumulate is [Accumulate] of Buf, or [GetAccumulate] if Old is not nil.
	ActionAccumulate = Action(pml.Update)
	// ActionCompareAndSwap takes two elements in Buf, and stores the second if the region has the
	// bytes of the first. Either way it leaves what was there in Old.
	ActionCompareAndSwap = Action(pml.CompareAndSwap)
)

// A Block is a struct of two ints: it is Len bytes at Offset.
type Block = pml.Block

// An Access is any access to a window of bytes. Unlike the typed calls it can reach scattered
// blocks, and each atomic one has its own type of element. [Get] gives the rules that all accesses
// share, and [Accumulate] those of the atomic ones.
type Access struct {
	Action Action
	Region Region
	Offset int
	// Blocks, unless nil, are the bytes of the region that the access covers, counted from Offset.
	// Buf and Old have them one after another. None is empty, and those of an atomic access are whole
	// elements. The list must not change until the access is complete.
	//
	// Many blocks travel in one frame. Those of several kilobytes are faster as accesses of their own.
	Blocks []Block
	// Buf and Old do not overlap.
	Buf, Old []byte
	// Operator is an index in the list that [DefineOperators] was given. Every atomic access has the
	// elements of its operator, and ActionAccumulate applies it.
	Operator int
}

// Do carries out the access, and returns when it is complete.
func (a *Access) Do(ctx context.Context, w *Window[byte]) error {
	const name = "Do"
	var p pml.Access
	if err := a.describe(&p, w, name); err != nil {
		return err
	}
	return w.do(ctx, name, &p, a.Region, a.Offset, a.within())
}

// Start starts the access, and keeps no pointer to a itself. See [Iget] for its request.
func (a *Access) Start(w *Window[byte]) Request {
	const name = "Start"
	var p pml.Access
	if err := a.describe(&p, w, name); err != nil {
		return w.refuse(err)
	}
	return w.start(name, &p, a.Region, a.Offset, a.within())
}

// Try carries out the access if that can be done at once, through a mapping of the region, and
// reports whether it has. If not, it has had no effect, and [Access.Start] will start it or say what
// is wrong. The two together spare such an access the cost of a request.
func (a *Access) Try(w *Window[byte]) bool {
	if a.Blocks != nil || !w.reaches(a.Region, a.Offset, a.within()) {
		return false
	}
	if a.Action <= ActionPut {
		return private.Copy(w.p, pml.Action(a.Action), a.Region.Rank(), a.Region.number, a.Offset, a.Buf)
	}
	var p pml.Access
	p.Rank, p.Region, p.Offset = a.Region.Rank(), a.Region.number, a.Offset
	return a.describe(&p, w, "") == nil && private.Try(w.p, &p)
}

// within returns how many bytes from Offset on must be in the region. The engine checks blocks.
func (a *Access) within() int {
	switch {
	case a.Blocks != nil:
		return 0
	case a.Action == ActionCompareAndSwap:
		return len(a.Old)
	}
	return len(a.Buf)
}

// describe fills in all of the engine's access but its target.
func (a *Access) describe(p *pml.Access, w *Window[byte], name string) error {
	if err := w.usable(name); err != nil {
		return err
	}
	p.Action, p.Blocks, p.Buf = pml.Action(a.Action), a.Blocks, a.Buf
	if a.Action <= ActionPut {
		return nil
	}
	defined := w.defined.Load()
	switch {
	case defined == nil || uint(a.Operator) >= uint(defined.count):
		return w.comm.invalid(name, "DefineOperators has not given the window an operator %d", a.Operator)
	case a.Old != nil && layout.Overlap(a.Buf, a.Old):
		return w.comm.invalid(name, "Buf and Old overlap")
	}
	p.Operator, p.Old = defined.first+a.Operator, a.Old
	return nil
}
