package shm

import (
	"errors"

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
	size := int(l.segment.Regions()[k.index].SizeAccess.Load() >> 8)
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
	return &mapping{module: m, link: l, key: k, mem: mem, release: release}, nil
}

func (g *mapping) Bytes() []byte { return g.mem }
func (g *mapping) Unmap()        { g.release() }

func (g *mapping) Begin(access btl.Access) bool {
	l := g.link
	if l.left || g.module.closed {
		return false // the peer's segment may have been unmapped
	}
	if access == btl.Readable {
		return true
	}
	// The owner withdraws a region and then looks at this flag, so either the check below
	// fails or the owner waits.
	l.there.Putting.Store(g.key.id)
	if l.stillOffers(g.key) != nil {
		l.there.Putting.Store(0)
		return false
	}
	return true
}

func (g *mapping) End(access btl.Access) bool {
	if access == btl.Readable {
		return g.link.stillOffers(g.key) == nil
	}
	g.link.there.Putting.Store(0)
	return true
}
