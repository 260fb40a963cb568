package handshake

import (
	"context"
	"fmt"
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

// Refuse tells the dialler why it is turned away, if it still listens, and
// closes r.Conn.
func (r *Request) Refuse(ctx context.Context, why Refusal) {
	defer r.Conn.Close()
	v := verdict{from: r.To, outcome: refused, reason: why.Reason}
	if why.Retry {
		v.outcome = deferred
	}
	_ = within(ctx, r.Conn, func() error { return r.send(v) })
}

func (r *Request) send(v verdict) error {
	_, err := r.Conn.Write(r.transcript.sign(acceptorLabel, v.body()))
	return err
}
