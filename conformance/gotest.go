package conformance

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/railyard-mpi/railyard/conformance/internal/stack"
)

// A Tester is a *testing.T, which this package does not import.
type Tester[T any] interface {
	Context() context.Context
	Run(name string, f func(T)) bool
	Parallel()
	Fatalf(format string, args ...any)
	Skip(args ...any)
}

// Test runs the suite, with a subtest for each case that is named by its ID. So
// `go test -run` chooses cases. TEST_LONG=1 in the environment adds the long
// ones.
func Test[T Tester[T]](t T, h Harness) {
	cases := Cases()
	for len(cases) > 0 {
		group, _, _ := strings.Cut(cases[0].ID, "/")
		n := slices.IndexFunc(cases, func(c Case) bool { return !strings.HasPrefix(c.ID, group+"/") })
		if n < 0 {
			n = len(cases)
		}
		t.Run(group, func(t T) { testGroup(t, h, group, cases[:n]) })
		cases = cases[n:]
	}
}

// testGroup has the chosen cases share their jobs. Each subtest signs up and
// pauses in Parallel until all have, and then the first to go on runs them all.
func testGroup[T Tester[T]](t T, h Harness, group string, cases []Case) {
	chosen := make(map[string]bool)
	run := sync.OnceValues(func() (Report, error) {
		return Run(t.Context(), h, Options{Match: func(id string) bool { return chosen[id] }, Long: os.Getenv("TEST_LONG") != ""})
	})
	for _, c := range cases {
		t.Run(strings.TrimPrefix(c.ID, group+"/"), func(t T) {
			chosen[c.ID] = true
			t.Parallel()
			report, err := run()
			if err != nil {
				t.Fatalf("%v", err)
			}
			switch r := report[slices.IndexFunc(report, func(r Result) bool { return r.ID == c.ID })]; r.Status {
			case Fail:
				t.Fatalf("checks: %s\n%s", r.Cites, r.Detail)
			case Skip:
				t.Skip(r.Detail)
			}
		})
	}
}

// A Benchmarker is a *testing.B, which this package does not import.
type Benchmarker[B any] interface {
	Context() context.Context
	Run(name string, f func(B)) bool
	Loop() bool
	SetBytes(n int64)
	ReportAllocs()
	Fatalf(format string, args ...any)
}

// Benchmark times round trips and windows of messages over the transport,
// through package mpi, between two ranks of this process.
func Benchmark[B Benchmarker[B]](b B, h Harness) {
	h, err := h.resolve()
	if err != nil {
		b.Fatalf("%v", err)
	}
	for _, m := range stack.Measures() {
		b.Run(m.Name, func(b B) {
			b.SetBytes(int64(m.Size*m.Window + m.Answer))
			b.ReportAllocs()
			if err := m.Run(b.Context(), h.subject(), defaultTimeout, b.Loop); err != nil {
				b.Fatalf("%v", err)
			}
		})
	}
}
