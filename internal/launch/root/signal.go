package root

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// waveTime is the time within which a scheduler's signal reaches all launchers.
const waveTime = 2 * time.Second

// A wave is one signal to the job, which any number of its launchers may have had.
type wave struct {
	began time.Time
	from  map[*member]bool
}

// echo reports whether a signal is one that the root has had through another launcher.
func (r *Root) echo(m *member, s syscall.Signal) bool {
	w := r.waves[s]
	echo := w != nil && !w.from[m] && time.Since(w.began) < waveTime
	if !echo {
		w = &wave{time.Now(), make(map[*member]bool)}
		r.waves[s] = w
	}
	w.from[m] = true
	return echo
}

func (r *Root) signalled(m *member, s syscall.Signal) {
	j := r.run
	switch {
	case s == syscall.SIGTSTP || s == syscall.SIGCONT:
		r.pause(m, s)
	case protocol.EndsJob(s) && r.excusesSpare(m, protocol.Interrupted(s)), r.echo(m, s):
	case !protocol.EndsJob(s):
		if j != nil {
			j.broadcast(protocol.Signal{Signal: s})
		}
	case j != nil && j.ending != 0:
		// Only a second Ctrl-C is impatience: timeout(1) and others send SIGTERM twice.
		r.hurry()
		if s == syscall.SIGINT {
			j.kill()
		}
	case j != nil && s == syscall.SIGTERM && j.askToStop():
	case s == syscall.SIGQUIT:
		r.reportAndInterrupt(protocol.Interrupted(s), s)
	default:
		r.interrupt(protocol.Interrupted(s), s)
	}
}

// pause suspends or continues the ranks. A launcher that has had SIGTSTP suspends itself too,
// once all the others know not to take it for lost.
func (r *Root) pause(from *member, s syscall.Signal) {
	paused := s == syscall.SIGTSTP
	if paused != r.paused || !r.Spread {
		r.paused = paused
		for _, m := range r.members {
			m.suspended = false
			m.line.Pause(paused)
		}
		r.tellAll(protocol.Signal{Signal: s})
	}
	if !paused {
		return
	}
	from.suspended = true
	members := slices.Clone(r.members)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), partingTime)
		defer cancel()
		for _, m := range members {
			m.line.Flush(ctx)
		}
		from.send(protocol.Suspend{})
	}()
}

// askToStop passes a SIGTERM on to the ranks that will save and stop for it, and
// reports whether there are any. The job goes on as usual until their time is up.
func (j *run) askToStop() bool {
	// A rank may have had its own SIGTERM, and have stopped already.
	able := slices.ContainsFunc(j.sites, func(s *site) bool { return s.saving.Any }) ||
		slices.ContainsFunc(j.ranks, func(r *rank) bool { return r.stopped != 0 })
	if able && !j.stopping {
		j.stopping = true
		j.tellAll(protocol.Final{})
		j.broadcast(protocol.AskToStop{})
		late := protocol.Interrupted(syscall.SIGTERM)
		late.Reason += fmt.Sprintf(", and had not stopped after %v", j.SaveTime)
		j.after(j.SaveTime, func() { j.interrupt(late, syscall.SIGTERM) })
	}
	return j.stopping
}
