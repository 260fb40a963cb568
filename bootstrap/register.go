package bootstrap

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/railyard-mpi/railyard/internal/launch/control"
)

// A register is what the root of a job that replaces ranks knows of its guests, and
// makes every decision about them. It only queues messages, and never waits.
//
// Each rank has at most one line, the newest. What comes over an older one is ignored.
// Once the job is over there are none, and whoever comes is told to wait for the next.
type register struct {
	job     Job
	tries   int // the most times that a rank is replaced
	notices *notices

	mu        sync.Mutex
	gathering *gathering
	roster    *control.Roster // nil until the fence has succeeded
	lines     []*line
	replaced  []int
	leaver    int   // the first guest that left, or 0
	over      error // why the job has ended, if it has
}

func newRegister(job Job, tries int, g *gathering, n *notices) *register {
	return &register{job: job, tries: tries, notices: n, gathering: g, lines: make([]*line, job.Size), replaced: make([]int, job.Size)}
}

// do makes one change, and then announces the outcome of the fence if that is new.
func (r *register) do(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	switch g := r.gathering; {
	case !g.done() || r.roster != nil || r.over != nil:
	case g.failure != nil:
		r.dismissAll(g.failure, g.answer)
	default:
		r.roster = control.NewRoster(g.cards)
		r.broadcast(g.answer)
	}
}

// enter hears the first message of a process that has proved the secret.
func (r *register) enter(l *line, m control.Message) {
	switch {
	case m.Kind == control.Failed: // a second rank 0, or a guest that cannot start
		r.refuse(l, errors.New(control.Reason(string(m.Body))))
	case m.Kind != control.Knock:
		r.refuse(l, replayDisputed(0, l.rank))
	case r.over != nil:
		l.dismiss(ending(0, r.over))
	case m.Number != r.job.Size || l.rank >= r.job.Size || l.rank == 0:
		r.refuse(l, sizeDisputed(l.rank, l.origin, m.Number, r.job.Size))
	default:
		r.seat(l)
	}
}

// refuse turns a process away, and fails the fence if that is still open.
func (r *register) refuse(l *line, why error) {
	l.dismiss(control.Failure(why).Append(nil))
	r.gathering.refuse(why)
}

// seat gives a process its rank and incarnation. Whoever had the rank loses it: a
// machine that has failed does not hang up.
func (r *register) seat(l *line) {
	how := "was started again at " + l.origin
	if old := r.lines[l.rank]; old != nil {
		r.vacate(old)
		old.dismiss(ending(0, fmt.Errorf("rank %d %s, which takes this process's place", l.rank, how)))
	}
	if r.roster != nil {
		r.lose(l.rank, how)
		if r.over != nil {
			l.dismiss(ending(l.rank, r.over))
			return
		}
		r.replaced[l.rank]++
		l.incarnation = r.roster.Next(l.rank)
	}
	r.lines[l.rank] = l
	l.outbox.Send(control.Message{Kind: control.Welcome, Rank: l.rank, Incarnation: l.incarnation, Number: r.job.Size, Body: r.job.Secret}.Append(nil))
}

func (r *register) seated(l *line) bool { return l.rank < len(r.lines) && r.lines[l.rank] == l }

func (r *register) vacate(l *line) {
	r.lines[l.rank] = nil
	if l.carded {
		r.gathering.depart(l.rank) // which does nothing after the fence
	}
}

// hear hears a later message.
func (r *register) hear(l *line, m control.Message) {
	switch {
	case !r.seated(l):
	case m.Kind == control.Card && !l.carded && r.roster == nil:
		l.carded = true
		r.gathering.arrive(l.rank, r.job.Size, m.Body, l.origin)
	case m.Kind == control.Card && !l.carded:
		answer, notice := r.roster.Join(l.rank, m.Body)
		r.announce(notice)
		l.carded = true
		l.outbox.Send(answer)
	case m.Kind == control.GiveUp:
		r.gathering.giveUp(errors.New(control.Reason(string(m.Body))))
	case m.Kind == control.Abort:
		r.end(l.rank, control.Aborted(m.Number, string(m.Body)))
	case m.Kind == control.Left && r.mayLeave(l.rank):
		if r.leaver == 0 {
			r.leaver = l.rank
		}
		notice := control.Message{Kind: control.Left, Rank: l.rank, Incarnation: l.incarnation}.Append(nil)
		r.vacate(l)
		l.dismiss(notice)
		r.announce(notice)
	}
}

// hangUp hears that a line has ended.
func (r *register) hangUp(l *line) {
	if !r.seated(l) {
		return
	}
	r.vacate(l)
	if r.roster != nil {
		r.lose(l.rank, "lost its connection to rank 0")
	}
}

// lose announces a death, or ends the job if the rank cannot be replaced.
func (r *register) lose(rank int, how string) {
	switch {
	case r.leaver != 0:
		r.end(rank, fmt.Sprintf("%s; it cannot be replayed: rank %d had left", how, r.leaver))
	case r.replaced[rank] == r.tries:
		r.end(rank, fmt.Sprintf("%s; giving up after %d replacements", how, r.tries))
	default:
		r.announce(r.roster.Die(rank, how))
	}
}

// mayLeave reports whether the job can do without a rank, and ends it if not.
func (r *register) mayLeave(rank int) bool {
	if r.roster == nil {
		r.end(rank, control.LeftEarly)
	} else if down := r.roster.FirstDown(); down >= 0 {
		r.end(rank, fmt.Sprintf("left before a replacement for rank %d had joined", down))
	}
	return r.roster != nil && r.over == nil
}

// leave is the root's own Close. Its error says that the other ranks must start again.
func (r *register) leave() error {
	switch {
	case r.mayLeave(0):
		r.dismissAll(errors.New("rank 0 has left"), control.Message{Kind: control.Left}.Append(nil))
	case r.roster != nil:
		return unfinished(r.over.Error())
	}
	return nil
}

// end ends the job because of what a rank did, as how says.
func (r *register) end(rank int, how string) {
	switch why := fmt.Errorf("rank %d %s", rank, how); {
	case r.roster == nil:
		r.gathering.refuse(why)
	case r.over == nil:
		notice := ending(rank, why)
		r.dismissAll(why, notice)
		r.announce(notice)
	}
}

func (r *register) dismissAll(why error, lastWord []byte) {
	r.over = why
	for rank, l := range r.lines {
		if l != nil {
			r.lines[rank] = nil
			l.dismiss(lastWord)
		}
	}
}

// broadcast sends messages to the guests that have given their cards.
func (r *register) broadcast(messages []byte) {
	for _, l := range r.lines {
		if l != nil && l.carded {
			l.outbox.Send(messages)
		}
	}
}

// announce gives a notice, if there is one, to those guests and to the root itself.
func (r *register) announce(notice []byte) {
	if m, err := control.Read(bytes.NewReader(notice)); err == nil {
		r.broadcast(notice)
		r.notices.hear(r.job, m)
	}
}

func ending(rank int, why error) []byte {
	return control.Message{Kind: control.Ended, Rank: rank, Body: []byte(control.Reason(why.Error()))}.Append(nil)
}

// unfinished is the error of a Close in a job that has ended. A process that took its
// part for done would not be started again, and the others would wait for it.
func unfinished(why string) error { return errors.New("the job did not run to its end: " + why) }
