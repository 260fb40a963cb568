package machine

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/console"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/launch/status"
)

// attend follows one process from its start until nothing is left of it. The loop
// hears all that it said, then of its exit, then that its output is out.
func (r *Run) attend(p *process) {
	var talk, output sync.WaitGroup
	talk.Go(func() { r.serveControl(p) })
	talk.Go(func() { r.servePMI(p) })
	talk.Go(func() { p.outbox.Deliver(p.control) })
	output.Go(func() { r.Stdout.CopyLines(p.stdout, r.source(p.Rank)) })
	output.Go(func() { r.Stderr.CopyLines(p.stderr, r.source(p.Rank)) })

	how, err := wait(p.group.Leader)
	r.pmi.Break(&protocol.Failure{Rank: p.Rank, Reason: "has ended"})
	p.pmi.cut()
	p.control.cut()
	p.outbox.Close()
	talk.Wait()
	r.Loop.Do(func() { r.exited(p, how, err) })

	// A child that still holds the pipes may have last lines to pass on.
	sweep := func() {
		p.group.Sweep()
		p.stdout.cut()
		p.stderr.cut()
	}
	timer := time.AfterFunc(<-p.linger, sweep)
	output.Wait()
	timer.Stop()
	sweep()
	p.stdout.Close()
	p.stderr.Close()
	r.Loop.Do(func() { r.Report(protocol.Drained{Birth: p.Birth}) })
}

func (r *Run) source(rank int) *console.Source {
	s := &console.Source{Prompts: rank == 0 && (r.Input.Typed() || r.plan.Typed)}
	if r.Tag {
		s.Tag = fmt.Appendf(nil, "[%*d] ", len(fmt.Sprint(r.plan.Ranks-1)), rank)
	}
	return s
}

func wait(pid int) (how syscall.WaitStatus, err error) {
	for {
		if _, err = syscall.Wait4(pid, &how, 0, nil); !errors.Is(err, syscall.EINTR) {
			return how, err
		}
	}
}

// serveControl turns a rank's messages into events. Its card and its last word are heard once.
func (r *Run) serveControl(p *process) {
	input, do := bufio.NewReader(p.control), r.Loop.Do
	for carded := false; ; {
		m, err := control.Read(input)
		switch {
		case err != nil:
			// A rank that sent nonsense must not wait for an answer.
			_ = syscall.Shutdown(p.control.fd, syscall.SHUT_WR)
			return
		case m.Kind == control.Card && !carded:
			carded = true
			do(func() { r.carded(p, m.Body) })
		case m.Kind == control.Saving:
			do(func() { r.saves(p, m.Number) })
		case m.Kind == control.Futile:
			do(func() { p.futile = m.Number == 1 })
		case m.Kind == control.Answer:
			do(func() { r.answered(p, m.Body) })
		case m.Kind == control.Pulse:
			do(func() { p.vitals.hear(status.DecodePulse(m.Body), time.Now()) })
		case m.Kind == control.Erred:
			do(func() { p.erred = cmp.Or(control.Reason(string(m.Body)), "no reason was given") })
		case m.Kind == control.GivenUp:
			given := protocol.GivenUp{By: p.Rank, Rank: m.Rank, Incarnation: m.Incarnation, Reason: control.Reason(string(m.Body))}
			do(func() { r.Report(given) })
		case m.Kind == control.Trace && r.plan.Traced:
			r.Trace(p.Birth, m.Body)
		case m.Kind == control.Left:
			do(func() { r.leave(p) })
			return
		case m.Kind == control.Abort:
			do(func() { r.aborted(p, m.Number, string(m.Body)) })
			return
		}
	}
}

func (r *Run) servePMI(p *process) {
	defer p.pmi.Close()
	requests := &noticed{Reader: p.pmi, first: func() { r.Loop.Do(r.usesPMI) }}
	err := r.pmi.Serve(struct {
		io.Reader
		io.Writer
	}{requests, p.pmi})
	if err == nil {
		r.Loop.Do(func() { r.leave(p) })
	} else if abort, ok := errors.AsType[*pmi.AbortError](err); ok {
		// The rank waits for no answer, but some wait for the socket to close.
		heard := make(chan struct{})
		r.Loop.Do(func() {
			r.aborted(p, abort.Code, "")
			close(heard)
		})
		<-heard
	}
}

func (r *Run) usesPMI() {
	if !r.spokePMI {
		r.spokePMI = true
		r.Report(protocol.UsesPMI{})
	}
}
