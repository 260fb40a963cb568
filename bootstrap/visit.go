package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/railyard-mpi/railyard/btl/handshake"
	"github.com/railyard-mpi/railyard/internal/launch/control"
)

const (
	// The pause between attempts to reach the root doubles from the one to the other.
	firstPause, longestPause = 2 * time.Millisecond, 500 * time.Millisecond
	// attemptTimeout bounds each step of one attempt.
	attemptTimeout = 10 * time.Second
)

// visit is a guest's side of the fence: it takes its card to the root, and
// returns with all.
func (s *rootSource) visit(ctx context.Context, card []byte) ([][]byte, error) {
	conn, err := s.reach(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(partingTimeout)) })()
	if _, err := conn.Write(control.Message{Kind: control.Hello, Number: s.job.Size, Body: card}.Append(nil)); err != nil {
		return nil, fmt.Errorf("writing to rank 0 at %s: %w", s.address, err)
	}
	// Only the root knows who is missing, so a guest that gives up asks it.
	defer context.AfterFunc(ctx, func() {
		_, _ = conn.Write(control.Message{Kind: control.GiveUp, Body: []byte(control.Reason(s.givingUp(ctx).Error()))}.Append(nil))
	})()

	cards, err := readCards(s.job.Size, conn)
	return cards, s.explain(ctx, err)
}

// explain puts into words the outcome of a wait under ctx for the root's cards.
func (s *rootSource) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(refusal)):
		return explained{err.Error(), ctx.Err()}
	case ctx.Err() != nil:
		return fmt.Errorf("%w while rank 0 at %s was silent", s.givingUp(ctx), s.address)
	}
	return fmt.Errorf("the connection to rank 0 at %s failed: %w", s.address, err)
}

// excuse spends a moment on telling the root why this rank will not come.
func (s *rootSource) excuse(why error) {
	ctx, cancel := context.WithTimeout(s.active, partingTimeout)
	defer cancel()
	if conn, err := s.reach(ctx); err == nil {
		defer conn.Close()
		_, _ = conn.Write(control.Failure(why).Append(nil)) // fits the socket's empty buffer
	}
}

// reach connects to the root, which may not have started or have a name yet.
func (s *rootSource) reach(ctx context.Context) (net.Conn, error) {
	var last error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		conn, err := s.attempt(ctx)
		_, refused := errors.AsType[*handshake.Refusal](err)
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, handshake.ErrSecret):
			return nil, fmt.Errorf("rank 0 at %s: %w: give every rank the same %s", s.address, err, secretVariable)
		case refused, errors.Is(err, handshake.ErrVersion), errors.Is(err, handshake.ErrGarbage), errors.Is(err, handshake.ErrWrongPeer):
			return nil, fmt.Errorf("rank 0 at %s: %w", s.address, err)
		case last == nil || ctx.Err() == nil:
			last = err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("%w, with rank 0 missing at %s: %w", s.givingUp(ctx), s.address, last)
		}
	}
}

func (s *rootSource) attempt(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{Timeout: attemptTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", s.address)
	if err != nil {
		return nil, err
	}
	var secured net.Conn
	session, err := handshake.Dial(ctx, conn, s.key, handshake.Hello{From: handshake.Identity{Rank: s.job.Rank}, Serial: s.mark})
	if err == nil {
		secured, err = session.Client(ctx, conn)
	}
	if err != nil {
		conn.Close()
	}
	return secured, err
}
