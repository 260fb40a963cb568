package root

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// probeEvery is the pause between two calls at a launcher that has yet to come to a new root.
const probeEvery = 250 * time.Millisecond

// An election is a new root's count of the launchers that the old one had.
type election struct {
	// absent has those that have neither come nor been proved to have ended.
	absent map[uint64]bool
	voters map[uint64]bool
}

func newElection(view *protocol.View) *election {
	e := &election{absent: make(map[uint64]bool), voters: make(map[uint64]bool)}
	for _, l := range view.Launchers {
		e.absent[l.ID], e.voters[l.ID] = true, true
	}
	return e
}

// count returns how many of the old root's launchers are with the new one, and the ids of those that may be elsewhere.
func (e *election) count(members []*member) (with int, elsewhere map[uint64]bool) {
	elsewhere = maps.Clone(e.absent)
	for _, m := range members {
		if id := m.Launcher.ID; e.voters[id] && !m.lost {
			with++
			delete(elsewhere, id)
		}
	}
	return with, elsewhere
}

// elect waits until this root has a majority, and the ranks of all the others have gone.
func (r *Root) elect() {
	e, old := r.election, r.Inherited.Launchers[0]
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for _, l := range r.Inherited.Launchers {
		r.lookFor(ctx, l)
	}
	var (
		with      int
		elsewhere map[uint64]bool
	)
	until := func(limit time.Duration, done func() bool) {
		r.loop.Within(limit, func() bool {
			with, elsewhere = e.count(r.members)
			return r.over != nil || done()
		})
	}
	until(RegroupTime(r.Timing), func() bool { return with > len(elsewhere) })
	if with > len(elsewhere) {
		// The old root loses its majority when these lose it. Another may have heard it until just now.
		until(r.Timing.Margin, func() bool { return len(elsewhere) == 0 })
		until(r.Timing.Silence, func() bool { return len(elsewhere) == 0 || len(elsewhere) == 1 && elsewhere[old.ID] })
	}
	r.election = nil
	switch {
	case with <= len(elsewhere):
		r.cutOff = true
		r.stop(cutOff(with, len(elsewhere)), 0)
	case r.history.Restarts >= r.Restarts:
		r.stop(protocol.Failedf("the root on %s was lost; giving up after %d restarts", old.Where(), r.history.Restarts), 0)
	}
	if r.over != nil {
		return
	}
	for id := range elsewhere {
		r.markSilent(id, &absence{dropped: time.Now()})
	}
	r.history.Restarts++
	r.say("the root on %s was lost, and is now on %s at %s; starting the job again (%d of %d)",
		old.Where(), r.members[0].Launcher.Host, r.members[0].Launcher.Addresses[0], r.history.Restarts, r.Restarts)
	r.fill()
}

// lookFor calls a launcher of the old root's until it has come, or is found to have ended.
func (r *Root) lookFor(ctx context.Context, l protocol.Launcher) {
	if r.election == nil || slices.ContainsFunc(r.members, func(m *member) bool { return m.Launcher.ID == l.ID }) {
		return
	}
	go func() {
		if !r.Gone(ctx, l) {
			r.loop.After(probeEvery, func() { r.lookFor(ctx, l) })
			return
		}
		r.loop.Do(func() {
			if r.election != nil {
				delete(r.election.absent, l.ID)
			}
		})
	}()
}
