package self

import "github.com/railyard-mpi/railyard/btl"

// A mapping is another module's region, which is in this process already. An access holds
// the lock of that module's regions for reading, as a copy does.
type mapping struct {
	regions *regions
	key     btl.Key
	buf     []byte
	// removals is the regions' count when the key was last found among them.
	removals uint64
}

func (m *module) Map(rank int, key btl.Key) (btl.Mapping, error) {
	p := m.paths[rank]
	if p == nil {
		return nil, errElsewhere
	}
	r := &p.to.regions
	r.mu.RLock()
	defer r.mu.RUnlock()
	target, ok := r.find(key)
	if !ok {
		return nil, &btl.Error{Scope: btl.ScopeOperation, Err: errStaleKey}
	}
	return &mapping{regions: r, key: key, buf: target.buf, removals: r.removals}, nil
}

func (g *mapping) Bytes() []byte { return g.buf }
func (g *mapping) Unmap()        {}

func (g *mapping) Read(buf []byte, offset int) bool {
	if !g.Begin() {
		return false
	}
	copy(buf, g.buf[offset:])
	g.End()
	return true
}

func (g *mapping) Begin() bool {
	r := g.regions
	r.mu.RLock()
	if g.removals != r.removals {
		if _, ok := r.find(g.key); !ok {
			r.mu.RUnlock()
			return false
		}
		g.removals = r.removals
	}
	return true
}

func (g *mapping) End() { g.regions.mu.RUnlock() }
