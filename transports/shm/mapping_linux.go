package shm

import (
	"errors"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/btl"
)

var (
	errNoLink    = operationError(errors.New("there is no link to the peer"))
	errNotInHeap = operationError(errors.New("the memory is not from Alloc, and so cannot be mapped"))
)

// A mapping is a region in a peer's heap. Its accesses keep the rules of a Get and a Put: a
// write shows itself in the link's flag, and a read counts if the region is there afterwards.
type mapping struct {
	module  *module
	link    *link
	key     regionKey
	id      *atomic.Uint64 // in the peer's table
	mem     []byte
	release func()
}

func (m *module) Map(rank int, key btl.Key) (btl.Mapping, error) {
	p := m.peers[rank]
	if p == nil || p.link == nil || p.link.left {
		return nil, errNoLink
	}
	l, k := p.link, parseKey(&key)
	if !k.in(l.segment) {
		return nil, errStaleKey
	}
	entry := &l.segment.Regions()[k.index]
	size := int(entry.SizeAccess.Load() >> 8)
	at, err := k.resolve(l.segment, btl.Writable, 0, size)
	if err != nil {
		return nil, err
	}
	if !at.inHeap() {
		return nil, errNotInHeap
	}
	mem, release, err := l.remote.heap.Hold(at.heapOffset, size)
	if err != nil {
		return nil, operationError(err)
	}
	return &mapping{module: m, link: l, key: k, id: &entry.ID, mem: mem, release: release}, nil
}

func (g *mapping) Bytes() []byte { return g.mem }
func (g *mapping) Unmap()        { g.release() }

// linked reports whether the peer's segment is still mapped.
func (g *mapping) linked() bool { return !g.link.left && !g.module.closed }

// offered is link.stillOffers, but short enough to be inlined.
func (g *mapping) offered() bool {
	return !g.link.gone.Load() && !g.link.peerLeft() && g.id.Load() == g.key.id
}

func (g *mapping) Read(buf []byte, offset int) bool {
	copy(buf, g.mem[offset:])
	return g.linked() && g.offered()
}

func (g *mapping) Begin() bool {
	if !g.linked() {
		return false
	}
	// The owner withdraws a region and then looks at this flag, so either the check below
	// fails or the owner waits.
	g.link.there.Putting.Store(g.key.id)
	if !g.offered() {
		g.End()
		return false
	}
	return true
}

func (g *mapping) End() { g.link.there.Putting.Store(0) }
