package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

func TestAnnouncementsStopAtTheLimitUnlessTheProgramWaitsForOne(t *testing.T) {
	const limit, sends = 64 << 10, 4000
	sim.Seeds(t, 10, func(seed uint64) error {
		cfg := sim.Config{Seed: seed, Ranks: 2, Calm: true, Options: []mpi.Option{mpi.WithUnexpectedLimit(limit)}}
		_, err := sim.Run(cfg, func(ctx context.Context, r *sim.Rank) (err error) {
			if r.Number() == 0 {
				reqs := make([]mpi.Request, sends)
				for tag := range reqs {
					reqs[tag] = mpi.Issend(r.World, []byte{1}, 1, tag)
				}
				return mpi.WaitAll(ctx, reqs...)
			}
			r.Sleep(3 * time.Second)
			if held := r.Runtime.Dump().Stats.UnexpectedBytes; held == 0 || held > limit {
				return fmt.Errorf("%d bytes are held", held)
			}
			for tag := sends - 1; tag >= 0 && err == nil; tag-- {
				_, err = mpi.Recv(ctx, r.World, []byte{0}, 0, tag)
			}
			return err
		})
		return err
	})
}

func TestTheMemoryOfABurstOfRequestsIsGivenBack(t *testing.T) {
	const requests = 200_000
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	_, err := sim.Run(sim.Config{Seed: 1, Ranks: 1, Calm: true}, func(ctx context.Context, r *sim.Rank) error {
		before, reqs := heap(), make([]mpi.Request, requests)
		for tag := range reqs {
			reqs[tag] = mpi.Irecv(r.World, []byte{}, 0, tag)
		}
		burst := heap() - before
		for _, req := range reqs {
			req.Cancel()
			if _, err := req.Wait(ctx); !errors.Is(err, mpi.ErrCancelled) {
				return fmt.Errorf("a cancelled receive gave %w", err)
			}
		}
		r.Sleep(2 * time.Second)
		left := heap() - before
		t.Logf("%d requests took %d KiB, and left %d", requests, burst>>10, left>>10)
		if left > burst/20 {
			return errors.New("too much is left")
		}
		return nil
	})
	expectCause(t, err, nil)
}
