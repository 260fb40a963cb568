package handshake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
)

// Dial shakes hands as the end that opened conn. If the acceptor proves itself
// and says no, the error holds a *Refusal. After any error the caller closes conn,
// which tells the acceptor that its answer has arrived.
func Dial(ctx context.Context, conn net.Conn, key [32]byte, hello Hello) (Session, error) {
	challenge, err := Await(ctx, conn)
	if err != nil {
		return Session{}, err
	}
	return challenge.Answer(ctx, key, hello)
}

// A Challenge is an acceptor's first message. Until the dialler answers it, the
// acceptor cannot admit the connection.
type Challenge struct {
	conn    net.Conn
	message []byte
}

// Await is the first half of [Dial], for a caller that must know from which
// moment its connection can be admitted.
func Await(ctx context.Context, conn net.Conn) (*Challenge, error) {
	c := &Challenge{conn: conn}
	err := within(ctx, conn, func() (err error) {
		// The acceptor writes first too, and a connection may have no buffer.
		var writeErr error
		written := make(chan struct{})
		go func() {
			defer close(written)
			_, writeErr = conn.Write(preamble())
		}()
		c.message, err = readOpening(conn, challengeSize)
		// An acceptor of another version needs our preamble to name the fault.
		if err != nil && !errors.Is(err, ErrVersion) {
			interrupt(conn, written)
		}
		<-written
		return cmp.Or(err, writeErr)
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Answer is the second half of [Dial].
func (c *Challenge) Answer(ctx context.Context, key [32]byte, hello Hello) (Session, error) {
	if !hello.From.valid() || !hello.To.valid() {
		return Session{}, fmt.Errorf("handshake: a rank is out of range: from %v to %v", hello.From, hello.To)
	}
	t := transcript{key: key, seen: c.message}
	message := make([]byte, verdictSize)
	err := within(ctx, c.conn, func() error {
		if _, err := c.conn.Write(t.sign(diallerLabel, hello.body())[preambleSize:]); err != nil {
			return err
		}
		if _, err := io.ReadFull(c.conn, message); err != nil {
			return err
		}
		if !t.verify(acceptorLabel, message) {
			return ErrSecret
		}
		return nil
	})
	if err != nil {
		return Session{}, err
	}
	v := parseVerdict(message)
	switch {
	case v.from != hello.To:
		return Session{}, fmt.Errorf("%w: %v instead of %v", ErrWrongPeer, v.from, hello.To)
	case v.outcome != admitted:
		return Session{}, &Refusal{Reason: v.reason, Retry: v.outcome == deferred}
	}
	return t.session(v.serial), nil
}
