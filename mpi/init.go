package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/internal/trace"
	"github.com/railyard-mpi/railyard/pml"
)

// farewellTimeout bounds the attempt of a rank that cannot start to tell the others.
const farewellTimeout = 2 * time.Second

// Init joins a job from inside a larger program, and returns once every rank
// has. It never exits the process and takes over no signal. ctx bounds start-up
// only. If Init fails it holds nothing, and it aborts the job so that the other
// ranks do not wait for this one. Slurm, Hydra and mpirun may then kill the
// process before Init returns, so under them it logs the error first.
//
// With no launcher, root address or bootstrap, the job has one rank.
func Init(ctx context.Context, opts ...Option) (*Runtime, error) {
	o := gatherOptions(opts)
	rt, env := newRuntime(o.bootstrap), o.environment()
	if err := rt.join(ctx, o, env); err != nil {
		if rt.boot != nil && underScheduler(env) {
			cmp.Or(rt.logger, o.logger, slog.New(slog.NewTextHandler(os.Stderr, nil))).Error("this rank cannot start", "error", err)
		}
		rt.abort(exitCode(err), err)
		return nil, &Error{Op: "Init", Rank: rt.rank(), Peer: Undefined, Tag: Undefined, Err: err}
	}
	return rt, nil
}

// underScheduler reports whether the launcher is one that does not print the cause of an abort.
func underScheduler(env settings.Environment) bool {
	_, speaksPMI := env.Lookup(pmi.FDVariable)
	_, speaksPMIx := env.Lookup(pmi.PMIxRankVariable)
	_, own := env.Lookup(control.HandleVariable)
	return (speaksPMI || speaksPMIx) && !own
}

// join starts a runtime. After an error that holds whatever was made so far, and
// the caller must abort it.
func (rt *Runtime) join(ctx context.Context, o *options, env settings.Environment) error {
	rt.listener = o.listener
	cfg, err := newConfig(o, env)
	if err != nil {
		if rt.boot == nil {
			ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
			defer cancel()
			if boot, err := bootstrap.Detect(ctx, env.Lookup); err == nil {
				rt.boot = boot
			}
		}
		return err
	}
	rt.logger = cfg.logger

	ctx, cancel := cfg.boundStart(ctx)
	defer cancel()
	if rt.boot == nil {
		boot, err := bootstrap.Detect(ctx, env.Lookup)
		if err != nil {
			return explainLate(ctx, err)
		}
		rt.boot = boot
	}
	return explainLate(ctx, rt.start(ctx, cfg))
}

// errStartTimeout tells the start timeout from a deadline of the caller's.
var errStartTimeout = fmt.Errorf("%w", context.DeadlineExceeded)

// boundStart always gives a deadline, since without one bootstrap sets its own.
func (c *config) boundStart(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := cmp.Or(c.settings.Duration(settings.StartTimeout), sched.Forever/2)
	return context.WithTimeoutCause(ctx, limit, errStartTimeout)
}

// explainLate names the setting that ended a start.
func explainLate(ctx context.Context, err error) error {
	if err != nil && errors.Is(context.Cause(ctx), errStartTimeout) {
		return fmt.Errorf("%w (%s sets how long to wait)", err, settings.Variable(settings.StartTimeout))
	}
	return err
}

// start opens the rails and exchanges cards with the other ranks.
func (rt *Runtime) start(ctx context.Context, cfg *config) error {
	job := rt.boot.Job()
	if job.Size < 1 || job.Size > bootstrap.MaxRanks || job.Rank < 0 || job.Rank >= job.Size || len(job.Secret) == 0 {
		return invalidf("the bootstrap gives rank %d of %d and a secret of %d bytes: a job needs a secret and from 1 to %d ranks, numbered from 0",
			job.Rank, job.Size, len(job.Secret), bootstrap.MaxRanks)
	}
	engineConfig, err := cfg.forEngine(job)
	if err != nil {
		return err
	}
	rt.logger, rt.settings, rt.continues = engineConfig.Rails.Logger, cfg.settings, cfg.continues()
	rt.sched, rt.firstSequence = cfg.sched, cfg.firstSequence
	if tracer := rt.launcher().Tracer(); tracer != nil {
		rt.recorder = trace.NewRecorder(tracer)
	}
	engineConfig.Internal = plumbing.Config{Scheduler: rt.sched, Recorder: rt.recorder, Replay: rt.replayConfig(job)}
	engineConfig.OnEnding, engineConfig.OnGivenUp = rt.onEnding, rt.tellGivenUp
	rt.engine, err = pml.New(ctx, engineConfig)
	if err != nil {
		return err
	}

	rt.answerLauncher()
	if err := rt.boot.Put(ctx, rt.engine.Card()); err != nil {
		return fmt.Errorf("publishing this rank's card: %w", err)
	}
	if err := rt.boot.Fence(ctx); err != nil {
		return fmt.Errorf("waiting for the other ranks: %w", err)
	}
	if err := rt.meetPeers(ctx, job); err != nil {
		return err
	}
	if watcher, ok := rt.boot.(bootstrap.Watcher); ok {
		watcher.Watch(rt.notice)
	} else if job.Supervised || job.Replaces {
		rt.logger.Warn("a rank's death may go unnoticed: the bootstrap's Job says that it tells of deaths, but it is no bootstrap.Watcher; give it a Watch method",
			"bootstrap", fmt.Sprintf("%T", rt.boot))
	}
	if !job.Supervised && !job.Replaces {
		rt.engine.Watch()
	}
	if err := rt.joinReplay(ctx); err != nil {
		return err
	}
	rt.world = newComm(rt, rt.engine.World())
	return nil
}

// notice passes on to the engine what the bootstrap knows of another rank.
func (rt *Runtime) notice(n bootstrap.Notice) {
	switch {
	case n.Kind == bootstrap.Ended:
		rt.giveUp(fmt.Errorf("%w: %s", ErrNoReplay, n.Reason))
		return
	case n.Kind == bootstrap.Died && n.Reason == control.Vanished && private.Replayer(rt.engine) != nil:
		rt.giveUp(fmt.Errorf("%w: rank %d %s", ErrNoReplay, n.Rank, n.Reason))
		return
	}
	if job := rt.boot.Job(); n.Rank == job.Rank || n.Rank < 0 || n.Rank >= job.Size {
		return
	}
	switch n.Kind {
	case bootstrap.Died:
		rt.engine.PeerFailed(n.Rank, n.Incarnation, errors.New(n.Reason))
	case bootstrap.Left:
		rt.engine.PeerLeft(n.Rank, n.Incarnation)
	case bootstrap.Joined:
		if err := rt.engine.AddPeers(n.Card); err != nil {
			rt.logger.Warn("a rank's replacement was refused", "peer", n.Rank, "error", err)
		}
	}
}
