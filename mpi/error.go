package mpi

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/pml"
)

// An Error tells which operation failed, on which rank, and with which peer
// and tag. Test for its cause with errors.Is.
//
// Its Op is the name of the function or method that the program called, such as
// "Send" or "Close". A wait passes on the error of its request, which names the call
// that started it. Once a message or an access is under way, that is the call of
// package pml which carries it, such as "Isend" for [Issend]. A collective keeps its
// own name, such as "Iallreduce", or "AllreduceInit" for each start of a persistent one.
type Error = pml.Error

// The causes of an [Error]. An ended context gives the context's own error.
var (
	// ErrInvalid is a bad argument or setting. Nothing was sent or received.
	ErrInvalid = pml.ErrInvalid
	// ErrTruncated is a message longer than the receive's buffer, or bytes that are
	// not a whole number of its elements. The buffer holds those that fit. The message
	// is consumed, and the sender is not affected.
	ErrTruncated = pml.ErrTruncated
	// ErrType is a receive whose element type differs in layout from the
	// send's. The message is consumed, and the sender is not affected.
	ErrType = pml.ErrType
	// ErrUnreachable means that no transport in use reaches the peer.
	ErrUnreachable = pml.ErrUnreachable
	// ErrPeerFailed means that a peer has died. Whether a message to it was
	// delivered is unknown.
	ErrPeerFailed = pml.ErrPeerFailed
	// ErrPeerClosed means that the peer has left the job in good order.
	ErrPeerClosed = pml.ErrPeerClosed
	// ErrRevoked means that the communicator has been revoked.
	ErrRevoked = pml.ErrRevoked
	// ErrClosed means that this rank's runtime has been closed or aborted.
	ErrClosed = pml.ErrClosed
	// ErrGivenUp comes with ErrClosed if the other ranks have given this one up, as they
	// do when it has been stopped or cut off for the peer timeout.
	ErrGivenUp = pml.ErrGivenUp
	// ErrCancelled is the outcome of a request that [Request.Cancel] withdrew.
	ErrCancelled = pml.ErrCancelled
	// ErrUnfinished is how [Runtime.Close] reports requests never waited on
	// and messages never received.
	ErrUnfinished = pml.ErrUnfinished
	// ErrMismatch is in that report if the ranks have not made the same collective
	// calls, and then fails [Main] and [RunLocal]. It is an ErrInvalid.
	ErrMismatch = pml.ErrMismatch
	// ErrSent is in the error of a [Sendrecv] whose send succeeded. To try again,
	// only receive.
	ErrSent = pml.ErrSent
	// ErrReceived is in the error of a [Sendrecv] whose receive succeeded, so that
	// its status and buffer hold the message. To try again, only send.
	ErrReceived = pml.ErrReceived
	// ErrBufferFull means that a buffered send found no room, and sent nothing.
	ErrBufferFull = errors.New("the send buffer is full")
)

// errorf gives err the context of an operation on c, which may be nil.
func (c *Comm) errorf(op string, peer, tag int, err error) error {
	return &Error{Op: op, Rank: c.Rank(), Peer: peer, Tag: tag, Err: err}
}

// renamed reports the error of a step, which may be nil, as that of the whole call.
func renamed(err error, op string) error {
	if err == nil { // so that success costs no call
		return nil
	}
	return withOp(err, op)
}

func withOp(err error, op string) error {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	whole := *e
	whole.Op = op
	return &whole
}

// invalid reports a bad argument to an operation that has no peer.
func (c *Comm) invalid(op, format string, args ...any) error {
	return c.errorf(op, Undefined, Undefined, invalidf(format, args...))
}

// invalidf returns an error that wraps ErrInvalid.
func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}
