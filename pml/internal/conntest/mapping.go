package conntest

import (
	"errors"

	"github.com/railyard-mpi/railyard/btl"
)

// A mapping is another rank's region. It works for as long as its module Maps.
type mapping struct {
	module *Module
	owner  *Regions
	key    btl.Key
	buf    []byte
}

// Map returns a peer's region, if the module Maps.
func (m *Module) Map(rank int, key btl.Key) (btl.Mapping, error) {
	owner := m.rank.net.Ranks[rank].Modules[m.rail].Regions
	if !m.Maps || owner.byKey[key].buf == nil {
		return nil, errors.ErrUnsupported
	}
	m.Mappings++
	return &mapping{m, owner, key, owner.byKey[key].buf}, nil
}

func (g *mapping) Bytes() []byte { return g.buf }
func (g *mapping) Begin() bool   { return g.module.Maps && g.owner.byKey[g.key].buf != nil }
func (g *mapping) End()          {}
func (g *mapping) Unmap()        { g.module.Mappings-- }

func (g *mapping) Read(buf []byte, offset int) bool {
	copy(buf, g.buf[offset:])
	return g.Begin()
}
