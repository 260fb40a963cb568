package lifecycle

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/plumbing/replay"
)

// watch sees to it that the engine learns how the other ranks end.
func (r *Rank) watch(job bootstrap.Job) {
	if watcher, ok := r.boot.(bootstrap.Watcher); ok {
		watcher.Watch(r.notice)
	} else if job.Supervised || job.Replaces {
		r.logger.Warn("a rank's death may go unnoticed: the bootstrap's Job says that it tells of deaths, but it is no bootstrap.Watcher; give it a Watch method",
			"bootstrap", fmt.Sprintf("%T", r.boot))
	}
	if !job.Supervised && !job.Replaces {
		r.engine.Watch()
	}
}

// notice passes on to the engine what the bootstrap knows of another rank.
func (r *Rank) notice(n bootstrap.Notice) {
	switch {
	case n.Kind == bootstrap.Ended && r.hooks.GiveUp == nil:
		r.logger.Error("the job has ended", "reason", n.Reason)
		r.Abort(1, errors.New(n.Reason))
		return
	case n.Kind == bootstrap.Ended:
		r.hooks.GiveUp(fmt.Errorf("%w: %s", replay.ErrImpossible, n.Reason))
		return
	case n.Kind == bootstrap.Died && n.Reason == control.Vanished && private.Replayer(r.engine) != nil:
		r.hooks.GiveUp(fmt.Errorf("%w: rank %d %s", replay.ErrImpossible, n.Rank, n.Reason))
		return
	}
	if job := r.boot.Job(); n.Rank == job.Rank || n.Rank < 0 || n.Rank >= job.Size {
		return
	}
	switch n.Kind {
	case bootstrap.Died:
		r.engine.PeerFailed(n.Rank, n.Incarnation, errors.New(n.Reason))
	case bootstrap.Left:
		r.engine.PeerLeft(n.Rank, n.Incarnation)
	case bootstrap.Joined:
		if err := r.engine.AddPeers(n.Card); err != nil {
			r.logger.Warn("a rank's replacement was refused", "peer", n.Rank, "error", err)
		}
	}
}
