package pml_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/railyard-mpi/railyard/pml"
)

// postReceives posts receives from the rank itself, with the tags from 0 to n-1.
func postReceives(c *pml.Comm, n int) (reqs []pml.Request) {
	for tag := range n {
		reqs = append(reqs, c.Irecv(nil, pml.Layout{}, c.Rank(), tag))
	}
	return reqs
}

func TestStatsCountsRequestsWithoutVisitingThem(t *testing.T) {
	e := newJob(t, 1, func(*pml.Config) {})[0]
	expect := func(when string, unreported, incomplete int) {
		t.Helper()
		stats, dumped := pml.StatsWithoutOps(e).PendingOperations, e.Dump().Stats.PendingOperations
		if stats != unreported || dumped != incomplete {
			t.Errorf("%s, Stats counts %d and Dump %d; want %d and %d", when, stats, dumped, unreported, incomplete)
		}
	}
	expect("at first", 0, 0)
	reqs := postReceives(e.World(), 100)
	expect("with receives posted", 100, 100)
	for _, r := range reqs {
		r.Cancel()
	}
	expect("with those cancelled", 100, 0)
	for _, r := range reqs {
		_, _ = r.Wait(t.Context()) // it says that the request was cancelled
	}
	expect("after the waits", 0, 0)

	task := e.Go(func(ctx context.Context) (pml.Status, error) {
		<-ctx.Done()
		return pml.Status{}, nil
	})
	expect("with a task running", 1, 1)
	task.Detach()
	expect("with that detached", 0, 0)
	if err := e.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	expect("when that has ended", 0, 0)
}

func BenchmarkStats(b *testing.B) {
	for _, requests := range []int{0, 100_000} {
		b.Run(fmt.Sprint(requests), func(b *testing.B) {
			e := newJob(b, 1, func(*pml.Config) {})[0]
			reqs := postReceives(e.World(), requests)
			for b.Loop() {
				e.Stats()
			}
			for _, r := range reqs {
				r.Cancel()
				_, _ = r.Wait(b.Context()) // it says that the request was cancelled
			}
		})
	}
}
