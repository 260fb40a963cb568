package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/trace"
)

// A tracingBootstrap has a launcher that may want a timeline. Tracer returns what
// takes a batch of events there, or nil if it does not.
type tracingBootstrap interface{ Tracer() func(batch []byte) }

// startTrace returns the context under which to make the engine.
func (rt *Runtime) startTrace(ctx context.Context) context.Context {
	launcher, ok := rt.boot.(tracingBootstrap)
	if !ok || launcher.Tracer() == nil {
		return ctx
	}
	rt.recorder = trace.NewRecorder(launcher.Tracer())
	return trace.With(ctx, rt.recorder)
}
