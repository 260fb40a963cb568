package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/pml"
)

// A Request is a nonblocking operation. It is a small value, and its copies
// are the same request. A bad argument to the operation is reported by Wait.
//
// A request is spent once a wait or a test has reported its completion. The
// zero Request is complete, with Source ProcNull; a spent one acts the same,
// and can never touch another operation.
type Request struct{ p pml.Request } // and nothing else: see unwrap

// failedRequest returns a complete request whose outcome is err, which may be nil.
func failedRequest(err error) Request { return Request{private.Failed(err)} }

// Wait returns the operation's outcome, and then its buffer is the caller's
// again. If ctx ends first, the operation is withdrawn and gives ctx's error,
// unless it had committed, in which case Wait lets it finish.
func (r Request) Wait(ctx context.Context) (Status, error) {
	s, err := r.p.Wait(ctx)
	return statusOf(s), err
}

// Test is Wait if the operation is complete, and otherwise reports false.
func (r Request) Test() (Status, bool, error) {
	s, done, err := r.p.Test()
	return statusOf(s), done, err
}

// Peek is Test that does not spend the request, which must still be waited on.
// Once it has reported true, the operation's buffer is the caller's again, and
// a receive rules out a checkpoint until it has been waited on.
func (r Request) Peek() (Status, bool, error) {
	s, done, err := private.Peek(r.p)
	return statusOf(s), done, err
}

// Free spends the request, and lets the operation go on with nobody to wait for
// it. [Runtime.Close] lingers for a freed send and reports it if it failed, and
// withdraws a freed receive. The request of an access to a window is left for the
// next flush to spend.
//
// Unless then is nil or the request is spent, then is called once with the
// outcome, and the buffer is the caller's again from that moment. It runs before
// this rank can learn of anything later, and the rank stands still meanwhile: it
// must be brief, and must not call this package.
//
// Free rules out [RecoverReplay], except for a send whose then is nil. A freed
// receive, collective, promise or request of [Runtime.Go] rules out a checkpoint
// while it is pending.
func (r Request) Free(then func(Status, error)) {
	if then == nil {
		private.FreeRequest(r.p, nil)
		return
	}
	private.FreeRequest(r.p, func(s pml.Status, err error) { then(statusOf(s), err) })
}

// Cancel asks for the operation to be withdrawn. It must still be waited on:
// the outcome is ErrCancelled if no part of the message was delivered or
// consumed, and is otherwise what it would have been.
func (r Request) Cancel() { r.p.Cancel() }

// Done returns a channel, for a select, that is closed once Wait would not
// block. The request must still be waited on. The first call may poll for up to
// 50 µs, so that a select is about as fast as Wait.
func (r Request) Done() <-chan struct{} { return r.p.Done() }
