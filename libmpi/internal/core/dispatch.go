package core

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// A call is an entry of the generated table.
type call struct {
	name    string
	serve   func(*Library, *abi.Args) error // nil if the call is absent
	anytime bool                            // it works before MPI_Init and after MPI_Finalize
	on      subject                         // whose handler hears of its errors
	object  int                             // the argument that names it
}

type subject uint8

const (
	onDefault subject = iota
	onComm
	onWin
	onCommPointer
	onWinPointer
	onFile    // MPI has the error returned, unless the file has a handler
	onNothing // MPI has the error returned, whatever handlers are set
)

// Serve carries out a call, and leaves its outcome in its frame.
func (l *Library) Serve(f *abi.Frame) {
	c := &calls[f.Call]
	if err := l.try(c, &f.Args); err != nil {
		l.raise(c, f, err)
	}
}

func (l *Library) try(c *call, args *abi.Args) (err error) {
	switch {
	case c.serve == nil:
		return fault.New(abi.ERR_UNSUPPORTED_OPERATION, "Railyard's MPI library does not have this call")
	case l.phase.Load() != running && !c.anytime:
		return l.notRunning()
	}
	defer func() {
		if value := recover(); value != nil {
			err = fault.New(abi.ERR_INTERN, "%v\n%s", value, debug.Stack())
		}
	}()
	return c.serve(l, args)
}

// A raised is an error that says whose handler is to hear of it, or with what code.
type raised struct {
	error
	on      *handling
	code    int  // if it is 0, the error gets a new one
	succeed bool // the call itself succeeds if the handler returns
}

func (r *raised) Unwrap() error { return r.error }

// raise returns err, which may be nil, as an error for this handler, whatever the call's arguments
// are. That is for the calls that complete requests.
func (h *handling) raise(err error) error {
	if err == nil {
		return nil
	}
	return &raised{error: err, on: h}
}

// programError returns the error for a code that a function of the program's has returned, or nil
// for MPI_SUCCESS. The call returns that same code.
func programError(code int) error {
	if code == abi.SUCCESS {
		return nil
	}
	return &raised{error: fmt.Errorf("a function of the program's returned the error code %d", code), code: code}
}

// raise gives the error of a call to its handler.
func (l *Library) raise(c *call, f *abi.Frame, err error) {
	var how raised
	for r, ok := errors.AsType[*raised](err); ok; r, ok = errors.AsType[*raised](r.error) {
		how.on, how.code, how.succeed = cmp.Or(how.on, r.on), cmp.Or(how.code, r.code), how.succeed || r.succeed
	}
	if how.code == 0 && !how.succeed {
		how.code = l.codes.Record(c.name, err)
	}
	f.Code, f.Succeed = int32(how.code), how.succeed
	if c.on == onFile {
		// Few programs look at what a file's calls return, and they must not seem to have written one.
		l.fileReport.Do(func() { l.report(fmt.Errorf("%s: %w", c.name, err)) })
	}
	if c.on == onFile || c.on == onNothing {
		return
	}
	on := cmp.Or(how.on, l.subjectOf(c, &f.Args), l.defaultHandler())
	var handler *Errhandler
	if on != nil {
		handler = on.handler.Load()
	}
	switch {
	case on == nil && c.anytime && !strings.HasPrefix(c.name, "MPI_Init"):
	case handler == nil || handler.handle == abi.ERRORS_ARE_FATAL || handler.handle == abi.ERRORS_ABORT:
		l.fatal(1, fmt.Errorf("%s: %w", c.name, err))
	case handler.function.Addr != 0:
		f.Handler, f.Object, f.State, f.ByValue = handler.function.Addr, on.object, handler.state, handler.byValue
	}
}

// subjectOf returns the handling of the object that a call names, or nil if it names none that exists.
func (l *Library) subjectOf(c *call, args *abi.Args) *handling {
	arg := args[c.object]
	switch {
	case l.phase.Load() != running:
	case c.on == onComm:
		return l.commHandler(abi.Comm(arg))
	case c.on == onWin:
		return l.windowHandler(abi.Win(arg))
	case c.on == onCommPointer && arg != 0:
		return l.commHandler(*abi.At[abi.Comm](arg))
	case c.on == onWinPointer && arg != 0:
		return l.windowHandler(*abi.At[abi.Win](arg))
	}
	return nil
}

func (l *Library) commHandler(h abi.Comm) *handling {
	c, err := l.lookupComm(h)
	if err != nil {
		return nil
	}
	return &c.errors
}
