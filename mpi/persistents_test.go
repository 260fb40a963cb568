package mpi_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

func TestMemoryIsLentWhileAPersistentRequestHasIt(t *testing.T) {
	world, random, memory := soleRank(t), rand.New(rand.NewPCG(1, 2)), make([]byte, 400)
	type loan struct {
		request    *mpi.Persistent
		start, end int
	}
	var loans []loan
	for range 2000 {
		start := random.IntN(360)
		end := start + random.IntN(40)
		switch choice := random.IntN(10); {
		case choice == 0:
			loans = append(loans, loan{mpi.SendInit(world, memory[start:end], 0, 0), start, end})
		case choice == 1 && len(loans) > 0:
			i := random.IntN(len(loans))
			expectCause(t, loans[i].request.Free(), nil)
			loans = slices.Delete(loans, i, i+1)
		default:
			want := slices.ContainsFunc(loans, func(l loan) bool { return max(l.start, start) < min(l.end, end) })
			if got := world.Runtime().Internal().Lent(memory[start:end]); got != want {
				t.Fatalf("Lent is %v for %d to %d, with the loans %v", got, start, end, loans)
			}
		}
	}
	runtime.KeepAlive(loans)
}

func TestStartAllTakesTheRequestsOfSeveralRanks(t *testing.T) {
	ctx, a, b := t.Context(), soleRank(t), soleRank(t)
	got := make([]int, 2)
	all := []*mpi.Persistent{
		mpi.RecvInit(a, got[:1], 0, 0), mpi.RecvInit(b, got[1:], 0, 0), mpi.SendInit(a, []int{1}, 0, 0), mpi.BsendInit(b, []int{2}, 0, 0),
	}
	expectCause(t, mpi.StartAll(append(all[:4:4], all[0])...), mpi.ErrInvalid, "active")
	expectCause(t, mpi.StartAll(all...), nil)
	for _, p := range all {
		expectCause(t, lastOf2(p.Wait(ctx)), nil)
	}
	expectEqual(t, got, []int{1, 2})
}

// A buffered send and a long view let go of the engine while they start.
func TestOnlyOneOfManyGoroutinesStartsAPersistentRequest(t *testing.T) {
	onRanks(t, 1, func(ctx context.Context, c *mpi.Comm) error {
		const n = 8000
		view := mpi.Strided(make([]int32, 2*n), n, 1, 2)
		first, second := mpi.SendViewInit(c, view, 0, 0, mpi.Buffered), mpi.SendViewInit(c, view, 0, 0)
		for range 30 {
			var (
				wg      sync.WaitGroup
				started atomic.Int32
			)
			for range 4 {
				wg.Go(func() {
					if mpi.StartAll(first, second) == nil {
						started.Add(1)
					}
					second.Request()
				})
			}
			wg.Wait()
			expectEqual(t, started.Load(), 1)
			err := mpi.WaitAll(ctx, mpi.Irecv(c, make([]int32, n), 0, 0), mpi.Irecv(c, make([]int32, n), 0, 0), first.Request(), second.Request())
			if err != nil {
				return err
			}
		}
		return errors.Join(first.Free(), second.Free())
	})
}
