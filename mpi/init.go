package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/lifecycle"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// Init joins a job from inside a larger program, and returns once every rank
// has. It never exits the process and takes over no signal. ctx bounds start-up
// only. If Init fails it holds nothing, and it aborts the job so that the other
// ranks do not wait for this one. Slurm, Hydra and mpirun may then kill the
// process before Init returns, so under them it logs the error first.
//
// With no launcher, root address or bootstrap, the job has one rank.
func Init(ctx context.Context, opts ...Option) (*Runtime, error) {
	o := gatherOptions(opts)
	rt, choices := newRuntime(o), o.forRank()
	rt.life = lifecycle.NewRank(o.bootstrap, o.listener, lifecycle.Hooks{GiveUp: rt.giveUp})
	if err := rt.join(ctx, choices); err != nil {
		return nil, rt.life.FailStart("Init", choices, err)
	}
	return rt, nil
}

// join starts a runtime. After an error that holds whatever was made so far, and
// the caller must abort it.
func (rt *Runtime) join(ctx context.Context, choices lifecycle.Options) error {
	if err := rt.life.Join(ctx, choices); err != nil {
		return err
	}
	return rt.makeWorld()
}

// makeWorld completes a runtime whose rank has started.
func (rt *Runtime) makeWorld() error {
	rt.engine = rt.life.Engine()
	if err := rt.configureCollectives(); err != nil {
		return err
	}
	if err := rt.joinReplay(); err != nil {
		return err
	}
	rt.world = newComm(rt, rt.engine.World())
	rt.world.lasting = true
	return nil
}

// continues reports whether the job outlives a failed rank.
func continues(s *settings.Settings) bool {
	return Recovery(s.Text(settings.Recover)) == RecoverContinue
}
