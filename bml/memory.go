package bml

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"sync"
	"unsafe"

	"github.com/railyard-mpi/railyard/btl"
)

// MemoryPaths yields, the best first, the paths whose remote memory is a better
// way to move a large message than frames are.
func (r *Route) MemoryPaths() iter.Seq[*Path] {
	return func(yield func(*Path) bool) {
		for _, p := range r.memory {
			framed := p.rail.info.MaxPayload > 0
			if p.down == nil && (!framed || p.rail.info.Priority >= r.best.rail.info.Priority) && !yield(p) {
				return
			}
		}
	}
}

// Register registers buf, which is not empty, with the first of [Route.MemoryPaths]
// that takes it. The rail that allocated buf is asked before the others,
// whatever its priority. The path is nil if all refuse.
func (r *Route) Register(buf []byte, access btl.Access) (*Path, btl.Key) {
	var home *Path
	if len(r.memory) > 1 {
		for p := range r.MemoryPaths() {
			if p.rail.allocated.holds(buf) {
				if key, err := p.rail.memory.Register(buf, access); err == nil {
					return p, key
				}
				home = p
			}
		}
	}
	for p := range r.MemoryPaths() {
		if p == home {
			continue
		}
		if key, err := p.rail.memory.Register(buf, access); err == nil {
			return p, key
		}
	}
	return nil, btl.Key{}
}

// SharesMemory reports whether the rail's peers reach memory without its help.
func (p *Path) SharesMemory() bool { return p.rail.info.SharesMemory }

// Revocable reports whether a region may be taken back while a peer reads it.
func (p *Path) Revocable() bool { return p.rail.info.Revocable }

// Alloc returns memory that peers reach faster than other memory, and the
// function that frees it. The error is errors.ErrUnsupported if no rail has any.
func (m *Manager) Alloc(size int) (buf []byte, free func([]byte) error, err error) {
	for _, r := range m.rails {
		if r.memory == nil || r.failed != nil {
			continue
		}
		switch buf, err := r.memory.Alloc(size); {
		case err == nil:
			r.allocated.add(buf)
			return buf, r.free, nil
		case !errors.Is(err, errors.ErrUnsupported):
			return nil, nil, err
		}
	}
	return nil, nil, errors.ErrUnsupported
}

func (r *rail) free(buf []byte) error {
	r.allocated.remove(buf)
	return r.memory.Free(buf)
}

// extents is a set of buffers that do not overlap. It has a lock so that memory
// can be freed without holding up the manager's other calls.
type extents struct {
	mu     sync.Mutex
	sorted []extent
}

// An extent holds addresses, which are only ever compared.
type extent struct{ start, end uintptr }

func extentOf(buf []byte) extent {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(buf)))
	return extent{start, start + uintptr(len(buf))}
}

// find returns the place of the first extent that ends after x starts, and
// whether x is within that one.
func (s *extents) find(x extent) (i int, within bool) {
	i, _ = slices.BinarySearchFunc(s.sorted, x.start+1, func(e extent, at uintptr) int { return cmp.Compare(e.end, at) })
	return i, i < len(s.sorted) && s.sorted[i].start <= x.start && x.end <= s.sorted[i].end
}

func (s *extents) add(buf []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, _ := s.find(extentOf(buf))
	s.sorted = slices.Insert(s.sorted, i, extentOf(buf))
}

func (s *extents) remove(buf []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, within := s.find(extentOf(buf)); within {
		s.sorted = slices.Delete(s.sorted, i, i+1)
	}
}

func (s *extents) holds(buf []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, within := s.find(extentOf(buf))
	return within
}
