package core

import (
	"sync"
	"unsafe"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// A generalized is the activity of a generalized request, which the program completes itself.
type generalized struct {
	// These call the program's three functions, and return their codes.
	onQuery  func(*abi.Status) int
	onFree   func() int
	onCancel func(complete bool) int
	// given is kept for Fortran, which says only afterwards that the functions are its own.
	given generalizedFunctions

	promise mpi.Promise
	err     error

	mu sync.Mutex
	// The request is discarded by whichever of MPI_Grequest_complete and MPI_Request_free comes last.
	completed, abandoned bool
}

type generalizedFunctions struct {
	query, free, cancel abi.Func
	state               abi.Addr
}

// GrequestStart is MPI_Grequest_start.
func (l *Library) GrequestStart(query, free, cancel abi.Func, state abi.Addr, out *abi.Request) error {
	if query.Addr == 0 || free.Addr == 0 || cancel.Addr == 0 {
		return abi.Null("one of the three functions")
	}
	r, err := l.newRequest(nil)
	if err != nil {
		return err
	}
	r.activity = &generalized{
		onQuery: func(status *abi.Status) int {
			return l.program.Call(query, uintptr(state), uintptr(unsafe.Pointer(status)))
		},
		onFree: func() int { return l.program.Call(free, uintptr(state)) },
		onCancel: func(complete bool) int {
			if complete {
				return l.program.Call(cancel, uintptr(state), 1)
			}
			return l.program.Call(cancel, uintptr(state), 0)
		},
		given:   generalizedFunctions{query, free, cancel, state},
		promise: l.rt.NewPromise(),
	}
	return l.launch(r, nonblocking(out))
}

func (l *Library) lookupGeneralized(h abi.Request) (*Request, *generalized, error) {
	r, err := l.lookupRequest(h)
	if err != nil {
		return nil, nil, err
	}
	g, ok := r.activity.(*generalized)
	if !ok {
		return nil, nil, r.raise(fault.New(abi.ERR_REQUEST, "the request is not from MPI_Grequest_start"))
	}
	return r, g, nil
}

// GrequestComplete is MPI_Grequest_complete.
func (l *Library) GrequestComplete(h abi.Request) error {
	r, g, err := l.lookupGeneralized(h)
	if err != nil {
		return err
	}
	g.mu.Lock()
	again, abandoned := g.completed, g.abandoned
	g.completed = true
	g.mu.Unlock()
	if again {
		return fault.New(abi.ERR_REQUEST, "the request has been completed already")
	}
	g.promise.Complete(nil)
	if abandoned {
		return l.discard(r)
	}
	return nil
}

func (g *generalized) start() (mpi.Request, error)    { return g.promise.Request(), nil }
func (g *generalized) finish(_ mpi.Status, err error) { g.err = err }
func (g *generalized) free() error                    { return programError(g.onFree()) }

// report gives the program's function a status even if the call has none, and keeps MPI_ERROR.
func (g *generalized) report(status *abi.Status) error {
	if g.err != nil {
		return g.err
	}
	var filled abi.Status
	describeNothing(&filled)
	code := g.onQuery(&filled)
	if status != nil {
		filled.Error = status.Error
		*status = filled
	}
	return programError(code)
}

func (g *generalized) cancel(*Request) error {
	g.mu.Lock()
	complete := g.completed
	g.mu.Unlock()
	return programError(g.onCancel(complete))
}

func (g *generalized) abandon(l *Library, r *Request) error {
	g.promise.Request().Free(nil)
	g.mu.Lock()
	complete, again := g.completed, g.abandoned
	g.abandoned = true
	g.mu.Unlock()
	switch {
	case again:
		return fault.New(abi.ERR_REQUEST, "the request has been freed already")
	case complete:
		return l.discard(r)
	}
	return nil
}
