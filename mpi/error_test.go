package mpi_test

import (
	"context"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// A subject is what the calls are tried on: a job of one rank, with a grid and a window.
type subject struct {
	ctx    context.Context
	c      *mpi.Comm
	w      *mpi.Window[int64]
	region mpi.Region
}

// calls returns the calls that fail if the communicator or the window does, by the
// names that their errors must have. Every request is waited for.
func (s subject) calls() map[string]func() error {
	ctx, c, w, region := s.ctx, s.c, s.w, s.region
	a, b := make([]int64, 1), make([]int64, 1)
	view := mpi.Strided(a, 1, 1, 1)
	views := []mpi.View[int64]{view}
	wait := func(r mpi.Request) error { return lastOf2(r.Wait(ctx)) }
	return map[string]func() error{
		"Send":            func() error { return mpi.Send(ctx, c, a, 0, 0) },
		"Ssend":           func() error { return mpi.Ssend(ctx, c, a, 0, 0) },
		"Rsend":           func() error { return mpi.Rsend(ctx, c, a, 0, 0) },
		"Bsend":           func() error { return mpi.Bsend(ctx, c, a, 0, 0) },
		"SendValue":       func() error { return mpi.SendValue(ctx, c, "v", 0, 0) },
		"SendView":        func() error { return mpi.SendView(ctx, c, view, 0, 0) },
		"Recv":            func() error { return lastOf2(mpi.Recv(ctx, c, a, 0, 0)) },
		"RecvSlice":       func() error { return lastOf3(mpi.RecvSlice[int64](ctx, c, 0, 0)) },
		"RecvValue":       func() error { return lastOf3(mpi.RecvValue[string](ctx, c, 0, 0)) },
		"RecvView":        func() error { return lastOf2(mpi.RecvView(ctx, c, view, 0, 0)) },
		"SendrecvView":    func() error { return lastOf2(mpi.SendrecvView(ctx, c, view, 0, 0, view, 0, 0)) },
		"Sendrecv":        func() error { return lastOf2(mpi.Sendrecv(ctx, c, a, 0, 0, b, 0, 0)) },
		"SendrecvReplace": func() error { return lastOf2(mpi.SendrecvReplace(ctx, c, a, 0, 0, 0, 0)) },
		"Probe":           func() error { return lastOf2(mpi.Probe[int64](ctx, c, 0, 0)) },
		"Iprobe":          func() error { return lastOf3(mpi.Iprobe[int64](c, 0, 0)) },
		"Mprobe":          func() error { return lastOf3(mpi.Mprobe[int64](ctx, c, 0, 0)) },
		"Improbe": func() error {
			_, _, _, err := mpi.Improbe[int64](c, 0, 0)
			return err
		},
		"Discard":   func() error { return mpi.Discard(c, 0, 0) },
		"Isend":     func() error { return wait(mpi.Isend(c, a, 0, 0)) },
		"Issend":    func() error { return wait(mpi.Issend(c, a, 0, 0)) },
		"Irsend":    func() error { return wait(mpi.Irsend(c, a, 0, 0)) },
		"Ibsend":    func() error { return wait(mpi.Ibsend(c, a, 0, 0)) },
		"IsendView": func() error { return wait(mpi.IsendView(c, view, 0, 0)) },
		"Irecv":     func() error { return wait(mpi.Irecv(c, a, 0, 0)) },
		"IrecvView": func() error { return wait(mpi.IrecvView(c, view, 0, 0)) },

		"Barrier":         func() error { return c.Barrier(ctx) },
		"Bcast":           func() error { return mpi.Bcast(ctx, c, a, 0) },
		"Reduce":          func() error { return mpi.Reduce(ctx, c, a, b, mpi.Sum, 0) },
		"Allreduce":       func() error { return mpi.Allreduce(ctx, c, a, b, mpi.Sum) },
		"ReduceScatter":   func() error { return mpi.ReduceScatter(ctx, c, a, b, mpi.Sum) },
		"ReduceScatterv":  func() error { return mpi.ReduceScatterv(ctx, c, a, b, []int{1}, mpi.Sum) },
		"Scan":            func() error { return mpi.Scan(ctx, c, a, b, mpi.Sum) },
		"Exscan":          func() error { return mpi.Exscan(ctx, c, a, b, mpi.Sum) },
		"Gather":          func() error { return mpi.Gather(ctx, c, a, b, 0) },
		"Gatherv":         func() error { return mpi.Gatherv(ctx, c, a, [][]int64{b}, 0) },
		"Scatter":         func() error { return mpi.Scatter(ctx, c, a, b, 0) },
		"Scatterv":        func() error { return mpi.Scatterv(ctx, c, [][]int64{a}, b, 0) },
		"Allgather":       func() error { return mpi.Allgather(ctx, c, a, b) },
		"Allgatherv":      func() error { return mpi.Allgatherv(ctx, c, a, [][]int64{b}) },
		"Alltoall":        func() error { return mpi.Alltoall(ctx, c, a, b) },
		"Alltoallv":       func() error { return mpi.Alltoallv(ctx, c, [][]int64{a}, [][]int64{b}) },
		"BcastValue":      func() error { return lastOf2(mpi.BcastValue(ctx, c, "v", 0)) },
		"GatherValues":    func() error { return lastOf2(mpi.GatherValues(ctx, c, "v", 0)) },
		"ScatterValues":   func() error { return lastOf2(mpi.ScatterValues(ctx, c, []string{"v"}, 0)) },
		"AllgatherValues": func() error { return lastOf2(mpi.AllgatherValues(ctx, c, "v")) },
		"AlltoallValues":  func() error { return lastOf2(mpi.AlltoallValues(ctx, c, []string{"v"})) },
		"AllreduceValue": func() error {
			return lastOf2(mpi.AllreduceValue(ctx, c, "v", func(acc, in string) string { return acc + in }))
		},
		"Ibarrier":   func() error { return wait(c.Ibarrier()) },
		"Ibcast":     func() error { return wait(mpi.Ibcast(c, a, 0)) },
		"Iallreduce": func() error { return wait(mpi.Iallreduce(c, a, b, mpi.Sum)) },

		"Ireduce":             func() error { return wait(mpi.Ireduce(c, a, b, mpi.Sum, 0)) },
		"IreduceScatter":      func() error { return wait(mpi.IreduceScatter(c, a, b, mpi.Sum)) },
		"IreduceScatterv":     func() error { return wait(mpi.IreduceScatterv(c, a, b, []int{1}, mpi.Sum)) },
		"Iscan":               func() error { return wait(mpi.Iscan(c, a, b, mpi.Sum)) },
		"Iexscan":             func() error { return wait(mpi.Iexscan(c, a, b, mpi.Sum)) },
		"Igather":             func() error { return wait(mpi.Igather(c, a, b, 0)) },
		"Igatherv":            func() error { return wait(mpi.Igatherv(c, a, [][]int64{b}, 0)) },
		"Iscatter":            func() error { return wait(mpi.Iscatter(c, a, b, 0)) },
		"Iscatterv":           func() error { return wait(mpi.Iscatterv(c, [][]int64{a}, b, 0)) },
		"Iallgather":          func() error { return wait(mpi.Iallgather(c, a, b)) },
		"Iallgatherv":         func() error { return wait(mpi.Iallgatherv(c, a, [][]int64{b})) },
		"Ialltoall":           func() error { return wait(mpi.Ialltoall(c, a, b)) },
		"Ialltoallv":          func() error { return wait(mpi.Ialltoallv(c, [][]int64{a}, [][]int64{b})) },
		"NeighborAllgather":   func() error { return mpi.NeighborAllgather(ctx, c, a, make([]int64, 2)) },
		"IneighborAllgather":  func() error { return wait(mpi.IneighborAllgather(c, a, make([]int64, 2))) },
		"NeighborAlltoall":    func() error { return mpi.NeighborAlltoall(ctx, c, a[:0], b[:0]) },
		"IneighborAlltoall":   func() error { return wait(mpi.IneighborAlltoall(c, a[:0], b[:0])) },
		"NeighborAllgatherv":  func() error { return mpi.NeighborAllgatherv(ctx, c, a, make([][]int64, 2)) },
		"IneighborAllgatherv": func() error { return wait(mpi.IneighborAllgatherv(c, a, make([][]int64, 2))) },
		"NeighborAlltoallv":   func() error { return mpi.NeighborAlltoallv(ctx, c, make([][]int64, 2), make([][]int64, 2)) },
		"IneighborAlltoallv":  func() error { return wait(mpi.IneighborAlltoallv(c, make([][]int64, 2), make([][]int64, 2))) },
		"NeighborAlltoallw":   func() error { return mpi.NeighborAlltoallw(ctx, c, make([]mpi.AnyView, 2), make([]mpi.AnyView, 2)) },
		"IneighborAlltoallw":  func() error { return wait(mpi.IneighborAlltoallw(c, make([]mpi.AnyView, 2), make([]mpi.AnyView, 2))) },
		"BcastView":           func() error { return mpi.BcastView(ctx, c, view, 0) },
		"IbcastView":          func() error { return wait(mpi.IbcastView(c, view, 0)) },
		"AllreduceView":       func() error { return mpi.AllreduceView(ctx, c, view, view, mpi.Sum) },
		"IallreduceView":      func() error { return wait(mpi.IallreduceView(c, view, view, mpi.Sum)) },
		"ReduceView":          func() error { return mpi.ReduceView(ctx, c, view, view, mpi.Sum, 0) },
		"IreduceView":         func() error { return wait(mpi.IreduceView(c, view, view, mpi.Sum, 0)) },
		"GathervView":         func() error { return mpi.GathervView(ctx, c, view, views, 0) },
		"IgathervView":        func() error { return wait(mpi.IgathervView(c, view, views, 0)) },
		"AllgathervView":      func() error { return mpi.AllgathervView(ctx, c, view, views) },
		"IallgathervView":     func() error { return wait(mpi.IallgathervView(c, view, views)) },
		"ScattervView":        func() error { return mpi.ScattervView(ctx, c, views, view, 0) },
		"IscattervView":       func() error { return wait(mpi.IscattervView(c, views, view, 0)) },
		"Alltoallw":           func() error { return mpi.Alltoallw(ctx, c, []mpi.AnyView{nil}, []mpi.AnyView{nil}) },
		"Ialltoallw":          func() error { return wait(mpi.Ialltoallw(c, []mpi.AnyView{nil}, []mpi.AnyView{nil})) },
		"AllreduceOne":        func() error { return lastOf2(mpi.AllreduceOne(ctx, c, 1, mpi.Sum)) },
		"AlltoallSlices":      func() error { return lastOf3(mpi.AlltoallSlices(ctx, c, [][]int64{a})) },

		"Dup":            func() error { return lastOf2(c.Dup(ctx)) },
		"Split":          func() error { return lastOf2(c.Split(ctx, 0, 0)) },
		"SplitByNode":    func() error { return lastOf2(c.SplitByNode(ctx)) },
		"Subset":         func() error { return lastOf2(c.Subset(ctx, []int{0})) },
		"Cart":           func() error { return lastOf2(c.Cart(ctx, []int{1}, []bool{false})) },
		"CartSub":        func() error { return lastOf2(c.CartSub(ctx, []bool{true})) },
		"FromGroup":      func() error { return lastOf2(c.FromGroup([]int{0}, 0)) },
		"Graph":          func() error { return lastOf2(c.Graph(ctx, nil, nil)) },
		"GraphFromEdges": func() error { return lastOf2(c.GraphFromEdges(ctx, nil)) },
		"Intercomm":      func() error { return lastOf2(c.Intercomm(ctx, 0, c, 0, 0)) },
		"Merge":          func() error { return lastOf2(c.Merge(ctx, true)) },
		"Agree":          func() error { return lastOf2(c.Agree(ctx, 1)) },
		"Shrink":         func() error { return lastOf2(c.Shrink(ctx)) },
		"Branch":         func() error { return lastOf2(c.Branch()) },
		"Idup":           func() error { _, r := c.Idup(); return wait(r) },
		"Iagree":         func() error { return wait(c.Iagree(new(uint64))) },
		"Ishrink":        func() error { return wait(c.Ishrink(new(*mpi.Comm))) },
		"Alloc":          func() error { return lastOf2(mpi.Alloc[int64](c, 1)) },

		"NewWindow":       func() error { return lastOf2(mpi.NewWindow(ctx, c, a)) },
		"Get":             func() error { return mpi.Get(ctx, w, a, region, 0) },
		"Put":             func() error { return mpi.Put(ctx, w, a, region, 0) },
		"PutNotify":       func() error { return mpi.PutNotify(ctx, w, a, region, 0, 0) },
		"AtomicGet":       func() error { return mpi.AtomicGet(ctx, w, a, region, 0) },
		"Accumulate":      func() error { return mpi.Accumulate(ctx, w, a, region, 0, mpi.AtomicSum) },
		"GetAccumulate":   func() error { return mpi.GetAccumulate(ctx, w, a, b, region, 0, mpi.AtomicSum) },
		"FetchAndAdd":     func() error { return lastOf2(mpi.FetchAndAdd(ctx, w, 1, region, 0)) },
		"CompareAndSwap":  func() error { return lastOf2(mpi.CompareAndSwap(ctx, w, 0, 1, region, 0)) },
		"Iget":            func() error { return wait(mpi.Iget(w, a, region, 0)) },
		"Iput":            func() error { return wait(mpi.Iput(w, a, region, 0)) },
		"IputNotify":      func() error { return wait(mpi.IputNotify(w, a, region, 0, 0)) },
		"Iaccumulate":     func() error { return wait(mpi.Iaccumulate(w, a, region, 0, mpi.AtomicSum)) },
		"IgetAccumulate":  func() error { return wait(mpi.IgetAccumulate(w, a, b, region, 0, mpi.AtomicSum)) },
		"IatomicGet":      func() error { return wait(mpi.IatomicGet(w, a, region, 0)) },
		"Publish":         func() error { return w.Publish(region, 0) },
		"Find":            func() error { return lastOf3(w.Find(ctx, 0, 0)) },
		"WaitNotify":      func() error { return lastOf2(w.WaitNotify(ctx, 0, 0)) },
		"Attach":          func() error { return lastOf2(w.Attach(b)) },
		"Lock":            func() error { return lastOf2(w.Lock(ctx, 0, mpi.LockShared)) },
		"Unlock":          func() error { return w.Unlock(ctx, 0) },
		"Decline":         func() error { return w.Decline(0) },
		"NewSharedWindow": func() error { return lastOf2(mpi.NewSharedWindow[int64](ctx, c, 1)) },
		"Fence":           func() error { return w.Fence(ctx) },
	}
}

// refusals returns the other calls that have errors of their own, each with a bad argument.
func refusals(ctx context.Context) map[string]func() error {
	var (
		c *mpi.Comm
		w *mpi.Window[int64]
	)
	a := make([]int64, 1)
	return map[string]func() error{
		"FromEngine":      func() error { return lastOf2(mpi.FromEngine(nil)) },
		"Init":            func() error { return lastOf2(mpi.Init(ctx, mpi.WithEnv(nil), mpi.WithTransports("none"))) },
		"RunLocal":        func() error { return mpi.RunLocal(ctx, 0, nil) },
		"Free":            func() error { return mpi.Free(c, a) },
		"Start":           func() error { return mpi.SendInit(c, a, 0, 0).Start() },
		"StartAll":        func() error { return mpi.StartAll(mpi.RecvInit(c, a, 0, 0)) },
		"WaitAllStatus":   func() error { return mpi.WaitAllStatus(ctx, nil, mpi.Request{}) },
		"TestAllStatus":   func() error { return lastOf2(mpi.TestAllStatus(nil, mpi.Request{})) },
		"Neighbors":       func() error { return lastOf3(c.Neighbors()) },
		"Ready":           func() error { return (*mpi.Partitioned)(nil).Ready(0) },
		"Arrived":         func() error { return lastOf2((*mpi.Partitioned)(nil).Arrived(0)) },
		"CartCoords":      func() error { return lastOf2(c.CartCoords(0)) },
		"CartRank":        func() error { return lastOf2(c.CartRank(nil)) },
		"CartShape":       func() error { return lastOf3(c.CartShape()) },
		"CartShift":       func() error { return lastOf3(c.CartShift(0, 0)) },
		"Detach":          func() error { return w.Detach(ctx, mpi.Region{}) },
		"Flush":           func() error { return w.Flush(ctx, 0) },
		"Do":              func() error { return new(mpi.Access).Do(ctx, nil) },
		"DefineOperators": func() error { return mpi.DefineOperators(ctx, nil, nil) },
		"FlushAll":        func() error { return w.FlushAll(ctx) },
	}
}

// givingUp returns the calls that need a live runtime for an error of their own. ctx has
// ended, and pending never completes.
func givingUp(ctx context.Context, rt *mpi.Runtime, pending mpi.Request) map[string]func() error {
	return map[string]func() error{
		"FromPML":        func() error { return lastOf2(rt.FromPML(nil)) },
		"WaitAny":        func() error { return lastOf3(mpi.WaitAny(ctx, pending)) },
		"WaitSome":       func() error { return lastOf2(mpi.WaitSome(ctx, pending)) },
		"WaitAllOrError": func() error { return lastOf2(mpi.WaitAllOrError(ctx, pending)) },
		"SetSendBuffer":  func() error { return rt.SetSendBuffer(-1) },
		"Go":             func() error { return lastOf2(rt.Go(nil).Wait(ctx)) },
		"WaitAllOrErrorStatus": func() error {
			return lastOf2(mpi.WaitAllOrErrorStatus(ctx, make([]mpi.Status, 1), pending))
		},
		"FlushSendBuffer": func() error {
			long := make([]byte, rendezvousLength)
			if err := mpi.Bsend(context.WithoutCancel(ctx), rt.World(), long, 0, 1); err != nil {
				return err
			}
			err := rt.FlushSendBuffer(ctx)
			return errors.Join(err, mpi.Discard(rt.World(), 0, 1))
		},
	}
}

func opOf(t *testing.T, err error) string {
	t.Helper()
	e, ok := errors.AsType[*mpi.Error](err)
	if !ok {
		t.Errorf("%v is no *mpi.Error", err)
		return ""
	}
	return e.Op
}

func expectOwnNames(t *testing.T, calls map[string]func() error) {
	t.Helper()
	for name, call := range calls {
		if err := call(); opOf(t, err) != name {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestARefusalNamesItsCall(t *testing.T) {
	expectOwnNames(t, subject{ctx: t.Context()}.calls())
	expectOwnNames(t, refusals(t.Context()))

	world := soleRank(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	pending := mpi.Irecv(world, []byte{}, 0, 0)
	expectOwnNames(t, givingUp(ended, world.Runtime(), pending))
	expectCause(t, lastOf2(pending.Wait(ended)), context.Canceled)
}

func TestAFailureInTheEngineNamesItsCall(t *testing.T) {
	ctx := t.Context()
	rt, err := mpi.Init(ctx, mpi.WithEnv(nil), mpi.WithTransports("self"))
	if err != nil {
		t.Fatal(err)
	}
	s := subject{ctx: ctx}
	s.c, err = rt.World().Cart(ctx, []int{1}, []bool{false})
	if err != nil {
		t.Fatal(err)
	}
	s.w, err = mpi.NewWindow(ctx, s.c, make([]int64, 1))
	if err != nil {
		t.Fatal(err)
	}
	s.region = s.w.Region(0)
	s.c.Abort(0)
	expectOwnNames(t, map[string]func() error{"Close": func() error { return rt.Close(ctx) }})

	// These hand the engine's error on untouched: the shortest paths, and the requests that the engine makes.
	engine := rt.Engine().World()
	isend := lastOf2(engine.Isend(nil, pml.Layout{}, 0, 0, pml.Standard).Wait(ctx))
	irecv := lastOf2(engine.Irecv(nil, pml.Layout{}, 0, 0).Wait(ctx))
	calls := s.calls()
	for name, inner := range map[string]error{
		"Send":  engine.Send(ctx, nil, pml.Layout{}, 0, 0, pml.Standard),
		"Recv":  lastOf2(engine.Recv(ctx, nil, pml.Layout{}, 0, 0)),
		"Isend": isend, "Irsend": isend, "IsendView": isend,
		"Issend": lastOf2(engine.Isend(nil, pml.Layout{}, 0, 0, pml.Synchronous).Wait(ctx)),
		"Irecv":  irecv, "IrecvView": irecv,
	} {
		if err := calls[name](); opOf(t, err) != opOf(t, inner) {
			t.Errorf("%s gave %v, and the engine %v", name, err, inner)
		}
		delete(calls, name)
	}
	for _, name := range []string{"Iget", "Iput", "IputNotify", "Iaccumulate", "IgetAccumulate", "IatomicGet"} {
		expectCause(t, calls[name](), mpi.ErrClosed)
		delete(calls, name)
	}
	expectOwnNames(t, calls)
}

func TestAFailedCollectiveRequestNamesItsCall(t *testing.T) {
	world := soleRank(t)
	world.Revoke()
	calls := subject{ctx: t.Context(), c: world}.calls()
	maps.DeleteFunc(calls, func(name string, _ func() error) bool {
		return !slices.Contains([]string{"Ibarrier", "Ibcast", "Iallreduce"}, name)
	})
	expectOwnNames(t, calls)
}

func TestEveryCallThatCanFailIsTriedForItsName(t *testing.T) {
	// These only pass on the errors of requests, or of the call that made a view. Dims and Partition
	// concern no rank, and give a bare ErrInvalid. Close is tried apart.
	covered := []string{"Wait", "Test", "Peek", "WaitAll", "WaitAllPersistent", "TestAll", "TestAny", "Request", "Err", "Dims", "Partition", "Close"}
	for _, calls := range []map[string]func() error{subject{}.calls(), refusals(t.Context()), givingUp(t.Context(), nil, mpi.Request{})} {
		covered = slices.AppendSeq(covered, maps.Keys(calls))
	}
	paths, err := filepath.Glob("*.go")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no source: %v", err)
	}
	canFail := func(result *ast.Field) bool {
		spelled := types.ExprString(result.Type)
		return spelled == "error" || spelled == "Request"
	}
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			f, ok := decl.(*ast.FuncDecl)
			if !ok || !f.Name.IsExported() || f.Type.Results == nil || !slices.ContainsFunc(f.Type.Results.List, canFail) {
				continue
			}
			public := f.Recv == nil || ast.IsExported(strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*"))
			if public && !slices.Contains(covered, f.Name.Name) {
				t.Errorf("%s: no test holds the Op of %s", path, f.Name)
			}
		}
	}
}
