package pml_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml"
)

// countingScheduler is the host's, but counts how often a goroutine wakes from a sleep that has
// no timeout. Its waiters do not spin, so every wait sleeps.
type countingScheduler struct {
	sched.Scheduler
	wakeUps atomic.Int64
}

func (*countingScheduler) Spins() bool { return false }

func (s *countingScheduler) NewBell() sched.Bell { return countingBell{s.Scheduler.NewBell(), s} }

type countingBell struct {
	sched.Bell
	s *countingScheduler
}

func (b countingBell) Wait(ctx context.Context, timeout time.Duration) bool {
	if ctx.Done() != nil { // the background goroutine's has no end
		defer b.s.wakeUps.Add(1)
	}
	return b.Bell.Wait(ctx, timeout)
}

func countedRank(t *testing.T) (*pml.Engine, *atomic.Int64) {
	s := &countingScheduler{Scheduler: sched.Host()}
	return newJob(t, 1, func(c *pml.Config) { c.Internal.Scheduler = s })[0], &s.wakeUps
}

func awaitParked(e *pml.Engine, n int) {
	for pml.Parked(e) != n {
		runtime.Gosched()
	}
}

// waysToWait wait for requests of which the first is the only one that will complete.
var waysToWait = map[string]func(context.Context, []pml.Request) error{
	"Wait": func(ctx context.Context, reqs []pml.Request) error { return errorOf(reqs[0].Wait(ctx)) },
	"WaitAny": func(ctx context.Context, reqs []pml.Request) error {
		return errorOf(pml.WaitAny(ctx, len(reqs), func(i int) pml.Request { return reqs[i] }))
	},
	"WaitAllOrError": func(ctx context.Context, reqs []pml.Request) error {
		return errorOf(internal.WaitAllOrError(ctx, reqs[:1], nil))
	},
	"EachDone": func(ctx context.Context, reqs []pml.Request) error {
		return internal.EachDone(ctx, reqs, func(int) bool { return false })
	},
}

func TestACompletionWakesOnlyThoseWhoWaitForIt(t *testing.T) {
	const tags, sharers = 40, 3
	for name, wait := range waysToWait {
		t.Run(name, func(t *testing.T) {
			e, wakeUps := countedRank(t)
			ctx, c := bounded(t), e.World()
			never := c.Irecv(nil, pml.Layout{}, 0, tags)
			var all sync.WaitGroup
			for tag := range tags {
				reqs := []pml.Request{c.Irecv(nil, pml.Layout{}, 0, tag), never}
				for range sharers {
					all.Go(func() { check(t, wait(ctx, reqs)) })
				}
			}
			for tag := range tags {
				awaitParked(e, (tags-tag)*sharers)
				check(t, c.Send(ctx, nil, pml.Layout{}, 0, tag, pml.Standard))
			}
			all.Wait()
			if n := wakeUps.Load(); n > 2*tags*sharers {
				t.Errorf("%d wake-ups for %d goroutines", n, tags*sharers)
			}
		})
	}
}

func TestAWaitForAllIsWokenOnlyByTheLast(t *testing.T) {
	const n = 100
	e, wakeUps := countedRank(t)
	c, reqs := e.World(), make([]pml.Request, n)
	for tag := range reqs {
		reqs[tag] = c.Irecv(nil, pml.Layout{}, 0, tag)
	}
	var waiter sync.WaitGroup
	waiter.Go(func() { check(t, errorOf(internal.WaitAllOrError(bounded(t), reqs, nil))) })
	for tag := n - 1; tag >= 0; tag-- {
		awaitParked(e, 1)
		// The failure of another request does not wake it either.
		other := c.Irecv(nil, pml.Layout{}, 0, n)
		other.Cancel()
		_, _ = other.Wait(context.Background())
		check(t, c.Send(context.Background(), nil, pml.Layout{}, 0, tag, pml.Standard))
		runtime.Gosched()
	}
	waiter.Wait()
	if got := wakeUps.Load(); got != 1 {
		t.Errorf("%d wake-ups", got)
	}
}

func TestAWaitEndsWhenAnotherGoroutineDetachesItsRequest(t *testing.T) {
	for name, wait := range waysToWait {
		t.Run(name, func(t *testing.T) {
			e, _ := countedRank(t)
			r := e.World().Irecv(nil, pml.Layout{}, 0, 0)
			var waiter sync.WaitGroup
			waiter.Go(func() { check(t, wait(bounded(t), []pml.Request{r})) })
			awaitParked(e, 1)
			r.Detach()
			waiter.Wait()
		})
	}
}

func TestAWaitThatSleepsAllocatesNothing(t *testing.T) {
	e := newJob(t, 1, nil)[0]
	c, reqs := e.World(), make([]pml.Request, 1)
	asked := make(chan struct{})
	var sender sync.WaitGroup
	sender.Go(func() {
		for range asked {
			awaitParked(e, 1)
			check(t, c.Send(t.Context(), nil, pml.Layout{}, 0, 0, pml.Standard))
		}
	})
	allocations := testing.AllocsPerRun(30, func() {
		reqs[0] = c.Irecv(nil, pml.Layout{}, 0, 0)
		asked <- struct{}{}
		_, err := internal.WaitAllOrError(t.Context(), reqs, nil)
		check(t, err)
	})
	close(asked)
	sender.Wait()
	if allocations != 0 {
		t.Errorf("%v allocations for each wait", allocations)
	}
}
