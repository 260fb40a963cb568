package mpitest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/mpi"
)

const maxRanks = launch.MaxRanks

// What the test's process tells the ranks' processes.
const (
	callVariable     = "MPITEST_CALL"     // which call of Run they are ranks of
	dirVariable      = "MPITEST_DIR"      // where each writes its fate
	deadlineVariable = "MPITEST_DEADLINE" // when the job has hung, in Unix nanoseconds
	verboseVariable  = "MPITEST_VERBOSE"  // whether the test itself is verbose
)

// maxOutput bounds what is kept of the ranks' output.
const maxOutput = 1 << 20

// calls counts, for each running test, its calls of Run with Processes.
var calls sync.Map // testing.TB to *atomic.Int64

// nextCall returns a name for this call of Run that is the same in every process.
func nextCall(t testing.TB) string {
	count, known := calls.LoadOrStore(t, new(atomic.Int64))
	if !known {
		t.Cleanup(func() { calls.Delete(t) })
	}
	return fmt.Sprintf("%s %d", t.Name(), count.(*atomic.Int64).Inc())
}

// selectTest returns the arguments that make the test binary run only t.
func selectTest(t testing.TB) []string {
	parts := strings.Split(t.Name(), "/")
	for i, part := range parts {
		parts[i] = "^" + regexp.QuoteMeta(part) + "$"
	}
	pattern := strings.Join(parts, "/")
	// Only a verbose test prints its messages before it ends, which a rank never does.
	args := []string{"-test.v", "-test.short=" + strconv.FormatBool(testing.Short())}
	if _, ok := t.(*testing.B); ok {
		return append(args, "-test.run=^$", "-test.benchtime=1x", "-test.bench="+pattern)
	}
	return append(args, "-test.run="+pattern)
}

// processorsOfTest returns the environment that gives a rank the value of -cpu with
// which the test is now running, if there is one.
func processorsOfTest() []string {
	if f := flag.Lookup("test.cpu"); f == nil || f.Value.String() == "" {
		return nil
	}
	return []string{"GOMAXPROCS=" + strconv.Itoa(runtime.GOMAXPROCS(0))}
}

func (j *job) runProcesses(t testing.TB, call string) outcome {
	t.Helper()
	program, err := os.Executable()
	if err != nil {
		return outcome{err: err}
	}
	dir := t.TempDir()
	deadline := time.Now().Add(j.timeout)
	var output limitedBuffer
	lost := make([]atomic.String, j.ranks)
	config := launch.Config{
		Ranks:   j.ranks,
		Program: program,
		Args:    append(selectTest(t), passOn(commandLine, flag.CommandLine)...),
		Env: slices.Concat(os.Environ(), []string{
			callVariable + "=" + call,
			dirVariable + "=" + dir,
			deadlineVariable + "=" + strconv.FormatInt(deadline.UnixNano(), 10),
			verboseVariable + "=" + strconv.FormatBool(testing.Verbose()),
			"GOTMPDIR=" + dir, // for t.TempDir, whose cleanup a rank never runs
			"GORACE=atexit_sleep_ms=0 " + os.Getenv("GORACE"),
		}, processorsOfTest(), j.env),
		Tag:    true,
		Stdout: &output,
		Stderr: &output,
		Lost: func(f *launch.Failure) {
			if f.Rank >= 0 {
				lost[f.Rank].Store(f.Reason)
			}
		},
	}
	if len(j.doomed) > 0 {
		config.Recover = launch.RecoverContinue
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- launch.Run(ctx, config) }()
	var o outcome
	select {
	case o.err = <-done:
		o.fates = j.readFates(dir, lost)
		// That a lost rank fails the job is no news. The test has its own word, and may expect it.
		if f, ok := errors.AsType[*launch.Failure](o.err); ok && f.Rank >= 0 && lost[f.Rank].Load() != "" {
			o.err = nil
		}
	case <-time.After(j.timeout):
		o.hung = true
		silent := func(f fate) bool { return f == fate{} }
		for o.fates = j.readFates(dir, lost); slices.ContainsFunc(o.fates, silent) && time.Since(deadline) < settleTime; {
			time.Sleep(10 * time.Millisecond)
			o.fates = j.readFates(dir, lost)
		}
		cancel()
		o.err = <-done
	}
	for rank := range o.fates {
		o.fates[rank].Detail = cmp.Or(o.fates[rank].Detail, "did not get as far as this call of mpitest.Run, or through start-up")
	}
	if text := output.worthReading(); text != "" {
		t.Logf("the ranks' output:\n%s", text)
	}
	return o
}

// readFates gives the zero fate for a rank of which nothing is known.
func (j *job) readFates(dir string, lost []atomic.String) []fate {
	fates := make([]fate, j.ranks)
	for rank := range fates {
		f := &fates[rank]
		if data, err := os.ReadFile(fatePath(dir, rank)); err != nil || json.Unmarshal(data, f) != nil {
			*f = fate{}
		}
		if reason := lost[rank].Load(); reason != "" {
			*f = fate{Detail: cmp.Or(f.Detail, reason)}
		}
	}
	return fates
}

func fatePath(dir string, rank int) string {
	return filepath.Join(dir, fmt.Sprintf("rank%d.json", rank))
}

// beRank runs this process as a rank. It does not return.
func (j *job) beRank(t testing.TB) {
	var (
		world   *mpi.Comm
		closing string
		mu      sync.Mutex // orders the writes
	)
	record := func(f fate) {
		mu.Lock()
		defer mu.Unlock()
		data, err := json.Marshal(f)
		if err == nil {
			err = os.WriteFile(fatePath(os.Getenv(dirVariable), world.Rank()), data, 0o600)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "mpitest:", err)
		}
	}
	// Package testing has chosen by now to print each message at once, and goes on doing so.
	_ = flag.Set("test.v", os.Getenv(verboseVariable)) // at worst the rank stays verbose
	processIsRank.Store(true)
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		world = c
		if deadline, err := strconv.ParseInt(os.Getenv(deadlineVariable), 10, 64); err == nil {
			time.AfterFunc(time.Until(time.Unix(0, deadline)), func() { record(fate{Detail: waitingFor(world)}) })
		}
		err := j.fn(ctx, world)
		if err == nil && t.Failed() {
			err = errors.New("the test failed in this rank's process: see its output")
		}
		if err != nil {
			record(fate{Detail: withoutRank(err, world)})
			return err
		}
		closing = j.leave(ctx, world)
		return nil
	}, j.options...)
	record(fate{Finished: true, Closing: closing})
	os.Exit(0)
}

// A limitedBuffer keeps the first maxOutput bytes written to it.
type limitedBuffer struct {
	mu      sync.Mutex
	kept    bytes.Buffer
	dropped int
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := min(len(p), maxOutput-b.kept.Len())
	b.kept.Write(p[:n])
	b.dropped += len(p) - n
	return len(p), nil
}

var testingChatter = regexp.MustCompile(`(?m)^\[ *\d+\] === (RUN|PAUSE|CONT|NAME) .*\n`)

// worthReading returns the output without package testing's own lines.
func (b *limitedBuffer) worthReading() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	text := testingChatter.ReplaceAllString(b.kept.String(), "")
	if b.dropped > 0 {
		text += fmt.Sprintf("\n(and %d bytes more)", b.dropped)
	}
	return text
}
