package bench

import (
	"context"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/mpi"
)

func TestParse(t *testing.T) {
	got, err := Parse(strings.Fields("latency 8 64k barrier rate 0"))
	if diff := cmp.Diff([]Case{{"latency", 8}, {"latency", 65536}, {"barrier", 0}, {"rate", 0}}, got); err != nil || diff != "" {
		t.Errorf("error %v, difference:\n%s", err, diff)
	}
	for args, want := range map[string]string{
		"": "give a test", "latency": "give a test", "8": "no test named", "latency 8 speed 8": `no test named "speed"`,
		"latency rate 8": "is not a size", "match 0": "from 1 to", "latency 2G": "from 0 to", "barrier 8": "no test named",
	} {
		if _, err := Parse(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", args, err, want)
		}
	}
}

func TestEveryTestGivesALineThatReadsBack(t *testing.T) {
	for _, test := range tests {
		if test.name == barrier {
			continue
		}
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			var results []Result
			err := mpi.RunLocal(t.Context(), 2, func(ctx context.Context, world *mpi.Comm) error {
				return Run(ctx, world, []Case{{barrier, 0}, {test.name, 16}}, func(r Result) { results = append(results, r) })
			})
			if err != nil || len(results) != 1 || results[0].Value <= 0 {
				t.Fatalf("got %v, %v", results, err)
			}
			if back, ok := ParseResult(results[0].String()); !ok || back.Case != results[0].Case || back.Unit != test.unit {
				t.Errorf("%q reads back as %+v", results[0], back)
			}
		})
	}
}
