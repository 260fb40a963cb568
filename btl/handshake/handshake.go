// Package handshake lets the two ends of a connection prove to each other that
// they hold a job's key, and agree on who they are, before anything else is read.
//
// Package btl/stream does this for its connections. A transport that makes its own
// gives [Dial] and an [Acceptor] the Key of its btl.Config, and answers each [Request].
//
// # The protocol
//
// It takes three messages, each of a fixed size:
//
//	acceptor → dialler   challenge   a fresh nonce
//	dialler → acceptor   hello       a fresh nonce, who calls whom, and a proof
//	acceptor → dialler   verdict     who answers, yes or no and why, and a proof
//
// A proof is an HMAC-SHA256 of all that came before it, under a label for its
// role, so none can be replayed or reflected. The dialler proves itself first,
// so a stranger who connects gets nothing to test guesses of the key against.
// Neither end reads a byte past the handshake, and both leave the connection
// without a deadline. What follows is neither encrypted nor authenticated, unless
// both ends go on to TLS with [Session.Client] and [Session.Server].
//
// # What it needs of a connection
//
// Only that bytes arrive in order, and that a deadline or Close ends a call that is
// blocked. The dialler sends the first bytes of its hello at once, so the acceptor
// need not see a connection until it has been written to. An acceptor that says no
// waits for the dialler to hang up, so Close need not deliver what was written.
package handshake

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

// The ways in which the other end can be the wrong one, for errors.Is.
var (
	ErrGarbage   = errors.New("the other end does not speak Railyard's protocol")
	ErrVersion   = errors.New("the other end has another wire version")
	ErrSecret    = errors.New("the other end has the wrong secret, or belongs to another job")
	ErrWrongPeer = errors.New("the wrong rank answered")
)

// An Identity names one end of a connection.
type Identity struct {
	// Rank is from 0 to 1<<31 - 1.
	Rank        int
	Incarnation uint32
	// Rail tells a rank's listeners apart, if it has several with one key.
	Rail uint32
}

func (id Identity) String() string {
	return fmt.Sprintf("rank %d (incarnation %d, rail %d)", id.Rank, id.Incarnation, id.Rail)
}

// A Hello is what a dialler says of itself.
type Hello struct {
	From, To Identity
	// Serial is for the caller, which may use it to order its connections.
	Serial uint64
}

// A Session is the outcome of a handshake that succeeded.
type Session struct {
	// Key is the same at both ends, and new for each connection.
	Key [32]byte
	// Serial is the number that the acceptor gave to [Request.Admit].
	Serial uint64
}

// A Refusal is the error of a dialler that proved itself and was turned away.
type Refusal struct {
	// Reason is cut to MaxReason bytes on its way.
	Reason string
	// Retry says that another attempt may soon succeed.
	Retry bool
}

func (r *Refusal) Error() string { return "refused: " + r.Reason }

// within runs the reads and writes of step on conn, and interrupts them when
// ctx ends.
func within(ctx context.Context, conn net.Conn, step func() error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("handshake: %w", context.Cause(ctx))
	}
	returned := make(chan struct{})
	defer close(returned)
	stop := context.AfterFunc(ctx, func() { interrupt(conn, returned) })
	err := step()
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("handshake: %w", err)
	}
	return nil
}

// deadlineGrace is how long a call may outlast its deadline before the connection
// counts as one that ignores deadlines.
const deadlineGrace = 100 * time.Millisecond

// interrupt ends a read or a write of conn: by a deadline, or failing that by Close.
func interrupt(conn net.Conn, returned <-chan struct{}) {
	if conn.SetDeadline(time.Unix(1, 0)) == nil {
		select {
		case <-returned:
			return
		case <-time.After(deadlineGrace):
		}
	}
	conn.Close()
}
