package reference

import (
	"errors"

	"github.com/railyard-mpi/railyard/btl"
)

// A mapping is another module's region.
type mapping struct {
	owner *module
	key   btl.Key
	buf   []byte
	ended chan struct{} // of the access that has begun
}

func (m *module) Map(rank int, key btl.Key) (btl.Mapping, error) {
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	owner := m.paths[rank].to
	r, ok := owner.regions[key]
	if !ok {
		return nil, errors.New("no such memory")
	}
	return &mapping{owner: owner, key: key, buf: r.buf}, nil
}

func (g *mapping) Bytes() []byte { return g.buf }
func (g *mapping) End()          { close(g.ended) }
func (g *mapping) Unmap()        {}

func (g *mapping) Begin() bool {
	m := g.owner
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	_, ok := m.regions[g.key]
	if ok {
		g.ended = make(chan struct{})
		m.accesses = append(m.accesses, g.ended)
	}
	return ok
}

// awaitAccesses waits for the accesses that peers have begun.
func (m *module) awaitAccesses() {
	m.n.mu.Lock()
	begun := m.accesses
	m.accesses = nil
	m.n.mu.Unlock()
	for _, ended := range begun {
		<-ended
	}
}

func (g *mapping) Read(buf []byte, offset int) bool {
	if !g.Begin() {
		return false
	}
	defer g.End()
	copy(buf, g.buf[offset:])
	return true
}
