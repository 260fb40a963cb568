package heap

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/transports/shm/internal/memfd"
)

// A View is another rank's heap, mapped only as far as it has been used. Calls must not overlap.
type View struct {
	file   *memfd.File
	latest *prefix
}

// A prefix is one mapping of the start of the heap. A view that needs more makes a longer one.
type prefix struct {
	mem   []byte
	users int  // the view while this is its latest, and each Hold
	held  bool // a slice of it may be anywhere
}

// NewView returns a view that owns file.
func NewView(file *memfd.File) *View { return &View{file: file, latest: &prefix{users: 1}} }

// Bytes returns size bytes at offset. They are good until the next call.
func (v *View) Bytes(offset int64, size int) ([]byte, error) {
	if offset < 0 || size < 0 || int64(size) > v.file.Size()-offset {
		return nil, fmt.Errorf("%d bytes at %d are outside the peer's heap", size, offset)
	}
	end := offset + int64(size)
	if end > int64(len(v.latest.mem)) {
		mem, err := v.file.Map(0, min(max(2*end, firstArena), v.file.Size()))
		if err != nil {
			return nil, err
		}
		old := v.latest
		v.latest = &prefix{mem: mem, users: 1}
		if err := old.leave(); err != nil {
			return nil, err
		}
	}
	return v.latest.mem[offset:end:end], nil
}

// Hold is like Bytes, but the bytes are good until release is called, even after Close. A
// slice that outlives that is a mistake, but not a crash.
func (v *View) Hold(offset int64, size int) (mem []byte, release func(), err error) {
	mem, err = v.Bytes(offset, size)
	if err != nil {
		return nil, nil, err
	}
	p := v.latest
	p.users++
	p.held = true
	return mem, func() { _ = p.leave() }, nil // one that is held is never unmapped, so that cannot fail
}

// leave lets go of the file's pages when the last user has left.
func (p *prefix) leave() error {
	p.users--
	switch {
	case p.users > 0:
	case p.held && p.mem != nil:
		memfd.Blank(p.mem)
	default:
		return memfd.Unmap(p.mem)
	}
	return nil
}

// Close unmaps what is not held, and closes the heap's file.
func (v *View) Close() error {
	old := v.latest
	v.latest = &prefix{users: 1}
	return errors.Join(old.leave(), v.file.Close())
}
