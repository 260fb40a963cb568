package bml

import (
	"errors"
	"iter"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

// MemoryPaths yields the paths whose remote memory is a better way to move a long message
// than frames are, the best first. They are up. One that carries frames too has no lower
// priority than the best path, and one that does not has not been passed over by the [Policy].
func (r *Route) MemoryPaths() iter.Seq[*Path] {
	return func(yield func(*Path) bool) {
		for _, p := range r.memory {
			if p.down != nil || p.outranked() {
				continue
			}
			if !yield(p) {
				return
			}
		}
	}
}

// outranked reports whether frames are preferred to the remote memory of a path that is up.
func (p *Path) outranked() bool {
	if p.carriesFrames() {
		return p.priority < p.route.best.priority
	}
	return p.route.passesOver
}

// Siblings yields the route's other paths that have remote memory of the same transport. It
// includes those that are down and may heal, unless the rail shares memory: a key would then
// let the peer in although the path has shut it out.
func (p *Path) Siblings() iter.Seq[*Path] {
	return func(yield func(*Path) bool) {
		for _, other := range p.route.memory {
			usable := other.down == nil || other.rail.failed == nil && !other.SharesMemory()
			if other != p && other.rail.transport == p.rail.transport && usable && !yield(other) {
				return
			}
		}
	}
}

// Register registers buf, which is not empty, with the first of [Route.MemoryPaths]
// that takes it. The rail that allocated buf is asked before the others,
// whatever its priority. The path is nil if all refuse.
func (r *Route) Register(buf []byte, access btl.Access) (*Path, btl.Key) {
	var tried *Path
	if len(r.memory) > 1 {
		for p := range r.MemoryPaths() {
			if p.Allocated(buf) {
				key, err := p.rail.memory.Register(buf, access)
				if err == nil {
					return p, key
				}
				tried = p
			}
		}
	}
	for p := range r.MemoryPaths() {
		if p == tried {
			continue
		}
		key, err := p.rail.memory.Register(buf, access)
		if err == nil {
			return p, key
		}
	}
	return nil, btl.Key{}
}

// MemoryExposed reports whether the peer can reach this rank's memory now. Such a peer may be
// given up only on proof, since it could write there if it woke. A path that is down does
// not count, because resetting it has shut the peer out.
func (r *Route) MemoryExposed() bool {
	exposes := func(p *Path) bool {
		return p.SharesMemory() && p.down == nil && (p.opened() || !p.carriesFrames() && r.inContact())
	}
	return slices.ContainsFunc(r.paths, exposes) || slices.ContainsFunc(r.memory, exposes)
}

// CanShareMemory reports whether any of the route's rails could let the peer reach this rank's memory.
func (r *Route) CanShareMemory() bool {
	return slices.ContainsFunc(r.paths, (*Path).SharesMemory) || slices.ContainsFunc(r.memory, (*Path).SharesMemory)
}

// Memory returns the rail's remote memory, or nil. A key that it gives serves every path of the rail.
func (p *Path) Memory() btl.Memory { return p.rail.memory }

// Map returns the peer's region as memory of this process, if the rail can address it.
func (p *Path) Map(key btl.Key) (btl.Mapping, error) {
	if !p.SharesMemory() {
		return nil, errors.ErrUnsupported
	}
	return p.rail.module.Map(p.route.rank, key)
}

// Allocated reports whether buf lies in memory that [Manager.Alloc] took from this path's
// rail. No other rail reaches that memory as fast.
func (p *Path) Allocated(buf []byte) bool { return p.rail.allocated.Holds(buf) }

// SharesMemory reports whether the rail lets a peer reach this rank's memory without this rank's help.
func (p *Path) SharesMemory() bool { return p.rail.info.SharesMemory }

// Revocable reports whether a region may be taken back while a peer reads it.
func (p *Path) Revocable() bool { return p.rail.info.Revocable }

// Alloc returns memory that peers reach faster than other memory, and the
// function that frees it. The error is errors.ErrUnsupported if no rail has any.
//
// free may overlap any call except Alloc, Close and another free, so a slow one need not
// hold the owner's lock.
func (m *Manager) Alloc(size int) (buf []byte, free func([]byte) error, err error) {
	for _, r := range m.rails {
		if r.memory == nil || r.failed != nil {
			continue
		}
		switch buf, err := r.memory.Alloc(size); {
		case err == nil:
			r.allocated.Add(buf)
			return buf, r.free, nil
		case !errors.Is(err, errors.ErrUnsupported):
			return nil, nil, err
		}
	}
	return nil, nil, errors.ErrUnsupported
}

// minRetained is the least that Retain registers. No shorter message goes by remote memory by default.
const minRetained = defaultPipelineLimit + 1

// Retain registers long-lived memory with the rails that cross a network, until release is called.
// Nobody is given the keys. A rail for which registering is slow can then serve any part of buf
// from the registration that it has, and can be sure that the memory is still the same.
func (m *Manager) Retain(buf []byte) (release func()) {
	var undo []func()
	for _, r := range m.rails {
		if r.memory == nil || r.failed != nil || r.info.SharesMemory || len(buf) < minRetained {
			continue
		}
		if key, err := r.memory.Register(buf, btl.Readable|btl.Writable); err == nil {
			undo = append(undo, func() { r.memory.Deregister(key) })
		}
	}
	return func() {
		for _, f := range undo {
			f()
		}
	}
}

func (r *rail) free(buf []byte) error {
	r.allocated.Remove(buf)
	return r.memory.Free(buf)
}
