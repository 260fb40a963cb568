package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/strided"
)

// This file has the collectives on views. Each matches the collective on slices that it is named
// after, so some ranks may call one and some the other.

// BcastView is [Bcast] for a view. Like every collective on views, it takes them as their elements
// in order, so the ranks' views may have different shapes.
func BcastView[T any](ctx context.Context, c *Comm, v View[T], root int) error {
	return bcastView(new(call), "BcastView", c, v, root).do(ctx)
}

// IbcastView starts [BcastView]. [Comm.Ibarrier] gives the rules.
func IbcastView[T any](c *Comm, v View[T], root int) Request {
	return bcastView(new(call), "IbcastView", c, v, root).start()
}

// BcastViewInit sets up a persistent [BcastView]. [Comm.BarrierInit] gives the rules.
func BcastViewInit[T any](c *Comm, v View[T], root int) *Persistent {
	return bcastView(new(call), "BcastViewInit", c, v, root).persistent()
}

func bcastView[T any](x *call, name string, c *Comm, v View[T], root int) *call {
	if x.begin(name, c, algorithm.Bcast, typeOf[T]()) && x.setRoot(root) {
		x.views = &views{sendsOut: x.atRoot()}
		x.views.out = x.view(v, viewUse(!x.atRoot()))
	}
	return x
}

// AllreduceView is [Allreduce] for views.
func AllreduceView[T any](ctx context.Context, c *Comm, send, recv View[T], op Op[T]) error {
	return reduceView(new(call), "AllreduceView", c, algorithm.Allreduce, send, recv, op, 0).do(ctx)
}

// IallreduceView starts [AllreduceView]. [Comm.Ibarrier] gives the rules.
func IallreduceView[T any](c *Comm, send, recv View[T], op Op[T]) Request {
	return reduceView(new(call), "IallreduceView", c, algorithm.Allreduce, send, recv, op, 0).start()
}

// AllreduceViewInit sets up a persistent [AllreduceView]. [Comm.BarrierInit] gives the rules.
func AllreduceViewInit[T any](c *Comm, send, recv View[T], op Op[T]) *Persistent {
	return reduceView(new(call), "AllreduceViewInit", c, algorithm.Allreduce, send, recv, op, 0).persistent()
}

// ReduceView is [Reduce] for views.
func ReduceView[T any](ctx context.Context, c *Comm, send, recv View[T], op Op[T], root int) error {
	return reduceView(new(call), "ReduceView", c, algorithm.Reduce, send, recv, op, root).do(ctx)
}

// IreduceView starts [ReduceView]. [Comm.Ibarrier] gives the rules.
func IreduceView[T any](c *Comm, send, recv View[T], op Op[T], root int) Request {
	return reduceView(new(call), "IreduceView", c, algorithm.Reduce, send, recv, op, root).start()
}

// ReduceViewInit sets up a persistent [ReduceView]. [Comm.BarrierInit] gives the rules.
func ReduceViewInit[T any](c *Comm, send, recv View[T], op Op[T], root int) *Persistent {
	return reduceView(new(call), "ReduceViewInit", c, algorithm.Reduce, send, recv, op, root).persistent()
}

func reduceView[T any](x *call, name string, c *Comm, k algorithm.Kind, send, recv View[T], op Op[T], root int) *call {
	if !beginReduction(x, name, c, k, op) || k == algorithm.Reduce && !x.setRoot(root) || !x.hasRecords("send", send.Len()) {
		return x
	}
	x.views = &views{in: x.view(send, toSend)}
	if x.err == nil && (k == algorithm.Allreduce || x.atRoot()) {
		x.views.out = x.view(recv, toReceive)
		_ = x.err == nil && (k == algorithm.Reduce && c.isInter() ||
			x.hasLength("recv", recv.Len(), send.Len()) && x.mayShare(unstaged(x.views.in), unstaged(x.views.out)))
		x.fatal = x.err != nil && k == algorithm.Reduce
	}
	return x
}

// GathervView is [Gatherv] for views.
func GathervView[T any](ctx context.Context, c *Comm, send View[T], recv []View[T], root int) error {
	return gatherView(new(call), "GathervView", c, algorithm.Gatherv, send, recv, root).do(ctx)
}

// IgathervView starts [GathervView]. [Comm.Ibarrier] gives the rules.
func IgathervView[T any](c *Comm, send View[T], recv []View[T], root int) Request {
	return gatherView(new(call), "IgathervView", c, algorithm.Gatherv, send, recv, root).start()
}

// GathervViewInit sets up a persistent [GathervView]. [Comm.BarrierInit] gives the rules.
func GathervViewInit[T any](c *Comm, send View[T], recv []View[T], root int) *Persistent {
	return gatherView(new(call), "GathervViewInit", c, algorithm.Gatherv, send, recv, root).persistent()
}

// AllgathervView is [Allgatherv] for views.
func AllgathervView[T any](ctx context.Context, c *Comm, send View[T], recv []View[T]) error {
	return gatherView(new(call), "AllgathervView", c, algorithm.Allgatherv, send, recv, 0).do(ctx)
}

// IallgathervView starts [AllgathervView]. [Comm.Ibarrier] gives the rules.
func IallgathervView[T any](c *Comm, send View[T], recv []View[T]) Request {
	return gatherView(new(call), "IallgathervView", c, algorithm.Allgatherv, send, recv, 0).start()
}

// AllgathervViewInit sets up a persistent [AllgathervView]. [Comm.BarrierInit] gives the rules.
func AllgathervViewInit[T any](c *Comm, send View[T], recv []View[T]) *Persistent {
	return gatherView(new(call), "AllgathervViewInit", c, algorithm.Allgatherv, send, recv, 0).persistent()
}

func gatherView[T any](x *call, name string, c *Comm, k algorithm.Kind, send View[T], recv []View[T], root int) *call {
	if !x.begin(name, c, k, typeOf[T]()) || k == algorithm.Gatherv && !x.setRoot(root) {
		return x
	}
	x.views = &views{in: x.view(send, toSend)}
	if x.err == nil && (k == algorithm.Allgatherv || x.atRoot()) {
		if x.hasList("recv", len(recv), send.Len(), func(i int) int { return recv[i].Len() }) {
			x.views.outs = viewList(x, recv, toReceive)
		}
		x.fatal = x.err != nil && k == algorithm.Gatherv
	}
	return x
}

// ScattervView is [Scatterv] for views.
func ScattervView[T any](ctx context.Context, c *Comm, send []View[T], recv View[T], root int) error {
	return scatterView(new(call), "ScattervView", c, send, recv, root).do(ctx)
}

// IscattervView starts [ScattervView]. [Comm.Ibarrier] gives the rules.
func IscattervView[T any](c *Comm, send []View[T], recv View[T], root int) Request {
	return scatterView(new(call), "IscattervView", c, send, recv, root).start()
}

// ScattervViewInit sets up a persistent [ScattervView]. [Comm.BarrierInit] gives the rules.
func ScattervViewInit[T any](c *Comm, send []View[T], recv View[T], root int) *Persistent {
	return scatterView(new(call), "ScattervViewInit", c, send, recv, root).persistent()
}

func scatterView[T any](x *call, name string, c *Comm, send []View[T], recv View[T], root int) *call {
	if !x.begin(name, c, algorithm.Scatterv, typeOf[T]()) || !x.setRoot(root) {
		return x
	}
	x.views = &views{out: x.view(recv, toReceive)}
	if x.err == nil && x.atRoot() {
		if x.hasList("send", len(send), recv.Len(), func(i int) int { return send[i].Len() }) {
			x.views.ins = viewList(x, send, toSend)
		}
		x.fatal = x.err != nil
	}
	return x
}

// An AnyView is a [View] of any type of elements. Nil is an empty one.
type AnyView interface {
	// Len returns the number of elements.
	Len() int
	buffer(viewUse) (*viewBuffer, error)
}

func (v View[T]) buffer(u viewUse) (*viewBuffer, error) {
	err := v.check(u)
	return &v.viewBuffer, err
}

// Alltoallw is [Alltoallv] for views, each of which may have its own shape and type. It
// transposes a distributed array with no packing by the program.
func Alltoallw(ctx context.Context, c *Comm, send, recv []AnyView) error {
	return alltoallw(new(call), "Alltoallw", c, send, recv).do(ctx)
}

// Ialltoallw starts [Alltoallw]. [Comm.Ibarrier] gives the rules.
func Ialltoallw(c *Comm, send, recv []AnyView) Request {
	return alltoallw(new(call), "Ialltoallw", c, send, recv).start()
}

// AlltoallwInit sets up a persistent [Alltoallw]. [Comm.BarrierInit] gives the rules.
func AlltoallwInit(c *Comm, send, recv []AnyView) *Persistent {
	return alltoallw(new(call), "AlltoallwInit", c, send, recv).persistent()
}

func alltoallw(x *call, name string, c *Comm, send, recv []AnyView) *call {
	if !x.begin(name, c, algorithm.Alltoallv, typeOf[byte]()) || !x.hasEach("send", len(send), c.peers()) || !x.hasEach("recv", len(recv), c.peers()) {
		return x
	}
	x.mixedViews(send, recv)
	if own := c.Rank(); x.err == nil && !c.isInter() {
		in, out := x.Signatures[own], x.Signatures[len(send)+own]
		if x.views.ins[own].Len() != x.views.outs[own].Len() || in != out && in != 0 && out != 0 {
			x.refuse("this rank's own views differ in length or in type")
		}
	}
	return x
}

// NeighborAlltoallw is [NeighborAlltoallv] for such views. It exchanges the halo of a grid in one call.
func NeighborAlltoallw(ctx context.Context, c *Comm, send, recv []AnyView) error {
	return neighborAlltoallw(new(call), "NeighborAlltoallw", c, send, recv).do(ctx)
}

// IneighborAlltoallw starts [NeighborAlltoallw]. [Comm.Ibarrier] gives the rules.
func IneighborAlltoallw(c *Comm, send, recv []AnyView) Request {
	return neighborAlltoallw(new(call), "IneighborAlltoallw", c, send, recv).start()
}

// NeighborAlltoallwInit sets up a persistent [NeighborAlltoallw]. [Comm.BarrierInit] gives the rules.
func NeighborAlltoallwInit(c *Comm, send, recv []AnyView) *Persistent {
	return neighborAlltoallw(new(call), "NeighborAlltoallwInit", c, send, recv).persistent()
}

func neighborAlltoallw(x *call, name string, c *Comm, send, recv []AnyView) *call {
	if sources, dests, ok := x.beginNeighbors(name, c, typeOf[byte]()); ok && x.hasEach("send", len(send), dests) && x.hasEach("recv", len(recv), sources) {
		x.mixedViews(send, recv)
	}
	return x
}

func (x *call) mixedViews(send, recv []AnyView) {
	x.Signatures = make([]uint32, 0, len(send)+len(recv))
	x.views = &views{ins: viewList(x, send, toSend)}
	x.views.outs = viewList(x, recv, toReceive)
	for i := 0; i < min(len(send), len(recv)) && x.err == nil && x.mayShare(unstaged(x.views.ins[i]), unstaged(x.views.outs[i])); {
		i++
	}
}

// view checks one of a call's views, and notes its signature if the call has one for each.
func (x *call) view(v AnyView, u viewUse) *strided.View {
	if v == nil {
		v = View[byte]{}
	}
	b, err := v.buffer(u)
	if err != nil && x.err == nil {
		x.err = x.c.errorf(x.Name, Undefined, Undefined, err)
	}
	if x.Signatures != nil {
		x.Signatures = append(x.Signatures, b.layout.Signature)
	}
	return &b.memory
}

func viewList[V AnyView](x *call, list []V, u viewUse) []*strided.View {
	checked := make([]*strided.View, len(list))
	for i, v := range list {
		checked[i] = x.view(v, u)
	}
	return checked
}

// unstaged returns the memory of a view that a call uses where it lies, and otherwise nil.
func unstaged(v *strided.View) []byte {
	if !v.Contiguous() {
		return nil
	}
	return v.Memory()
}
