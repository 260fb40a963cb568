package handshake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
)

// A Request comes from a dialler that has proved the key, and that wants this
// very acceptor. The dialler waits for one call of Admit or of Refuse.
type Request struct {
	Hello
	Conn net.Conn

	transcript transcript
}

// accept challenges the dialler of conn, on behalf of self. After an error the
// caller closes conn.
func accept(ctx context.Context, conn net.Conn, key [32]byte, self Identity) (*Request, error) {
	r := &Request{Conn: conn, transcript: transcript{key: key, seen: opening()}}
	err := within(ctx, conn, func() error {
		if _, err := conn.Write(r.transcript.seen); err != nil {
			return err
		}
		message, err := readOpening(conn, helloSize)
		if err != nil {
			return err
		}
		// The writes below only help the dialler to name the fault.
		if !r.transcript.verify(diallerLabel, message) {
			_, _ = conn.Write(make([]byte, verdictSize))
			return ErrSecret
		}
		r.Hello = parseHello(message)
		if !r.From.valid() {
			return fmt.Errorf("%w: it claims to be rank %d", ErrGarbage, r.From.Rank)
		}
		if r.To != self {
			_ = r.send(verdict{from: self})
			return fmt.Errorf("%w: %v wanted %v, but this is %v", ErrWrongPeer, r.From, r.To, self)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Admit ends the handshake with a yes. The dialler finds serial in its Session.
// After an error the caller closes r.Conn.
func (r *Request) Admit(ctx context.Context, serial uint64) (Session, error) {
	err := within(ctx, r.Conn, func() error {
		return r.send(verdict{from: r.To, serial: serial, outcome: admitted})
	})
	if err != nil {
		return Session{}, err
	}
	return r.transcript.session(serial), nil
}

// Refuse tells the dialler why it is turned away, waits for it to hang up, and
// closes r.Conn. It gives up after five seconds, or when ctx ends.
func (r *Request) Refuse(ctx context.Context, why Refusal) {
	defer r.Conn.Close()
	v := verdict{from: r.To, outcome: refused, reason: why.Reason}
	if why.Retry {
		v.outcome = deferred
	}
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	if within(ctx, r.Conn, func() error { return r.send(v) }) == nil {
		awaitHangUp(ctx, r.Conn)
	}
}

// awaitHangUp comes between an acceptor's last message and Close, which on some
// connections drops what the other end has not read. It reads at most a hello.
func awaitHangUp(ctx context.Context, conn net.Conn) {
	_ = within(ctx, conn, func() error {
		_, err := io.CopyN(io.Discard, conn, int64(helloSize))
		return err
	})
}

// answered reports whether accept, before it failed with err, wrote something from
// which the dialler can name the fault.
func answered(err error) bool {
	return errors.Is(err, ErrSecret) || errors.Is(err, ErrWrongPeer) || errors.Is(err, ErrVersion)
}

func (r *Request) send(v verdict) error {
	_, err := r.Conn.Write(r.transcript.sign(acceptorLabel, v.body()))
	return err
}
