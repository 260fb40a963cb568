package mpi

import (
	"github.com/railyard-mpi/railyard/internal/trace"
)

// A tracingBootstrap has a launcher that may want a timeline. Tracer returns what
// takes a batch of events there, or nil if it does not.
type tracingBootstrap interface{ Tracer() func(batch []byte) }

// startTrace makes the recorder, if the launcher wants a timeline.
func (rt *Runtime) startTrace() {
	launcher, ok := rt.boot.(tracingBootstrap)
	if ok && launcher.Tracer() != nil {
		rt.recorder = trace.NewRecorder(launcher.Tracer())
	}
}
