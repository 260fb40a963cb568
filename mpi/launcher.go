package mpi

import (
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/status"
)

// launcher returns the rank's line to railyard run, or one that leads nowhere.
func (rt *Runtime) launcher() control.Launcher {
	if l := rt.boot.Job().Launcher; l != nil {
		return l
	}
	return control.NoLauncher{}
}

// answerLauncher lets railyard status and the launcher's watch see this rank, whose engine must exist.
func (rt *Runtime) answerLauncher() {
	l := rt.launcher()
	l.OnQuestion(func() []byte { return status.Encode(rt.Dump(), rt.engine.Node(rt.rank())) })
	l.OnPulse(func() []byte { return status.TakePulse(rt.engine.Activity()).Encode() })
}

// tellGivenUp asks the launcher to make sure that a rank has ended.
func (rt *Runtime) tellGivenUp(rank int, incarnation uint32, cause error) {
	rt.launcher().GivenUp(rank, incarnation, cause.Error())
}
