package conformance

import (
	"context"
	"os"
	"slices"
	"strconv"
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
// `go test -run` chooses cases. In the environment, TEST_LONG=1 adds the long
// ones, and TEST_SEED chooses the first script of the explorer.
func Test[T Tester[T]](t T, h Harness) {
	options := Options{Long: os.Getenv("TEST_LONG") != ""}
	if text := strings.TrimSpace(os.Getenv("TEST_SEED")); text != "" {
		var err error
		if options.Seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			t.Fatalf("TEST_SEED is %q, which is not a whole number", text)
		}
	}
	h, err := h.resolve()
	if err != nil {
		t.Fatalf("%v", err)
	}
	var beside sync.WaitGroup
	defer beside.Wait()
	for rest := Cases(); len(rest) > 0; {
		group, _, _ := strings.Cut(rest[0].ID, "/")
		n := slices.IndexFunc(rest, func(c Case) bool { return !strings.HasPrefix(c.ID, group+"/") })
		if n < 0 {
			n = len(rest)
		}
		cases := rest[:n]
		rest = rest[n:]
		run := func() { t.Run(group, func(t T) { testGroup(t, h, options, group, cases) }) }
		if group == contractGroup && isServed(h.Name) {
			beside.Go(run) // it mostly waits, in processes of its own
		} else {
			run()
		}
	}
}

// testGroup has the chosen cases share their jobs. Each subtest signs up and
// pauses in Parallel until all have been run.
func testGroup[T Tester[T]](t T, h Harness, options Options, group string, cases []Case) {
	var (
		chosen = make(map[string]bool)
		report Report
		err    error
	)
	options.Match = func(id string) bool { return chosen[id] }
	for _, c := range cases {
		t.Run(strings.TrimPrefix(c.ID, group+"/"), func(t T) {
			chosen[c.ID] = true
			t.Parallel()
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
	report, err = Run(t.Context(), h, options)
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
