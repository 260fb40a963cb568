package mpi_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

// BenchmarkManyRequests gives the time for each request, which should not grow with their number.
// For WaitAny and TestAny it grows by one scan of the slice. A peer sends each message when it is
// told to, so every request is waited for.
func BenchmarkManyRequests(b *testing.B) {
	inGoroutines := func(wait func(context.Context, mpi.Request)) waitForMany {
		return func(ctx context.Context, reqs []mpi.Request, next func()) {
			var all sync.WaitGroup
			for _, r := range reqs {
				all.Go(func() {
					wait(ctx, r)
					next()
				})
			}
			all.Wait()
		}
	}
	for _, way := range []struct {
		name string
		wait waitForMany
	}{
		{"GoroutinesInWait", inGoroutines(func(ctx context.Context, r mpi.Request) { _, _ = r.Wait(ctx) })},
		{"GoroutinesInWaitAny", inGoroutines(func(ctx context.Context, r mpi.Request) { _, _, _ = mpi.WaitAny(ctx, r) })},
		{"GoroutinesInWaitAllOrError", inGoroutines(func(ctx context.Context, r mpi.Request) { _, _ = mpi.WaitAllOrError(ctx, r) })},
		{"Completions", func(ctx context.Context, reqs []mpi.Request, next func()) {
			for range mpi.Completions(ctx, reqs...) {
				next()
			}
		}},
		{"WaitAny", func(ctx context.Context, reqs []mpi.Request, next func()) {
			for range reqs {
				_, _, _ = mpi.WaitAny(ctx, reqs...)
				next()
			}
		}},
		{"TestAny", func(_ context.Context, reqs []mpi.Request, next func()) {
			for range reqs {
				for done := false; !done; {
					_, _, done, _ = mpi.TestAny(reqs...)
				}
				next()
			}
		}},
	} {
		for _, n := range []int{500, 5000} {
			b.Run(fmt.Sprint(way.name, "/", n), func(b *testing.B) { benchmarkMany(b, n, way.wait) })
		}
	}
}

// A waitForMany waits for all the requests, and calls next after each.
type waitForMany func(ctx context.Context, reqs []mpi.Request, next func())

func benchmarkMany(b *testing.B, n int, wait waitForMany) {
	err := mpi.RunLocal(b.Context(), 2, func(ctx context.Context, c *mpi.Comm) (err error) {
		reqs := make([]mpi.Request, n)
		for range b.N {
			if c.Rank() == 0 {
				for tag := range reqs {
					reqs[tag] = mpi.Irecv[byte](c, nil, 1, tag)
				}
				next := func() { _ = mpi.Send[byte](ctx, c, nil, 1, 0) } // the peer would fail to receive it
				next()
				wait(ctx, reqs, next)
				continue
			}
			_, err = mpi.Recv[byte](ctx, c, nil, 0, 0)
			for tag := 0; tag < n && err == nil; tag++ {
				_, err = mpi.Sendrecv[byte, byte](ctx, c, nil, 0, tag, nil, 0, 0)
			}
			if err != nil {
				break
			}
		}
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/request")
}
