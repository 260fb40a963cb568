package pml

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/railyard-mpi/railyard/internal/extent"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/transfer"
)

// An allocation is memory that Alloc has returned and Free has not taken back.
type allocation struct {
	buf     []byte
	free    func([]byte) error // nil for the Go heap
	release func()             // ends its registration with the rails
}

// An allocator has a lock of its own, which is taken before the engine's. Zeroing
// memory and giving pages back to the system are slow, and hold up no message.
type allocator struct {
	mu      sync.Mutex
	live    map[*byte]allocation
	extents extent.Set     // of live
	freeing sync.WaitGroup // a module's Free, which its Close must not overlap
	closed  bool
}

// close lets go of the memory from the Go heap, which a closed engine would otherwise
// keep for as long as the program keeps the engine. A rail takes back its own.
func (a *allocator) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	maps.DeleteFunc(a.live, func(_ *byte, own allocation) bool {
		if own.free == nil {
			a.extents.Remove(own.buf)
		}
		return own.free == nil
	})
}

// Alloc returns size zeroed bytes, aligned to 64. Where a rail has such memory,
// ranks on the same node copy from and to it directly. Otherwise it comes from
// the Go heap. It stays registered with RDMA hardware. Close and Abort take back what has not been freed.
func (e *Engine) Alloc(size int) ([]byte, error) {
	if size < 0 || size > transfer.MaxSize {
		return nil, e.errorOf("Alloc", errs.Invalid("%d bytes cannot be allocated", size))
	}
	a := &e.allocator
	a.mu.Lock()
	defer a.mu.Unlock()
	buf, free, err := allocFromRails(e, size)
	onHeap := errors.Is(err, errors.ErrUnsupported)
	if onHeap {
		buf, err = pool.Bytes(size)
	}
	switch {
	case errors.Is(err, ErrClosed), err != nil && onHeap:
		return nil, e.errorOf("Alloc", err)
	case err != nil:
		return nil, e.errorOf("Alloc", fmt.Errorf("%d bytes: %w", size, err))
	case size == 0:
		return []byte{}, nil
	case a.live == nil:
		a.live = make(map[*byte]allocation)
		context.AfterFunc(e.tasks.ctx, a.close)
	}
	a.live[&buf[0]] = allocation{buf[:size], free, retain(e, buf[:size])}
	a.extents.Add(buf[:size])
	return buf[:size:size], nil
}

func allocFromRails(e *Engine, size int) (buf []byte, free func([]byte) error, err error) {
	e.lock()
	defer e.unlock()
	switch {
	case e.closer.begun:
		return nil, nil, e.closer.closed()
	case size == 0:
		return nil, nil, nil
	}
	return e.rails.Alloc(size)
}

func retain(e *Engine, buf []byte) (release func()) {
	e.lock()
	defer e.unlock()
	if e.closer.ended {
		return nil // Free will not ask
	}
	return e.rails.Retain(buf)
}

// Free takes back exactly what Alloc returned. No operation may be using it.
func (e *Engine) Free(buf []byte) error {
	if len(buf) == 0 {
		return nil
	}
	a := &e.allocator
	a.mu.Lock()
	defer a.mu.Unlock()
	own, ok := a.live[&buf[0]]
	if !ok && a.closed {
		return nil
	}
	if !ok || len(own.buf) != len(buf) {
		return e.errorOf("Free", errs.Invalid("the slice is not one that Alloc returned, or has been freed already"))
	}
	delete(a.live, &buf[0])
	a.extents.Remove(buf)
	if !a.beginFree(e, own) {
		return nil
	}
	defer a.freeing.Done()
	if own.free == nil {
		return nil
	}
	if err := own.free(buf); err != nil {
		return e.errorOf("Free", err)
	}
	return nil
}

// beginFree reports whether the rails are open. If so it takes the memory back from them, and keeps them open.
func (a *allocator) beginFree(e *Engine, own allocation) bool {
	e.lock()
	defer e.unlock()
	if !e.closer.ended {
		own.release()
		a.freeing.Add(1)
	}
	return !e.closer.ended
}

// Pinned reports whether any of buf came from Alloc or is attached to a window, so
// that other memory could not take its place.
func (e *Engine) Pinned(buf []byte) bool {
	if e.allocator.extents.Overlaps(buf) {
		return true
	}
	e.lock()
	defer e.unlock()
	return e.windows.Exposes(buf)
}
