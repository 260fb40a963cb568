package machine

import (
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/launch/status"
)

// An inquiry asks the machine's ranks what they are doing.
type inquiry struct {
	number  int
	began   time.Time
	answers map[*process]protocol.Answer
	awaited map[*process]bool
}

// inquire reports Answers once every rank has answered, gone or run out of time.
func (r *Run) inquire(number int) {
	q := &inquiry{number: number, began: time.Now(), answers: make(map[*process]protocol.Answer), awaited: make(map[*process]bool)}
	r.inquiry = q
	for p := range r.listening() {
		if r.answer == nil && p.Incarnation == 0 || !p.carded {
			continue
		}
		// Questions must not pile up for a rank that is stopped.
		q.awaited[p] = true
		if !p.questioned {
			p.questioned = true
			p.outbox.Send(control.Message{Kind: control.Question}.Append(nil))
		}
	}
	if len(q.awaited) == 0 {
		r.conclude(q)
	} else {
		r.Loop.After(status.Patience, func() { r.conclude(q) })
	}
}

func (r *Run) answered(p *process, dump []byte) {
	p.questioned = false
	if q := r.inquiry; q != nil && q.awaited[p] {
		q.answers[p] = protocol.Answer{Dump: dump, Delay: time.Since(q.began)}
		r.excuse(p)
	}
}

// excuse stops waiting for a rank's answer.
func (r *Run) excuse(p *process) {
	if q := r.inquiry; q != nil {
		delete(q.awaited, p)
		if len(q.awaited) == 0 {
			r.conclude(q)
		}
	}
}

func (r *Run) conclude(q *inquiry) {
	if r.inquiry != q {
		return
	}
	r.inquiry = nil
	m := protocol.Answers{Number: q.number}
	for p := range r.started() {
		a := q.answers[p]
		a.Rank, a.PID, a.Carded, a.Silent = p.Rank, p.group.Leader, p.carded, q.awaited[p]
		if !p.vitals.activeFrom.IsZero() {
			a.Active = time.Since(p.vitals.activeFrom)
		}
		m.Ranks = append(m.Ranks, a)
	}
	r.Report(m)
}
