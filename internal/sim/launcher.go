package sim

import (
	"context"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
)

// A launcher is a rank's bootstrap. It makes notices come late, and on a
// goroutine of the rank that gets them, as they do from a real launcher.
type launcher struct {
	bootstrap.Bootstrap
	rank   *Rank
	left   bool
	latest time.Duration // when the last notice is due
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
		if n.Kind == bootstrap.Left && !w.announced {
			return
		}
		l.latest = max(l.latest, w.loop.Now()+w.loop.Between(time.Microsecond, 20*time.Millisecond))
		w.loop.After(l.latest-w.loop.Now(), func() {
			if queue = append(queue, n); !l.left {
				l.rank.process.Go(deliver)
			}
		})
	})
}

func (l *launcher) Close(ctx context.Context) error {
	l.left = true
	return l.Bootstrap.Close(ctx)
}

func (l *launcher) Abort(code int, reason string) error {
	l.left = true
	return l.Bootstrap.Abort(code, reason)
}
