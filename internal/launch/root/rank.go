package root

import (
	"cmp"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// leftDelay gathers Left notices. Ranks mostly leave together, and telling
// each of each would cost the square of their number.
const leftDelay = 20 * time.Millisecond

// A rank is one process of the job, from the moment at which it is wanted.
type rank struct {
	protocol.Birth
	site *site

	left, exited bool
	// went is its place among the ranks that have left or exited, from 1, or 0.
	went int
	// late is true while it is a replacement that has missed the fence and has not been given the cards.
	late bool
	// stopped is its exit code if it has saved and stopped.
	stopped int
	// failure is how it failed by itself, if it has.
	failure *protocol.Failure
	// givenUp is why another rank has had it killed, or "".
	givenUp string
	// lost is true if it went with its machine.
	lost bool
	// These are as in protocol.Exited.
	erred, struck, futile, inputSpent bool
	// epilogue says what follows a failure that the job outlives.
	epilogue string
}

func (j *run) carded(r *rank, card []byte) {
	if r.late {
		j.rejoin(r, card)
	} else {
		j.fence.arrive(r.Rank, card, j.answerFence)
	}
}

func (j *run) goes(r *rank) {
	if r.went == 0 {
		j.gone++
		r.went = j.gone
	}
}

// leave hears that a rank has closed. That is in good order unless it has been given up.
func (j *run) leave(r *rank) {
	if r.givenUp != "" {
		return
	}
	r.left = true
	j.goes(r)
	j.retire(r, "left")
	j.fence.abandon(r, control.LeftEarly, j.answerFence)
	j.breakBarrier(r, "has left")
	if j.leavers == nil {
		j.after(leftDelay, func() {
			j.tell(j.leavers)
			j.leavers = nil
		})
	}
	j.leavers = control.Message{Kind: control.Left, Rank: r.Rank, Incarnation: r.Incarnation}.Append(j.leavers)
}

func (j *run) aborted(r *rank, m protocol.Aborted) {
	if m.Spared && r.failure == nil && r.givenUp == "" {
		r.failure = &protocol.Failure{Rank: r.Rank, Code: abortCode(m.Code), Reason: control.Aborted(m.Code, m.Reason)}
		if j.Recover == protocol.RecoverReplay && m.Code == control.CodeNoReplay {
			j.refuse(r, cmp.Or(m.Reason, "no reason was given"))
		} else {
			j.fail(r)
		}
	}
	r.site.send(protocol.Heard{Rank: r.Rank})
}

// abortCode fits a code into an exit status, where 256 would read as success.
func abortCode(code int) int {
	if code < 0 || code > 255 {
		return 255
	}
	return code
}

// givenUp kills a rank that another has given up. It may be stopped, and would then hold up
// the job, or come back to one that has gone on without it. Of two that give each other up,
// the one that is heard first stays. A rank may also say so of itself.
func (j *run) givenUp(m protocol.GivenUp) {
	if m.Rank < 0 || m.Rank >= len(j.ranks) || j.ranks[m.By].givenUp != "" || j.ending != 0 {
		return
	}
	if r := j.ranks[m.Rank]; r.Incarnation == m.Incarnation && !r.exited && !r.left && r.givenUp == "" {
		r.givenUp = cmp.Or(m.Reason, "it was given up")
		r.site.send(protocol.Kill{Rank: r.Rank})
	}
}

func (j *run) exited(r *rank, m protocol.Exited) { j.mourn(r, j.ended(r, m)) }

// ended notes how a process has ended, and returns that in words that follow its name.
func (j *run) ended(r *rank, m protocol.Exited) (how string) {
	j.drop(r)
	j.goes(r)
	r.futile, r.inputSpent = m.Futile, m.InputSpent
	ending := &protocol.Failure{Rank: r.Rank, Code: m.Code, Reason: m.Reason}
	switch {
	case r.givenUp != "":
		ending.Code, ending.Reason = 1, "was ended, since "+r.givenUp
	case m.Erred != "":
		ending.Code, ending.Reason, r.erred = cmp.Or(ending.Code, 1), "failed: "+m.Erred, true
	}
	if r.left && (ending.Code == control.CodeStopped || ending.Code == control.CodeHalted) {
		r.stopped = ending.Code
	}
	if ending.Code != 0 && r.stopped == 0 && m.Spared && r.failure == nil {
		r.failure, r.struck = ending, m.Struck
	}
	return ending.Reason
}

// mourn decides what follows the end of a process.
func (j *run) mourn(r *rank, how string) {
	j.breakBarrier(r, "has ended")
	switch {
	case j.ending != 0:
	case r.failure != nil && j.Recover == protocol.RecoverReplay && !j.hurried:
		j.died(r)
	case r.failure != nil && (r.left && !r.lost || j.Recover != protocol.RecoverContinue):
		j.fail(r)
	case r.failure != nil:
		j.verdict.outlive(r)
		r.epilogue = "the job goes on"
		j.outlive(r.failure)
		if !r.left {
			j.announceDeath(r, how)
		}
	case !r.left:
		j.retire(r, control.Vanished)
		if j.ending == 0 {
			j.announceDeath(r, control.Vanished)
		}
	}
}

func (j *run) announceDeath(r *rank, how string) {
	j.fence.abandon(r, how, j.answerFence)
	j.tell(control.Message{Kind: control.Died, Rank: r.Rank, Incarnation: r.Incarnation, Body: []byte(control.Reason(how))}.Append(nil))
}

// drained hears that a process's output is out. Word of its loss comes after that.
func (j *run) drained(r *rank) {
	delete(j.writing, r.Birth)
	if r.epilogue != "" {
		j.say("%v; %s", r.failure, r.epilogue)
	}
}

// fail ends the run because of r's failure. Ranks that were already on their way
// out are left to finish, since one of them may have failed first.
func (j *run) fail(r *rank) {
	if j.ending != 0 {
		return
	}
	order := protocol.End{Signal: syscall.SIGTERM, Spare: []int{r.Rank}, SpareDeparting: j.Recover != protocol.RecoverContinue}
	var first []*rank
	if order.SpareDeparting {
		for _, other := range j.ranks {
			if other.givenUp != "" { // the others may fail of that before the signal has struck it
				first = append(first, other)
			}
		}
	} else if b := j.fence.breaker; b != nil {
		first = []*rank{b}
	}
	for _, other := range first {
		order.Spare = append(order.Spare, other.Rank)
	}
	j.verdict.suspect(first, r)
	j.end(order)
}

// departs hears which of a machine's ranks were on their way out when the run was ended.
func (j *run) departs(s *site, numbers []int) {
	s.departing = false
	j.owed--
	var ranks []*rank
	for _, number := range numbers {
		ranks = append(ranks, j.ranks[number])
	}
	j.verdict.add(ranks)
}
