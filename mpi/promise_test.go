package mpi_test

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

func expectPending(t *testing.T, r mpi.Request) {
	t.Helper()
	if _, done, err := r.Peek(); done {
		t.Fatalf("the request is complete too soon, with error %v", err)
	}
}

func TestAPromiseWaitsForItsMakerAndItsParts(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	p := world.Runtime().NewPromise()
	kept, freed := mpi.Irecv(world, make([]int, 1), 0, 1), mpi.Irecv(world, make([]int, 1), 0, 2)
	p.After(kept)
	p.After(freed)
	p.After(mpi.Request{})
	freed.Free(nil)
	expectCause(t, mpi.Send(ctx, world, []int{1}, 0, 1), nil)
	expectPending(t, p.Request())
	p.Complete(nil)
	p.Complete(io.EOF)
	expectPending(t, p.Request())
	go func() { expectCause(t, mpi.Send(ctx, world, []int{2}, 0, 2), nil) }()
	expectCause(t, lastOf2(p.Request().Wait(ctx)), nil)
	status, err := kept.Wait(ctx)
	expectCause(t, err, nil)
	expectEqual(t, status, mpi.Status{Source: 0, Tag: 1, Count: 1})
}

func TestAPromiseFailsAtOnce(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	never := mpi.Irecv(world, []int{}, 0, 9)
	foreign := soleRank(t).Runtime().NewPromise()
	for name, c := range map[string]struct {
		spoil func(mpi.Promise)
		cause error
	}{
		"by its maker":     {func(p mpi.Promise) { p.Complete(io.EOF) }, io.EOF},
		"when withdrawn":   {func(p mpi.Promise) { p.Request().Cancel() }, mpi.ErrCancelled},
		"after a refusal":  {func(p mpi.Promise) { p.After(mpi.Irecv(nil, []int{}, 0, 0)) }, mpi.ErrInvalid},
		"after itself":     {func(p mpi.Promise) { p.After(p.Request()) }, mpi.ErrInvalid},
		"after a stranger": {func(p mpi.Promise) { p.After(foreign.Request()) }, mpi.ErrInvalid},
		"after Complete":   {func(p mpi.Promise) { p.Complete(nil); p.After(never) }, mpi.ErrInvalid},
		"with a part": {func(p mpi.Promise) {
			part := mpi.Irecv(world, []int{}, 0, 0)
			p.After(part)
			part.Free(nil)
			expectCause(t, mpi.Send(ctx, world, []int{1}, 0, 0), nil)
		}, mpi.ErrTruncated},
	} {
		p := world.Runtime().NewPromise()
		p.After(never)
		c.spoil(p)
		if _, err := p.Request().Wait(ctx); !errors.Is(err, c.cause) {
			t.Errorf("%s: got %v, want %v", name, err, c.cause)
		}
	}
	// The promises have been spent, and their part must not touch whatever has their places now.
	other := world.Runtime().NewPromise()
	never.Cancel()
	expectPending(t, other.Request())
	other.Complete(nil)
	foreign.Complete(nil)
	expectCause(t, lastOf2(never.Wait(ctx)), mpi.ErrCancelled)
	expectCause(t, mpi.WaitAll(ctx, other.Request(), foreign.Request()), nil)
}

func TestCloseEndsAPromise(t *testing.T) {
	rt, err := mpi.Init(t.Context(), mpi.WithEnv(nil), mpi.WithTransports("self"))
	if err != nil {
		t.Fatal(err)
	}
	p := rt.NewPromise()
	expectCause(t, rt.Close(t.Context()), mpi.ErrUnfinished, "promise")
	expectCause(t, lastOf2(p.Request().Wait(t.Context())), mpi.ErrClosed)
	expectCause(t, lastOf2(rt.NewPromise().Request().Wait(t.Context())), mpi.ErrClosed)
}

func TestGoMakesBlockingCallsARequest(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	rt := world.Runtime()
	receive := func(ctx context.Context) error { return lastOf2(mpi.Recv(ctx, world, []int{}, 0, 0)) }
	r := rt.Go(receive)
	expectCause(t, mpi.Ssend(ctx, world, []int{1}, 0, 0), nil)
	expectCause(t, lastOf2(r.Wait(ctx)), mpi.ErrTruncated)
	r = rt.Go(receive)
	r.Cancel()
	expectCause(t, lastOf2(r.Wait(ctx)), mpi.ErrCancelled)
	expectCause(t, lastOf2(rt.Go(nil).Wait(ctx)), mpi.ErrInvalid)
}

func TestAPartitionedMessageIsARequestToo(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	out, in := make([]int, 1<<15), make([]int, 1<<15)
	send, recv := mpi.PsendInit(world, out, 2, 0, 0), mpi.PrecvInit(world, in, 4, 0, 0)
	for round := 1; round <= 2; round++ {
		out[len(out)-1] = round
		expectCause(t, errors.Join(send.Start(), recv.Start(), send.Ready(0)), nil)
		expectPending(t, send.Request())
		done, err := recv.Test()
		expectEqual(t, []any{done, err}, []any{false, nil})
		expectCause(t, send.Ready(1), nil)
		expectCause(t, mpi.WaitAll(ctx, recv.Request(), send.Request()), nil)
		expectEqual(t, in[len(in)-1], round)
		done, err = recv.Test()
		expectEqual(t, []any{done, err}, []any{true, nil})
		expectCause(t, send.Wait(ctx), nil)
	}
	expectCause(t, errors.Join(send.Free(), recv.Free()), nil)
}

func TestAWithdrawnSignalLeavesAPartitionedMessagePending(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	send, recv := mpi.PsendInit(world, []int{1}, 1, 0, 0), mpi.PrecvInit(world, []int{0}, 1, 0, 0)
	expectCause(t, errors.Join(send.Start(), recv.Start()), nil)
	expectCause(t, lastOf2(recv.Request().Wait(endedContext(t))), context.Canceled)
	expectPending(t, recv.Request())
	done, err := recv.Test()
	expectEqual(t, []any{done, err}, []any{false, nil})
	expectCause(t, errors.Join(send.Ready(0), send.Wait(ctx), recv.Wait(ctx)), nil)
}

func TestAPartitionedSendThatHasFailedWaitsForNoPartition(t *testing.T) {
	for name, end := range map[string]func(context.Context, *mpi.Partitioned) error{
		"Test": func(_ context.Context, p *mpi.Partitioned) error { return lastOf2(p.Test()) },
		"Wait": func(ctx context.Context, p *mpi.Partitioned) error {
			expectCause(t, lastOf2(p.Request().Wait(ctx)), mpi.ErrRevoked)
			return p.Wait(ctx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			world := soleRank(t)
			send := mpi.PsendInit(world, make([]byte, 1<<16), 2, 0, 0)
			expectCause(t, send.Start(), nil)
			world.Revoke()
			expectCause(t, send.Ready(0), nil)
			expectCause(t, end(t.Context(), send), mpi.ErrRevoked)
		})
	}
}
