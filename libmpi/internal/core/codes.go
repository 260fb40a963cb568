package core

import (
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// An error code has its class in its low bits. The bits above name one of the latest errors, so that
// MPI_Error_string can give its text. Every code is at most the standard ABI's MPI_ERR_LASTCODE, and
// above the classes of the tool interface.
const (
	classBits  = 7
	firstPlace = 16
	places     = 128 - firstPlace
)

// codes keeps the texts of the latest errors.
type codes struct {
	mu     sync.Mutex
	next   int
	latest [places]struct {
		code int
		text string
	}
}

// of returns a code for the error of a call.
func (cs *codes) of(call string, err error) int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	entry := &cs.latest[cs.next]
	entry.code, entry.text = (firstPlace+cs.next)<<classBits|fault.Class(err), call+": "+err.Error()
	cs.next = (cs.next + 1) % places
	return entry.code
}
