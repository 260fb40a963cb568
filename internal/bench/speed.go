package bench

import (
	"errors"

	"github.com/railyard-mpi/railyard/mpi"
)

const (
	window    = 64
	cacheLine = 64
	page      = 4096
)

// buffers returns what a rank sends and where it receives, with every page
// touched. Whole pages from the Go heap are aligned as the yardstick's are.
func buffers[T byte | float64](n int) (out, in []T) {
	out, in = make([]T, n, (n/page+1)*page), make([]T, n, (n/page+1)*page)
	fill(out, in)
	return out, in
}

func fill[T byte | float64](out, in []T) {
	for i := range out {
		out[i], in[i] = 1, 2
	}
}

func (r *rank) pingPong(out, in []byte, touch bool) (float64, error) {
	ctx, world, me := r.ctx, r.world, r.me
	t, err := r.micros(func() error {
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
			var sum byte
			for i := 0; touch && i < len(in); i += cacheLine {
				sum += in[i]
			}
			r.sum = sum
		}
		return nil
	})
	return t / 2, err
}

func latency(r *rank) (float64, error) {
	out, in := buffers[byte](r.size)
	return r.pingPong(out, in, false)
}

func touched(r *rank) (float64, error) {
	out, in := buffers[byte](r.size)
	return r.pingPong(out, in, true)
}

func mapped(r *rank) (float64, error) {
	both, err := mpi.Alloc[byte](r.world, 2*r.size)
	if err != nil {
		return 0, err
	}
	out, in := both[:r.size], both[r.size:]
	fill(out, in)
	t, err := r.pingPong(out, in, false)
	return t, errors.Join(err, mpi.Free(r.world, both))
}

func rate(r *rank) (float64, error) {
	ctx, world := r.ctx, r.world
	out, in := buffers[byte](r.size)
	reqs, done := make([]mpi.Request, window), make([]byte, 1)
	t, err := r.micros(func() error {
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
	out, in := buffers[byte](r.size)
	reqs := make([]mpi.Request, r.size)
	t, err := r.micros(func() error {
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

func allreduce(r *rank) (float64, error) {
	out, in := buffers[float64](r.size / 8)
	return r.micros(func() error { return mpi.Allreduce(r.ctx, r.world, out, in, mpi.Sum) })
}

func bcast(r *rank) (float64, error) {
	out, in := buffers[byte](r.size)
	ranks := r.world.Size()
	t, err := r.micros(func() error {
		for root := range ranks {
			buf := in
			if root == r.me {
				buf = out
			}
			if err := mpi.Bcast(r.ctx, r.world, buf, root); err != nil {
				return err
			}
		}
		return nil
	})
	return t / float64(ranks), err
}

func alltoall(r *rank) (float64, error) {
	out, in := buffers[byte](r.size * r.world.Size())
	return r.micros(func() error { return mpi.Alltoall(r.ctx, r.world, out, in) })
}
