package lifecycle

import (
	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
	"github.com/railyard-mpi/railyard/internal/launch/status"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/pml"
)

// Launcher returns the rank's line to railyard run, or one that leads nowhere.
func (r *Rank) Launcher() control.Launcher { return launcherOf(r.job()) }

func launcherOf(job bootstrap.Job) control.Launcher {
	if job.Launcher != nil {
		return job.Launcher
	}
	return control.NoLauncher{}
}

// answerLauncher lets railyard status and the launcher's watch see an engine.
func answerLauncher(job bootstrap.Job, e *pml.Engine) {
	l := launcherOf(job)
	l.OnQuestion(func() []byte { return status.Encode(e.Dump(), e.Node(job.Rank)) })
	l.OnPulse(func() []byte { return status.TakePulse(e.Activity()).Encode() })
}

// underScheduler reports whether the launcher is one that does not print the cause of an abort.
func underScheduler(env settings.Environment) bool {
	_, speaksPMI := env.Lookup(pmi.FDVariable)
	_, speaksPMIx := env.Lookup(pmi.PMIxRankVariable)
	_, own := env.Lookup(control.HandleVariable)
	return (speaksPMI || speaksPMIx) && !own
}
