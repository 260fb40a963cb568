package bootstrap

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/btl/handshake"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// A hub is the root of a job that replaces ranks. It listens from Detect until it
// leaves, keeps a line to each guest, and tells its register what comes over them.
type hub struct {
	*rootSource
	register *register
	// stop returns once the listener is closed and every line has ended.
	stop func()
}

// openHub gives the job a secret of its own, so that a rank which is left over from
// an earlier root cannot pass for its successor.
func openHub(s *rootSource, tries int) Bootstrap {
	s.job.Secret = control.NewSecret()
	w := newWatched(s.job, sched.Host())
	h := &hub{rootSource: s, register: newRegister(s.job, tries, s.gathering, &w.notices), stop: func() {}}
	if s.listener != nil {
		h.stop = s.accept(h.host, func(err error) {
			h.register.do(func() { h.register.end(0, fmt.Sprintf("could not accept connections (%v)", err)) })
		})
	}
	w.source = h
	return w
}

func (h *hub) exchange(ctx context.Context, card []byte) error {
	ctx, release := bounded(ctx)
	defer release()
	r, g := h.register, h.gathering
	if err := h.checkDescriptors(); err != nil {
		r.do(func() { g.refuse(err) })
	}
	r.do(func() { g.arrive(0, h.job.Size, card, h.address) })
	defer h.watchForTwin(ctx, func(why error) { r.do(func() { g.refuse(why) }) })()
	select {
	case <-g.settled:
	case <-ctx.Done():
		r.do(func() { g.giveUp(h.givingUp(ctx)) })
	}
	h.cards = g.cards
	return g.failure
}

func (h *hub) abort(code int, reason string) error {
	h.register.do(func() { h.register.end(0, control.Aborted(code, reason)) })
	h.stop()
	return nil
}

func (h *hub) leave(context.Context) (err error) {
	h.register.do(func() { err = h.register.leave() })
	h.stop()
	return err
}

// host serves one process that has proved the secret, until it hangs up.
func (h *hub) host(ctx context.Context, request *handshake.Request) {
	defer request.Conn.Close()
	r, over := h.register, false
	r.do(func() { over = r.over != nil })
	if over && request.From.Rank == 0 {
		request.Refuse(ctx, handshake.Refusal{Reason: "this rank 0 is making way for the next"})
		return
	}
	conn, err := admit(ctx, request)
	if err != nil {
		return
	}
	keepAlive(request.Conn)
	_ = conn.SetDeadline(time.Now().Add(attemptTimeout))
	awaited := context.AfterFunc(ctx, func() { conn.Close() })
	m, err := control.Read(conn)
	if !awaited() || err != nil {
		return
	}
	_ = conn.SetDeadline(time.Time{})

	l := &line{conn: conn, outbox: control.NewOutbox(), rank: request.From.Rank, origin: conn.RemoteAddr().String()}
	var writing sync.WaitGroup
	writing.Go(func() { l.outbox.Deliver(conn) })
	r.do(func() { r.enter(l, m) })
	for m, err = control.Read(conn); err == nil; m, err = control.Read(conn) {
		r.do(func() { r.hear(l, m) })
	}
	r.do(func() { r.hangUp(l) })
	l.outbox.Close()
	conn.Close()
	writing.Wait()
}

// A line is the root's connection to one process.
type line struct {
	conn   net.Conn
	outbox *control.Outbox
	rank   int
	origin string

	// These belong to the register.
	incarnation uint32
	carded      bool
}

// dismiss sends a guest the message after which it hangs up, and gives it a moment
// to do so. If the root hung up first, a reset could destroy the message.
func (l *line) dismiss(lastWord []byte) {
	l.outbox.Send(lastWord)
	_ = l.conn.SetDeadline(time.Now().Add(partingTimeout))
}
