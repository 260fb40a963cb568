package launch

import (
	"fmt"
	"runtime"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/status"
)

// This file watches for a job that is stuck. In each round the launcher judges the pulses
// that it asked for in the round before, and asks for the next.

const (
	// A rank computes if it keeps more than workingCores processors busy. Where ranks far
	// outnumber the processors none may get that much, so the job also computes if it uses
	// more than workingShare of the machine.
	workingCores, workingShare = 0.05, 0.5
)

// vitals is what the last two pulses of a process show.
type vitals struct {
	owed  bool // a pulse has been asked for
	last  status.Pulse
	heard time.Time // when that came

	moved  bool
	waited bool    // at both pulses
	work   float64 // in processors
	// activeFrom is the time of the earlier pulse if it has computed or moved since, or else zero.
	activeFrom time.Time
}

func (v *vitals) hear(p status.Pulse, now time.Time) {
	next := vitals{last: p, heard: now, moved: p.Moves != v.last.Moves, waited: p.Waiting && v.last.Waiting}
	if !v.heard.IsZero() && now.After(v.heard) {
		next.work = p.Work(v.last, now.Sub(v.heard))
	}
	if next.moved || next.work > workingCores {
		next.activeFrom = v.heard
	}
	*v = next
}

func (j *job) pulsed(r *rank, body []byte) { r.vitals.hear(status.DecodePulse(body), time.Now()) }

// watch is one round.
func (j *job) watch() {
	if j.ending != 0 || j.hurried || j.fence.roster == nil {
		return
	}
	limit := j.stall.limit()
	switch moved, still := j.judgePulses(); {
	case moved:
		j.stall.moved()
	case !still:
		j.stall.busy()
	case j.stall.stood():
		j.reportStall(limit)
	}
	question := control.Message{Kind: control.Pulse}.Append(nil)
	for _, r := range j.ranks {
		// Questions must not pile up for a rank that is stopped.
		if !r.exited && !r.left && !r.late && !r.vitals.owed {
			r.vitals.owed = true
			r.outbox.Send(question)
		}
	}
}

// judgePulses reports whether any rank has moved, and whether all that are still in the
// job, and answer, have only waited.
func (j *job) judgePulses() (moved, still bool) {
	waiting, busy, work := false, j.spawning > 0, 0.0
	for _, r := range j.ranks {
		switch v := &r.vitals; {
		case j.beingReplaced(r):
			busy = true
		case r.exited || r.left:
		case v.owed: // it is stopped, which may be just what holds the others up
		default:
			moved, waiting, work = moved || v.moved, true, work+v.work
			busy = busy || !v.waited || v.work > workingCores
		}
	}
	return moved, waiting && !moved && !busy && work <= workingShare*float64(runtime.NumCPU())
}

func (j *job) reportStall(lasted time.Duration) {
	j.inquire(func(report status.Report) {
		if j.ending != 0 || j.hurried {
			return
		}
		text := fmt.Appendf(nil, "railyard: the job seems to be stuck: for %v every running rank has waited, and nothing has moved; it is left running\n%v", lasted, report)
		j.writing++
		go func() {
			j.stderr.write(&source{}, text)
			j.tell(func() { j.writing-- })
		}()
	})
}
