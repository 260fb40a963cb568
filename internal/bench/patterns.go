package bench

import (
	"errors"
	"time"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/mpi"
)

// These are the point-to-point tests of rivals/c/patterns.c, in which a sender
// writes its data first and a receiver reads it.

// patternBuffers returns n bytes to send, which are ordinary numbers of any type,
// and n to receive into.
func patternBuffers(n int) (out, in []byte) { return buffer(n, 0x3f), buffer(n, 0) }

// elements views buf as the elements that fit in it.
func elements[T any](buf []byte) []T { return layout.Slice[T](buf, layout.Count[T](buf)) }

// timePattern returns the microseconds that a step takes the slowest rank.
func (r *rank) timePattern(step func() error) (float64, error) {
	return r.micros(step, method{batches: 7, minBatch: r.effort.patternBatch, agree: func(took []time.Duration) error {
		return mpi.Allreduce(r.ctx, r.world, took, took, mpi.Max)
	}})
}

func exchange(r *rank) (float64, error) {
	world, n := r.world, r.size
	out, in := patternBuffers(2 * n)
	reqs := make([]mpi.Request, 4)
	return r.timePattern(func() error {
		reqs[0] = mpi.Irecv(world, in[:n], r.left, 0)
		reqs[1] = mpi.Irecv(world, in[n:], r.right, 1)
		produce(out)
		reqs[2] = mpi.Isend(world, out[:n], r.right, 0)
		reqs[3] = mpi.Isend(world, out[n:], r.left, 1)
		err := mpi.WaitAll(r.ctx, reqs...)
		r.consume(in)
		return err
	})
}

func persistent(r *rank) (float64, error) {
	world, n := r.world, r.size
	out, in := patternBuffers(2 * n)
	all := []*mpi.Persistent{
		mpi.RecvInit(world, in[:n], r.left, 0), mpi.RecvInit(world, in[n:], r.right, 1),
		mpi.SendInit(world, out[:n], r.right, 0), mpi.SendInit(world, out[n:], r.left, 1),
	}
	reqs := make([]mpi.Request, len(all))
	t, err := r.timePattern(func() error {
		produce(out)
		if err := mpi.StartAll(all...); err != nil {
			return err
		}
		for i, p := range all {
			reqs[i] = p.Request()
		}
		err := mpi.WaitAll(r.ctx, reqs...)
		r.consume(in)
		return err
	})
	for _, p := range all {
		err = errors.Join(err, p.Free())
	}
	return t, err
}

func column(r *rank) (float64, error) { return r.exchangeColumns(r.size) }

func face(r *rank) (float64, error) { return r.exchangeColumns(r.size * r.size) }

// exchangeColumns fills the first and last columns of a matrix, which are ghosts,
// from the neighbours' last but one and second.
func (r *rank) exchangeColumns(rows int) (float64, error) {
	world, columns := r.world, r.size
	cells := elements[float64](buffer(rows*columns*8, 0x3f))
	at := func(j int) mpi.View[float64] { return mpi.Strided(cells[j:], rows, 1, columns) }
	leftGhost, leftEdge, rightEdge, rightGhost := at(0), at(1), at(columns-2), at(columns-1)
	reqs := make([]mpi.Request, 4)
	return r.timePattern(func() error {
		reqs[0] = mpi.IrecvView(world, leftGhost, r.left, 0)
		reqs[1] = mpi.IrecvView(world, rightGhost, r.right, 1)
		reqs[2] = mpi.IsendView(world, rightEdge, r.right, 0)
		reqs[3] = mpi.IsendView(world, leftEdge, r.left, 1)
		return mpi.WaitAll(r.ctx, reqs...)
	})
}

// A variant is what sets a ping-pong apart from the plain one.
type variant int

const (
	wildcard variant = iota
	polled
	synchronous
)

func anySource(r *rank) (float64, error) { return r.variedPingPong(wildcard) }

func iprobe(r *rank) (float64, error) { return r.variedPingPong(polled) }

func ssend(r *rank) (float64, error) { return r.variedPingPong(synchronous) }

func (r *rank) variedPingPong(v variant) (float64, error) {
	ctx, world, me := r.ctx, r.world, r.me
	out, in := patternBuffers(r.size)
	source := 1 - me
	if v == wildcard {
		source = mpi.AnySource
	}
	t, err := r.timePattern(func() (err error) {
		for turn := 0; turn < 2 && err == nil; turn++ {
			if turn == me {
				produce(out)
				if v == synchronous {
					err = mpi.Ssend(ctx, world, out, 1-me, 1)
				} else {
					err = mpi.Send(ctx, world, out, 1-me, 1)
				}
				continue
			}
			for found := v != polled; !found; {
				if _, found, err = mpi.Iprobe[byte](world, mpi.AnySource, 1); err != nil {
					return err
				}
			}
			_, err = mpi.Recv(ctx, world, in, source, 1)
			r.consume(in)
		}
		return err
	})
	return t / 2, err
}
