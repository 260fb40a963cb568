package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// A Form says which of the three forms of a call the program has made. The zero Form is the blocking one.
type Form struct {
	request  *abi.Request // where the request's handle goes
	persists bool
}

// nonblocking returns the form of a call that starts a request, whose handle goes to out.
func nonblocking(out *abi.Request) Form { return Form{request: out} }

func (f Form) blocking() bool   { return f.request == nil }
func (f Form) persistent() bool { return f.persists }

// An operation is the work behind a request whose status tells nothing, such as a collective's.
type operation interface {
	// start begins it, at once or at each MPI_Start. The zero request means that it is complete.
	start() (mpi.Request, error)
	// finish follows each start that has succeeded, and turns the outcome of its request into that of
	// the operation. The wait or the test that first sees the outcome calls it.
	finish(err error) error
	// free is called once at the end, also if start has failed.
	free()
}

// steps is an operation made of functions, of which the last two may be nil.
type steps struct {
	onStart  func() (mpi.Request, error)
	onFinish func(error) error
	onFree   func()
}

func (s steps) start() (mpi.Request, error) { return s.onStart() }

func (s steps) finish(err error) error {
	if s.onFinish == nil {
		return err
	}
	return s.onFinish(err)
}

func (s steps) free() {
	if s.onFree != nil {
		s.onFree()
	}
}

// submit carries out a collective operation on c in any form. Its request can be neither cancelled
// nor freed while it is active.
func (l *Library) submit(form Form, c *Comm, op operation) error {
	if form.blocking() {
		return l.runOperation(op)
	}
	r, err := l.newRequest(c)
	if err != nil {
		op.free()
		return err
	}
	r.activity = &collectiveActivity{op: op}
	return l.launch(r, form)
}

func (l *Library) runOperation(op operation) error {
	defer op.free()
	pending, err := op.start()
	if err != nil {
		return err
	}
	_, err = pending.Wait(l.ctx)
	return op.finish(err)
}

// submitAccess starts an operation that involves no call of another rank's, such as an access to a
// window. Its errors go to the given handler, or to the default one if that is nil. Its request may
// be freed while it is active, and a flush may spend the one that start has returned.
func (l *Library) submitAccess(out *abi.Request, on *handling, op operation) error {
	r, err := l.newRequest(nil)
	if err != nil {
		op.free()
		return err
	}
	r.errors, r.activity = on, &accessActivity{collectiveActivity{op: op}, l.rt}
	return l.launch(r, nonblocking(out))
}

type collectiveActivity struct {
	op  operation
	err error
}

func (a *collectiveActivity) start() (mpi.Request, error)    { return a.op.start() }
func (a *collectiveActivity) finish(_ mpi.Status, err error) { a.err = a.op.finish(err) }

func (a *collectiveActivity) report(status *abi.Status) error {
	describeNothing(status)
	return a.err
}

func (*collectiveActivity) cancel(*Request) error {
	return fault.New(abi.ERR_REQUEST, "a collective cannot be cancelled")
}

func (*collectiveActivity) abandon(_ *Library, r *Request) error {
	return r.raise(fault.New(abi.ERR_REQUEST, "the request of a collective cannot be freed while it is active: wait for it"))
}

func (a *collectiveActivity) free() error {
	a.op.free()
	return nil
}

type accessActivity struct {
	collectiveActivity
	rt *mpi.Runtime
}

// start returns a promise, which nothing but its own wait can spend.
func (a *accessActivity) start() (mpi.Request, error) {
	pending, err := a.op.start()
	if err != nil || pending == (mpi.Request{}) {
		return mpi.Request{}, err
	}
	promise := promiseOf(a.rt, pending)
	pending.Free(nil)
	return promise, nil
}

// cancel fails to cancel, as MPI allows.
func (*accessActivity) cancel(*Request) error { return nil }

func (a *accessActivity) abandon(l *Library, r *Request) error {
	op, pending := a.op, r.pending
	go func() {
		defer op.free()
		_, err := pending.Wait(l.ctx)
		_ = op.finish(err) // nobody is left to tell
	}()
	a.op = steps{}
	return l.discard(r)
}
