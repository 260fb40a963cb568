package mpi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/lifecycle"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/transports/self"
)

// stragglerGrace is how long the ranks of an ended job may ignore their context
// before their runtimes are aborted under them.
const stragglerGrace = time.Second

// RunLocal runs fn once for each of a job's ranks, as goroutines of this
// process, and returns when all have. It never exits the process.
//
// The ranks talk through the Go heap, by the transport "local", unless options
// or the environment choose transports or add plugins.
//
// If a rank returns an error, panics, ends its goroutine or aborts, the others'
// context ends, and RunLocal returns the first cause, naming its rank. Under
// [RecoverContinue] the others go on unless it aborted, and RunLocal returns
// the errors of all the ranks that failed, joined.
func RunLocal(ctx context.Context, ranks int, fn func(context.Context, *Comm) error, opts ...Option) error {
	o := gatherOptions(opts)
	job, err := newLocalJob(o, ranks)
	if err != nil {
		if o.listener != nil {
			_ = o.listener.Close() // the caller needs the other error more
		}
		return &Error{Op: "RunLocal", Rank: Undefined, Peer: Undefined, Tag: Undefined, Err: err}
	}
	return job.run(ctx, fn)
}

// A localJob is the launcher of ranks that are goroutines.
type localJob struct {
	options *options
	config  *lifecycle.Config
	boots   []bootstrap.Bootstrap
	end     context.CancelCauseFunc // ends the ranks' context
	bell    sched.Bell              // rung when a rank returns

	mu       sync.Mutex
	started  []*Runtime
	failures []error // in the order they happened, one for each rank at most
	failed   []bool  // by rank
	running  int
}

func newLocalJob(o *options, ranks int) (*localJob, error) {
	switch {
	case o.bootstrap != nil || slices.ContainsFunc(o.overrides, func(v settings.Override) bool { return v.Option == "WithRoot" }):
		return nil, invalidf("the ranks of RunLocal find each other by themselves: WithBootstrap and WithRoot are for Init and Main")
	case o.listener != nil && ranks != 1:
		return nil, invalidf("%d ranks cannot share the listener of WithListener", ranks)
	}
	boots, err := bootstrap.InProcessOn(o.scheduler(), ranks)
	if err != nil {
		return nil, invalidf("%w", err)
	}

	// The heap outranks every other transport, so it is offered only where
	// it is wanted, and not to a choice such as ^shm.
	env, heap := o.environment(), self.Group()
	var extra []btl.Transport
	choice, _ := env.Lookup(settings.Variable(settings.Transports))
	choice = strings.TrimSpace(choice)
	switch {
	case choice == "" && len(o.plugins) > 0:
		var names []string
		for _, t := range o.plugins {
			names = append(names, t.Name)
		}
		WithTransports(names...).apply(o)
	case choice == "":
		WithTransports(heap.Name).apply(o)
		extra = append(extra, heap)
	case !strings.HasPrefix(choice, "^") && !lifecycle.HasTransport(o.plugins, heap.Name):
		extra = append(extra, heap)
	}
	choices := o.forRank()
	choices.Offered = extra
	cfg, err := lifecycle.NewConfig(choices)
	if err != nil {
		return nil, err
	}
	return &localJob{options: o, config: cfg, boots: boots, failed: make([]bool, ranks), running: ranks}, nil
}

func (j *localJob) run(ctx context.Context, fn func(context.Context, *Comm) error) error {
	scheduler := j.options.scheduler()
	j.bell = scheduler.NewBell()
	ctx, j.end = context.WithCancelCause(ctx)
	defer j.end(nil)
	for _, boot := range j.boots {
		scheduler.Go(func() { j.runRank(ctx, boot, fn) })
	}

	for !j.over() && ctx.Err() == nil {
		j.bell.Wait(ctx, sched.Forever)
	}
	// The job has ended. A rank that waits under some other context would wait
	// for ever, so what is left after a while loses its runtime.
	patient := context.WithoutCancel(ctx)
	for !j.over() {
		if !j.bell.Wait(patient, stragglerGrace) {
			j.abortStragglers(ctx.Err())
		}
	}
	return j.outcome()
}

func (j *localJob) runRank(ctx context.Context, boot bootstrap.Bootstrap, fn func(context.Context, *Comm) error) {
	rt := newRuntime(j.options)
	rt.life = lifecycle.NewRank(boot, j.options.listener, lifecycle.Hooks{GiveUp: rt.giveUp})
	rt.onAbort = func(code int, cause error) { j.fail(rt, code, cause, true) }
	guard(func() error {
		err := rt.life.Start(ctx, j.config)
		if err == nil {
			err = rt.makeWorld()
		}
		if err != nil {
			return fmt.Errorf("cannot start: %w", err)
		}
		j.mu.Lock()
		j.started = append(j.started, rt)
		j.mu.Unlock()
		return rt.run(ctx, fn)
	}, func(err error) {
		if p, ok := errors.AsType[*panicError](err); ok {
			err = fmt.Errorf("%w\n\n%s", err, p.stack)
		}
		if errors.Is(err, inside.ErrStopped) {
			_ = j.record(rt, err) // it has left in good order, as the others will
		} else if err != nil {
			j.fail(rt, 1, err, rt.world == nil || !continues(j.config.Settings()))
			_ = rt.leaveManagers(ctx, false) // for their locks; it only warns
		}
		j.mu.Lock()
		j.running--
		j.mu.Unlock()
		j.bell.Ring()
	})
}

// fail records a cause before any other rank can feel its effects.
func (j *localJob) fail(rt *Runtime, code int, cause error, endsJob bool) {
	named := j.record(rt, cause)
	if endsJob {
		j.config.Hush()
	}
	if p, ok := errors.AsType[*panicError](cause); ok {
		cause = p // the peers' errors do not need the stack
	}
	rt.life.Abort(code, cause)
	if endsJob {
		j.end(named)
	}
}

func (j *localJob) record(rt *Runtime, cause error) (named error) {
	rank := rt.life.Number()
	named = nameRank(rank, cause)
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.failed[rank] {
		j.failed[rank] = true
		j.failures = append(j.failures, named)
	}
	return named
}

func (j *localJob) over() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.running == 0
}

func (j *localJob) abortStragglers(cause error) {
	j.mu.Lock()
	started := j.started
	j.started = nil
	j.mu.Unlock()
	for _, rt := range started {
		if !rt.life.Departed() {
			_ = j.record(rt, fmt.Errorf("still running when the job ended: %w", cause))
		}
	}
	for _, rt := range started {
		rt.life.Abort(1, cause)
	}
}

func (j *localJob) outcome() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if continues(j.config.Settings()) || len(j.failures) == 0 {
		return errors.Join(j.failures...)
	}
	// A rank revokes a communicator before it returns the error that made it
	// do so, and a victim may be quicker.
	if first := j.failures[0]; errors.Is(first, ErrRevoked) {
		if i := slices.IndexFunc(j.failures, isCause); i >= 0 {
			return j.failures[i]
		}
	}
	return j.failures[0]
}

// isCause reports whether err is more than the echo of another rank's failure.
func isCause(err error) bool {
	echoes := []error{ErrRevoked, ErrPeerFailed, ErrPeerClosed, ErrClosed, context.Canceled}
	return !slices.ContainsFunc(echoes, func(echo error) bool { return errors.Is(err, echo) })
}
