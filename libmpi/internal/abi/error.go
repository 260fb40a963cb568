package abi

import "fmt"

// An Error is an error with its MPI class.
type Error struct {
	Class int
	Err   error
}

// Errorf returns an error of a class. Its text need not name the call.
func Errorf(class int, format string, args ...any) error {
	return &Error{class, fmt.Errorf(format, args...)}
}

// Null returns the error for a parameter that must not be NULL.
func Null(name string) error { return Errorf(ERR_ARG, "%s is NULL", name) }

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }
