package mpi

import (
	"context"

	"github.com/railyard-mpi/railyard/pml"
)

// A Promise is a request that the program completes itself, so that [WaitAny] and its kin can wait
// for work of its own among messages. It can also stand for several other requests. No goroutine
// runs for it. It is a small value that any goroutine may use, and the zero Promise is complete.
//
// A promise rules out [RecoverReplay], and a checkpoint until it has been waited on.
type Promise struct{ p pml.Request }

// NewPromise returns a promise that waits for [Promise.Complete].
func (rt *Runtime) NewPromise() Promise { return Promise{private.Promise(rt.engine)} }

// Request returns the promise as a request, which must be waited on like any other. To withdraw it
// ends the promise at once, and leaves the requests of [Promise.After] as they are.
func (p Promise) Request() Request { return Request(p) }

// After has the promise wait for r too, and fail as soon as r does. It does not spend r, which may
// be waited on or freed afterwards. It must come before Complete, and r must be of the same rank.
// Otherwise the promise fails with ErrInvalid.
func (p Promise) After(r Request) { private.After(p.p, r.p) }

// Complete has the promise succeed once the requests of [Promise.After] have. If err is not nil,
// the promise fails with that at once. Only the first call counts.
func (p Promise) Complete(err error) { private.Keep(p.p, err) }

// Go runs fn in a new goroutine, and returns a request whose outcome is fn's. That makes any series
// of blocking calls nonblocking. fn's context ends when the request is withdrawn or the runtime
// begins to close.
//
// It rules out [RecoverReplay], and a checkpoint until the request has been waited on.
func (rt *Runtime) Go(fn func(context.Context) error) Request {
	if fn == nil {
		return failedRequest(rt.world.invalid("Go", "the function is nil"))
	}
	rt.replay.forbid("the program calls Go")
	return rt.goAs("Go", fn)
}

// goAs is Go on behalf of a call of this package.
func (rt *Runtime) goAs(name string, fn func(context.Context) error) Request {
	return Request{private.GoAs(rt.engine, name, func(ctx context.Context) (pml.Status, error) {
		return pml.Status{Source: ProcNull, Tag: AnyTag}, fn(ctx)
	})}
}
