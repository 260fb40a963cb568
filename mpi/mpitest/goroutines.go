package mpitest

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

func (j *job) runGoroutines(ctx context.Context) outcome {
	// A rank that is a process may itself run a job of goroutines.
	wasRank := processIsRank.Swap(false)
	defer processIsRank.Store(wasRank)

	var (
		mu       sync.Mutex
		worlds   = make([]*mpi.Comm, j.ranks)
		finished = make([]bool, j.ranks)
		closings = make([]string, j.ranks)
	)
	rank := func(ctx context.Context, world *mpi.Comm) error {
		mu.Lock()
		worlds[world.Rank()] = world
		mu.Unlock()
		if err := j.fn(ctx, world); err != nil {
			return err
		}
		mu.Lock()
		finished[world.Rank()] = true
		mu.Unlock()
		closings[world.Rank()] = j.leave(ctx, world)
		return nil
	}

	// The ranks may be run from a cleanup, when the test's context has ended.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	options := append([]mpi.Option{mpi.WithEnv(append(os.Environ(), j.env...))}, j.options...)
	done := make(chan error, 1)
	go func() { done <- mpi.RunLocal(ctx, j.ranks, rank, options...) }()
	select {
	case err := <-done:
		o := j.sortFailures(err, worlds)
		for rank := range o.fates {
			o.fates[rank].Closing = closings[rank]
		}
		return o
	case <-time.After(j.timeout):
	}

	o := outcome{hung: true, fates: make([]fate, j.ranks)}
	mu.Lock()
	for i, world := range worlds {
		o.fates[i] = fate{Finished: finished[i], Detail: waitingFor(world)}
	}
	mu.Unlock()
	cancel()
	select {
	case o.err = <-done:
	case <-time.After(settleTime): // a rank is stuck outside mpi, and nothing can end it
	}
	return o
}

// sortFailures gives each rank its part of RunLocal's error.
func (j *job) sortFailures(err error, worlds []*mpi.Comm) outcome {
	o := outcome{fates: slices.Repeat([]fate{{Finished: true}}, j.ranks)}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || len(j.doomed) == 0 || slices.Contains(worlds, nil) {
		o.err = err
		return o
	}
	for _, failure := range joined.Unwrap() {
		var rank int
		if _, bad := fmt.Sscanf(failure.Error(), "rank %d:", &rank); bad != nil || rank < 0 || rank >= j.ranks {
			return outcome{err: err}
		}
		_, detail, _ := strings.Cut(failure.Error(), ": ")
		o.fates[rank] = fate{Detail: detail}
	}
	return o
}
