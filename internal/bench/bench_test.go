package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/mpi"
)

func TestParse(t *testing.T) {
	got, err := Parse(strings.Fields("latency 8 64k start rate 0"))
	if diff := cmp.Diff([]Case{{"latency", 8}, {"latency", 65536}, {Start, 0}, {"rate", 0}}, got); err != nil || diff != "" {
		t.Errorf("error %v, difference:\n%s", err, diff)
	}
	for args, want := range map[string]string{
		"": "give a test", "latency": "give a test", "8": "no test named", "latency 8 speed 8": `no test named "speed"`,
		"latency rate 8": "is not a size", "match 0": "from 1 to", "latency 2G": "from 0 to", "start 8": "no test named",
	} {
		if _, err := Parse(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", args, err, want)
		}
	}
}

// leastEffort runs every part of a measurement, and gives figures that mean nothing.
var leastEffort = effort{plainBatch: time.Microsecond, patternBatch: time.Microsecond, bounces: 4}

func runLocal(t *testing.T, ranks int, distanceFile string, cases ...Case) (results []Result, err error) {
	err = mpi.RunLocal(t.Context(), ranks, func(ctx context.Context, world *mpi.Comm) error {
		return run(ctx, world, cases, distanceFile, leastEffort, func(r Result) { results = append(results, r) })
	})
	return results, err
}

func TestEveryTestGivesALineThatReadsBack(t *testing.T) {
	for _, test := range tests {
		if test.name == Start {
			continue
		}
		t.Run(test.name, func(t *testing.T) {
			cases := []Case{{Start, 0}, {test.name, test.minSize}, {test.name, 17}}
			for ranks := 1; ranks <= 3; ranks++ {
				results, err := runLocal(t, ranks, "", cases...)
				if test.pair && ranks != 2 {
					if err == nil || !strings.Contains(err.Error(), "needs 2 ranks") {
						t.Errorf("%d ranks gave %v", ranks, err)
					}
					continue
				}
				if err != nil || len(results) != 2 || results[1].Value <= 0 {
					t.Fatalf("%d ranks gave %v, %v", ranks, results, err)
				}
				if back := ParseResults(results[1].String()); len(back) != 1 || back[0].Case != cases[2] || back[0].Unit != test.unit {
					t.Errorf("%q reads back as %+v", results[1], back)
				}
			}
		})
	}
}

func TestTheDistanceIsMeasuredAroundEachCaseOfTwoRanks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "line")
	cases := []Case{{"barrier", 0}, {"exchange", 8}}
	if _, err := runLocal(t, 2, path, cases...); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, ranks := range []int{3, 2} {
		results, err := runLocal(t, ranks, path, cases...)
		if err != nil || len(results) != len(cases) {
			t.Fatalf("%d ranks gave %v, %v", ranks, results, err)
		}
		for _, r := range results {
			if want := ranks == 2; r.DistanceBefore > 0 != want || r.DistanceAfter > 0 != want {
				t.Errorf("%d ranks gave %#v", ranks, r)
			}
		}
	}
	line, err := os.ReadFile(path)
	if err != nil || binary.NativeEndian.Uint64(line) != uint64((1+2*len(cases))*leastEffort.bounces) {
		t.Errorf("the line does not count every bounce: %v, %v", line[:8], err)
	}
	if _, err := runLocal(t, 2, path, cases...); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Errorf("a used file gave %v", err)
	}
}

func TestParseResults(t *testing.T) {
	want := []Result{
		{Case{"put", 8}, 0.036, "us", 45, 240},
		{Case{"rate", 8}, 17.5, "Mmsg/s", 238, 0},
		{Case{"barrier", 0}, 21, "us", 0, 0},
	}
	got := ParseResults(`a warning from some library
distance 45
put 8 0.036 us
distance 240
distance 238
rate 8 17.500 Mmsg/s
speed 8 1.0 us
barrier 0 21 us
get 8 NaN us
get 8 -1 us
get 8`)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(want[:1], ParseResults(want[0].String())); diff != "" {
		t.Error(diff)
	}
}
