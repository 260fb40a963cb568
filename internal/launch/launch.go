// Package launch starts the ranks of a job as processes of this machine, serves
// them while they run, and leaves nothing behind. It is railyard run.
//
// Each rank leads a process group of its own. Goroutines turn what it says and
// what becomes of it into events, and one loop (job.go) makes every decision. A
// guard process (guard.go) cleans up if the launcher itself is killed.
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// MaxRanks is the size of the largest job. Each rank costs the launcher a thread
// and four descriptors.
const MaxRanks = 4096

// DefaultGrace is the time that ranks get to end by themselves.
const DefaultGrace = 2 * time.Second

// DefaultSaveTime is the time that a job which takes checkpoints gets after SIGTERM.
const DefaultSaveTime = 5 * time.Minute

// DefaultPatience is how long a job is stuck before the launcher says so.
const DefaultPatience = time.Minute

// Exit codes that are not a rank's own, as the shell and timeout(1) have them.
const (
	CodeTimeout    = 124
	CodeCannotRun  = 126
	CodeNotFound   = 127
	codeSignalBase = 128
)

// A Recovery says what follows the death of a rank.
type Recovery string

const (
	// RecoverNone ends the job. The empty Recovery means the same.
	RecoverNone Recovery = "none"
	// RecoverContinue tells the survivors and lets them go on. The job fails
	// only if a rank aborts, fails after its Close, or none succeeds.
	RecoverContinue Recovery = "continue"
	// RecoverRestart ends the job and starts it again, up to Config.Restarts times.
	RecoverRestart Recovery = "restart"
	// RecoverReplay starts only the dead rank again, up to Config.ReplayTries times,
	// and tells the others. Where that cannot work it is RecoverRestart.
	RecoverReplay Recovery = "replay"
)

var recoveries = []Recovery{RecoverNone, RecoverContinue, RecoverRestart, RecoverReplay}

// A Config describes a job.
type Config struct {
	// Ranks is from 1 to MaxRanks.
	Ranks int
	// Program is an executable, or a Go package or file that is built first.
	Program string
	Args    []string
	// Inspect, if not nil, is given the executable before any rank starts. If it returns an
	// error, none does, and Run's error wraps it.
	Inspect func(executable string) error
	// Env is the ranks' environment, less what other launchers put in it. Nil
	// means this process's.
	Env []string
	// LauncherEnv holds variables for the ranks that Env would lose as another launcher's.
	LauncherEnv []string
	// Nodes names pretended nodes, to which the ranks are dealt in blocks.
	Nodes   []string
	Recover Recovery
	// Restarts is the most times that the whole job is started again.
	Restarts int
	// ReplayTries is the most times that RecoverReplay replaces one rank between two
	// starts of the job. That rank's next death ends the job for good.
	ReplayTries int
	// Timeout, if not 0, bounds the time from the start of the first rank. Like
	// SIGQUIT, it prints a report on the ranks to Stderr before it ends them.
	Timeout time.Duration
	// Patience is how long all ranks must have waited, with nothing moving, before that
	// report is printed unasked. The job goes on. 0 means DefaultPatience.
	Patience time.Duration
	// Grace is the time from asking ranks to end until killing them. 0 means
	// DefaultGrace.
	Grace time.Duration
	// SaveTime is the time from a SIGTERM until ranks that answer it by saving
	// are killed. 0 means DefaultSaveTime.
	SaveTime time.Duration
	// Trace, unless it is "", is the file to which a timeline of the job is written.
	Trace string
	// Tag starts each line of output with its rank.
	Tag bool
	// Bind gives each rank an equal block of the CPUs, if there are enough.
	Bind bool
	// Status lets railyard status attach to the job, by this process's id.
	Status bool

	// Stdin goes to rank 0, from its beginning each time that is started. Nil is empty.
	Stdin io.Reader
	// Stdout and Stderr get whole lines. They may be the same; nil discards.
	Stdout, Stderr io.Writer
	// Signals carries those of [Signals] that the caller has received.
	Signals <-chan os.Signal
	// Lost, if not nil, is told of each death that the job outlives, and of the cause
	// of each restart. It must not block.
	Lost func(*Failure)
}

// A Failure says why a job failed.
type Failure struct {
	// Rank is the first that failed, or -1 if the cause is no rank.
	Rank int
	// Code is the exit code for the job.
	Code int
	// Reason is one line. It follows the rank's name, if there is a rank.
	Reason string

	cause error
}

func (f *Failure) Error() string {
	if f.Rank < 0 {
		return f.Reason
	}
	return fmt.Sprintf("rank %d %s", f.Rank, f.Reason)
}

func (f *Failure) Unwrap() error { return f.cause }

// and returns f with another clause.
func (f *Failure) and(format string, args ...any) *Failure {
	longer := *f
	longer.Reason += "; " + fmt.Sprintf(format, args...)
	return &longer
}

// failed makes err the failure of a job as a whole.
func failed(code int, err error) *Failure {
	return &Failure{Rank: -1, Code: code, Reason: err.Error(), cause: err}
}

// Run runs a job, and returns when its processes have gone and their output is
// written. The error is a *Failure unless the Config is at fault. The end of ctx
// ends the job.
func Run(ctx context.Context, c Config) error {
	if err := c.check(); err != nil {
		return err
	}
	c.fillDefaults()
	if f := run(ctx, &c); f != nil {
		return f
	}
	return nil
}

func run(ctx context.Context, c *Config) *Failure {
	p, f := findProgram(c.Program)
	if f != nil {
		return f
	}
	g := startGuard(c.Ranks+1, p.scratch)
	defer g.dismiss()
	if p.scratch != "" {
		defer os.RemoveAll(p.scratch)
		if f := p.build(ctx, c, g.post(c.Ranks)); f != nil {
			return f
		}
	}
	if c.Inspect != nil {
		if err := c.Inspect(p.path); err != nil {
			return failed(CodeCannotRun, err)
		}
	}
	return runTraced(ctx, c, p, g)
}

func (c *Config) check() error {
	switch {
	case c.Ranks < 1 || c.Ranks > MaxRanks:
		return fmt.Errorf("the number of ranks must be from 1 to %d, not %d", MaxRanks, c.Ranks)
	case c.Program == "":
		return errors.New("there is no program to run")
	case c.Recover != "" && !slices.Contains(recoveries, c.Recover):
		return fmt.Errorf("recovery %q is not one of %v", c.Recover, recoveries)
	case c.Restarts < 0 || c.ReplayTries < 0:
		return errors.New("the number of restarts or replacements cannot be negative")
	case c.Timeout < 0 || c.Grace < 0 || c.SaveTime < 0 || c.Patience < 0:
		return errors.New("a time limit cannot be negative")
	case len(c.Nodes) > c.Ranks:
		return fmt.Errorf("%d nodes need at least %[1]d ranks, and the job has %d", len(c.Nodes), c.Ranks)
	}
	seen := make(map[string]bool)
	for _, node := range c.Nodes {
		name := strings.TrimSpace(node)
		if name == "" || seen[name] {
			return fmt.Errorf("each node needs a name of its own, as in a,b,c; got %q", strings.Join(c.Nodes, ","))
		}
		seen[name] = true
	}
	return nil
}

func (c *Config) fillDefaults() {
	if c.Env == nil {
		c.Env = os.Environ()
	}
	if c.Recover == "" {
		c.Recover = RecoverNone
	}
	if c.Grace == 0 {
		c.Grace = DefaultGrace
	}
	if c.Patience == 0 {
		c.Patience = DefaultPatience
	}
	if c.SaveTime == 0 {
		c.SaveTime = DefaultSaveTime
	}
	if c.Stdout == nil {
		c.Stdout = io.Discard
	}
	if c.Stderr == nil {
		c.Stderr = io.Discard
	}
}
