package bench

import (
	"errors"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

// These tests measure the progress that a rank makes while it is not in a wait.

const (
	// computeBatches is how many batches' time a rank computes for.
	computeBatches = 50
	// interruption is longer than a look at the clock takes.
	interruption = time.Microsecond
)

// compute keeps the processor busy for a time. It returns how much of that something else had it.
func compute(d time.Duration) (lost time.Duration) {
	start := time.Now()
	for last := time.Duration(0); last < d; {
		now := time.Since(start)
		if now-last > interruption {
			lost += now - last
		}
		last = now
	}
	return lost
}

func selected(r *rank) (float64, error) {
	out, in := r.plainBuffers()
	t, err := r.timePlain(func() (err error) {
		for turn := 0; turn < 2 && err == nil; turn++ {
			if turn == r.me {
				err = mpi.Send(r.ctx, r.world, out, 1-r.me, 1)
				continue
			}
			request := mpi.Irecv(r.world, in, 1-r.me, 1)
			select {
			case <-request.Done():
			case <-r.ctx.Done():
			}
			_, err = request.Wait(r.ctx)
		}
		return err
	})
	return t / 2, err
}

// answer times rank 0's synchronous sends to receives that rank 1 has posted before it computes.
func answer(r *rank) (float64, error) {
	pause, span := time.Duration(r.size)*time.Millisecond, computeBatches*r.effort.plainBatch
	requests := make([]mpi.Request, span/pause+1)
	for i := 0; i < len(requests) && r.me == 1; i++ {
		requests[i] = mpi.Irecv[byte](r.world, nil, 0, 1)
	}
	if err := r.world.Barrier(r.ctx); err != nil {
		return 0, err
	}
	if r.me == 1 {
		compute(span)
		err := r.world.Barrier(r.ctx)
		for _, request := range requests {
			request.Cancel()
		}
		_ = mpi.WaitAll(r.ctx, requests...) // some are cancelled, and the sender hears of any other error
		return 0, err
	}
	var took []time.Duration
	for start := time.Now(); len(took) == 0 || time.Since(start)+pause < span && len(took) < len(requests); {
		time.Sleep(pause)
		sent := time.Now()
		if err := mpi.Ssend[byte](r.ctx, r.world, nil, 1, 1); err != nil {
			return 0, err
		}
		took = append(took, time.Since(sent))
	}
	slices.Sort(took)
	return took[len(took)/2].Seconds() * 1e6, r.world.Barrier(r.ctx)
}

// interrupted counts what the kernel takes too. To see Railyard's share, run it with GOMAXPROCS=1 as well.
func interrupted(r *rank) (float64, error) {
	if err := r.world.Barrier(r.ctx); err != nil {
		return 0, err
	}
	request := mpi.Irecv[byte](r.world, nil, 1-r.me, 1)
	var lost time.Duration
	start := time.Now()
	for more := true; more; more = time.Since(start) < computeBatches*r.effort.plainBatch {
		lost += compute(time.Duration(r.size) * time.Microsecond)
		called := time.Now()
		if _, _, err := request.Test(); err != nil {
			return 0, err
		}
		lost += time.Since(called)
	}
	share := 100 * lost.Seconds() / time.Since(start).Seconds()
	request.Cancel()
	if _, err := request.Wait(r.ctx); !errors.Is(err, mpi.ErrCancelled) {
		return 0, err
	}
	return share, r.world.Barrier(r.ctx)
}
