package bench

import (
	"errors"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

// These are the tests of rivals/c/p2p.c.

// window is the number of sends that bw and rate have in flight.
const window = 64

// plainBuffers returns what a rank sends and where it receives.
func (r *rank) plainBuffers() (out, in []byte) { return buffer(r.size, 1), buffer(r.size, 0) }

// timePlain returns the microseconds that a step takes, by rank 0's clock.
func (r *rank) timePlain(step func() error) (float64, error) {
	return r.micros(step, method{batches: 9, minBatch: r.effort.plainBatch, agree: func(took []time.Duration) error {
		return mpi.Bcast(r.ctx, r.world, took, 0)
	}})
}

func (r *rank) pingPong(out, in []byte, touch bool) (float64, error) {
	ctx, world, me := r.ctx, r.world, r.me
	t, err := r.timePlain(func() error {
		for turn := range 2 {
			if turn == me {
				for i := 0; touch && i < len(out); i += cacheLine {
					out[i]++
				}
				if err := mpi.Send(ctx, world, out, 1-me, 1); err != nil {
					return err
				}
				continue
			}
			if _, err := mpi.Recv(ctx, world, in, 1-me, 1); err != nil {
				return err
			}
			if touch {
				r.consume(in)
			}
		}
		return nil
	})
	return t / 2, err
}

func latency(r *rank) (float64, error) {
	out, in := r.plainBuffers()
	return r.pingPong(out, in, false)
}

func touched(r *rank) (float64, error) {
	out, in := r.plainBuffers()
	return r.pingPong(out, in, true)
}

func mapped(r *rank) (float64, error) {
	both, err := mpi.Alloc[byte](r.world, 2*wholePages(r.size))
	if err != nil {
		return 0, err
	}
	out, in := both[:r.size], both[len(both)/2:][:r.size]
	fill(out, 1)
	fill(in, 0)
	t, err := r.pingPong(out, in, false)
	return t, errors.Join(err, mpi.Free(r.world, both))
}

func rate(r *rank) (float64, error) {
	ctx, world := r.ctx, r.world
	out, in := r.plainBuffers()
	reqs, done := make([]mpi.Request, window), make([]byte, 1)
	t, err := r.timePlain(func() error {
		for i := range reqs {
			if r.me == 0 {
				reqs[i] = mpi.Isend(world, out, 1, 1)
			} else {
				reqs[i] = mpi.Irecv(world, in, 0, 1)
			}
		}
		if err := mpi.WaitAll(ctx, reqs...); err != nil {
			return err
		}
		if r.me == 1 {
			return mpi.Send(ctx, world, done, 0, 2)
		}
		_, err := mpi.Recv(ctx, world, done, 1, 2)
		return err
	})
	return window / t, err
}

func bandwidth(r *rank) (float64, error) {
	perMicrosecond, err := rate(r)
	return perMicrosecond * float64(r.size), err
}

func match(r *rank) (float64, error) {
	ctx, world := r.ctx, r.world
	out, in := r.plainBuffers()
	reqs := make([]mpi.Request, r.size)
	t, err := r.timePlain(func() error {
		for i := 0; r.me == 1 && i < r.size; i++ {
			reqs[i] = mpi.Irecv(world, in[i:i+1], 0, i)
		}
		if err := world.Barrier(ctx); err != nil {
			return err
		}
		if r.me == 1 {
			return mpi.WaitAll(ctx, reqs...)
		}
		for i := r.size - 1; i >= 0; i-- {
			if err := mpi.Send(ctx, world, out[:1], 1, i); err != nil {
				return err
			}
		}
		return nil
	})
	return t / float64(r.size), err
}
