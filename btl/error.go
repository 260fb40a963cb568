package btl

import "errors"

// A Scope says how much an error has broken.
type Scope uint8

const (
	// ScopePath is the scope of a plain error, and means that the path to one peer has
	// failed, and no other. Frames that it had accepted may or may not have arrived.
	ScopePath Scope = iota
	// ScopeOperation means that one Send, Get or Put has failed, and that the
	// path is as good as before.
	ScopeOperation
	// ScopeModule means that the module has failed for every peer, for good.
	ScopeModule
	// ScopePeer needs proof that the peer's process has gone, which a timeout, a
	// reset or a refused connection is not.
	ScopePeer
)

// An Error gives an error a scope.
type Error struct {
	Scope Scope
	Err   error
}

func (e *Error) Error() string { return e.Err.Error() }

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// ScopeOf returns the scope of the first *Error in err's tree, or ScopePath if
// there is none.
func ScopeOf(err error) Scope {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Scope
	}
	return ScopePath
}
