package root

import (
	"fmt"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// This file is the root's part in RecoverReplay: starting one rank again while
// the others run on, and finding when only a restart of all will do.

// replays is what a run remembers of its replacements. A restart forgets it.
type replays struct {
	// deaths holds the last death of each rank that has been replaced.
	deaths map[int]*protocol.Failure
	latest *protocol.Failure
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
func (j *run) died(r *rank) {
	switch {
	case r.left:
		j.fallBack(r, fmt.Sprintf("rank %d had left", r.Rank))
	case j.replays.obstacle != "":
		j.fallBack(r, j.replays.obstacle)
	case len(j.ranks) == 1:
		j.fallBack(r, "the job has no other rank")
	case r.futile:
		j.fail(r)
	case r.Rank == 0 && j.inputSpent():
		j.fallBack(r, "its input cannot be rewound")
	case r.failure.Code == control.CodeNoReplay:
		j.fallBack(r, "its exit code says so")
	case r.Tries == j.ReplayTries:
		j.replays.spent = true
		j.failWith(r.failure.And("giving up after %d replacements", r.Tries))
	default:
		j.replace(r)
	}
}

// replace starts a rank again, now or when its machine has a launcher.
func (j *run) replace(r *rank) {
	next := &rank{Birth: protocol.Birth{Rank: r.Rank, Tries: r.Tries + 1}, site: r.site}
	if roster := j.fence.roster; roster != nil {
		next.Incarnation, next.late = roster.Next(r.Rank), true
		j.tell(roster.Die(r.Rank, r.failure.Reason))
	} else {
		j.fence.withdraw(r.Rank)
	}
	j.replays.deaths[r.Rank], j.replays.latest = r.failure, r.failure
	r.epilogue = fmt.Sprintf("replacing it (%d of %d)", next.Tries, j.ReplayTries)
	j.outlive(r.failure)
	j.ranks[r.Rank] = next
	j.alive++
	if r.site.member != nil {
		j.start(r.site, []protocol.Birth{next.Birth})
	}
}

// rejoin hears the card of a replacement that missed the fence.
func (j *run) rejoin(r *rank, card []byte) {
	if j.ending != 0 {
		return // Deaths are no longer announced, so the roster may be out of date.
	}
	answer, notice := j.fence.roster.Join(r.Rank, card)
	j.tell(notice)
	r.site.send(protocol.Admit{Rank: r.Rank, Answer: answer})
	r.late = false
}

// retire hears that a rank has gone for good without failing, as how says. What it
// sent has gone with it, so no rank can be replayed from now on.
func (j *run) retire(r *rank, how string) {
	if j.Recover != protocol.RecoverReplay || j.ending != 0 || j.replays.obstacle != "" {
		return
	}
	j.replays.obstacle = fmt.Sprintf("rank %d had %s", r.Rank, how)
	if j.fence.roster == nil {
		return
	}
	if down := j.fence.roster.FirstDown(); down >= 0 {
		j.replays.excuse = fmt.Sprintf("rank %d %s before its replacement had joined", r.Rank, how)
		j.failWith(j.replays.deaths[down])
	}
}

// fallBack ends the job because of r's failure, so that all ranks start again.
func (j *run) fallBack(r *rank, why string) {
	if j.ending == 0 {
		j.replays.excuse = why
		j.fail(r)
	}
}

// refuse hears a rank's word that a dead one cannot be replayed.
func (j *run) refuse(r *rank, why string) {
	if j.ending == 0 {
		j.replays.refuser = r
		j.fallBack(r, why)
	}
}

// explain adds to a job's failure why replay could not mend it. A rank that refused
// a replay is only the messenger of a death.
func (p *replays) explain(f *protocol.Failure) *protocol.Failure {
	if f == nil || f.Rank < 0 || p.excuse == "" {
		return f
	}
	if p.refuser != nil && f == p.refuser.failure {
		if p.latest == nil {
			return &protocol.Failure{Rank: f.Rank, Code: f.Code, Reason: "found that the job cannot be replayed: " + p.excuse}
		}
		f = p.deaths[f.Rank]
		if f == nil {
			f = p.latest
		}
	}
	return f.And("it cannot be replayed: %s", p.excuse)
}
