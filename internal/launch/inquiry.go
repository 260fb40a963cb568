package launch

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/status"
)

// An inquiry asks the ranks what they are doing. There is one at a time, and whoever
// wants a report meanwhile gets its outcome.
type inquiry struct {
	began   time.Time
	answers map[*rank]answer
	awaited map[*rank]bool
	then    []func(status.Report)
}

type answer struct {
	body  []byte
	delay time.Duration
}

// inquiries carries requests for a report to the loop of whichever job is running. The
// channel of each has room for the report.
type inquiries chan chan status.Report

func (q inquiries) ask(ctx context.Context) (status.Report, error) {
	reply := make(chan status.Report, 1)
	for send := q; ; send = nil {
		select {
		case send <- reply:
		case report := <-reply:
			return report, nil
		case <-ctx.Done():
			return status.Report{}, ctx.Err()
		}
	}
}

// inquire calls then with a report, once every rank has answered, gone or run out of time.
func (j *job) inquire(then func(status.Report)) {
	if j.inquiry != nil {
		j.inquiry.then = append(j.inquiry.then, then)
		return
	}
	q := &inquiry{began: time.Now(), answers: make(map[*rank]answer), awaited: make(map[*rank]bool), then: []func(status.Report){then}}
	j.inquiry = q
	for _, r := range j.ranks {
		if r.exited || r.left || r.late || j.fence.roster == nil {
			continue
		}
		// Questions must not pile up for a rank that is stopped.
		q.awaited[r] = true
		if !r.questioned {
			r.questioned = true
			r.outbox.Send(control.Message{Kind: control.Question}.Append(nil))
		}
	}
	if len(q.awaited) == 0 {
		j.conclude(q)
	} else {
		j.after(status.Patience, func() { j.conclude(q) })
	}
}

func (j *job) answered(r *rank, body []byte) {
	r.questioned = false
	if j.inquiry != nil && j.inquiry.awaited[r] {
		j.inquiry.answers[r] = answer{body, time.Since(j.inquiry.began)}
		j.excuse(r)
	}
}

// excuse stops waiting for a rank's answer.
func (j *job) excuse(r *rank) {
	if q := j.inquiry; q != nil {
		delete(q.awaited, r)
		if len(q.awaited) == 0 {
			j.conclude(q)
		}
	}
}

func (j *job) conclude(q *inquiry) {
	if j.inquiry != q {
		return
	}
	j.inquiry = nil
	report := status.Report{PID: os.Getpid(), Program: j.Program, Running: time.Since(j.began).Seconds(), Ranks: make([]status.Rank, j.Ranks)}
	for number := range report.Ranks {
		report.Ranks[number] = status.Rank{Rank: number, State: status.Starting, Detail: "has yet to be started"}
	}
	for _, r := range j.ranks {
		report.Ranks[r.number] = j.describe(r, q)
	}
	report.Conclude()
	for _, then := range q.then {
		then(report)
	}
}

func (j *job) describe(r *rank, q *inquiry) status.Rank {
	d := status.Rank{Rank: r.number, Incarnation: r.incarnation, PID: r.group.leader}
	switch a, answered := q.answers[r]; {
	case j.beingReplaced(r):
		d.State, d.PID, d.Detail = status.Down, 0, r.failure.Reason+", and is being replaced"
	case r.exited && r.failure != nil:
		d.State, d.PID, d.Detail = status.Exited, 0, r.failure.Reason
	case r.exited:
		d.State, d.PID, d.Detail = status.Exited, 0, "has exited"
	case r.left:
		d.State, d.Detail = status.Left, "has closed its runtime"
	case q.awaited[r]:
		d.State, d.Detail = status.Silent, fmt.Sprintf("did not answer within %v", status.Patience)
	case len(a.body) > 0:
		var err error
		d.State, d.Delay = status.Answered, a.delay
		if !r.vitals.activeFrom.IsZero() {
			d.Active = time.Since(r.vitals.activeFrom)
		}
		if d.Dump, err = status.Decode(a.body); err != nil {
			d.State, d.Detail = status.Silent, err.Error()
		}
	case answered || j.fence.roster != nil && !r.late:
		d.State, d.Detail = status.Starting, "has joined, and has no runtime yet"
	case j.fence.holds(r.number):
		d.State, d.Detail = status.Starting, "is waiting for the others to join"
	default:
		d.State, d.Detail = status.Starting, "has not joined"
	}
	return d
}

func (j *job) beingReplaced(r *rank) bool {
	return r.exited && r.failure != nil && r.failure == j.replays.deaths[r.number]
}

// reportAndInterrupt is interrupt, after printing what the ranks are doing.
func (j *job) reportAndInterrupt(f *Failure, s syscall.Signal) {
	if j.ending != 0 || j.hurried {
		j.interrupt(f, s)
		return
	}
	j.verdict.impose(f)
	j.hurried = true
	j.inquire(func(report status.Report) {
		// The report should precede what the signal makes the ranks print, but a reader
		// that has stalled must not keep them alive.
		j.after(outputPatience, func() { j.end(s) })
		j.writing++
		go func() {
			j.stderr.write(&source{}, []byte("railyard: "+report.String()))
			j.tell(func() {
				j.writing--
				j.end(s)
			})
		}()
	})
}
