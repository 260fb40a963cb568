package machine

import (
	"runtime"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/launch/status"
)

// This file is a machine's part in the watch for a job that is stuck. In each round it judges
// the pulses that it asked for in the round before, and asks for the next.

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

// pulse is one round.
func (r *Run) pulse() {
	r.Report(r.judgePulses())
	question := control.Message{Kind: control.Pulse}.Append(nil)
	for p := range r.listening() {
		// Questions must not pile up for a rank that is stopped.
		if !p.vitals.owed {
			p.vitals.owed = true
			p.outbox.Send(question)
		}
	}
}

func (r *Run) judgePulses() (sum protocol.Pulsed) {
	work := 0.0
	for p := range r.started() {
		switch v := &p.vitals; {
		case p.exited || p.left:
		case v.owed: // it is stopped, which may be just what holds the others up
		default:
			sum.Moved, sum.Waiting, work = sum.Moved || v.moved, true, work+v.work
			sum.Busy = sum.Busy || !v.waited || v.work > workingCores
		}
	}
	sum.Busy = sum.Busy || work > workingShare*float64(runtime.NumCPU())
	return sum
}
