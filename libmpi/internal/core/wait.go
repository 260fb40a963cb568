package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
)

// started returns the request of a handle, or nil if that is null or inactive.
func (l *Library) started(h abi.Request) (*Request, error) {
	if h == abi.REQUEST_NULL {
		return nil, nil
	}
	r, err := l.lookupRequest(h)
	if err != nil || r.state == inactive {
		return nil, err
	}
	return r, nil
}

// Wait is MPI_Wait.
func (l *Library) Wait(h *abi.Request, status *abi.Status) error {
	r, err := l.started(*h)
	if r == nil {
		describeNoRequest(status)
		return err
	}
	r.prepare()
	for r.state == active {
		r.observe(r.pending.Wait(l.ctx))
	}
	return l.complete(r, h, status)
}

// Test is MPI_Test.
func (l *Library) Test(h *abi.Request, flag abi.Int, status *abi.Status) error {
	r, err := l.started(*h)
	if r == nil {
		flag.SetBool(err == nil)
		describeNoRequest(status)
		return err
	}
	r.poll()
	flag.SetBool(r.state == finished)
	if r.state == active {
		return nil
	}
	return l.complete(r, h, status)
}

// RequestGetStatus is MPI_Request_get_status.
func (l *Library) RequestGetStatus(h abi.Request, flag abi.Int, status *abi.Status) error {
	r, err := l.started(h)
	if r == nil {
		flag.SetBool(err == nil)
		describeNoRequest(status)
		return err
	}
	state := r.look()
	flag.SetBool(state == finished)
	if state == active {
		return nil
	}
	return r.report(status)
}

// poll makes progress, and observes the request if it is complete.
func (r *Request) poll() {
	r.prepare()
	if r.state != active {
		return
	}
	if status, done, err := r.pending.Test(); done {
		r.observe(status, err)
	}
}

// look is poll for a call that completes nothing, and returns the request's state. One that another
// thread is looking at counts as active, since its finish may be running the program's code.
func (r *Request) look() requestState {
	if !r.looking.TryLock() {
		return active
	}
	defer r.looking.Unlock()
	r.poll()
	return r.state
}
