// Package startup starts a rank of a program that is built on package pml, in the way that
// package mpi starts its own: with the same settings, transports and launchers.
//
// [Join] does all of it. A program that exchanges cards in a way of its own calls [Config],
// and then pml.New.
//
// Importing this package registers the transports that every mpi program has.
package startup

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/lifecycle"
	"github.com/railyard-mpi/railyard/pml"
)

// Config turns the settings into the configuration of one rank's engine. It reads the variables
// that the flags of railyard run set, and the transports' own, and chooses among the registered
// transports. A bad setting gives pml.ErrInvalid, and so does a request for replay, which needs
// package mpi. The caller may change the result before it calls pml.New.
//
// If job is from bootstrap.Detect, the engine will answer railyard status.
func Config(job bootstrap.Job, opts Options) (pml.Config, error) {
	cfg, err := lifecycle.NewConfig(opts.forRank())
	if err != nil {
		return pml.Config{}, err
	}
	if err := cfg.RefuseReplay(); err != nil {
		return pml.Config{}, err
	}
	engineConfig, err := cfg.ForEngine(job)
	if err != nil {
		return pml.Config{}, err
	}
	engineConfig.OnEnding = opts.OnEnding
	return engineConfig, nil
}

// A Rank is an engine that has joined a job. Its methods are safe for use by many goroutines.
type Rank struct{ life *lifecycle.Rank }

// Join opens an engine as [Config] describes it, and returns once the engine can reach every
// rank of the job. From then on the engine learns of each rank that dies or leaves.
//
// boot is how the ranks find each other. If it is nil, Join uses the one that the environment
// describes, as bootstrap.Detect does. The rank closes or aborts boot, also if it fails to start.
//
// ctx bounds the call only. If Join fails it holds nothing, and it aborts the job so that the
// other ranks do not wait for this one. It never exits the process and takes over no signal.
func Join(ctx context.Context, boot bootstrap.Bootstrap, opts Options) (*Rank, error) {
	life, choices := lifecycle.NewRank(boot, opts.Listener, lifecycle.Hooks{OnEnding: opts.OnEnding}), opts.forRank()
	if err := life.Join(ctx, choices); err != nil {
		return nil, life.FailStart("Join", choices, err)
	}
	return &Rank{life}, nil
}

// Engine returns the rank's engine. End it through [Rank.Close] or [Rank.Abort], which also tell the launcher.
func (r *Rank) Engine() *pml.Engine { return r.life.Engine() }

// Close closes the engine, as pml.Engine.Close does, and then tells the launcher that this rank
// has left in good order. Whatever it returns, everything is released. After Close or Abort it
// does nothing, and returns nil.
func (r *Rank) Close(ctx context.Context) error { return r.life.Close(ctx) }

// Abort releases everything at once, and asks for the whole job to be ended with an exit code
// from 1 to 255. Any other code counts as 1. The launcher and the other ranks are told the
// cause. Abort does not exit the process, though a launcher may then kill it.
func (r *Rank) Abort(code int, cause error) {
	if cause == nil {
		cause = errors.New("it aborted the job")
	}
	r.life.Abort(lifecycle.AbortCode(code), cause)
}
