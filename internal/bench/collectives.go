package bench

import "github.com/railyard-mpi/railyard/mpi"

// These are the collective tests of rivals/c/patterns.c.

func barrier(r *rank) (float64, error) {
	return r.timePattern(func() error { return r.world.Barrier(r.ctx) })
}

func bcast(r *rank) (float64, error) {
	out, in := patternBuffers(r.size)
	root, ranks := 0, r.world.Size()
	return r.timePattern(func() error {
		root = (root + 1) % ranks
		if root == r.me {
			produce(out)
			return mpi.Bcast(r.ctx, r.world, out, root)
		}
		err := mpi.Bcast(r.ctx, r.world, in, root)
		r.consume(in)
		return err
	})
}

func reduce(r *rank) (float64, error) {
	out, in := patternBuffers(r.size)
	send, recv := elements[float32](out), elements[float32](in)
	root, ranks := 0, r.world.Size()
	return r.timePattern(func() error {
		root = (root + 1) % ranks
		produce(out)
		err := mpi.Reduce(r.ctx, r.world, send, recv, mpi.Sum, root)
		if root == r.me {
			r.consume(in)
		}
		return err
	})
}

// timeCollective times a call in which every rank gives out and gets in.
func (r *rank) timeCollective(out, in []byte, call func() error) (float64, error) {
	return r.timePattern(func() error {
		produce(out)
		err := call()
		r.consume(in)
		return err
	})
}

func allreduce(r *rank) (float64, error) {
	out, in := patternBuffers(r.size)
	send, recv := elements[float32](out), elements[float32](in)
	return r.timeCollective(out, in, func() error { return mpi.Allreduce(r.ctx, r.world, send, recv, mpi.Sum) })
}

func iallreduce(r *rank) (float64, error) {
	out, in := patternBuffers(r.size)
	send, recv := elements[float32](out), elements[float32](in)
	return r.timeCollective(out, in, func() error {
		_, err := mpi.Iallreduce(r.world, send, recv, mpi.Sum).Wait(r.ctx)
		return err
	})
}

func maxInt(r *rank) (float64, error) {
	out, in := patternBuffers(r.size)
	send, recv := elements[int32](out), elements[int32](in)
	return r.timeCollective(out, in, func() error { return mpi.Allreduce(r.ctx, r.world, send, recv, mpi.Max) })
}

func allgather(r *rank) (float64, error) {
	out, in := patternBuffers(r.size * r.world.Size())
	out = out[:r.size]
	return r.timeCollective(out, in, func() error { return mpi.Allgather(r.ctx, r.world, out, in) })
}

func alltoall(r *rank) (float64, error) {
	out, in := patternBuffers(r.size * r.world.Size())
	return r.timeCollective(out, in, func() error { return mpi.Alltoall(r.ctx, r.world, out, in) })
}

func reduceScatter(r *rank) (float64, error) {
	out, in := patternBuffers(r.size * r.world.Size())
	in = in[:r.size]
	recv := elements[float32](in)
	send := elements[float32](out)[:len(recv)*r.world.Size()]
	return r.timeCollective(out, in, func() error { return mpi.ReduceScatter(r.ctx, r.world, send, recv, mpi.Sum) })
}
