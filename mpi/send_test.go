package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
	"github.com/railyard-mpi/railyard/pml"
)

// rendezvousLength is more elements than any rail sends unasked.
const rendezvousLength = 1 << 20

// onRanks runs fn on goroutine ranks, whatever the environment says.
func onRanks(t *testing.T, ranks int, fn func(context.Context, *mpi.Comm) error) {
	t.Helper()
	mpitest.Run(t, ranks, fn, mpitest.Options(mpi.WithEnv(nil)))
}

// soleRank returns the world of a job of one rank, which must end cleanly.
func soleRank(t *testing.T) *mpi.Comm {
	t.Helper()
	rt, err := mpi.Init(t.Context(), mpi.WithEnv(nil), mpi.WithTransports("self"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := rt.Close(context.WithoutCancel(t.Context())); err != nil {
			t.Errorf("Close: %v", err)
		}
	})
	return rt.World()
}

func endedContext(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

// expectCause checks err's cause, which may be nil, and words in its text.
func expectCause(t *testing.T, err, cause error, words ...string) {
	t.Helper()
	if !errors.Is(err, cause) {
		t.Errorf("got error %v, want %v", err, cause)
		return
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error lacks %q: %v", word, err)
		}
	}
}

func expectEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		t.Errorf("got %.300s, want %.300s", g, w)
	}
}

func lastOf2[A any](_ A, err error) error         { return err }
func lastOf3[A, B any](_ A, _ B, err error) error { return err }

func ascending(n int) []int32 {
	s := make([]int32, n)
	for i := range s {
		s[i] = int32(i)
	}
	return s
}

// everyCall returns each point-to-point call with the given arguments, run to its end.
func everyCall[T any](ctx context.Context, c *mpi.Comm, buf []T, peer, tag int) map[string]func() error {
	wait := func(r mpi.Request) error { return lastOf2(r.Wait(ctx)) }
	once := func(p *mpi.Persistent) error { return errors.Join(p.Start(), wait(p.Request())) }
	view := mpi.Strided(buf, 2, 1, 2)
	return map[string]func() error{
		"Send":              func() error { return mpi.Send(ctx, c, buf, peer, tag) },
		"Ssend":             func() error { return mpi.Ssend(ctx, c, buf, peer, tag) },
		"Bsend":             func() error { return mpi.Bsend(ctx, c, buf, peer, tag) },
		"Rsend":             func() error { return mpi.Rsend(ctx, c, buf, peer, tag) },
		"SendView":          func() error { return mpi.SendView(ctx, c, view, peer, tag) },
		"Isend":             func() error { return wait(mpi.Isend(c, buf, peer, tag)) },
		"Issend":            func() error { return wait(mpi.Issend(c, buf, peer, tag)) },
		"Ibsend":            func() error { return wait(mpi.Ibsend(c, buf, peer, tag)) },
		"Irsend":            func() error { return wait(mpi.Irsend(c, buf, peer, tag)) },
		"IsendView":         func() error { return wait(mpi.IsendView(c, view, peer, tag)) },
		"Irecv":             func() error { return wait(mpi.Irecv(c, buf, peer, tag)) },
		"IrecvView":         func() error { return wait(mpi.IrecvView(c, view, peer, tag)) },
		"SendInit":          func() error { return once(mpi.SendInit(c, buf, peer, tag)) },
		"SsendInit":         func() error { return once(mpi.SsendInit(c, buf, peer, tag)) },
		"BsendInit":         func() error { return once(mpi.BsendInit(c, buf, peer, tag)) },
		"RecvInit":          func() error { return once(mpi.RecvInit(c, buf, peer, tag)) },
		"Recv":              func() error { return lastOf2(mpi.Recv(ctx, c, buf, peer, tag)) },
		"RecvView":          func() error { return lastOf2(mpi.RecvView(ctx, c, view, peer, tag)) },
		"RecvSlice":         func() error { return lastOf3(mpi.RecvSlice[T](ctx, c, peer, tag)) },
		"Probe":             func() error { return lastOf2(mpi.Probe[T](ctx, c, peer, tag)) },
		"Iprobe":            func() error { return lastOf3(mpi.Iprobe[T](c, peer, tag)) },
		"Mprobe":            func() error { return lastOf3(mpi.Mprobe[T](ctx, c, peer, tag)) },
		"Improbe":           func() error { _, _, _, err := mpi.Improbe[T](c, peer, tag); return err },
		"SendViewInit":      func() error { return once(mpi.SendViewInit(c, view, peer, tag)) },
		"RecvViewInit":      func() error { return once(mpi.RecvViewInit(c, view, peer, tag)) },
		"buffered SendView": func() error { return mpi.SendView(ctx, c, view, peer, tag, mpi.Buffered) },
		"SendrecvView":      func() error { return lastOf2(mpi.SendrecvView(ctx, c, view, peer, tag, view, peer, tag)) },
		"Sendrecv":          func() error { return lastOf2(mpi.Sendrecv(ctx, c, buf[:1], peer, tag, buf[1:], peer, tag)) },
		"SendrecvReplace":   func() error { return lastOf2(mpi.SendrecvReplace(ctx, c, buf, peer, tag, peer, tag)) },
		"SendValue":         func() error { return mpi.SendValue(ctx, c, buf, peer, tag) },
		"RecvValue":         func() error { return lastOf3(mpi.RecvValue[[]T](ctx, c, peer, tag)) },
	}
}

func TestEveryCallRefusesBadArguments(t *testing.T) {
	ctx, world, buf := t.Context(), soleRank(t), make([]int, 4)
	freed, err := world.Dup(ctx)
	expectCause(t, errors.Join(err, freed.Free()), nil)
	for bad, calls := range map[string]map[string]func() error{
		"nil communicator":   everyCall(ctx, nil, buf, 0, 0),
		"zero communicator":  everyCall(ctx, new(mpi.Comm), buf, 0, 0),
		"freed communicator": everyCall(ctx, freed, buf, 0, 0),
		"rank -1":            everyCall(ctx, world, buf, -1, 0),
		"rank too high":      everyCall(ctx, world, buf, 1, 0),
		"undefined rank":     everyCall(ctx, world, buf, mpi.Undefined, 0),
		"tag -1":             everyCall(ctx, world, buf, 0, -1),
		"tag too high":       everyCall(ctx, world, buf, 0, math.MaxInt),
		"channels":           everyCall(ctx, world, make([]chan int, 4), 0, 0),
	} {
		for name, call := range calls {
			err := call()
			if _, ok := errors.AsType[*mpi.Error](err); !ok || !errors.Is(err, mpi.ErrInvalid) {
				t.Errorf("%s with %s: got %v", name, bad, err)
			}
		}
	}
	expectCause(t, mpi.Send(ctx, world, []string{"a"}, 0, 0), mpi.ErrInvalid, "string", "SendValue")
	expectCause(t, mpi.Send(ctx, world, buf, mpi.AnySource, 0), mpi.ErrInvalid)
	expectCause(t, mpi.Send(ctx, world, buf, 0, mpi.AnyTag), mpi.ErrInvalid)
	expectCause(t, lastOf2(mpi.Sendrecv(ctx, world, buf[:2], 0, 0, buf[1:], 0, 0)), mpi.ErrInvalid, "SendrecvReplace")
}

func TestEveryCallCompletesAtOnceWithProcNull(t *testing.T) {
	buf := []int{1, 2, 3, 4}
	for name, call := range everyCall(t.Context(), soleRank(t), buf, mpi.ProcNull, 0) {
		if err := call(); err != nil || !slices.Equal(buf, []int{1, 2, 3, 4}) {
			t.Errorf("%s: error %v, buffer %v", name, err, buf)
		}
	}
}

func TestEveryCallFailsAfterClose(t *testing.T) {
	rt, err := mpi.Init(t.Context(), mpi.WithEnv(nil), mpi.WithTransports("self"))
	if err != nil {
		t.Fatal(err)
	}
	expectCause(t, rt.Close(t.Context()), nil)
	expectCause(t, rt.Close(t.Context()), nil) // a second Close does nothing
	for name, call := range everyCall(t.Context(), rt.World(), make([]int, 4), 0, 0) {
		if err := call(); !errors.Is(err, mpi.ErrClosed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestACommunicatorIsNamedAndFreedOnce(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	c, err := world.Dup(ctx)
	expectCause(t, err, nil)
	c.SetName("halo")
	buf := make([]int, 1)
	started := []mpi.Request{mpi.Irecv(c, buf, 0, 0), mpi.Isend(c, []int{7}, 0, 0)}
	expectCause(t, c.Free(), nil)
	expectCause(t, c.Free(), mpi.ErrInvalid, `"halo" has been freed`)
	expectCause(t, mpi.WaitAll(ctx, started...), nil)
	expectEqual(t, buf, []int{7})
	expectCause(t, world.Free(), mpi.ErrInvalid)

	var none *mpi.Comm
	none.SetName("x")
	none.Abort(1)
	expectCause(t, none.Free(), mpi.ErrInvalid, "nil")
	expectEqual(t, []int{none.Rank(), none.Size(), none.WorldRank(0), len(none.Name())}, []int{mpi.Undefined, 0, mpi.Undefined, 0})
}

func TestElementTypesMustAgreeInLayout(t *testing.T) {
	type meters float64
	ctx, world := t.Context(), soleRank(t)
	send := func() { expectCause(t, mpi.Bsend(ctx, world, []float64{1, 2, 3}, 0, 5), nil) }
	count := func(s mpi.Status, err error) int { expectCause(t, err, nil); return s.Count }

	send()
	expectEqual(t, count(mpi.Probe[float64](ctx, world, 0, 5)), 3)
	expectEqual(t, count(mpi.Probe[byte](ctx, world, 0, 5)), 24)
	expectEqual(t, count(mpi.Probe[complex128](ctx, world, 0, 5)), mpi.Undefined)
	expectEqual(t, count(mpi.Recv(ctx, world, make([]meters, 9), 0, 5)), 3)
	send()
	expectEqual(t, count(mpi.Recv(ctx, world, make([]byte, 24), 0, 5)), 24)
	send()
	untouched := make([]int64, 3)
	expectCause(t, lastOf2(mpi.Recv(ctx, world, untouched, 0, 5)), mpi.ErrType)
	expectEqual(t, untouched, []int64{0, 0, 0})
	send()
	expectCause(t, lastOf3(mpi.RecvSlice[int64](ctx, world, 0, 5)), mpi.ErrType)
	send()
	got, status, err := mpi.RecvSlice[meters](ctx, world, mpi.AnySource, mpi.AnyTag)
	expectCause(t, err, nil)
	expectEqual(t, got, []meters{1, 2, 3})
	expectEqual(t, status, mpi.Status{Source: 0, Tag: 5, Count: 3})

	expectCause(t, mpi.Bsend(ctx, world, make([]byte, 9), 0, 5), nil)
	expectCause(t, lastOf3(mpi.RecvSlice[int64](ctx, world, 0, 5)), mpi.ErrTruncated)
	expectCause(t, mpi.Bsend(ctx, world, make([]struct{}, 9), 0, 5), nil)
	expectEqual(t, count(mpi.Recv(ctx, world, make([]struct{}, 1), 0, 5)), 0)
}

func TestSendrecvReplaceShiftsARing(t *testing.T) {
	onRanks(t, 3, func(ctx context.Context, c *mpi.Comm) error {
		for _, n := range []int{0, 1, rendezvousLength} {
			buf, left := slices.Repeat([]int8{int8(c.Rank())}, n), (c.Rank()+2)%3
			status, err := mpi.SendrecvReplace(ctx, c, buf, (c.Rank()+1)%3, 1, left, 1)
			if err != nil || status.Count != n || !slices.Equal(buf, slices.Repeat([]int8{int8(left)}, n)) {
				return fmt.Errorf("%d elements: %+v, %w", n, status, err)
			}
		}
		return nil
	})
}

func TestBufferedSendsAreBoundedAndGiveTheirRoomBack(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	rt := world.Runtime()
	expectCause(t, rt.SetSendBuffer(-1), mpi.ErrInvalid)
	expectCause(t, rt.SetSendBuffer(2*(4*rendezvousLength+mpi.BsendOverhead)), nil)
	expectCause(t, mpi.Bsend(endedContext(t), world, []int32{}, 0, 0), context.Canceled)
	for range 3 {
		expectCause(t, mpi.Bsend(ctx, world, ascending(rendezvousLength), 1, 0), mpi.ErrInvalid)
	}
	for range 3 {
		sent := 0
		for ; sent < 100; sent++ {
			buf := ascending(rendezvousLength)
			if err := lastOf2(mpi.Ibsend(world, buf, 0, 0).Wait(ctx)); err != nil {
				expectCause(t, err, mpi.ErrBufferFull, "SetSendBuffer")
				break
			}
			clear(buf)
		}
		expectEqual(t, sent, 2)
		for range sent {
			if got, _, err := mpi.RecvSlice[int32](ctx, world, 0, 0); err != nil || !slices.Equal(got, ascending(rendezvousLength)) {
				t.Fatalf("a buffered message changed: %v", err)
			}
		}
	}
}

func TestABufferedSendOutlivesItsSendersReturn(t *testing.T) {
	onRanks(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == 0 {
			return mpi.Bsend(ctx, c, ascending(rendezvousLength), 1, 0)
		}
		got, _, err := mpi.RecvSlice[int32](ctx, c, 0, 0)
		expectEqual(t, slices.Equal(got, ascending(rendezvousLength)), true)
		return err
	})
}

func TestAMatchedProbeOwnsItsMessage(t *testing.T) {
	ctx, world, buf := t.Context(), soleRank(t), make([]int, 2)
	_, _, found, err := mpi.Improbe[int](world, 0, 0)
	expectEqual(t, found || err != nil, false)
	expectCause(t, errors.Join(mpi.Bsend(ctx, world, []int{1, 2}, 0, 0), mpi.Bsend(ctx, world, []int{3}, 0, 0)), nil)
	m, status, err := mpi.Mprobe[int](ctx, world, mpi.AnySource, 0)
	expectEqual(t, status, mpi.Status{Count: 2})
	expectCause(t, errors.Join(err, lastOf2(mpi.Recv(ctx, world, buf, 0, 0))), nil)
	expectEqual(t, buf, []int{3, 0})
	expectCause(t, lastOf2(m.Recv(endedContext(t), buf)), nil)
	expectEqual(t, buf, []int{1, 2})
	expectCause(t, lastOf2(m.Recv(ctx, buf)), mpi.ErrInvalid)
	status, err = mpi.Message[int]{}.Recv(ctx, buf)
	expectEqual(t, status.Source == mpi.ProcNull && err == nil, true)
}

func TestValuesTravelOrSayWhyNot(t *testing.T) {
	type task struct {
		Name  string
		Costs map[string]complex128
	}
	type secretive struct {
		Name string
		note string
	}
	ctx, world := t.Context(), soleRank(t)
	want := task{"a", map[string]complex128{"x": 1i}}
	for range 3 {
		expectCause(t, mpi.SendValue(ctx, world, want, 0, 1), nil)
	}
	expectCause(t, mpi.SendValue(ctx, world, secretive{note: "n"}, 0, 1), mpi.ErrInvalid, "field note")
	expectCause(t, lastOf3(mpi.RecvValue[secretive](ctx, world, 0, 1)), mpi.ErrInvalid, "field note") // consumes nothing
	expectCause(t, lastOf3(mpi.RecvValue[struct{ Name string }](ctx, world, 0, 1)), mpi.ErrType, "Costs")
	expectCause(t, lastOf3(mpi.RecvValue[byte](ctx, world, 0, 1)), mpi.ErrType)
	got, status, err := mpi.RecvValue[task](ctx, world, mpi.AnySource, mpi.AnyTag)
	expectCause(t, err, nil)
	expectEqual(t, got, want)
	expectEqual(t, status, mpi.Status{Tag: 1, Count: 1})

	// A value without pointers is a buffer of one element.
	expectCause(t, errors.Join(mpi.SendValue(ctx, world, 2.5, 0, 1), mpi.Send(ctx, world, []float64{1, 2}, 0, 1)), nil)
	one, _, err := mpi.RecvSlice[float64](ctx, world, 0, 1)
	expectCause(t, err, nil)
	expectEqual(t, one, []float64{2.5})
	expectCause(t, lastOf3(mpi.RecvValue[float64](ctx, world, 0, 1)), mpi.ErrType)
}

func TestViewsMeetSlicesAndEachOther(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	cube := ascending(27)
	face := mpi.Subarray(cube, []int{3, 3, 3}, []int{2, 2, 1}, []int{1, 0, 2}) // 11 14 20 23
	for _, c := range []struct {
		into  func([]int32) mpi.View[int32]
		want  []int32
		cause error
	}{
		{func(b []int32) mpi.View[int32] { return mpi.Strided(b[1:], 4, 1, 2) }, []int32{-1, 11, -1, 14, -1, 20, -1, 23}, nil},
		{func(b []int32) mpi.View[int32] { return mpi.Indexed(b, []int{5, 0}, []int{3, 4}) }, []int32{23, -1, -1, -1, -1, 11, 14, 20}, nil},
		{func(b []int32) mpi.View[int32] { return mpi.Indexed(b, []int{2}, []int{5}) }, []int32{-1, -1, 11, 14, 20, 23, -1, -1}, nil},
		{func(b []int32) mpi.View[int32] { return mpi.Strided(b, 3, 1, 3) }, []int32{11, -1, -1, 14, -1, -1, 20, -1}, mpi.ErrTruncated},
	} {
		buf := slices.Repeat([]int32{-1}, 8)
		expectCause(t, mpi.WaitAll(ctx, mpi.IrecvView(world, c.into(buf), 0, 0), mpi.IsendView(world, face, 0, 0)), c.cause)
		expectEqual(t, buf, c.want)
		buf = slices.Repeat([]int32{-1}, 8)
		expectCause(t, mpi.SendView(ctx, world, face, 0, 0), nil)
		expectCause(t, lastOf2(mpi.RecvView(ctx, world, c.into(buf), 0, 0)), c.cause)
		expectEqual(t, buf, c.want)
	}

	expectCause(t, lastOf2(mpi.IrecvView(world, face, 0, 0).Wait(endedContext(t))), context.Canceled)
	expectEqual(t, cube, ascending(27))
	repeats := mpi.Strided(cube, 2, 3, 1)
	expectCause(t, lastOf2(mpi.RecvView(ctx, world, repeats, 0, 0)), mpi.ErrInvalid, "overlap")
	expectCause(t, mpi.SendView(ctx, world, repeats, 0, 0), nil)
	got, _, err := mpi.RecvSlice[int32](ctx, world, 0, 0)
	expectCause(t, err, nil)
	expectEqual(t, got, []int32{0, 1, 2, 1, 2, 3})
	expectCause(t, mpi.SendView(ctx, world, mpi.Strided(cube, 10, 1, 3), 0, 0), mpi.ErrInvalid, "Strided", "do not fit")
	expectCause(t, mpi.Strided(cube, 1<<50, 1, 0).Err(), mpi.ErrInvalid)
}

func TestAllocGivesZeroedMemoryThatIsFreedOnce(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		buf, err := mpi.Alloc[int32](c, rendezvousLength)
		if err != nil {
			return err
		}
		expectEqual(t, slices.Equal(buf, make([]int32, rendezvousLength)), true)
		if c.Rank() == 0 {
			copy(buf, ascending(len(buf)))
			err = mpi.Send(ctx, c, buf, 1, 0)
		} else {
			_, err = mpi.Recv(ctx, c, buf, 0, 0)
		}
		expectEqual(t, slices.Equal(buf, ascending(len(buf))), true)
		expectCause(t, mpi.Free(c, buf[:0]), nil)
		expectCause(t, mpi.Free(c, buf), mpi.ErrInvalid)
		expectCause(t, mpi.Free(c, make([]int32, 8)), mpi.ErrInvalid)
		expectCause(t, lastOf2(mpi.Alloc[int](c, -1)), mpi.ErrInvalid)
		expectCause(t, lastOf2(mpi.Alloc[int](c, math.MaxInt/4)), mpi.ErrInvalid)
		expectCause(t, lastOf2(mpi.Alloc[string](c, 1)), mpi.ErrInvalid)
		empty, emptyErr := mpi.Alloc[int](c, 0)
		return errors.Join(err, emptyErr, mpi.Free(c, empty))
	}, mpitest.Options(mpi.WithEnv(nil), mpi.WithTransports("^netpoll")))
}

func TestHotCallsAllocateNothing(t *testing.T) {
	type sample struct {
		Value float64
		Index int32
	}
	ctx, world := t.Context(), soleRank(t)
	out, in, statuses := make([]sample, 2), make([]sample, 2), make([]mpi.Status, 2)
	send, recv := mpi.SendInit(world, out, 0, 0), mpi.RecvInit(world, in, 0, 0)
	for name, round := range map[string]func() error{
		"blocking": func() error {
			return errors.Join(mpi.Send(ctx, world, out, 0, 0), lastOf2(mpi.Recv(ctx, world, in, 0, 0)))
		},
		"nonblocking": func() error { return mpi.WaitAll(ctx, mpi.Irecv(world, in, 0, 0), mpi.Isend(world, out, 0, 0)) },
		"statuses": func() error {
			return mpi.WaitAllStatus(ctx, statuses, mpi.Issend(world, out, 0, 0), mpi.Irecv(world, in, 0, 0))
		},
		"any": func() error {
			r, s := mpi.Irecv(world, in, 0, 0), mpi.Isend(world, out, 0, 0)
			return errors.Join(lastOf3(mpi.WaitAny(ctx, r, s)), lastOf3(mpi.WaitAny(ctx, r, s)))
		},
		"Sendrecv": func() error { return lastOf2(mpi.Sendrecv(ctx, world, out, 0, 0, in, 0, 0)) },
		"persistent": func() error {
			return errors.Join(mpi.StartAll(recv, send), mpi.WaitAll(ctx, recv.Request(), send.Request()))
		},
	} {
		if n := testing.AllocsPerRun(200, func() { expectCause(t, round(), nil) }); n != 0 {
			t.Errorf("%s: %v allocations in a round", name, n)
		}
	}
}

func TestOnlyTheFirstCloseReportsWhatWasLeft(t *testing.T) {
	rt, err := mpi.Init(t.Context(), mpi.WithEnv(nil), mpi.WithTransports("self"))
	if err != nil {
		t.Fatal(err)
	}
	expectCause(t, mpi.Send(t.Context(), rt.World(), []byte{1}, 0, 0), nil)
	expectCause(t, rt.Close(t.Context()), mpi.ErrUnfinished)
	expectCause(t, rt.Close(t.Context()), nil)
}

func TestTheEngineCarriesTheRuntimesMessages(t *testing.T) {
	world := soleRank(t)
	sent := world.Runtime().Engine().World().Send(t.Context(), []byte("below"), pml.Layout{}, 0, 7, pml.Standard)
	expectCause(t, sent, nil)
	got, _, err := mpi.RecvSlice[byte](t.Context(), world, 0, 7)
	expectCause(t, err, nil)
	expectEqual(t, string(got), "below")
}
