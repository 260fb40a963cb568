// Package plumbing holds what Railyard's own layers give to an engine, and
// programs do not.
package plumbing

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/trace"
)

// Config is the Internal field of pml.Config. Its zero value suits a program.
type Config struct {
	// Scheduler runs the engine's goroutines and keeps its time. Nil means the host's.
	Scheduler sched.Scheduler
	// Recorder takes the engine's events. It is nil unless the job is traced.
	Recorder *trace.Recorder
	// Replay turns replay on, unless it is nil.
	Replay *replay.Config
	// Owner is the lifecycle.Rank that has made the engine, if one has. The engine only keeps it.
	Owner Owner
}

// An Owner ends an engine, and tells the launcher that it has.
type Owner interface {
	Close(context.Context) error
	Abort(code int, cause error)
}

// A Key opens pml.Internal. Only Railyard's own packages can make one.
type Key struct{ _ struct{} }
