package heap

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/transports/shm/internal/memfd"
)

// A View is another rank's heap, mapped only as far as it has been used.
type View struct {
	file *memfd.File
	mem  []byte
}

// NewView returns a view that owns file.
func NewView(file *memfd.File) *View { return &View{file: file} }

// Bytes returns size bytes at offset. They are good until the next call.
func (v *View) Bytes(offset int64, size int) ([]byte, error) {
	if offset < 0 || size < 0 || int64(size) > v.file.Size()-offset {
		return nil, fmt.Errorf("%d bytes at %d are outside the peer's heap", size, offset)
	}
	end := offset + int64(size)
	if end > int64(len(v.mem)) {
		mem, err := v.file.Map(0, min(max(2*end, firstArena), v.file.Size()))
		if err != nil {
			return nil, err
		}
		old := v.mem
		v.mem = mem
		if err := memfd.Unmap(old); err != nil {
			return nil, err
		}
	}
	return v.mem[offset:end], nil
}

// Close unmaps the heap and closes its file.
func (v *View) Close() error { return errors.Join(memfd.Unmap(v.mem), v.file.Close()) }
