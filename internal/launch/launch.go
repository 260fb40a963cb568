// Package launch is railyard run: it starts the ranks of a job as processes, serves them while
// they run, and leaves nothing behind.
//
// A job has one launcher on each machine, and one of them also holds the job's root. The root
// (package root) makes every decision, and each launcher carries out its orders (package machine).
// Package protocol has what they say to each other. Between machines that goes over links (package
// link), which package meet sets up. A guard process (package guard) cleans up after a launcher
// that is killed.
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/launch/guard"
	"github.com/railyard-mpi/railyard/internal/launch/machine"
	"github.com/railyard-mpi/railyard/internal/launch/preload"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// MaxRanks is the most ranks of one machine.
const MaxRanks = machine.MaxRanks

// DefaultGrace is the time that ranks get to end by themselves.
const DefaultGrace = 2 * time.Second

// DefaultSaveTime is the time that a job which takes checkpoints gets after SIGTERM.
const DefaultSaveTime = 5 * time.Minute

// DefaultPatience is how long a job is stuck before the launcher says so.
const DefaultPatience = time.Minute

// Exit codes that are not a rank's own, as the shell and timeout(1) have them.
const (
	CodeTimeout   = protocol.CodeTimeout
	CodeCannotRun = protocol.CodeCannotRun
	CodeNotFound  = protocol.CodeNotFound
)

// A Failure says why a job failed.
type Failure = protocol.Failure

// A Recovery says what follows the death of a rank.
type Recovery = protocol.Recovery

const (
	// RecoverNone ends the job. The empty Recovery means the same.
	RecoverNone = protocol.RecoverNone
	// RecoverContinue tells the survivors and lets them go on. The job fails
	// only if a rank aborts, fails after its Close, or none succeeds.
	RecoverContinue = protocol.RecoverContinue
	// RecoverRestart ends the job and starts it again, up to Config.Restarts times.
	RecoverRestart = protocol.RecoverRestart
	// RecoverReplay starts only the dead rank again, up to Config.ReplayTries times,
	// and tells the others. Where that cannot work it is RecoverRestart.
	RecoverReplay = protocol.RecoverReplay
)

var recoveries = []Recovery{RecoverNone, RecoverContinue, RecoverRestart, RecoverReplay}

// A Config describes a job.
type Config struct {
	// Ranks counts those of the whole job. Each machine has from 1 to MaxRanks.
	Ranks int
	// Team is nil unless the job has other launchers.
	Team *Team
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
	// LibMPI, unless it is "", is where Railyard's C library is installed. It is put under the program.
	LibMPI string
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
	// Bind gives each rank CPUs of its own, if there are enough.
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
	// of each restart, if this launcher holds the root. It must not block.
	Lost func(*Failure)
	// Placed, if not nil, is called whenever this launcher is given ranks, as a spare may never be.
	Placed func()
}

// Signals returns the signals that a launcher acts on. Ranks are not in the
// terminal's foreground group, so every one is passed on to them. SIGINT, SIGTERM,
// SIGHUP and SIGQUIT also end the job, and SIGTSTP stops the calling process. A job
// that takes checkpoints is given time to save after SIGTERM.
func Signals() []os.Signal {
	return []os.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT,
	}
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
	l := newLauncher(c)
	defer l.close()
	// The root listens first, since those who wait for its address cannot know that it is compiling.
	if f := l.openDoor(ctx); f != nil {
		return f
	}
	p, f := findProgram(c.Program)
	if f != nil && f.Code == CodeNotFound && c.Team.isFront() {
		p, f = &program{name: c.Program}, nil // the hosts may have it
	}
	if f != nil {
		return l.excuse(ctx, f)
	}
	posts := slices.Max(c.shares())
	g := guard.Start(posts+1, p.scratch)
	defer g.Dismiss()
	if p.scratch != "" {
		defer os.RemoveAll(p.scratch)
		if f := p.build(ctx, c, g.Post(posts)); f != nil {
			return l.excuse(ctx, f)
		}
	}
	if c.Inspect != nil {
		if err := c.Inspect(p.path); err != nil {
			return l.excuse(ctx, protocol.Failed(CodeCannotRun, err))
		}
	}
	// A front runs no ranks, and so need not have the library.
	if c.LibMPI != "" && !c.Team.isFront() {
		env, err := preload.Env(c.Env, c.LibMPI, p.path)
		if err != nil {
			return l.excuse(ctx, protocol.Failed(CodeCannotRun, fmt.Errorf("--libmpi: %w", err)))
		}
		c.Env = env
	}
	l.program, l.guard = p, g
	if c.Team != nil {
		if f := l.introduce(); f != nil {
			return l.excuse(ctx, f)
		}
	}
	return l.serve(ctx)
}

func (c *Config) check() error {
	switch {
	case c.Team != nil && c.Ranks < c.Team.Machines:
		return fmt.Errorf("%d machines need at least %[1]d ranks, and the job has %d", c.Team.Machines, c.Ranks)
	case c.Team != nil && (c.Ranks > bootstrap.MaxRanks || slices.Max(c.shares()) > MaxRanks):
		return fmt.Errorf("a job has at most %d ranks, and %d on one machine; this one would have %d and %d", bootstrap.MaxRanks, MaxRanks, c.Ranks, slices.Max(c.shares()))
	case c.Team == nil && (c.Ranks < 1 || c.Ranks > MaxRanks):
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
