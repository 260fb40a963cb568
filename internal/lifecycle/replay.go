package lifecycle

import (
	"errors"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/internal/settings"
)

func wantsReplay(s *settings.Settings) bool { return s.Text(settings.Recover) == "replay" }

// RefuseReplay is for a program that does not start through package mpi. It returns an error if
// the settings ask for replay, since a replacement would start afresh among ranks that have gone on.
func (c *Config) RefuseReplay() error {
	if !wantsReplay(c.settings) {
		return nil
	}
	why := errors.New("replay works only in a program that starts with mpi.Main or mpi.Init: use restart or continue")
	return invalidf("%w", c.settings.Blame(settings.Recover, why))
}

// replayConfig returns nil unless replay is wanted, and something will replace a rank.
func (r *Rank) replayConfig(job bootstrap.Job) *replay.Config {
	s := r.settings
	if !wantsReplay(s) {
		return nil
	}
	if !job.Replaces {
		if job.Rank == 0 && job.Size > 1 {
			r.logger.Warn("replay is off, since this job's launcher replaces no rank: have it start one railyard run --recover replay on each node, or use RAILYARD_ROOT")
		}
		return nil
	}
	return &replay.Config{
		Memory:   s.Int(settings.ReplayMemory),
		Dir:      s.SpillDir(),
		Patience: s.Duration(settings.StartTimeout),
		GiveUp:   r.hooks.GiveUp,
	}
}

// ExitCode returns the code with which an error ends a job.
func ExitCode(err error) int {
	if errors.Is(err, replay.ErrImpossible) {
		return control.CodeNoReplay
	}
	return 1
}
