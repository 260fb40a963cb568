package bench

import (
	"context"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

const (
	cacheLine = 64
	page      = 4096
)

// An effort says how long measurements take.
type effort struct {
	plainBatch, patternBatch time.Duration // the least time of a batch
	bounces                  int           // of the cache line, for one distance
}

// fullEffort is that of the yardsticks.
var fullEffort = effort{plainBatch: 20 * time.Millisecond, patternBatch: 10 * time.Millisecond, bounces: 20_000}

// A rank is one rank's part in measuring one case.
type rank struct {
	ctx             context.Context
	world           *mpi.Comm
	effort          effort
	size            int
	me, left, right int  // in a ring
	sum             byte // of what was read, so that the reading is not optimised away
}

func newRank(ctx context.Context, world *mpi.Comm, size int, e effort) *rank {
	me, ranks := world.Rank(), world.Size()
	return &rank{ctx: ctx, world: world, effort: e, size: size, me: me, left: (me + ranks - 1) % ranks, right: (me + 1) % ranks}
}

func wholePages(n int) int { return (n/page + 1) * page }

// buffer returns n bytes of the given value, with every page touched. Whole pages
// from the Go heap are aligned as the yardsticks' are.
func buffer(n int, value byte) []byte {
	buf := make([]byte, wholePages(n))
	fill(buf, value)
	return buf[:n]
}

func fill(buf []byte, value byte) {
	for i := range buf {
		buf[i] = value
	}
}

// produce writes to every cache line, as a program does before it sends.
func produce(out []byte) {
	for i := uint(0); i < uint(len(out)); i += cacheLine {
		out[i] ^= 1
	}
}

// consume reads every cache line, as a program does after it has received.
func (r *rank) consume(in []byte) {
	var sum byte
	for i := uint(0); i < uint(len(in)); i += cacheLine {
		sum += in[i]
	}
	r.sum = sum
}

// A method is how a yardstick times a step.
type method struct {
	batches  int
	minBatch time.Duration
	// agree replaces each rank's time for a batch by the one that counts.
	agree func(took []time.Duration) error
}

// micros returns the microseconds that a step takes: the median of the batches,
// each long enough to time.
func (r *rank) micros(step func() error, m method) (float64, error) {
	if err := step(); err != nil { // it opens the connections
		return 0, err
	}
	n := 1
	for ; ; n *= 2 {
		t, err := r.batch(step, n, m)
		if err != nil {
			return 0, err
		}
		if t >= m.minBatch {
			break
		}
	}
	times := make([]time.Duration, m.batches)
	for i := range times {
		var err error
		if times[i], err = r.batch(step, n, m); err != nil {
			return 0, err
		}
	}
	slices.Sort(times)
	return times[m.batches/2].Seconds() * 1e6 / float64(n), nil
}

// batch returns the time of n steps.
func (r *rank) batch(step func() error, n int, m method) (time.Duration, error) {
	if err := r.world.Barrier(r.ctx); err != nil {
		return 0, err
	}
	start := time.Now()
	for range n {
		if err := step(); err != nil {
			return 0, err
		}
	}
	took := []time.Duration{time.Since(start)}
	err := m.agree(took)
	return took[0], err
}
