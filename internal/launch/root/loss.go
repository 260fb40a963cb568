package root

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/link"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// This file is about launchers that are lost, the root's among them.
//
// A launcher whose link ends kills its ranks. So once the root's end of a link has been silent for
// the Margin longer, those ranks have gone, and may be started elsewhere.
//
// Of the two sides of a split network, only one goes on: the one whose launchers outnumber those
// that are silent, or the old root's if they are as many. Launchers that are proved to have
// ended count for neither side, and nor do those that have joined since the split.

// RegroupTime is how long launchers that have lost their root look for a majority.
func RegroupTime(t link.Timing) time.Duration { return t.Silence + 2*t.Margin }

// Lose says that a launcher's link has ended. why follows the launcher's name.
func (r *Root) Lose(session uint64, why error) {
	r.loop.Do(func() {
		if m := r.sessions[session]; m != nil {
			r.lose(m, why)
		}
	})
}

// An absence is a launcher that was lost without proof.
type absence struct {
	// since is as in member. fell is when it was last heard, and dropped when the others were told that it had gone.
	since, fell, dropped time.Time
}

func (r *Root) lose(m *member, why error) {
	if errors.Is(why, link.ErrGone) || !r.started() || r.finished {
		r.remove(m, why)
	} else {
		m.lost = true
		r.markSilent(m.Launcher.ID, &absence{m.since, time.Now().Add(-r.Timing.Silence), time.Now().Add(r.Timing.Margin)})
		r.loop.After(r.Timing.Margin, func() { r.remove(m, why) })
	}
	if r.Console != nil || r.election != nil || r.cutOff || r.finished {
		return
	}
	for _, a := range r.silent {
		if with, against := r.sidesAt(a.fell); with < against {
			r.cutOff = true
			r.stop(cutOff(with, against), syscall.SIGKILL)
			r.dropTheSilent()
			return
		}
	}
}

// markSilent holds a launcher against this root, until it has found a majority or has given up.
func (r *Root) markSilent(id uint64, a *absence) {
	r.silent[id] = a
	r.loop.After(2*RegroupTime(r.Timing), func() {
		if r.silent[id] == a {
			delete(r.silent, id)
		}
	})
}

// sidesAt counts the launchers that one which fell silent at some time knows of: those that are
// with this root, and those that may be with that one.
func (r *Root) sidesAt(fell time.Time) (with, against int) {
	for _, m := range r.members {
		switch {
		case m.lost || m.since.After(fell):
		case m.line.InTouch():
			with++
		default:
			against++
		}
	}
	for _, a := range r.silent {
		if !a.since.After(fell) && a.dropped.After(fell) {
			against++
		}
	}
	return with, against
}

func cutOff(with, against int) *protocol.Failure {
	return protocol.Failedf("this machine is cut off: it reaches %d of the job's %d launchers, itself included, and stops so that the others can go on", with, with+against)
}

// dropTheSilent is for a job that ends, and starts no rank in the place of theirs.
func (r *Root) dropTheSilent() {
	for _, m := range slices.Clone(r.members) {
		if !m.line.InTouch() {
			m.line.Abandon()
			r.remove(m, errors.New("does not answer"))
		}
	}
	if !r.finished {
		r.loop.After(r.Timing.Stall+outputPatience, r.dropTheSilent)
	}
}

// remove forgets a launcher whose ranks have gone.
func (r *Root) remove(m *member, why error) {
	if r.sessions[m.Session] != m {
		return
	}
	delete(r.sessions, m.Session)
	r.members = slices.DeleteFunc(r.members, func(other *member) bool { return other == m })
	if m.machine >= 0 {
		r.machines[m.machine] = nil
	}
	if m.suspended && !slices.ContainsFunc(r.members, func(m *member) bool { return m.suspended }) {
		r.pause(m, syscall.SIGCONT) // Nobody else will.
	}
	switch {
	case r.finished:
		return
	case m.machine >= 0 && r.run != nil:
		r.run.vacated(m.machine, fmt.Sprintf("was lost with %v, whose launcher %v", m, why))
	case m.machine >= 0:
		r.say("the launcher of %v %v", m, why)
	case r.started():
		r.say("the spare on %s %v", m.Launcher.Where(), why)
	}
	if r.Vacated != nil && r.over == nil && r.Recover.StartsAgain() {
		r.Vacated(m.Launcher.Machine)
	}
	r.fill()
}
