package launch

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
)

// attend follows one rank from its start until nothing is left of it. The loop
// hears all that the rank said, then of its exit, then that its output is out.
func (j *job) attend(r *rank) {
	var talk, output sync.WaitGroup
	talk.Go(func() { j.serveControl(r) })
	talk.Go(func() { j.servePMI(r) })
	talk.Go(func() { r.outbox.Deliver(r.control) })
	output.Go(func() { j.stdout.copyLines(r.stdout, j.source(r.number)) })
	output.Go(func() { j.stderr.copyLines(r.stderr, j.source(r.number)) })

	status, err := wait(r.group.leader)
	j.pmi.Break(&Failure{Rank: r.number, Reason: "has ended"})
	r.pmi.cut()
	r.control.cut()
	r.outbox.Close()
	talk.Wait()
	j.tell(func() { j.exited(r, status, err) })

	// A child that still holds the pipes may have last lines to pass on.
	sweep := func() {
		r.group.sweep()
		r.stdout.cut()
		r.stderr.cut()
	}
	timer := time.AfterFunc(<-r.linger, sweep)
	output.Wait()
	timer.Stop()
	sweep()
	r.stdout.Close()
	r.stderr.Close()
	j.tell(func() { j.drained(r) })
}

func wait(pid int) (status syscall.WaitStatus, err error) {
	for {
		if _, err = syscall.Wait4(pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
			return status, err
		}
	}
}

// serveControl turns a rank's messages into events. Its card and its last word are heard once.
func (j *job) serveControl(r *rank) {
	input := bufio.NewReader(r.control)
	for carded := false; ; {
		m, err := control.Read(input)
		switch {
		case err != nil:
			// A rank that sent nonsense must not wait for an answer.
			_ = syscall.Shutdown(r.control.fd, syscall.SHUT_WR)
			return
		case m.Kind == control.Card && !carded:
			carded = true
			j.tell(func() { j.carded(r, m.Body) })
		case m.Kind == control.Saving:
			j.tell(func() { j.saves(r, m.Number) })
		case m.Kind == control.Futile:
			j.tell(func() { r.futile = m.Number == 1 })
		case m.Kind == control.Answer:
			j.tell(func() { j.answered(r, m.Body) })
		case m.Kind == control.Pulse:
			j.tell(func() { j.pulsed(r, m.Body) })
		case m.Kind == control.Erred:
			j.tell(func() { r.erred = cmp.Or(control.Reason(string(m.Body)), "no reason was given") })
		case m.Kind == control.GivenUp:
			j.tell(func() { j.givenUp(r, m) })
		case m.Kind == control.Trace:
			j.traced(r, m.Body)
		case m.Kind == control.Left:
			j.tell(func() { j.leave(r) })
			return
		case m.Kind == control.Abort:
			j.tell(func() { j.aborted(r, m.Number, string(m.Body)) })
			return
		}
	}
}

func (j *job) servePMI(r *rank) {
	defer r.pmi.Close()
	var abort *pmi.AbortError
	conn := &noticed{ReadWriter: r.pmi, first: func() {
		j.tell(func() { j.replays.obstacle = "the ranks use PMI, which knows no replacements" })
	}}
	if err := j.pmi.Serve(conn); err == nil {
		j.tell(func() { j.leave(r) })
	} else if errors.As(err, &abort) {
		// The rank waits for no answer, but some wait for the socket to close.
		heard := make(chan struct{})
		j.tell(func() {
			j.aborted(r, abort.Code, "")
			close(heard)
		})
		<-heard
	}
}

// A noticed connection calls first when something is first read from it.
type noticed struct {
	io.ReadWriter
	first func()
}

func (c *noticed) Read(p []byte) (int, error) {
	n, err := c.ReadWriter.Read(p)
	if n > 0 && c.first != nil {
		c.first()
		c.first = nil
	}
	return n, err
}
