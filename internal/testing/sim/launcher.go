package sim

import (
	"context"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/launch/control"
)

// A Launcher says how much the ranks are told of each other's ends.
type Launcher uint8

// The launchers. If a run names none, the seed picks one of the first two.
const (
	// Supervising tells of every rank that leaves, or dies with proof. It kills a rank that has
	// been given up, as railyard run does, and the seed picks whether it is slow to.
	Supervising Launcher = iota + 1
	// TellingDeaths tells only of deaths with proof, as a host program's bootstrap may.
	TellingDeaths
	// NoLauncher tells nothing, as with RAILYARD_ROOT or under Slurm.
	NoLauncher
)

func (l Launcher) String() string {
	return [...]string{"any launcher", "a supervising launcher", "a launcher that tells of deaths", "no launcher"}[l]
}

// A launcher is a rank's bootstrap. It makes notices come late, and on a
// goroutine of the rank that gets them, as they do from a real launcher.
type launcher struct {
	bootstrap.Bootstrap
	control.NoLauncher // but for GivenUp

	rank   *Rank
	left   bool
	doomed bool          // the launcher has heard that the rank has been given up
	latest time.Duration // when the last notice is due
}

func (l *launcher) Job() bootstrap.Job {
	job := l.Bootstrap.Job()
	job.Supervised = l.rank.world.cfg.Launcher == Supervising
	job.Launcher = l
	return job
}

func (l *launcher) Watch(notify func(bootstrap.Notice)) {
	w := l.rank.world
	var queue []bootstrap.Notice
	deliver := func() {
		for len(queue) > 0 && !l.left {
			n := queue[0]
			queue = queue[1:]
			l.rank.Tracef("gets the notice %+v", n)
			notify(n)
		}
	}
	l.Bootstrap.(bootstrap.Watcher).Watch(func(n bootstrap.Notice) {
		if w.cfg.Launcher == NoLauncher || w.cfg.Launcher == TellingDeaths && n.Kind == bootstrap.Left {
			return
		}
		l.latest = max(l.latest, w.loop.Now()+w.loop.Between(time.Microsecond, 20*time.Millisecond))
		w.loop.After(l.latest-w.loop.Now(), func() {
			queue = append(queue, n)
			if !l.left {
				l.rank.process.Go(deliver)
			}
		})
	})
}

func (l *launcher) GivenUp(rank int, incarnation uint32, _ string) {
	w := l.rank.world
	r := w.ranks[rank]
	if w.cfg.Launcher != Supervising || l.doomed || r.Incarnation() != incarnation {
		return
	}
	r.boot.doomed = true
	w.loop.After(w.loop.Between(time.Microsecond, w.killTime), func() {
		if w.ranks[rank].Incarnation() == incarnation && w.fellBack == "" {
			w.ranks[rank].die(WithProof)
		}
	})
}

func (l *launcher) Close(ctx context.Context) error {
	if l.doomed {
		return l.Abort(137, "killed")
	}
	l.left = true
	return l.Bootstrap.Close(ctx)
}

func (l *launcher) Abort(code int, reason string) error {
	l.left = true
	return l.Bootstrap.Abort(code, reason)
}
