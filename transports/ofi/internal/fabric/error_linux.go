package fabric

import (
	"errors"

	"golang.org/x/sys/unix"
)

// ErrAgain says that the provider has no room for an operation now. Read
// completions, and try again.
var ErrAgain = errors.New("the provider is busy")

var errNoMemory = errors.New("fi_dupinfo: out of memory")

// A Code is one of libfabric's error numbers. Below 256 they are Linux's.
type Code = unix.Errno

// The codes of libfabric's own that mean something here.
const (
	BadState  Code = 258 // FI_EOPBADSTATE
	available Code = 259 // FI_EAVAIL
	Truncated Code = 265 // FI_ETRUNC
	NoKey     Code = 266 // FI_ENOKEY
	Overrun   Code = 268 // FI_EOVERRUN
)

// An Error is a failed call, or an operation that completed in error.
type Error struct {
	Code Code
	text string
}

func (e *Error) Error() string { return e.text }

// Unwrap returns the code, by which the stack tells a shortage of this rank's own
// from a fault of the peer.
func (e *Error) Unwrap() error { return e.Code }

// CodeOf returns the code of the *Error in err's tree, or 0.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

// check turns the result of a call into an error.
func (l *Library) check(name string, result int) error {
	switch {
	case result >= 0:
		return nil
	case Code(-result) == unix.EAGAIN:
		return ErrAgain
	}
	return l.failure(name, Code(-result))
}

func (l *Library) failure(name string, code Code) *Error {
	return &Error{Code: code, text: name + ": " + goString(fetch[byte](l.strerror, uintptr(code)))}
}
