package shm

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/shm/internal/cma"
	"github.com/railyard-mpi/railyard/transports/shm/internal/heap"
	"github.com/railyard-mpi/railyard/transports/shm/internal/memfd"
)

// A location is where some bytes are in the process that owns them.
type location struct {
	address    uint64
	heapOffset int64 // negative outside its heap
}

func (at location) inHeap() bool { return at.heapOffset >= 0 }

func (at location) plus(n int64) location {
	at.address += uint64(n)
	if at.inHeap() {
		at.heapOffset += n
	}
	return at
}

// A remote copies to and from one peer's memory, in the fastest way that works.
type remote struct {
	pid             int
	heap            *heap.View
	noRead, noWrite error // why CMA does not work; both are of ScopeOperation
}

// open takes over the file of the peer's heap, and probes CMA unless it is off.
func (r *remote) open(file *memfd.File, cookie cma.Cookie, off error) {
	r.heap = heap.NewView(file)
	switch {
	case off != nil:
	case cookie.Address == 0:
		off = errors.New("it is off at the peer")
	case r.pid == 0:
		off = errors.New("the peer is in another pid namespace")
	}
	read, write := off, off
	if off == nil {
		read, write = cma.Probe(r.pid, cookie)
	}
	r.noRead, r.noWrite = withoutCMA(read), withoutCMA(write)
}

func (r *remote) close() error {
	if r.heap == nil {
		return nil
	}
	return r.heap.Close()
}

// read fills buf from the peer's memory.
func (r *remote) read(buf []byte, from location) error {
	if mapped := r.mapped(from, len(buf)); mapped != nil {
		copy(buf, mapped)
		return nil
	}
	if r.noRead != nil {
		return r.noRead
	}
	return classify(cma.Read(r.pid, buf, from.address), &r.noRead)
}

// write copies buf into the peer's memory.
func (r *remote) write(buf []byte, to location) error {
	if mapped := r.mapped(to, len(buf)); mapped != nil {
		copy(mapped, buf)
		return nil
	}
	if r.noWrite != nil {
		return r.noWrite
	}
	return classify(cma.Write(r.pid, buf, to.address), &r.noWrite)
}

// mapped returns the peer's bytes if they can be mapped. If not, for whatever
// reason, CMA may still reach them.
func (r *remote) mapped(at location, size int) []byte {
	if !at.inHeap() {
		return nil
	}
	mem, _ := r.heap.Bytes(at.heapOffset, size)
	return mem
}

// classify gives an error of CMA its scope, and remembers a refusal.
func classify(err error, refusal *error) error {
	switch {
	case err == nil:
		return nil
	case cma.Refused(err):
		*refusal = withoutCMA(err)
		return *refusal
	}
	return operationError(err)
}

// withoutCMA returns the error for memory that is out of reach, if why is not nil.
func withoutCMA(why error) error {
	if why == nil {
		return nil
	}
	return operationError(fmt.Errorf("the memory is not from Alloc, and CMA cannot be used: %w", why))
}

func operationError(err error) error { return &btl.Error{Scope: btl.ScopeOperation, Err: err} }
