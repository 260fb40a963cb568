// Package bench measures Railyard through its public API, by the method of the C
// yardstick in rivals/c/p2p.c.
package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/mpi"
)

// A Case is a test at one size.
type Case struct {
	Test string `json:"test"`
	Size int    `json:"size"`
}

// A Result is a case's measured value.
type Result struct {
	Case
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}

// String returns the result as the yardstick prints one.
func (r Result) String() string { return fmt.Sprintf("%s %d %.3f %s", r.Test, r.Size, r.Value, r.Unit) }

// ParseResult reads what String writes.
func ParseResult(line string) (r Result, ok bool) {
	_, err := fmt.Sscanf(line, "%s %d %f %s", &r.Test, &r.Size, &r.Value, &r.Unit)
	return r, err == nil && find(r.Test) != nil
}

// A test is one way of measuring.
type test struct {
	name, unit, about string
	pair              bool // it needs exactly two ranks
	minSize, maxSize  int
	measure           func(*rank) (float64, error)
}

// barrier is the test that takes no size and gives no result.
const barrier = "barrier"

var tests = []test{
	{"latency", "us", "ping-pong, half the round trip", true, 0, 1 << 30, latency},
	{"touched", "us", "latency, with every cache line written and read", true, 0, 1 << 30, touched},
	{"mapped", "us", "latency between buffers from mpi.Alloc", true, 1, 1 << 30, mapped},
	{"bw", "MB/s", "windows of 64 nonblocking sends, each answered by one byte", true, 0, 1 << 30, bandwidth},
	{"rate", "Mmsg/s", "bw, counted in messages", true, 0, 1 << 30, rate},
	{"match", "us", "SIZE posted receives with distinct tags, satisfied in reverse", true, 1, 1 << 22, match},
	{"allreduce", "us", "sum of SIZE/8 float64 over all ranks", false, 0, 1 << 30, allreduce},
	{"bcast", "us", "SIZE bytes from each rank in turn, for each broadcast", false, 0, 1 << 30, bcast},
	{"alltoall", "us", "SIZE bytes from every rank to every rank", false, 0, 1 << 26, alltoall},
	{"idle", "%", "use of a core by a rank that waits SIZE milliseconds", true, 1, 600_000, idle},
	{"resident", "MiB", "peak resident memory of a rank that has waited SIZE milliseconds", true, 0, 600_000, resident},
	{"flood", "MiB", "peak resident memory of a rank sent SIZE unexpected 1 KiB messages", true, 1, 1 << 22, flood},
	{barrier, "", "one barrier, with no size and no line, for timing a job from outside", false, 0, 0, nil},
}

func find(name string) *test {
	if i := slices.IndexFunc(tests, func(t test) bool { return t.name == name }); i >= 0 {
		return &tests[i]
	}
	return nil
}

// Names returns the names of the tests.
func Names() (names []string) {
	for _, t := range tests {
		names = append(names, t.name)
	}
	return names
}

// Usage describes the tests, a line for each.
func Usage() string {
	var b strings.Builder
	for _, t := range tests {
		fmt.Fprintf(&b, "  %-10s %s\n", t.name, t.about)
	}
	return b.String()
}

// Parse reads "TEST SIZE... TEST SIZE...".
func Parse(args []string) ([]Case, error) {
	var cases []Case
	var t *test
	sized := true
	for _, arg := range args {
		if next := find(arg); next != nil && sized {
			t, sized = next, next.name == barrier
			if sized {
				cases = append(cases, Case{Test: barrier})
			}
			continue
		}
		if t == nil || t.name == barrier || sized && (arg == "" || arg[0] > '9') {
			return nil, fmt.Errorf("there is no test named %q", arg)
		}
		size := btl.Setting{Key: "size", Kind: btl.Size, Min: int64(t.minSize), Max: int64(t.maxSize), Default: arg}
		if err := size.Check(arg); err != nil {
			return nil, fmt.Errorf("%s: %w", t.name, err)
		}
		values, _ := btl.ParseSettings([]btl.Setting{size}, nil) // it has just been checked
		cases, sized = append(cases, Case{t.name, values.Int("size")}), true
	}
	if !sized || len(cases) == 0 {
		return nil, errors.New("give a test and its sizes, as in: latency 8 64k rate 8")
	}
	return cases, nil
}

// Check reports a case that cannot run on the given number of ranks.
func Check(cases []Case, ranks int) error {
	for _, c := range cases {
		if find(c.Test).pair && ranks != 2 {
			return fmt.Errorf("%s needs 2 ranks, not %d", c.Test, ranks)
		}
	}
	return nil
}

// Run measures cases from Parse. Every rank calls it, and rank 0 gets the results.
func Run(ctx context.Context, world *mpi.Comm, cases []Case, report func(Result)) error {
	if err := Check(cases, world.Size()); err != nil {
		return err
	}
	for _, c := range cases {
		t := find(c.Test)
		if t.name == barrier {
			if err := world.Barrier(ctx); err != nil {
				return err
			}
			continue
		}
		value, err := t.measure(&rank{ctx: ctx, world: world, me: world.Rank(), size: c.Size})
		if err != nil {
			return fmt.Errorf("%s %d: %w", c.Test, c.Size, err)
		}
		if world.Rank() == 0 {
			report(Result{c, value, t.unit})
		}
	}
	return nil
}

// A rank is one rank's part in measuring one case.
type rank struct {
	ctx      context.Context
	world    *mpi.Comm
	me, size int
	sum      byte // of what was read, so that the reading is not optimised away
}

const (
	batches  = 9
	minBatch = 20 * time.Millisecond
)

// micros returns the microseconds that a step takes: the median of nine batches,
// each long enough to time.
func (r *rank) micros(step func() error) (float64, error) {
	if err := step(); err != nil { // it opens the connections
		return 0, err
	}
	n := 1
	for ; ; n *= 2 {
		t, err := r.batch(step, n)
		if err != nil {
			return 0, err
		}
		if t >= minBatch {
			break
		}
	}
	times := make([]time.Duration, batches)
	for i := range times {
		var err error
		if times[i], err = r.batch(step, n); err != nil {
			return 0, err
		}
	}
	slices.Sort(times)
	return times[batches/2].Seconds() * 1e6 / float64(n), nil
}

// batch returns rank 0's time for n steps.
func (r *rank) batch(step func() error, n int) (time.Duration, error) {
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
	err := mpi.Bcast(r.ctx, r.world, took, 0)
	return took[0], err
}
