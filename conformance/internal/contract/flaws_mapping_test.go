package contract_test

import (
	"bytes"
	"syscall"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// A brokenMapping is a reference mapping, with hooks in the place of its methods.
type brokenMapping struct {
	mem        []byte
	read       func(buf []byte, offset int) bool
	begin      func() bool
	end, unmap func()
}

func (g *brokenMapping) Bytes() []byte                    { return g.mem }
func (g *brokenMapping) Read(buf []byte, offset int) bool { return g.read(buf, offset) }
func (g *brokenMapping) Begin() bool                      { return g.begin() }
func (g *brokenMapping) End()                             { g.end() }
func (g *brokenMapping) Unmap()                           { g.unmap() }

// spoilMappings returns a flaw that changes each mapping that a module makes.
func spoilMappings(spoil func(b *broken, g *brokenMapping, sound btl.Mapping)) func(*broken) {
	return func(b *broken) {
		b.mapKey = func(rank int, key btl.Key) (btl.Mapping, error) {
			m, err := b.Module.Map(rank, key)
			if err != nil {
				return nil, err
			}
			g := &brokenMapping{m.Bytes(), m.Read, m.Begin, m.End, m.Unmap}
			spoil(b, g, m)
			return g, nil
		}
	}
}

var mappingFlaws = []flaw{
	{"maps beyond the region", rule.Map, "map", "the mapping of a region", sound, spoilMappings(func(_ *broken, g *brokenMapping, _ btl.Mapping) {
		g.mem = g.mem[:cap(g.mem)]
	})},
	{"maps a copy", rule.MapBytes, "map", "after stores through", sound, spoilMappings(func(_ *broken, g *brokenMapping, _ btl.Mapping) {
		g.mem = bytes.Clone(g.mem)
	})},
	{"reads a mapping from its start", rule.MapRead, "map", "the bytes are wrong", sound, spoilMappings(func(_ *broken, g *brokenMapping, m btl.Mapping) {
		g.read = func(buf []byte, _ int) bool { return m.Read(buf, 0) }
	})},
	{"reads a stale mapping", rule.MapReadStale, "map-stale", "Read succeeded", sound, spoilMappings(func(_ *broken, g *brokenMapping, m btl.Mapping) {
		g.read = func(buf []byte, offset int) bool { return copy(buf, m.Bytes()[offset:]) > 0 }
	})},
	{"writes a stale mapping", rule.MapBeginStale, "map-stale", "Begin succeeded", sound, spoilMappings(func(_ *broken, g *brokenMapping, _ btl.Mapping) {
		g.begin, g.end = func() bool { return true }, func() {}
	})},
	{"hides an access from the owner", rule.MapWaits, "map-wait", "in the middle of", sound, spoilMappings(func(_ *broken, g *brokenMapping, m btl.Mapping) {
		g.begin, g.end = func() bool { return m.Read(nil, 0) }, func() {}
	})},
	{"clears what is mapped", rule.MapKeeps, "map-closed", "mapped bytes are wrong", sound, spoilMappings(func(b *broken, g *brokenMapping, _ btl.Mapping) {
		b.closing = func() { clear(g.mem) }
	})},
	{"unmaps for good", rule.MapNeverFaults, "map-closed", "touching a mapping", sound, spoilMappings(func(b *broken, g *brokenMapping, _ btl.Mapping) {
		mem, err := syscall.Mmap(-1, 0, len(g.mem), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
		if err != nil {
			b.t.Error(err)
		}
		g.mem = mem[:copy(mem, g.mem)]
		g.unmap = func() { _ = syscall.Mprotect(mem, syscall.PROT_NONE) } // if it fails, so does the test
	})},
	{"remembers stale keys", rule.MapStale, "map-stale", "Map succeeded", sound, func(b *broken) {
		known := make(map[btl.Key]btl.Mapping)
		b.mapKey = func(rank int, key btl.Key) (m btl.Mapping, err error) {
			if known[key] == nil {
				known[key], err = b.Module.Map(rank, key)
			}
			return known[key], err
		}
	}},
}
