package core

import (
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/attribute"
	"github.com/railyard-mpi/railyard/libmpi/internal/errcode"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

type codes struct {
	errcode.Table

	mu sync.Mutex
	// lastUsed is the attribute MPI_LASTUSEDCODE. The program may keep a pointer to it.
	lastUsed attribute.Value
}

// updateLastUsed brings MPI_LASTUSEDCODE up to date, and returns it.
func (cs *codes) updateLastUsed() *attribute.Value {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if now := (attribute.Value{Kind: attribute.Int, Word: cs.LastClass()}); now != cs.lastUsed {
		cs.lastUsed = now
	}
	return &cs.lastUsed
}

// ErrorClass is MPI_Error_class.
func (l *Library) ErrorClass(code int, out abi.Int) error {
	class, _, err := l.codes.Describe(code)
	if err != nil {
		class = abi.ERR_UNKNOWN
	}
	out.Set(class)
	return err
}

// ErrorString is MPI_Error_string.
func (l *Library) ErrorString(code int, out abi.Text, length abi.Int) error {
	_, text, err := l.codes.Describe(code)
	if err != nil {
		// The program is dealing with some failure, and a second one here would hide it.
		text = err.Error()
	}
	n, err := out.Write(text, abi.MAX_ERROR_STRING)
	length.Set(n)
	return err
}

// AddErrorClass is MPI_Add_error_class.
func (l *Library) AddErrorClass(out abi.Int) error {
	class, err := l.codes.AddClass()
	if err != nil {
		return err
	}
	l.codes.updateLastUsed()
	out.Set(class)
	return nil
}

// AddErrorCode is MPI_Add_error_code.
func (l *Library) AddErrorCode(class int, out abi.Int) error {
	code, err := l.codes.AddCode(class)
	if err != nil {
		return err
	}
	out.Set(code)
	return nil
}

// AddErrorString is MPI_Add_error_string.
func (l *Library) AddErrorString(code int, text string) error {
	if len(text) > abi.MAX_ERROR_STRING {
		return fault.New(abi.ERR_ARG, "the string has %d bytes, and MPI_MAX_ERROR_STRING is %d", len(text), abi.MAX_ERROR_STRING)
	}
	return l.codes.SetText(code, text)
}

// RemoveErrorClass is MPI_Remove_error_class.
func (l *Library) RemoveErrorClass(class int) error {
	defer l.codes.updateLastUsed()
	return l.codes.RemoveClass(class)
}

// RemoveErrorCode is MPI_Remove_error_code.
func (l *Library) RemoveErrorCode(code int) error { return l.codes.RemoveCode(code) }

// RemoveErrorString is MPI_Remove_error_string.
func (l *Library) RemoveErrorString(code int) error { return l.codes.RemoveText(code) }
