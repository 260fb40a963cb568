package pml

import (
	"errors"
	"fmt"
	"strings"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
)

// The causes of failure, for errors.Is.
var (
	// ErrInvalid is a bad argument or a misuse. Nothing was done.
	ErrInvalid = errs.ErrInvalid
	// ErrTruncated is a message that is longer than its receive, or ends in the middle
	// of an element. It has been consumed, and the buffer holds its first part.
	ErrTruncated = errors.New("message truncated")
	// ErrType is a message whose elements differ in layout from its receive's.
	// It has been consumed, and nothing was stored.
	ErrType = errs.ErrType
	// ErrUnreachable means that no rail has ever reached the peer.
	ErrUnreachable = errs.ErrUnreachable
	// ErrPeerFailed means that a peer has died or been given up, for good.
	ErrPeerFailed = errs.ErrPeerFailed
	// ErrPeerClosed means that the peer has left in good order.
	ErrPeerClosed = errs.ErrPeerClosed
	// ErrRevoked means that a member has revoked the communicator.
	ErrRevoked = errors.New("communicator revoked")
	// ErrClosed means that this rank has closed.
	ErrClosed = errs.ErrClosed
	// ErrGivenUp comes with ErrClosed if the other ranks have given this one up.
	ErrGivenUp = errs.ErrGivenUp
	// ErrCancelled means that Request.Cancel withdrew the operation.
	ErrCancelled = errs.ErrCancelled
	// ErrDetached is an access to a region that its rank has detached, or has never attached.
	ErrDetached = errs.ErrDetached
	// ErrUnfinished is Close's report of requests that were never waited on,
	// and of messages that were never received.
	ErrUnfinished = errors.New("unfinished communication")
	// ErrMismatch is in that report if the ranks have not made the same collective calls.
	// It is an ErrInvalid.
	ErrMismatch error = mismatch{}
	// ErrSent is in the error of a Sendrecv whose send succeeded, and ErrReceived in
	// that of one whose receive did.
	ErrSent     = errors.New("the outgoing message was sent")
	ErrReceived = errors.New("the incoming message was received")
)

type mismatch struct{}

func (mismatch) Error() string { return "a collective did not match" }
func (mismatch) Unwrap() error { return ErrInvalid }

// An Error is the failure of one operation.
type Error struct {
	// Op is the name of the call that started the operation, as in "Isend". For a one-sided
	// access it is the name of its Action.
	Op string
	// Rank is the caller's rank in the communicator. It, Peer and Tag are
	// Undefined where they do not apply.
	Rank, Peer, Tag int
	Err             error

	half error // ErrSent, ErrReceived or nil
}

func (e *Error) Error() string {
	var b strings.Builder
	if e.Rank != Undefined {
		fmt.Fprintf(&b, "rank %d: ", e.Rank)
	}
	b.WriteString(e.Op)
	var details []string
	if e.Peer != Undefined {
		details = append(details, "peer "+number(e.Peer))
	}
	if e.Tag != Undefined {
		details = append(details, "tag "+number(e.Tag))
	}
	if len(details) > 0 {
		fmt.Fprintf(&b, " (%s)", strings.Join(details, ", "))
	}
	fmt.Fprintf(&b, ": %v", e.Err)
	if e.half != nil {
		fmt.Fprintf(&b, ", but %v", e.half)
	}
	return b.String()
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// Is reports whether target is the half of a Sendrecv that succeeded.
func (e *Error) Is(target error) bool { return e.half != nil && target == e.half }

// number writes a rank or a tag.
func number(n int) string {
	switch n {
	case AnySource, AnyTag:
		return "any"
	case ProcNull:
		return "null"
	}
	return fmt.Sprint(n)
}
