package core

import (
	"errors"
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/handle"
	"github.com/railyard-mpi/railyard/mpi"
)

// A Request is a nonblocking or persistent operation. Whatever that is, one request of package mpi
// stands for it, so a wait for any mixture of them is one wait there.
//
// It has no lock for its waits, since MPI lets only one thread at a time complete a request. Another
// may cancel it meanwhile, for which it only reads what a start has written.
type Request struct {
	handle abi.Request
	// looking is held by MPI_Request_get_status and its kin, which many threads may call at once.
	looking sync.Mutex
	requestUse
}

// requestUse is the part of a Request that is cleared when it is freed.
type requestUse struct {
	state      requestState
	persistent bool
	activity   activity
	pending    mpi.Request // of the latest start
	errors     *handling   // nil stands for the default handler
	comm       *Comm       // held, unless it is nil

	// The commonest activities are kept here, and need no memory of their own.
	send    send
	receive receive
}

// A request that is not persistent goes from spare to active and finished, and then is spare again.
// A persistent one is inactive before each start.
type requestState uint8

const (
	spare    requestState = iota // its handle is not the program's
	inactive                     // it is persistent, and waits for MPI_Start
	active
	stalled  // it is a receive from any source that a death holds up, and is active again at its next wait
	finished // its outcome is known, and has yet to be reported by a wait or a test
)

// An activity is what one kind of request does at each step of its life.
type activity interface {
	// start begins the operation. The zero request means that it is complete.
	start() (mpi.Request, error)
	// finish takes the outcome of that request, once.
	finish(mpi.Status, error)
	// report then describes the outcome, any number of times. The status may be nil.
	report(*abi.Status) error
	// cancel is MPI_Cancel for a request that is active or finished.
	cancel(*Request) error
	// abandon is MPI_Request_free for an active request. Unless it fails, it sees to it that the
	// request is discarded, now or later.
	abandon(*Library, *Request) error
	// free is called once, when the request is discarded.
	free() error
}

// requests has the requests of a library. One that has been freed keeps its slot in the table for
// its next use, so that a nonblocking call allocates nothing.
type requests struct {
	table *handle.Table[abi.Request, Request]
	sets  sync.Pool // of *requestSet

	mu     sync.Mutex
	spares []*Request
}

func (rs *requests) init() {
	rs.table = handle.NewTable[abi.Request, Request](handle.Request)
	rs.sets.New = func() any { return new(requestSet) }
}

// newRequest returns a spare request that belongs to c, unless that is nil. The caller gives it its
// activity, and launches it.
func (l *Library) newRequest(c *Comm) (*Request, error) {
	r, err := l.requests.take()
	if err == nil && c != nil {
		c.hold()
		r.comm, r.errors = c, &c.errors
	}
	return r, err
}

func (rs *requests) take() (r *Request, err error) {
	rs.mu.Lock()
	if last := len(rs.spares) - 1; last >= 0 {
		r, rs.spares = rs.spares[last], rs.spares[:last]
	}
	rs.mu.Unlock()
	if r == nil {
		r = new(Request)
		r.handle, err = rs.table.Add(r)
	}
	return r, err
}

// launch gives the program a new request, which it starts unless the form is persistent.
func (l *Library) launch(r *Request, form Form) error {
	r.state, r.persistent = inactive, form.persists
	if !r.persistent {
		if err := r.start(); err != nil {
			return errors.Join(err, l.discard(r))
		}
	}
	*form.request = r.handle
	return nil
}

// discard ends a request and its handle.
func (l *Library) discard(r *Request) error {
	rs := &l.requests
	r.handle = rs.table.Renew(r.handle)
	err := r.raise(r.activity.free())
	if r.comm != nil {
		r.comm.release()
	}
	r.requestUse = requestUse{}
	rs.mu.Lock()
	rs.spares = append(rs.spares, r)
	rs.mu.Unlock()
	return err
}

func (l *Library) lookupRequest(h abi.Request) (*Request, error) {
	r := l.requests.table.Get(h)
	switch {
	case r != nil && r.state != spare:
		return r, nil
	case h == abi.REQUEST_NULL:
		return nil, fault.New(abi.ERR_REQUEST, "the request is MPI_REQUEST_NULL")
	}
	return nil, fault.New(abi.ERR_REQUEST, "%#x is no request, or has been completed or freed", h)
}

// raise returns err, which may be nil, as an error for the request's handler.
func (r *Request) raise(err error) error {
	if err == nil || r.errors == nil {
		return err
	}
	return r.errors.snapshot().raise(err)
}

// snapshot returns a copy that is still good if the object goes with its last request.
func (h *handling) snapshot() *handling {
	now := &handling{object: h.object}
	now.handler.Store(h.handler.Load())
	return now
}

func (r *Request) start() (err error) {
	r.pending, err = r.activity.start()
	if err == nil {
		r.state = active
	}
	return err
}

// prepare comes before each wait or test of a request that has been started.
func (r *Request) prepare() {
	switch {
	case r.state == active && r.pending == (mpi.Request{}):
		r.observe(mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}, nil)
	case r.state == stalled:
		r.receive.resume(r)
	}
}

// observe takes the outcome of the pending request, which has been spent. It may leave the request
// active, with another one pending.
func (r *Request) observe(status mpi.Status, err error) {
	if r.receive.interruptedBy(status, err) {
		r.receive.resume(r)
		return
	}
	if x, ok := r.activity.(*exchange); ok {
		if rest, remains := x.remainder(err); remains {
			r.pending = rest
			return
		}
	}
	r.activity.finish(status, err)
	r.state = finished
}

// report describes a request that is no longer active, and leaves it as it is.
func (r *Request) report(status *abi.Status) error { return r.raise(r.activity.report(status)) }

// complete reports a request that is no longer active, and ends it unless it is stalled. Its handle
// is at h in the program's memory.
func (l *Library) complete(r *Request, h *abi.Request, status *abi.Status) error {
	err := r.report(status)
	switch {
	case r.state == stalled:
		return err
	case r.persistent:
		r.state = inactive
		return err
	}
	*h = abi.REQUEST_NULL
	if last := l.discard(r); err == nil {
		err = last
	}
	return err
}

// Start is MPI_Start.
func (l *Library) Start(h *abi.Request) error {
	r, err := l.startable(*h)
	if err != nil {
		return err
	}
	return r.raise(r.start())
}

// Startall is MPI_Startall.
func (l *Library) Startall(count int, array abi.Array[abi.Request]) error {
	handles, err := array.Slice(count)
	if err != nil {
		return err
	}
	for _, h := range handles {
		if _, err := l.startable(h); err != nil {
			return err
		}
	}
	for i := range handles {
		if err := l.Start(&handles[i]); err != nil {
			return err
		}
	}
	return nil
}

func (l *Library) startable(h abi.Request) (*Request, error) {
	r, err := l.lookupRequest(h)
	switch {
	case err != nil:
		return nil, err
	case !r.persistent:
		return nil, r.raise(fault.New(abi.ERR_REQUEST, "the request is not persistent"))
	case r.state != inactive:
		return nil, r.raise(fault.New(abi.ERR_REQUEST, "the request is active: wait for it first"))
	}
	return r, nil
}

// Cancel is MPI_Cancel.
func (l *Library) Cancel(h *abi.Request) error {
	r, err := l.lookupRequest(*h)
	if err != nil || r.state == inactive {
		return err
	}
	// Once it has been cancelled, another thread may complete it.
	on := r.errors
	err = r.activity.cancel(r)
	if on == nil {
		return err
	}
	return on.raise(err)
}

// RequestFree is MPI_Request_free.
func (l *Library) RequestFree(h *abi.Request) error {
	r, err := l.lookupRequest(*h)
	if err != nil {
		return err
	}
	r.prepare()
	if r.state != active {
		*h = abi.REQUEST_NULL
		return l.discard(r)
	}
	err = r.activity.abandon(l, r)
	if err == nil {
		*h = abi.REQUEST_NULL
	}
	return err
}
