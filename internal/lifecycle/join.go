package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/internal/trace"
	"github.com/railyard-mpi/railyard/pml"
)

// farewellTimeout bounds the attempt of a rank that cannot start to tell the others.
const farewellTimeout = 2 * time.Second

// errStartTimeout tells the start timeout from a deadline of the caller's.
var errStartTimeout = fmt.Errorf("%w", context.DeadlineExceeded)

// Join is [NewConfig] and then [Rank.Start].
func (r *Rank) Join(ctx context.Context, o Options) error {
	cfg, err := NewConfig(o)
	if err == nil {
		return r.Start(ctx, cfg)
	}
	ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	_ = r.detect(ctx, o.Env) // it is only so that the abort reaches the others
	return err
}

// Start returns once every rank of the job can be reached. After an error the rank holds whatever
// was made so far, and the caller must abort it.
func (r *Rank) Start(ctx context.Context, cfg *Config) error {
	r.settings, r.logger = cfg.settings, cfg.logger
	// There is always a deadline, since without one the bootstrap sets its own.
	limit := cmp.Or(r.settings.Duration(settings.StartTimeout), sched.Forever/2)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errStartTimeout)
	defer cancel()
	err := r.start(ctx, cfg)
	if err != nil && errors.Is(context.Cause(ctx), errStartTimeout) {
		return fmt.Errorf("%w (%s sets how long to wait)", err, settings.Variable(settings.StartTimeout))
	}
	return err
}

// FailStart aborts a rank whose start has failed, and returns the error of the program's call.
// A scheduler may kill the process at the abort, so under one the cause is logged first.
func (r *Rank) FailStart(call string, o Options, cause error) error {
	if r.boot != nil && underScheduler(o.Env) {
		cmp.Or(r.logger, o.Logger, slog.New(slog.NewTextHandler(os.Stderr, nil))).Error("this rank cannot start", "error", cause)
	}
	r.Abort(ExitCode(cause), cause)
	return r.errorOf(call, cause)
}

// detect finds the bootstrap in the environment, unless the rank has one.
func (r *Rank) detect(ctx context.Context, env settings.Environment) error {
	if r.boot != nil {
		return nil
	}
	boot, err := bootstrap.Detect(ctx, env.Lookup)
	if err == nil {
		r.boot = boot
	}
	return err
}

func (r *Rank) start(ctx context.Context, cfg *Config) error {
	if err := r.detect(ctx, cfg.opts.Env); err != nil {
		return err
	}
	job := r.boot.Job()
	if job.Size > 1 && sched.OrHost(cfg.opts.Scheduler) == sched.Host() {
		sched.KeepSpareProc()
	}
	if err := r.open(ctx, cfg, job); err != nil {
		return err
	}
	if err := r.boot.Put(ctx, r.engine.Card()); err != nil {
		return fmt.Errorf("publishing this rank's card: %w", err)
	}
	if err := r.boot.Fence(ctx); err != nil {
		return fmt.Errorf("waiting for the other ranks: %w", err)
	}
	if err := r.meetPeers(ctx, job); err != nil {
		return err
	}
	r.watch(job)
	if replayer := private.Replayer(r.engine); replayer != nil {
		return replayer.Join(ctx)
	}
	return nil
}

// open makes the engine.
func (r *Rank) open(ctx context.Context, cfg *Config, job bootstrap.Job) error {
	engineConfig, err := cfg.ForEngine(job)
	if err != nil {
		return err
	}
	if r.hooks.Quiet != nil {
		engineConfig.Rails.Logger = slog.New(quietHandler{engineConfig.Rails.Logger.Handler(), r.hooks.Quiet})
	}
	r.logger = engineConfig.Rails.Logger
	if r.hooks.GiveUp == nil {
		if err := cfg.RefuseReplay(); err != nil {
			r.Launcher().Futile(true)
			return err
		}
	}
	if tracer := r.Launcher().Tracer(); tracer != nil {
		r.recorder = trace.NewRecorder(tracer)
	}
	engineConfig.OnEnding = r.hooks.OnEnding
	engineConfig.Internal.Owner = r
	engineConfig.Internal.Recorder = r.recorder
	engineConfig.Internal.Replay = r.replayConfig(job)
	r.engine, err = pml.New(ctx, engineConfig)
	return err
}
