package root

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/launch/status"
)

// An inquiry asks the machines what their ranks are doing. There is one at a time, and whoever
// wants a report meanwhile gets its outcome.
type inquiry struct {
	answers map[int]protocol.Answer // by rank
	awaited map[*site]bool
	then    []func(status.Report)
}

// inquire calls then with a report, once every machine has answered, gone or run out of time.
func (r *Root) inquire(then func(status.Report)) {
	j := r.run
	switch {
	case j == nil:
		report := r.blankReport()
		detail := "has yet to be started"
		if len(r.vacant()) > 0 {
			detail = "waits for a launcher for " + r.missing()
		}
		for number := range report.Ranks {
			report.Ranks[number] = status.Rank{Rank: number, State: status.Starting, Detail: detail}
		}
		report.Conclude()
		then(report)
	case j.inquiry != nil:
		j.inquiry.then = append(j.inquiry.then, then)
	default:
		q := &inquiry{answers: make(map[int]protocol.Answer), awaited: make(map[*site]bool), then: []func(status.Report){then}}
		j.inquiry = q
		j.asked++
		j.broadcast(protocol.Question{Number: j.asked})
		for _, s := range j.sites {
			if s.member != nil {
				q.awaited[s] = true
			}
		}
		j.after(status.Patience+time.Second, func() { j.conclude(q) })
	}
}

// blankReport has the id of the root's process. A launcher that passes it on puts in its own.
func (r *Root) blankReport() status.Report {
	return status.Report{PID: os.Getpid(), Program: r.Program, Ranks: make([]status.Rank, r.ranks)}
}

func (j *run) answered(s *site, m protocol.Answers) {
	if j.inquiry != nil && m.Number == j.asked {
		for _, a := range m.Ranks {
			j.inquiry.answers[a.Rank] = a
		}
		j.excuse(s)
	}
}

// excuse stops waiting for a machine's answer.
func (j *run) excuse(s *site) {
	if q := j.inquiry; q != nil {
		delete(q.awaited, s)
		if len(q.awaited) == 0 {
			j.conclude(q)
		}
	}
}

func (j *run) conclude(q *inquiry) {
	if j.inquiry != q {
		return
	}
	j.inquiry = nil
	report := j.blankReport()
	report.Running = time.Since(j.began).Seconds()
	for number, r := range j.ranks {
		report.Ranks[number] = j.describe(r, q)
	}
	report.Conclude()
	for _, then := range q.then {
		then(report)
	}
}

func (j *run) describe(r *rank, q *inquiry) status.Rank {
	a, started := q.answers[r.Rank]
	d := status.Rank{Rank: r.Rank, Incarnation: r.Incarnation, PID: a.PID}
	if m := r.site.member; m != nil && j.Spread {
		d.Host = m.Launcher.Host
	}
	switch {
	case r.exited && r.failure != nil:
		d.State, d.PID, d.Detail = status.Exited, 0, r.failure.Reason
	case r.exited:
		d.State, d.PID, d.Detail = status.Exited, 0, "has exited"
	case q.awaited[r.site]:
		d.State, d.Detail = status.Silent, fmt.Sprintf("is on %v, whose launcher did not answer", r.site.member)
	case !started && r.Tries > 0:
		d.State, d.Detail = status.Down, j.replays.deaths[r.Rank].Reason+", and is being replaced"
	case !started:
		d.State, d.Detail = status.Starting, "has yet to be started"
	case r.left:
		d.State, d.Detail = status.Left, "has closed its runtime"
	case a.Silent:
		d.State, d.Detail = status.Silent, fmt.Sprintf("did not answer within %v", status.Patience)
	case len(a.Dump) > 0:
		var err error
		d.State, d.Delay, d.Active = status.Answered, a.Delay, a.Active
		if d.Dump, err = status.Decode(a.Dump); err != nil {
			d.State, d.Detail = status.Silent, err.Error()
		}
	case !a.Carded || r.late:
		d.State, d.Detail = status.Starting, "has not joined"
	case j.fence.roster != nil:
		d.State, d.Detail = status.Starting, "has joined, and has no runtime yet"
	default:
		d.State, d.Detail = status.Starting, "is waiting for the others to join"
	}
	return d
}

// reportAndInterrupt is interrupt, after printing what the ranks are doing.
func (r *Root) reportAndInterrupt(f *protocol.Failure, s syscall.Signal) {
	if r.run == nil || r.run.ending != 0 || r.hurried {
		r.interrupt(f, s)
		return
	}
	r.run.verdict.impose(f)
	r.hurry()
	r.inquire(func(report status.Report) {
		r.print("railyard: " + report.String())
		r.stop(f, s)
	})
}
