package soak

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
	"github.com/railyard-mpi/railyard/mpi"
)

const (
	ranks = 4
	// minTime is long enough for every kind of fault to strike.
	defaultTime, minTime = 20 * time.Minute, time.Minute
	// roundLimit is the time after which a round has hung.
	roundLimit = time.Minute
	// overtime is for the first rounds and the end, on a slow machine.
	overtime = 5 * time.Minute
)

// planVariable holds a plan, and makes this program a rank.
const planVariable = "SOAK_PLAN"

// A plan is what the test tells its ranks.
type plan struct {
	Time time.Duration
	Seed uint64
	Dir  string // for the checkpoints and the reports
}

func (p plan) durableDir() string         { return filepath.Join(p.Dir, "durable") }
func (p plan) cacheDir() string           { return filepath.Join(p.Dir, "cache") }
func (p plan) reportFile(rank int) string { return filepath.Join(p.Dir, fmt.Sprint("report-", rank)) }

// A report is what a rank tells the test.
type report struct {
	// Counts says how often each thing that the soak is about has happened.
	Counts map[string]uint64
	// Usage holds the samples of each resource, by its name.
	Usage map[string][]int
}

func TestMain(m *testing.M) {
	text, isRank := os.LookupEnv(planVariable)
	if !isRank {
		os.Exit(m.Run())
	}
	var p plan
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		panic(err)
	}
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error { return runRank(ctx, world, p) }, railOptions(p.Seed)...)
}

func readPlan(t *testing.T) plan {
	t.Helper()
	length, err := time.ParseDuration(cmp.Or(os.Getenv("SOAK_TIME"), defaultTime.String()))
	if err != nil || length < minTime {
		t.Fatalf("SOAK_TIME must be a time of at least %v, such as 90s or 2h", minTime)
	}
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SOAK_SEED"), "1"), 10, 64)
	if err != nil {
		t.Fatal("SOAK_SEED must be a whole number")
	}
	if deadline, ok := t.Deadline(); ok && time.Until(deadline) < length+overtime {
		leave := t.Fatalf
		if os.Getenv("SOAK_TIME") == "" { // it is only one of the long tests
			leave = t.Skipf
		}
		leave("a soak of %v does not fit in the time of go test: give -timeout 0", length)
	}
	return plan{length, seed, t.TempDir()}
}

func TestSoak(t *testing.T) {
	testenv.Long(t)
	p := readPlan(t)
	t.Logf("TEST_LONG=1 SOAK_TIME=%v SOAK_SEED=%d go test ./internal/testing/soak -v -timeout 0", p.Time, p.Seed)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(p)
	if err != nil {
		t.Fatal(err)
	}
	err = launch.Run(t.Context(), launch.Config{
		Ranks: ranks, Nodes: []string{"a", "b"}, Program: self, Env: append(os.Environ(), planVariable+"="+string(text)),
		Timeout: p.Time + overtime, Tag: true, Stdout: t.Output(), Stderr: t.Output(),
	})
	if err != nil {
		t.Fatal(err)
	}

	counts := make(map[string]uint64)
	for rank := range ranks {
		r := readReport(t, p.reportFile(rank))
		for name, n := range r.Counts {
			counts[name] += n
		}
		for _, res := range resources {
			early, late, grew := growth(r.Usage[res.name], res.slack)
			t.Logf("rank %d: %s: %d after the warm-up, %d at the end, of %v", rank, res.name, early, late, r.Usage[res.name])
			if grew {
				t.Errorf("rank %d leaks: %s grew by more than %d", rank, res.name, res.slack)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("all ranks: %s: %d", name, counts[name])
		if counts[name] == 0 {
			t.Errorf("there were no %s, so the soak says nothing of them", name)
		}
	}
	verdicts, err := store.Archive{Dir: p.durableDir(), Caches: []string{p.cacheDir()}}.Verify(t.Context(), store.All)
	if err != nil || slices.ContainsFunc(verdicts, func(v store.Verdict) bool { return !v.Sound() }) {
		t.Errorf("the checkpoints that are left: %+v, %v", verdicts, err)
	}
}

func readReport(t *testing.T, path string) (r report) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}
