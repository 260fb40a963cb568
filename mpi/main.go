package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/lifecycle"
	"github.com/railyard-mpi/railyard/pml"
)

// Main joins the job, runs fn on the world, and leaves. It returns only if all
// of that succeeds.
//
// An error or a panic in fn ends the job with exit code 1 and one line that
// names the rank, after the panic's stack. Under [RecoverContinue] it ends only
// this rank, and the job's exit code still tells of it. A collective that did not match
// is such an error. Requests never waited on and messages never received draw a warning.
//
// The process also exits, whatever fn is doing, when another rank ends the job, or when
// the job has given this rank up.
//
// Ctrl-C (SIGINT) ends fn's context, so that fn can return and run its deferred calls.
// The rank then exits with code 130, whatever fn returns. It also does after 5 s, or at a second
// Ctrl-C. To handle SIGINT itself, fn first takes it back with [os/signal.Reset].
//
// While a checkpoint manager is open, SIGUSR1 asks it to save, and SIGTERM to save and
// stop. No further SIGTERM ends the rank then. If fn returns ckpt.ErrStopped, the rank
// leaves in good order and exits with ckpt.ExitStopped, or ckpt.ExitHalted for ckpt.ErrHalted.
func Main(fn func(context.Context, *Comm) error, opts ...Option) {
	p := startProcess(opts)
	p.rt.ownsProcess = true
	ctx, release := p.catchInterrupts()
	defer release()
	guard(func() error { return p.rt.run(ctx, p.unlessInterrupted(fn)) }, func(err error) {
		switch {
		case errors.Is(err, inside.ErrHalted):
			os.Exit(control.CodeHalted)
		case errors.Is(err, inside.ErrStopped):
			os.Exit(control.CodeStopped)
		case p.interrupted.Load():
			p.exitInterrupted(ctx, err)
		case err == nil:
			if _, told := p.rt.engine.Ending(); told {
				p.beginExit()
			}
		case continues(p.rt.life.Settings()):
			printStack(err)
			p.fail(err)
		default:
			printStack(err)
			p.abort(lifecycle.ExitCode(err), err)
		}
	})
}

// InitOrExit is [Init] for a program that is a rank and nothing else, but whose work is not one
// function for [Main]. It takes over no signal. It exits the process as Main does: if the rank
// cannot start, at [Comm.Abort], when another rank ends the job, and when the job has given this
// rank up.
func InitOrExit(opts ...Option) *Runtime { return startProcess(opts).rt }

// startProcess joins the job, or exits.
func startProcess(opts []Option) *process {
	o := gatherOptions(opts)
	choices := o.forRank()
	_, ownLauncher := choices.Env.Lookup(control.HandleVariable)
	p := &process{rt: newRuntime(o), launcherReports: ownLauncher && o.bootstrap == nil}
	p.rt.onAbort = p.abort
	p.rt.life = lifecycle.NewRank(o.bootstrap, o.listener, lifecycle.Hooks{OnEnding: p.obey, GiveUp: p.giveUp, Quiet: p.interrupted.Load})
	if err := p.rt.join(context.Background(), choices); err != nil {
		p.abort(lifecycle.ExitCode(err), fmt.Errorf("cannot start: %w", err))
	}
	return p
}

// run calls the function of a rank that has started, and closes the runtime if it succeeds.
func (rt *Runtime) run(ctx context.Context, fn func(context.Context, *Comm) error) error {
	if fn == nil {
		return invalidf("the function to run is nil")
	}
	switch err := fn(ctx, rt.world); {
	case errors.Is(err, inside.ErrStopped):
		_ = rt.Close(ctx) // whatever is unfinished is in the checkpoint
		return err
	case err != nil:
		return err
	}
	if err := rt.leaveManagers(ctx, !rt.closing.Load()); err != nil {
		return err
	}
	return rt.closeAfterRun(ctx)
}

// A process is a rank under Main or InitOrExit, which ends by exiting.
type process struct {
	rt              *Runtime
	launcherReports bool // the launcher prints the cause of an abort
	exiting         sync.Mutex
	// interrupted is set for good by a Ctrl-C. No other rank can make this one exit then, since its
	// function is about to return.
	interrupted atomic.Bool
}

// beginExit lets one goroutine through, for good: a second must not exit before the first is
// heard. If the rank has been told to end, what it has met since is only an echo of that.
func (p *process) beginExit() {
	p.exiting.Lock()
	engine := p.rt.life.Engine()
	if engine == nil {
		return
	}
	if news, told := engine.Ending(); told {
		p.report(news.Err)
		p.rt.life.Obey(news)
		os.Exit(cmp.Or(news.Code, 1))
	}
}

func (p *process) obey(pml.Ending) {
	if !p.interrupted.Load() {
		p.beginExit()
	}
}

func (p *process) giveUp(why error) {
	if !p.interrupted.Load() {
		p.rt.giveUp(why)
	}
}

// fail ends this rank alone.
func (p *process) fail(cause error) {
	p.beginExit()
	p.report(cause)
	p.rt.life.Fail(cause)
	os.Exit(1)
}

func (p *process) abort(code int, cause error) {
	p.beginExit()
	// Another launcher may kill this process before it answers.
	if !p.launcherReports {
		p.report(cause)
	}
	told := p.rt.life.TellAbort(code, cause)
	if !told && p.launcherReports {
		p.report(cause)
	}
	p.rt.life.Resign(code, cause)
	os.Exit(code)
}

func (p *process) report(cause error) {
	if rank := p.rt.life.Number(); rank != Undefined {
		cause = nameRank(rank, cause)
	}
	fmt.Fprintln(os.Stderr, "railyard:", strings.ReplaceAll(cause.Error(), "\n", "; "))
}

func printStack(err error) {
	if p, ok := errors.AsType[*panicError](err); ok {
		fmt.Fprintf(os.Stderr, "%v\n\n%s", p, p.stack)
	}
}

// nameRank puts a rank's number in front of its error, unless it is there.
func nameRank(rank int, err error) error {
	if strings.HasPrefix(err.Error(), fmt.Sprintf("rank %d: ", rank)) {
		return err
	}
	return fmt.Errorf("rank %d: %w", rank, err)
}

// guard runs f and gives its outcome to done, also if f panics or ends its
// goroutine.
func guard(f func() error, done func(error)) {
	err := errors.New("its goroutine ended without returning (runtime.Goexit)")
	defer func() {
		if value := recover(); value != nil {
			err = &panicError{value, debug.Stack()}
		}
		done(err)
	}()
	err = f()
}

type panicError struct {
	value any
	stack []byte
}

func (p *panicError) Error() string { return fmt.Sprint("panic: ", p.value) }

func (p *panicError) Unwrap() error {
	err, _ := p.value.(error)
	return err
}
