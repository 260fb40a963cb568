package bootstrap

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// A stay is a guest's side of a job that replaces ranks: one connection to the
// root, from Detect until either of them goes.
type stay struct {
	*rootSource
	conn    net.Conn
	notices *notices

	settled chan struct{} // closed once cards or failure is set
	failure error
	deaf    chan struct{} // closed when listen returns
	over    error         // set by then, if the job has ended
}

// beginStay returns once a root has given this process its incarnation.
func beginStay(ctx context.Context, s *rootSource) (Bootstrap, error) {
	ctx, release := bounded(ctx)
	defer release()
	var last error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		conn, err := s.reach(ctx)
		if err != nil {
			return nil, fmt.Errorf("the job could not start: %w", errors.Join(err, last))
		}
		last = s.knock(ctx, conn)
		if last == nil {
			w := newWatched(s.job, sched.Host())
			t := &stay{rootSource: s, conn: conn, notices: &w.notices, settled: make(chan struct{}), deaf: make(chan struct{})}
			w.source = t
			go t.listen()
			return w, nil
		}
		conn.Close()
		if errors.As(last, new(refusal)) {
			return nil, fmt.Errorf("the job could not start: %w", last)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done(): // which reach reports
		}
	}
}

// knock completes s.job. Unless its error is a refusal, the root is on its way out
// and another may follow.
func (s *rootSource) knock(ctx context.Context, conn net.Conn) error {
	keepAlive(conn)
	_ = conn.SetDeadline(time.Now().Add(attemptTimeout))
	awaited := context.AfterFunc(ctx, func() { conn.Close() })
	_, _ = conn.Write(control.Message{Kind: control.Knock, Number: s.job.Size}.Append(nil)) // the read reports an error
	m, err := control.Read(conn)
	switch {
	case !awaited():
		return errors.New("the last rank 0 was silent")
	case err != nil:
		return fmt.Errorf("the connection to the last rank 0 failed: %w", err)
	case m.Kind == control.Ended:
		return fmt.Errorf("the job of the last rank 0 had ended: %s", control.Reason(string(m.Body)))
	case m.Kind == control.Failed:
		return refusal(control.Reason(string(m.Body)))
	case m.Kind != control.Welcome || len(m.Body) == 0:
		return refusal("the answer of rank 0 is malformed")
	}
	s.job.Incarnation, s.job.Secret = m.Incarnation, m.Body
	return conn.SetDeadline(time.Time{})
}

// listen reads until the root's last word, and then hangs up.
func (t *stay) listen() {
	defer close(t.deaf)
	defer t.conn.Close()
	r := bufio.NewReader(t.conn)
	t.cards, t.failure = readCards(t.job.Size, r)
	close(t.settled)
	for last := t.failure != nil; !last; {
		m, err := control.Read(r)
		if err != nil {
			m = control.Message{Kind: control.Ended, Body: []byte("rank 0 has died or cannot be reached, so every rank must start again from the checkpoint")}
		}
		if m.Kind == control.Ended {
			t.over = unfinished(control.Reason(string(m.Body)))
		}
		t.notices.hear(t.job, m)
		last = m.Kind == control.Ended || m.Kind == control.Left && (m.Rank == 0 || m.Rank == t.job.Rank)
	}
}

// send leaves it to listen to notice a connection that has failed.
func (t *stay) send(m control.Message, timeout time.Duration) {
	_ = t.conn.SetWriteDeadline(time.Now().Add(timeout))
	if _, err := t.conn.Write(m.Append(nil)); err != nil {
		_ = t.conn.SetReadDeadline(time.Now().Add(partingTimeout))
	}
}

func (t *stay) exchange(ctx context.Context, card []byte) error {
	ctx, release := bounded(ctx)
	defer release()
	t.send(control.Message{Kind: control.Card, Body: card}, attemptTimeout)
	select {
	case <-t.settled:
	case <-ctx.Done():
		// Only the root knows who is missing, so a guest that gives up asks it.
		t.send(control.Message{Kind: control.GiveUp, Body: []byte(control.Reason(t.givingUp(ctx).Error()))}, partingTimeout)
		select {
		case <-t.settled:
		case <-time.After(partingTimeout):
			t.conn.Close()
			<-t.settled
		}
	}
	return t.explain(ctx, t.failure)
}

// abort waits for the root's answer, so that this rank's next process finds the job
// ended and does not take itself for a replacement.
func (t *stay) abort(code int, reason string) error {
	_ = t.part(context.Background(), control.Message{Kind: control.Abort, Number: code, Body: []byte(control.Reason(reason))})
	return nil
}

func (t *stay) leave(ctx context.Context) error {
	return t.part(ctx, control.Message{Kind: control.Left})
}

// part sends this rank's last word, and gives the root a moment to answer. Its error
// says that the job has ended.
func (t *stay) part(ctx context.Context, lastWord control.Message) error {
	t.send(lastWord, partingTimeout)
	ctx, cancel := context.WithTimeout(ctx, partingTimeout)
	defer cancel()
	select {
	case <-t.deaf:
		return t.over
	case <-ctx.Done():
		t.conn.Close()
		<-t.deaf
		return nil
	}
}
