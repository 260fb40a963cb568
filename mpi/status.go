package mpi

import "github.com/railyard-mpi/railyard/internal/launch/status"

// A questionedBootstrap has a launcher that asks its ranks what they are doing.
type questionedBootstrap interface {
	Answer(dump func() []byte)
	Pulse(pulse func() []byte)
}

// answerLauncher lets railyard status and the launcher's watch see this rank, whose engine must exist.
func (rt *Runtime) answerLauncher() {
	if launcher, ok := rt.boot.(questionedBootstrap); ok {
		launcher.Answer(func() []byte { return status.Encode(rt.Dump(), rt.engine.Node(rt.rank())) })
		launcher.Pulse(func() []byte { return status.TakePulse(rt.engine.Activity()).Encode() })
	}
}
