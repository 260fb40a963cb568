// Package bench measures Railyard through its public API, step for step as the C
// yardsticks in rivals/c do.
package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/mpi"
)

// A Case is a test at one size.
type Case struct {
	Test string `json:"test"`
	Size int    `json:"size"`
}

// A test is one way of measuring.
type test struct {
	name, unit, about string
	pair              bool // it needs exactly two ranks
	minSize, maxSize  int
	measure           func(*rank) (float64, error)
}

// Start is the test that takes no size and gives no result.
const Start = "start"

var tests = []test{
	{"latency", "us", "ping-pong, half the round trip", true, 0, 1 << 30, latency},
	{"touched", "us", "latency, with every cache line written and read", true, 0, 1 << 30, touched},
	{"mapped", "us", "latency between buffers from mpi.Alloc", true, 1, 1 << 30, mapped},
	{"bw", "MB/s", "windows of 64 nonblocking sends, each answered by one byte", true, 0, 1 << 30, bandwidth},
	{"rate", "Mmsg/s", "bw, counted in messages", true, 0, 1 << 30, rate},
	{"match", "us", "SIZE posted receives with distinct tags, satisfied in reverse", true, 1, 1 << 22, match},

	{"exchange", "us", "Irecv and Isend with both neighbours in a ring, then WaitAll", false, 0, 1 << 28, exchange},
	{"persistent", "us", "exchange with persistent requests", false, 0, 1 << 28, persistent},
	{"column", "us", "exchange of a column of a SIZE x SIZE matrix of float64", false, 3, 1 << 13, column},
	{"face", "us", "exchange of the least contiguous face of a cube of SIZE^3 float64", false, 3, 1 << 9, face},
	{"anysource", "us", "touched, with wildcard receives", true, 0, 1 << 28, anySource},
	{"iprobe", "us", "touched, polling by Iprobe before each receive", true, 0, 1 << 28, iprobe},
	{"ssend", "us", "touched, with synchronous sends", true, 0, 1 << 28, ssend},

	{"put", "us", "Put to the next rank, in a window of memory from mpi.Alloc", false, 8, 1 << 28, put},
	{"get", "us", "Get from the next rank", false, 8, 1 << 28, get},
	{"fetchadd", "us", "FetchAndAdd of one int64 at the next rank", false, 8, 1 << 28, fetchAdd},
	{"accumulate", "us", "sum of SIZE/8 int64 into the next rank", false, 8, 1 << 28, accumulate},
	{"fence", "us", "put, then Fence", false, 8, 1 << 28, fence},

	{"barrier", "us", "Barrier, whatever the size", false, 0, 1 << 28, barrier},
	{"bcast", "us", "SIZE bytes from each rank in turn, for each broadcast", false, 0, 1 << 28, bcast},
	{"reduce", "us", "sum of SIZE/4 float32 to each rank in turn", false, 0, 1 << 28, reduce},
	{"allreduce", "us", "sum of SIZE/4 float32 over all ranks", false, 0, 1 << 28, allreduce},
	{"iallreduce", "us", "allreduce by Iallreduce and Wait", false, 0, 1 << 28, iallreduce},
	{"maxint", "us", "maximum of SIZE/4 int32 over all ranks", false, 0, 1 << 28, maxInt},
	{"allgather", "us", "the same SIZE bytes from every rank to every rank", false, 0, 1 << 26, allgather},
	{"alltoall", "us", "other SIZE bytes from every rank to every rank", false, 0, 1 << 26, alltoall},
	{"reducescatter", "us", "sum of SIZE/4 float32 for each rank", false, 0, 1 << 26, reduceScatter},

	{"select", "us", "latency, with a select on Request.Done before each Wait", true, 0, 1 << 30, selected},
	{"answer", "us", "Ssend, every SIZE milliseconds, to a rank that computes", true, 1, 500, answer},
	{"interrupted", "%", "time lost by a rank that computes, and tests every SIZE microseconds", true, 1, 10_000_000, interrupted},

	{"idle", "%", "use of a core by a rank that waits SIZE milliseconds", true, 1, 600_000, idle},
	{"resident", "MiB", "peak resident memory of a rank that has waited SIZE milliseconds", true, 0, 600_000, resident},
	{"flood", "MiB", "peak resident memory of a rank sent SIZE unexpected 1 KiB messages", true, 1, 1 << 22, flood},
	{Start, "", "one barrier, with no size and no line, for timing a job from outside", false, 0, 0, nil},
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
		fmt.Fprintf(&b, "  %-14s %s\n", t.name, t.about)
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
			t, sized = next, next.name == Start
			if sized {
				cases = append(cases, Case{Test: Start})
			}
			continue
		}
		if t == nil || t.name == Start || sized && (arg == "" || arg[0] > '9') {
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
// If distanceFile names an empty file, a job of two ranks on one machine also
// measures their distance before and after each case.
func Run(ctx context.Context, world *mpi.Comm, cases []Case, distanceFile string, report func(Result)) error {
	return run(ctx, world, cases, distanceFile, fullEffort, report)
}

func run(ctx context.Context, world *mpi.Comm, cases []Case, distanceFile string, e effort, report func(Result)) error {
	if err := Check(cases, world.Size()); err != nil {
		return err
	}
	var line *sharedLine
	if distanceFile != "" && world.Size() == 2 {
		var err error
		if line, err = shareLine(ctx, world, distanceFile, e.bounces); err != nil {
			return fmt.Errorf("%s: %w", DistanceVariable, err)
		}
		defer line.close()
	}
	for _, c := range cases {
		if c.Test == Start {
			if err := world.Barrier(ctx); err != nil {
				return err
			}
			continue
		}
		result, err := measure(newRank(ctx, world, c.Size, e), c, line)
		if err != nil {
			return fmt.Errorf("%s %d: %w", c.Test, c.Size, err)
		}
		if world.Rank() == 0 {
			report(result)
		}
	}
	return nil
}

// measure runs one case, between two measurements of the distance if line is not nil.
func measure(r *rank, c Case, line *sharedLine) (result Result, err error) {
	t := find(c.Test)
	result.Case, result.Unit = c, t.unit
	if result.DistanceBefore, err = line.distance(r.ctx); err != nil {
		return result, err
	}
	if result.Value, err = t.measure(r); err != nil {
		return result, err
	}
	result.DistanceAfter, err = line.distance(r.ctx)
	return result, err
}
