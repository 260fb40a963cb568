package pml

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// An allocation is memory that Alloc has returned and Free has not taken back.
type allocation struct {
	size int
	free func([]byte) error // nil for the Go heap
}

const allocAlign = 64

// Alloc returns size zeroed bytes, aligned to 64. Where a rail has such memory,
// ranks on the same node copy from and to it directly. Otherwise it comes from
// the Go heap.
func (e *Engine) Alloc(size int) ([]byte, error) {
	e.lock()
	defer e.unlock()
	switch {
	case size < 0 || size > maxMessage:
		return nil, e.errorOf("alloc", invalid("%d bytes cannot be allocated", size))
	case e.closer.begun:
		return nil, e.errorOf("alloc", ErrClosed)
	case size == 0:
		return []byte{}, nil
	}
	buf, free, err := e.rails.Alloc(size)
	if errors.Is(err, errors.ErrUnsupported) {
		buf, err = allocHeap(size)
	}
	if err != nil {
		return nil, e.errorOf("alloc", fmt.Errorf("%d bytes: %w", size, err))
	}
	if e.allocations == nil {
		e.allocations = make(map[*byte]allocation)
	}
	e.allocations[&buf[0]] = allocation{size, free}
	return buf[:size:size], nil
}

// allocHeap relies on the runtime's aligning an object to any power of two that
// divides its size, up to a page.
func allocHeap(size int) ([]byte, error) {
	// The runtime dies when the system refuses it memory, so ask first.
	if size >= 1<<30 {
		trial, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return nil, err
		}
		_ = unix.Munmap(trial) // it fails only for a range that is not mapped
	}
	return make([]byte, (size+allocAlign-1)&^(allocAlign-1)), nil
}

// Free takes back exactly what Alloc returned. No operation may be using it.
func (e *Engine) Free(buf []byte) error {
	if len(buf) == 0 {
		return nil
	}
	e.lock()
	defer e.unlock()
	a, ok := e.allocations[&buf[0]]
	if !ok || a.size != len(buf) {
		return e.errorOf("free", invalid("the slice is not one that Alloc returned, or has been freed already"))
	}
	delete(e.allocations, &buf[0])
	if a.free == nil || e.closer.ended {
		return nil
	}
	if err := a.free(buf); err != nil {
		return e.errorOf("free", err)
	}
	return nil
}
