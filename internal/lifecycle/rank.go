package lifecycle

import (
	"log/slog"
	"net"
	"os"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/internal/trace"
	"github.com/railyard-mpi/railyard/pml"
)

// private has the calls of package pml that are not for programs. It has no state.
var private = pml.Internal(plumbing.Key{})

// A Rank is an engine with its line to whatever started the job.
//
// Invariant: the bootstrap is closed or aborted once, and the other ranks do not hear that this
// one has left until they have its messages.
type Rank struct {
	hooks    Hooks
	listener net.Listener

	// These are nil until the start has got as far as making them.
	boot     bootstrap.Bootstrap
	settings *settings.Settings
	logger   *slog.Logger
	recorder *trace.Recorder // stays nil unless the job is traced
	engine   *pml.Engine

	departed atomic.Bool // the bootstrap has been closed or aborted
	aborted  atomic.Bool // it was aborted
}

// Hooks are how a rank calls the layer above. Any may be nil.
type Hooks struct {
	// OnEnding is pml.Config.OnEnding.
	OnEnding func(pml.Ending)
	// GiveUp ends a job that cannot go on by replay. A layer without it cannot replay at all.
	GiveUp func(why error)
	// Quiet reports whether only errors are to be logged now. After a Ctrl-C, every rank would
	// otherwise warn of the end of every other.
	Quiet func() bool
}

// NewRank returns a rank that is yet to start. It closes boot and listener when it ends. Either
// may be nil, and the environment then says what the bootstrap is.
func NewRank(boot bootstrap.Bootstrap, listener net.Listener, hooks Hooks) *Rank {
	return &Rank{boot: boot, listener: listener, hooks: hooks}
}

// RankOf returns the rank that has made an engine. For an engine that a program has made by
// itself, it returns a new rank with no bootstrap, and with the process's settings.
func RankOf(e *pml.Engine) (*Rank, error) {
	cfg := private.Config(e)
	if r, ok := cfg.Internal.Owner.(*Rank); ok {
		return r, nil
	}
	s, err := settings.Load(settings.NewEnvironment(os.Environ(), nil), nil)
	if err != nil {
		return nil, invalidf("%w", err)
	}
	return &Rank{settings: s, logger: cfg.Rails.Logger, engine: e}, nil
}

// Engine returns the rank's engine, or nil if it has none yet.
func (r *Rank) Engine() *pml.Engine { return r.engine }

// Logger returns the rank's log, once it has an engine.
func (r *Rank) Logger() *slog.Logger { return r.logger }

// Settings returns the rank's settings, once it has an engine.
func (r *Rank) Settings() *settings.Settings { return r.settings }

// Departed reports whether the rank has left or aborted.
func (r *Rank) Departed() bool { return r.departed.Load() }

// Aborted reports whether the rank has aborted.
func (r *Rank) Aborted() bool { return r.aborted.Load() }

// Number returns the rank's number in the job, or pml.Undefined before that is known.
func (r *Rank) Number() int { return r.job().Rank }

func (r *Rank) job() bootstrap.Job {
	switch {
	case r.boot != nil:
		return r.boot.Job()
	case r.engine != nil:
		return bootstrap.Job{Rank: r.engine.World().Rank()}
	}
	return bootstrap.Job{Rank: pml.Undefined}
}

// errorOf returns the error of a call that concerns no peer and no tag.
func (r *Rank) errorOf(call string, err error) error {
	return &pml.Error{Op: call, Rank: r.Number(), Peer: pml.Undefined, Tag: pml.Undefined, Err: err}
}
