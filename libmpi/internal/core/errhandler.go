package core

import (
	"sync"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/attribute"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/handle"
)

// An Errhandler is what follows an error. One of the program's lasts until the program has freed
// each handle to it, and no object has it.
type Errhandler struct {
	handle abi.Errhandler

	// The rest are zero if the handle is predefined.
	object     attribute.Object // what it is for
	function   abi.Func
	byValue    bool // the function takes its arguments by value, and then the state
	state      abi.Addr
	destructor abi.Func // it gets the state when the handler goes

	// These are guarded by the lock of errhandlers.
	handles, objects int
}

type errhandlers struct {
	table      *handle.Table[abi.Errhandler, Errhandler]
	predefined map[abi.Errhandler]*Errhandler
	mu         sync.Mutex
}

func (es *errhandlers) init() {
	es.table = handle.NewTable[abi.Errhandler, Errhandler](handle.Errhandler)
	es.predefined = make(map[abi.Errhandler]*Errhandler)
	// The last is that of MPICH's C++ binding, which throws when a call returns an error.
	for _, h := range []abi.Errhandler{abi.ERRORS_ARE_FATAL, abi.ERRORS_ABORT, abi.ERRORS_RETURN, abi.MPIR_ERRORS_THROW_EXCEPTIONS} {
		es.predefined[h] = &Errhandler{handle: h}
	}
}

// isProgramsOwn reports whether e, which may be nil, calls a function of the program's.
func (e *Errhandler) isProgramsOwn() bool { return e != nil && e.function.Addr != 0 }

// A handling is the part of a communicator or a window that deals with its errors.
type handling struct {
	object  abi.Addr                   // the handle that the program's function gets
	handler atomic.Pointer[Errhandler] // nil stands for MPI_ERRORS_ARE_FATAL
}

// defaultHandler returns the handling of errors that concern no object, or nil if MPI is not running.
// MPI 4 gives them to MPI_COMM_SELF, and programs written before it expect MPI_COMM_WORLD.
func (l *Library) defaultHandler() *handling {
	switch {
	case l.phase.Load() != running:
		return nil
	case l.comms.self.errors.handler.Load() != nil:
		return &l.comms.self.errors
	}
	return &l.comms.world.errors
}

func (l *Library) lookupErrhandler(h abi.Errhandler) (*Errhandler, error) {
	if e := l.errhandlers.predefined[h]; e != nil {
		return e, nil
	}
	if e := l.errhandlers.table.Get(h); e != nil {
		return e, nil
	}
	return nil, fault.New(abi.ERR_ERRHANDLER, "%#x is no error handler, or has been freed", h)
}

func (e *Errhandler) checkFor(object attribute.Object) error {
	if e.isProgramsOwn() && e.object != object {
		return fault.New(abi.ERR_ERRHANDLER, "the error handler is for a %s, and not for a %s", e.object, object)
	}
	return nil
}

func (l *Library) createErrhandler(e *Errhandler, out *abi.Errhandler) (err error) {
	if e.function.Addr == 0 {
		return abi.Null("the handler's function")
	}
	e.handles = 1
	e.handle, err = l.errhandlers.table.Add(e)
	if err == nil {
		*out = e.handle
	}
	return err
}

// replaceErrhandler gives an object the handler that choose returns. That is called with the lock
// held, so that the handler cannot go meanwhile.
func (l *Library) replaceErrhandler(h *handling, choose func() *Errhandler) {
	l.errhandlers.mu.Lock()
	e := choose()
	if e != nil {
		e.objects++
	}
	old := h.handler.Swap(e)
	if old != nil {
		old.objects--
	}
	l.unlockErrhandlers(old)
}

// unlockErrhandlers unlocks, and destroys e if nothing refers to it any more.
func (l *Library) unlockErrhandlers(e *Errhandler) {
	gone := e.isProgramsOwn() && e.handles == 0 && e.objects == 0 && l.errhandlers.table.Remove(e.handle) != nil
	l.errhandlers.mu.Unlock()
	if gone && e.destructor.Addr != 0 {
		l.program.Call(e.destructor, uintptr(e.state))
	}
}

// inheritErrhandler gives a new object the handler of its parent.
func (l *Library) inheritErrhandler(child, parent *handling) {
	l.replaceErrhandler(child, parent.handler.Load)
}

// clearErrhandler lets go of the handler of an object that goes. A predefined one stays, for an error
// that the object's last request has yet to report.
func (l *Library) clearErrhandler(h *handling) {
	if h.handler.Load().isProgramsOwn() {
		l.replaceErrhandler(h, func() *Errhandler { return nil })
	}
}

func (l *Library) setErrhandler(h *handling, object attribute.Object, e *Errhandler) error {
	if err := e.checkFor(object); err != nil {
		return err
	}
	l.replaceErrhandler(h, func() *Errhandler { return e })
	return nil
}

// getErrhandler returns a handle that the program is to free.
func (l *Library) getErrhandler(h *handling) abi.Errhandler {
	l.errhandlers.mu.Lock()
	defer l.errhandlers.mu.Unlock()
	e := h.handler.Load()
	if e == nil {
		return abi.ERRORS_ARE_FATAL
	}
	e.handles++
	return e.handle
}

// callErrhandler returns the error that has the dispatch give a code to a handler, and then succeed.
func (l *Library) callErrhandler(h *handling, code int) error {
	class, text, err := l.codes.Describe(code)
	if err != nil || class > abi.ERR_LASTCODE {
		class = abi.ERR_OTHER // the class becomes the exit code, if the handler is fatal
	}
	return &raised{error: fault.New(class, "the program has raised the error %d, %q", code, text), on: h, code: code, succeed: true}
}

// ErrhandlerFree is MPI_Errhandler_free.
func (l *Library) ErrhandlerFree(h *abi.Errhandler) error {
	e, err := l.lookupErrhandler(*h)
	if err != nil {
		return err
	}
	l.errhandlers.mu.Lock()
	if e.isProgramsOwn() && e.handles == 0 {
		l.errhandlers.mu.Unlock()
		return fault.New(abi.ERR_ERRHANDLER, "the error handler %#x has been freed already", *h)
	}
	e.handles--
	*h = abi.ERRHANDLER_NULL
	l.unlockErrhandlers(e)
	return nil
}

// CommCreateErrhandler is MPI_Comm_create_errhandler.
func (l *Library) CommCreateErrhandler(f abi.Func, out *abi.Errhandler) error {
	return l.createErrhandler(&Errhandler{object: attribute.Comm, function: f}, out)
}

// CommCreateErrhandlerX is MPIX_Comm_create_errhandler_x.
func (l *Library) CommCreateErrhandlerX(f, destructor abi.Func, state abi.Addr, out *abi.Errhandler) error {
	return l.createErrhandler(&Errhandler{object: attribute.Comm, function: f, byValue: true, state: state, destructor: destructor}, out)
}

// CommSetErrhandler is MPI_Comm_set_errhandler.
func (l *Library) CommSetErrhandler(c *Comm, e *Errhandler) error {
	return l.setErrhandler(&c.errors, attribute.Comm, e)
}

// CommGetErrhandler is MPI_Comm_get_errhandler.
func (l *Library) CommGetErrhandler(c *Comm, out *abi.Errhandler) error {
	*out = l.getErrhandler(&c.errors)
	return nil
}

// CommCallErrhandler is MPI_Comm_call_errhandler.
func (l *Library) CommCallErrhandler(c *Comm, code int) error {
	return l.callErrhandler(&c.errors, code)
}

// WinCreateErrhandler is MPI_Win_create_errhandler.
func (l *Library) WinCreateErrhandler(f abi.Func, out *abi.Errhandler) error {
	return l.createErrhandler(&Errhandler{object: attribute.Win, function: f}, out)
}

// WinCreateErrhandlerX is MPIX_Win_create_errhandler_x.
func (l *Library) WinCreateErrhandlerX(f, destructor abi.Func, state abi.Addr, out *abi.Errhandler) error {
	return l.createErrhandler(&Errhandler{object: attribute.Win, function: f, byValue: true, state: state, destructor: destructor}, out)
}

// WinSetErrhandler is MPI_Win_set_errhandler.
func (l *Library) WinSetErrhandler(w *Win, e *Errhandler) error {
	return l.setErrhandler(&w.errors, attribute.Win, e)
}

// WinGetErrhandler is MPI_Win_get_errhandler.
func (l *Library) WinGetErrhandler(w *Win, out *abi.Errhandler) error {
	*out = l.getErrhandler(&w.errors)
	return nil
}

// WinCallErrhandler is MPI_Win_call_errhandler.
func (l *Library) WinCallErrhandler(w *Win, code int) error { return l.callErrhandler(&w.errors, code) }
