package mpi_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

// postReceives posts one receive of an int for each tag from 0 to n-1.
func postReceives(c *mpi.Comm, n int) ([]mpi.Request, []int) {
	reqs, got := make([]mpi.Request, n), make([]int, n)
	for tag := range reqs {
		reqs[tag] = mpi.Irecv(c, got[tag:tag+1], 0, tag)
	}
	return reqs, got
}

// arrive sends the rank itself 10+tag, and returns once that has been received.
func arrive(t *testing.T, c *mpi.Comm, tag int) {
	t.Helper()
	expectCause(t, mpi.Ssend(t.Context(), c, []int{10 + tag}, 0, tag), nil)
}

func TestWaitsAcceptEmptyZeroAndSpentRequests(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	spent := mpi.Isend(world, []int{}, mpi.ProcNull, 0)
	expectCause(t, mpi.WaitAll(ctx, spent, spent), nil)
	pending, _ := postReceives(world, 1) // may reuse what spent held
	inactive := mpi.RecvInit(world, []int{}, 0, 0).Request()
	for _, reqs := range [][]mpi.Request{nil, {{}, spent, inactive}} {
		expectCause(t, mpi.WaitAll(ctx, reqs...), nil)
		i, status, err := mpi.WaitAny(ctx, reqs...)
		expectEqual(t, []any{i, status.Source, err}, []any{mpi.Undefined, mpi.ProcNull, nil})
		i, _, done, err := mpi.TestAny(reqs...)
		expectEqual(t, []any{i, done, err}, []any{mpi.Undefined, true, nil})
		done, err = mpi.TestAll(reqs...)
		expectEqual(t, []any{done, err}, []any{true, nil})
		some, err := mpi.WaitSome(ctx, reqs...)
		expectEqual(t, []any{len(some), len(mpi.TestSome(reqs...)), err}, []any{0, 0, nil})
		for c := range mpi.Completions(ctx, reqs...) {
			t.Errorf("yielded %+v", c)
		}
		for _, r := range reqs {
			r.Cancel()
			<-r.Done()
			status, err := r.Wait(ctx)
			expectEqual(t, []any{status.Source, err}, []any{mpi.ProcNull, nil})
		}
	}
	arrive(t, world, 0)
	expectCause(t, mpi.WaitAll(ctx, pending...), nil)
}

// WaitAll spends runs of complete requests at once, and must stop at any that is different.
func TestWaitAllOfCompleteRequestsMissesNoneThatIsOdd(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	var reqs []mpi.Request
	for tag, size := range []int{1, 1, 2, 1} {
		reqs = append(reqs, mpi.Irecv(world, []int{0}, 0, tag), mpi.Isend(world, make([]int, size), 0, tag))
	}
	<-reqs[len(reqs)-2].Done()
	expectCause(t, mpi.WaitAll(ctx, slices.Insert(reqs, 2, reqs[1], mpi.Request{})...), mpi.ErrTruncated, "tag 2")

	// Had one been spent twice, two of these would share an operation.
	got := make([]int, 4*len(reqs))
	reqs = nil
	for i := range got {
		reqs = append(reqs, mpi.Irecv(world, got[i:i+1], 0, i))
	}
	for i := range got {
		reqs = append(reqs, mpi.Isend(world, []int{i}, 0, i))
	}
	if err := mpi.WaitAll(ctx, reqs...); err != nil || !slices.IsSorted(got) || got[1] != 1 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWaitAllSettlesEveryRequestDespiteErrors(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	short, whole, statuses := make([]int, 1), make([]int, 2), make([]mpi.Status, 5)
	reqs := []mpi.Request{
		mpi.Isend(world, whole, 9, 0),
		mpi.Irecv(world, short, 0, 1), mpi.Irecv(world, whole, 0, 2),
		mpi.Isend(world, []int{1, 2}, 0, 1), mpi.Isend(world, []int{3, 4}, 0, 2),
	}
	expectCause(t, mpi.WaitAllStatus(ctx, statuses[:4], reqs...), mpi.ErrInvalid, "4 statuses")
	err := mpi.WaitAllStatus(ctx, statuses, reqs...)
	expectCause(t, err, mpi.ErrInvalid)
	expectCause(t, err, mpi.ErrTruncated)
	expectEqual(t, append(short, whole...), []int{1, 3, 4})
	expectEqual(t, statuses[1:3], []mpi.Status{{Tag: 1, Count: 1}, {Tag: 2, Count: 2}})
}

func TestAnEndedContextWithdrawsAllThatHaveNotCommitted(t *testing.T) {
	world := soleRank(t)
	reqs, got := postReceives(world, 4)
	reqs = append(reqs, mpi.Issend(world, []int{1}, 0, 99))
	arrive(t, world, 2)
	statuses := make([]mpi.Status, len(reqs))
	err := mpi.WaitAllStatus(endedContext(t), statuses, reqs...)
	expectCause(t, err, context.Canceled)
	expectEqual(t, errors.Is(err, mpi.ErrCancelled), false)
	expectEqual(t, statuses[2], mpi.Status{Tag: 2, Count: 1})

	expectCause(t, mpi.Bsend(t.Context(), world, []int{5}, 0, 0), nil)
	late, _, err := mpi.RecvSlice[int](t.Context(), world, 0, mpi.AnyTag)
	expectCause(t, err, nil)
	expectEqual(t, append(got, late...), []int{0, 0, 12, 0, 5})
}

func TestEachCompletionIsReportedOnce(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	reqs, got := postReceives(world, 6)
	i, _, done, err := mpi.TestAny(reqs...)
	expectEqual(t, []any{i, done, err}, []any{mpi.Undefined, false, nil})
	i, _, err = mpi.WaitAny(endedContext(t), reqs...)
	expectEqual(t, i, mpi.Undefined)
	expectCause(t, err, context.Canceled)
	expectCause(t, lastOf2(mpi.WaitSome(endedContext(t), reqs...)), context.Canceled)

	arrive(t, world, 3)
	done, err = mpi.TestAll(reqs...)
	expectEqual(t, []any{done, err}, []any{false, nil})
	i, status, err := mpi.WaitAny(ctx, reqs...)
	expectEqual(t, []any{i, status.Tag, err}, []any{3, 3, nil})

	arrive(t, world, 4)
	arrive(t, world, 1)
	<-reqs[1].Done()
	<-reqs[4].Done()
	some, err := mpi.WaitSome(ctx, reqs...)
	expectCause(t, err, nil)
	expectEqual(t, some, []mpi.Completion{{Index: 1, Status: mpi.Status{Tag: 1, Count: 1}}, {Index: 4, Status: mpi.Status{Tag: 4, Count: 1}}})

	arrive(t, world, 0)
	<-reqs[0].Done()
	i, _, done, err = mpi.TestAny(reqs...)
	expectEqual(t, []any{i, done, err}, []any{0, true, nil})

	reqs[2].Cancel()
	some = mpi.TestSome(reqs...)
	if len(some) != 1 || some[0].Index != 2 || !errors.Is(some[0].Err, mpi.ErrCancelled) {
		t.Errorf("got %+v", some)
	}

	arrive(t, world, 5)
	<-reqs[5].Done()
	statuses := make([]mpi.Status, len(reqs))
	done, err = mpi.TestAllStatus(statuses, reqs...)
	expectEqual(t, []any{done, err, statuses[4].Source, statuses[5].Tag}, []any{true, nil, mpi.ProcNull, 5})
	expectEqual(t, got, []int{10, 11, 0, 13, 14, 15})
}

func TestCompletionsFollowsArrivalsAndWithdrawsTheRest(t *testing.T) {
	world := soleRank(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reqs, got := postReceives(world, 3)
	arrive(t, world, 2)
	var order []int
	for c := range mpi.Completions(ctx, reqs...) {
		order = append(order, c.Index)
		switch len(order) {
		case 1:
			reqs[2] = mpi.Irecv(world, got[2:], 0, 7)
			arrive(t, world, 7)
		case 2:
			expectCause(t, c.Err, nil)
			cancel()
		default:
			expectCause(t, c.Err, context.Canceled)
		}
	}
	expectEqual(t, order, []int{2, 2, 0, 1})
	expectEqual(t, got, []int{0, 0, 17})
}

func TestDoneClosesWithNobodyWaiting(t *testing.T) {
	onRanks(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		buf := ascending(rendezvousLength)
		var r mpi.Request
		if c.Rank() == 0 {
			r = mpi.Isend(c, buf, 1, 0)
		} else {
			r = mpi.Irecv(c, buf, 0, 0)
		}
		select {
		case <-r.Done():
		case <-ctx.Done():
		}
		_, done, err := r.Test()
		expectEqual(t, done, true)
		return err
	})
}

func TestAPersistentRequestIsActiveOnlyFromStartToWait(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	out, in := make([]int, 1), make([]int, 1)
	recv := mpi.RecvInit(world, in, 0, 0)
	for _, send := range []*mpi.Persistent{mpi.SendInit(world, out, 0, 0), mpi.SsendInit(world, out, 0, 0), mpi.BsendInit(world, out, 0, 0)} {
		for range 2 {
			out[0]++
			expectCause(t, recv.Start(), nil)
			expectCause(t, mpi.StartAll(send, recv), mpi.ErrInvalid, "active")
			expectCause(t, recv.Free(), mpi.ErrInvalid, "active")
			_, done, err := recv.Test()
			expectEqual(t, []any{done, err}, []any{false, nil})
			expectCause(t, mpi.StartAll(send, send), mpi.ErrInvalid)
			expectCause(t, errors.Join(send.Start(), lastOf2(recv.Wait(ctx)), lastOf2(send.Wait(ctx))), nil)
			expectEqual(t, in, out)
		}
		expectCause(t, send.Free(), nil)
		expectCause(t, send.Start(), mpi.ErrInvalid, "freed")
	}
	for _, unmade := range []*mpi.Persistent{nil, {}} {
		expectCause(t, unmade.Start(), mpi.ErrInvalid)
		expectCause(t, errors.Join(lastOf2(unmade.Wait(ctx)), unmade.Free()), nil)
	}
}
