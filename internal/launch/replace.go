package launch

import (
	"fmt"

	"github.com/railyard-mpi/railyard/internal/launch/control"
)

// This file is the launcher's part in RecoverReplay: starting one rank again while
// the others run on, and finding when only a restart of all will do.

// replays is what a job remembers of its replacements. A restart forgets it.
type replays struct {
	// deaths holds the last death of each rank that has been replaced.
	deaths map[int]*Failure
	latest *Failure
	// obstacle says why no rank can be replaced any more, or is "".
	obstacle string
	// excuse says why the job is being ended for a restart, or is "". refuser is the
	// rank that gave it, if one did.
	excuse  string
	refuser *rank
	// spent is true if a rank has used up its tries.
	spent bool
}

// died decides what follows the failure of a rank that has exited.
func (j *job) died(r *rank) {
	switch {
	case r.left:
		j.fallBack(r, fmt.Sprintf("rank %d had left", r.number))
	case j.replays.obstacle != "":
		j.fallBack(r, j.replays.obstacle)
	case j.Ranks == 1:
		j.fallBack(r, "the job has no other rank")
	case r.futile:
		j.fail(r)
	case r.number == 0 && j.input.spent():
		j.fallBack(r, "its input cannot be rewound")
	case r.failure.Code == control.CodeNoReplay:
		j.fallBack(r, "its exit code says so")
	case r.tries == j.ReplayTries:
		j.replays.spent = true
		j.failWith(r.failure.and("giving up after %d replacements", r.tries))
	default:
		j.replace(r)
	}
}

func (j *job) replace(r *rank) {
	r.group.sweep()   // What is declared dead must be, even behind a wrapper.
	r.control.Close() // Its hang-up is not to be held against its replacement.
	next := birth{number: r.number, tries: r.tries + 1}
	if roster := j.fence.roster; roster != nil {
		next.incarnation = roster.Next(r.number)
		j.broadcast(roster.Die(r.number, r.failure.Reason))
	} else {
		j.fence.withdraw(r.number)
	}
	j.replays.deaths[r.number], j.replays.latest = r.failure, r.failure
	r.epilogue = fmt.Sprintf("replacing it (%d of %d)", next.tries, j.ReplayTries)
	if j.Lost != nil {
		j.Lost(r.failure)
	}
	j.spawning++
	j.wanted <- next
}

// rejoin hears the card of a replacement that missed the fence.
func (j *job) rejoin(r *rank, card []byte) {
	if j.ending != 0 {
		return // Deaths are no longer announced, so the roster may be out of date.
	}
	answer, notice := j.fence.roster.Join(r.number, card)
	j.broadcast(notice)
	r.outbox.Send(answer)
	r.late = false
}

// retire hears that a rank has gone for good without failing, as how says. What it
// sent has gone with it, so no rank can be replayed from now on.
func (j *job) retire(r *rank, how string) {
	if j.Recover != RecoverReplay || j.ending != 0 || j.replays.obstacle != "" {
		return
	}
	j.replays.obstacle = fmt.Sprintf("rank %d had %s", r.number, how)
	if j.fence.roster == nil {
		return
	}
	if down := j.fence.roster.FirstDown(); down >= 0 {
		j.replays.excuse = fmt.Sprintf("rank %d %s before its replacement had joined", r.number, how)
		j.failWith(j.replays.deaths[down])
	}
}

// fallBack ends the job because of r's failure, so that all ranks start again.
func (j *job) fallBack(r *rank, why string) {
	if j.ending == 0 {
		j.replays.excuse = why
		j.fail(r)
	}
}

// refuse hears a rank's word that a dead one cannot be replayed.
func (j *job) refuse(r *rank, why string) {
	if j.ending == 0 {
		j.replays.refuser = r
		j.fallBack(r, why)
	}
}

// explain adds to a job's failure why replay could not mend it. A rank that refused
// a replay is only the messenger of a death.
func (p *replays) explain(f *Failure) *Failure {
	if f == nil || f.Rank < 0 || p.excuse == "" {
		return f
	}
	if p.refuser != nil && f == p.refuser.failure {
		if p.latest == nil {
			return &Failure{Rank: f.Rank, Code: f.Code, Reason: "found that the job cannot be replayed: " + p.excuse}
		}
		f = p.deaths[f.Rank]
		if f == nil {
			f = p.latest
		}
	}
	return f.and("it cannot be replayed: %s", p.excuse)
}
