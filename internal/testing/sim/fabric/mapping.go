package fabric

import (
	"errors"

	"github.com/railyard-mpi/railyard/btl"
)

// A mapping is a region on a rail that shares memory. An access to it takes no time.
type mapping struct {
	link     *link
	region   int
	buf      []byte
	unmapped bool
}

// Map refuses half of the time, so that accesses by mappings, by copies and by frames meet.
func (m *module) Map(rank int, key btl.Key) (btl.Mapping, error) {
	if !m.enter("Map") {
		return nil, ErrContract
	}
	defer m.leave()
	if !m.rail.Info.SharesMemory {
		m.breach("Map on a rail that does not share memory")
	}
	l := m.pathTo(rank)
	if l == nil {
		return nil, ErrContract
	}
	region := l.to.memory.find(key)
	if region < 0 || l.to.gone {
		return nil, errors.ErrUnsupported
	}
	refusal := 0.5
	if len(l.to.memory.regions[region].buf) >= 1<<20 {
		refusal = 0.01 // it is a board of the collectives, which every rank of a node must map
	}
	if !m.rail.Maps && m.net.loop.Chance(refusal) {
		return nil, errors.ErrUnsupported
	}
	return &mapping{link: l, region: region, buf: l.to.memory.regions[region].buf}, nil
}

func (g *mapping) Bytes() []byte { return g.buf }
func (g *mapping) End()          {}

func (g *mapping) Begin() bool {
	l := g.link
	switch {
	case g.unmapped:
		l.from.breach("a mapping was used after Unmap")
	case l.to.gone || l.from.gone:
	case l.to.memory.regions[g.region].buf != nil:
		return true
	}
	return false
}

func (g *mapping) Read(buf []byte, offset int) bool {
	ok := g.Begin()
	if ok {
		copy(buf, g.buf[offset:])
	}
	return ok
}

func (g *mapping) Unmap() {
	if g.unmapped {
		g.link.from.breach("Unmap was called twice")
	}
	g.unmapped = true
}
