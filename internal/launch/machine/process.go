package machine

import (
	"fmt"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/guard"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// childLinger is how long the children of a rank that has ended may go on writing its output.
const childLinger = 250 * time.Millisecond

// A process is one life of a rank.
type process struct {
	protocol.Birth
	group *guard.Group

	pmi, control, stdout, stderr *end
	outbox                       *control.Outbox
	// linger tells the process's goroutine how long its children may outlive it.
	linger chan time.Duration

	// The rest belongs to the loop.
	left, exited bool
	// late is true while it is a replacement that has missed the fence and has not
	// been given the cards. It is told nothing until then.
	late bool
	// carded is true once it has sent its card, and card holds that until the root is sent it.
	carded bool
	card   []byte
	// saving is the id of its process that answers SIGTERM by saving a checkpoint, or 0.
	// opened is true once there has been one, and asked once it has been sent that signal.
	saving        int
	opened, asked bool
	// futile is true while it holds that starting the job again would be of no use.
	futile bool
	// erred is the error that its program has returned, if any.
	erred string
	// questioned is true while it owes an answer to an inquiry.
	questioned bool
	vitals     vitals
	// spared is true while the launcher has done nothing to end it.
	spared bool
}

func (r *Run) born(p *process) {
	r.latest[p.Rank-r.plan.First] = p
	r.alive++
	if r.ending != 0 {
		p.end(r.ending)
	} else if r.answer != nil && !p.late {
		p.outbox.Send(r.answer)
	}
	go r.attend(p)
}

// carded holds a card back until the machine's other ranks have theirs, so that the root gets them in one message.
func (r *Run) carded(p *process, card []byte) {
	p.carded, p.card = true, card
	if p.late {
		r.Report(protocol.Cards{Ranks: []int{p.Rank}, Cards: [][]byte{card}})
		p.card = nil
		return
	}
	var m protocol.Cards
	for _, p := range r.latest {
		if p == nil || !p.carded || p.exited {
			return
		}
	}
	for _, p := range r.latest {
		if p.card != nil {
			m.Ranks, m.Cards = append(m.Ranks, p.Rank), append(m.Cards, p.card)
			p.card = nil
		}
	}
	r.Report(m)
}

func (r *Run) leave(p *process) {
	if !p.left {
		p.left = true
		r.Report(protocol.Left{Rank: p.Rank})
		r.excuse(p)
	}
}

func (r *Run) aborted(p *process, code int, reason string) {
	r.Report(protocol.Aborted{Rank: p.Rank, Code: code, Reason: control.Reason(reason), Spared: p.spared})
}

// saves hears which process of a rank answers SIGTERM by saving, or 0. One that has missed
// the request to stop gets it now, since the others cannot save without it.
func (r *Run) saves(p *process, pid int) {
	p.saving, p.opened = pid, true
	if r.stopping && r.ending == 0 {
		p.askToStop()
	}
	r.reportSaving()
}

func (r *Run) reportSaving() {
	now := protocol.Saving{All: true}
	for _, p := range r.latest {
		now.Any = now.Any || p != nil && p.saving != 0 && !p.exited
		now.All = now.All && p != nil && p.opened
	}
	if now != r.saving {
		r.saving = now
		r.Report(now)
	}
}

func (p *process) askToStop() {
	if p.saving != 0 && !p.asked && !p.exited {
		p.asked = true
		p.group.SignalMember(p.saving, syscall.SIGTERM) // a wrapper would die of it, and take the rank along
	}
}

// end signals a process. Whatever becomes of it then is no failure of its own.
func (p *process) end(s syscall.Signal) {
	p.spared = false
	if p.saving != 0 && s == syscall.SIGTERM {
		s = syscall.SIGKILL // it would try to save, and it is too late for that
	}
	p.group.Signal(s)
}

func (r *Run) exited(p *process, how syscall.WaitStatus, err error) {
	p.exited = true
	r.alive--
	m := protocol.Exited{Rank: p.Rank, Erred: p.erred, Spared: p.spared, Futile: p.futile, InputSpent: p.Rank == 0 && r.Input.Spent()}
	switch {
	case err != nil:
		m.Code, m.Reason = 1, fmt.Sprintf("could not be waited for: %v", err)
	case how.Signaled():
		m.Code, m.Reason = protocol.CodeSignalBase+int(how.Signal()), "was killed by "+protocol.DescribeSignal(how.Signal())
		// These two are a program's ways of giving up on a peer.
		m.Struck = how.Signal() != syscall.SIGABRT && how.Signal() != syscall.SIGPIPE
	default:
		m.Code, m.Reason = how.ExitStatus(), fmt.Sprintf("exited with code %d", how.ExitStatus())
	}
	outlived := r.Recover == protocol.RecoverContinue || r.Recover == protocol.RecoverReplay
	if r.ending != 0 {
		p.linger <- r.Grace
	} else {
		p.linger <- childLinger
		if outlived && !p.left && (m.Code != 0 || m.Erred != "") {
			p.group.Sweep() // What is declared dead must be, even behind a wrapper.
		}
	}
	if r.isReleased() {
		p.release()
	}
	r.Report(m)
	r.reportSaving()
	r.excuse(p)
}

// release kills what is left of a process. Its control socket stays open until then, for hangUps.
func (p *process) release() {
	p.group.Sweep()
	if p.exited {
		p.control.Close()
	}
}
