package ckpt

import (
	"sync"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/location"
	"github.com/railyard-mpi/railyard/internal/memory"
	"github.com/railyard-mpi/railyard/internal/memory/spill"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// Short messages share a file. A new file is as large as all those in use together, within
// these bounds. So a few messages cost little, and many take few mappings.
const minSpill, maxSpill = 256 << 10, 16 << 20

// A room holds the payloads of messages that wait for their receives: on the heap up
// to a budget, and beyond it in mapped files that have no name. A file goes with the
// last of its messages, which may be after the manager has been closed.
type room struct {
	budget int
	dir    string

	mapped atomic.Int64

	mu     sync.Mutex
	used   int        // of the budget
	filled *spillFile // the file that new messages go to, if any
}

// spillDir returns the directory for a room's files. Those must be in a file system, so beside
// object storage they go where replay's do.
func spillDir(durable string, s *settings.Settings) string {
	if location.IsURL(durable) {
		return s.SpillDir()
	}
	return durable
}

type spillFile struct {
	memory   []byte
	end      int
	messages int
}

// take is a pml.Room.
func (r *room) take(size int) (buf []byte, free func(), err error) {
	if r.reserve(size) {
		if buf, err := memory.Make[byte](size); err == nil {
			return buf, func() { r.reserve(-size) }, nil
		}
		r.reserve(-size) // a file may still have room
	}
	s, buf := r.carve(nil, size)
	if s == nil {
		mapped, err := spill.Map(r.dir, max(size, minSpill, min(int(r.mapped.Load()), maxSpill)))
		if err != nil {
			return nil, nil, err
		}
		r.mapped.Add(int64(len(mapped)))
		s, buf = r.carve(&spillFile{memory: mapped}, size)
	}
	return buf, func() { r.release(s) }, nil
}

func (r *room) reserve(size int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if size > r.budget-r.used {
		return false
	}
	r.used += size
	return true
}

// carve takes bytes from the file that is being filled, or from a fresh one that
// takes its place. It returns nil if they are not there.
func (r *room) carve(fresh *spillFile, size int) (*spillFile, []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if fresh != nil {
		r.filled = fresh
	}
	s := r.filled
	if s == nil || size > len(s.memory)-s.end {
		return nil, nil
	}
	s.end += size
	s.messages++
	return s, s.memory[s.end-size : s.end : s.end]
}

func (r *room) release(s *spillFile) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.messages--
	if s.messages > 0 {
		return
	}
	if r.filled == s {
		r.filled = nil
	}
	r.mapped.Sub(int64(len(s.memory)))
	spill.Unmap(s.memory)
}
