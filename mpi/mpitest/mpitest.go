// Package mpitest runs a function on several ranks from a plain `go test`, as
// goroutines or as real processes. It needs no launcher and no TestMain.
//
//	func TestRing(t *testing.T) {
//		mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
//			return world.Barrier(ctx)
//		}, mpitest.Processes())
//	}
//
// A failure names its rank, and a hang prints what each rank waits for.
package mpitest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/mpi"
)

const (
	defaultTimeout = time.Minute
	// settleTime is how long the ranks of a hung job get to say what they wait
	// for, and then to end.
	settleTime = 5 * time.Second
)

// An Option changes how [Run] runs its ranks.
type Option struct{ apply func(*job) }

// Processes runs each rank as a process of its own, with the transports of a
// real job.
//
// Each process is the test binary, which runs the test from its top as far as
// this call of Run, passing over earlier ones that have this option. So the
// test must get there the same way each time, without depending on what those
// did, and ranks share no variables, temporary directories or listeners.
//
// The processes get the test's own flags and arguments, and its -short, -cpu,
// -parallel and -fullpath. From this call on, [testing.Verbose] is the test's too.
func Processes() Option { return Option{func(j *job) { j.processes = true }} }

// Env adds variables, as "NAME=value", to the environment that the ranks take
// their settings from. Those that Go itself reads, such as GOMAXPROCS, take
// effect only with [Processes].
func Env(vars ...string) Option { return Option{func(j *job) { j.env = append(j.env, vars...) }} }

// Options gives options to every rank's runtime.
func Options(opts ...mpi.Option) Option {
	return Option{func(j *job) { j.options = append(j.options, opts...) }}
}

// ExpectDeath lets the job outlive failed ranks, and requires each of the
// given ranks to fail: to call [Die], panic or return an error.
func ExpectDeath(ranks ...int) Option {
	return Option{func(j *job) { j.doomed = append(j.doomed, ranks...) }}
}

// Timeout sets the time after which the job counts as hung. The default is one
// minute. It is cut short to fit the test's own deadline.
func Timeout(d time.Duration) Option { return Option{func(j *job) { j.timeout = d }} }

// A job is one call of Run.
type job struct {
	ranks     int
	fn        func(context.Context, *mpi.Comm) error
	processes bool
	env       []string
	options   []mpi.Option
	doomed    []int
	timeout   time.Duration
}

// An outcome is what became of a job.
type outcome struct {
	err   error  // the cause, if the job as a whole failed
	hung  bool   // it was ended at its timeout
	fates []fate // by rank
}

// A fate is what became of a rank.
type fate struct {
	Finished bool
	// Detail says why it failed or, in a hung job, what it waited for.
	Detail string
	// Closing says what was wrong as a rank that had finished was closed.
	Closing string
}

// Run runs fn on each of a job's ranks, and ends the test with t.Fatal unless
// they all succeed. fn should return its error; it may also call t.Error.
//
// Any error of [mpi.Runtime.Close] fails the test too: a request that was never
// waited on, a message that was never received, or collectives that did not match.
// A rank that means to leave such things calls Close itself, and judges the error.
func Run(t testing.TB, ranks int, fn func(context.Context, *mpi.Comm) error, opts ...Option) {
	t.Helper()
	j := &job{ranks: ranks, fn: fn, timeout: defaultTimeout}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(j)
		}
	}
	if err := j.check(); err != nil {
		t.Fatalf("mpitest: %v", err)
	}
	if len(j.doomed) > 0 {
		j.options = append(j.options, mpi.WithRecovery(mpi.RecoverContinue))
	}
	if test, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		if deadline, ok := test.Deadline(); ok {
			left := time.Until(deadline)
			j.timeout = min(j.timeout, max(left-2*settleTime, left/2))
		}
	}

	var result outcome
	if !j.processes {
		result = j.runGoroutines(t.Context())
	} else if call := nextCall(t); os.Getenv(callVariable) == "" {
		result = j.runProcesses(t, call)
	} else {
		if os.Getenv(callVariable) == call {
			j.beRank(t)
		}
		return
	}
	if problem := j.judge(result); problem != "" {
		t.Fatal(problem)
	}
}

func (j *job) check() error {
	switch {
	case j.ranks < 1 || j.ranks > maxRanks:
		return fmt.Errorf("a job has from 1 to %d ranks, not %d", maxRanks, j.ranks)
	case j.fn == nil:
		return errors.New("the function to run is nil")
	case j.timeout <= 0:
		return fmt.Errorf("the timeout is %v, and must be positive", j.timeout)
	}
	for _, rank := range j.doomed {
		if rank < 0 || rank >= j.ranks {
			return fmt.Errorf("a job of %d ranks has no rank %d to die", j.ranks, rank)
		}
	}
	for _, v := range j.env {
		if !strings.Contains(v, "=") {
			return fmt.Errorf("%q is not of the form NAME=value", v)
		}
	}
	return nil
}

// judge returns what is wrong with an outcome, or "".
func (j *job) judge(o outcome) string {
	if o.err != nil && !o.hung {
		return o.err.Error()
	}
	var problems []string
	if o.hung {
		problems = append(problems, fmt.Sprintf("the job has hung: it did not end within %v", j.timeout.Round(time.Millisecond)))
	}
	for rank, f := range o.fates {
		switch doomed := slices.Contains(j.doomed, rank); {
		case o.hung && f.Finished:
			problems = append(problems, fmt.Sprintf("rank %d has finished", rank))
		case o.hung || !f.Finished && !doomed:
			problems = append(problems, fmt.Sprintf("rank %d: %s", rank, indent(f.Detail)))
		case f.Finished && doomed:
			problems = append(problems, fmt.Sprintf("rank %d was expected to die, and did not", rank))
		case f.Closing != "":
			problems = append(problems, fmt.Sprintf("rank %d: %s", rank, indent(f.Closing)))
		}
	}
	return strings.Join(problems, "\n")
}

func indent(text string) string { return strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n\t") }

// waitingFor describes a rank of a hung job.
func waitingFor(world *mpi.Comm) string {
	if world == nil {
		return "has not finished starting"
	}
	return "is still running\n" + world.Runtime().Dump().String()
}

// processIsRank is true while this whole process is one rank, and not the host of
// ranks that are goroutines.
var processIsRank atomic.Bool

// Die ends the calling rank at once, with no goodbye: a process is killed, and
// a goroutine ends as by runtime.Goexit. Call it with the context that [Run] gave
// the rank, from the goroutine that Run started.
func Die(_ context.Context) {
	if processIsRank.Load() {
		if self, err := os.FindProcess(os.Getpid()); err == nil && self.Kill() == nil {
			time.Sleep(settleTime) // the signal is on its way
		}
	}
	runtime.Goexit()
}
