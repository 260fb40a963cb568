package pml

import (
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/plumbing/drive"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file lets the collectives of a node share memory. It is a port's [drive.Memory].

// maxLent is the most pieces of memory that a rank has lent for collectives at once.
const maxLent = 64

// sharing is the memory that a port has lent or mapped.
type sharing struct {
	lent    *lent
	mapping btl.Mapping
}

// lent is memory that stays registered until no rank can touch it. So it keeps its contents even
// if its owner closes before the others have read them.
type lent struct {
	memory []byte
	path   *bml.Path
	key    btl.Key
	unused func() bool // nil while its port uses it
}

func (p *port) route(rank int) *bml.Route {
	if peer := p.e.peers.get(p.c.member(rank)); peer.gone() == nil && !p.e.closer.begun {
		return peer.conn.Route()
	}
	return nil
}

func (p *port) CanLend(rank int) bool {
	p.e.reclaim()
	route := p.route(rank)
	return len(p.e.drivers.lent) < maxLent && route != nil && route.CanShareMemory()
}

func (p *port) Lend(memory []byte, rank int) (drive.Offer, bool) {
	l := &lent{memory: memory}
	if route := p.route(rank); route != nil {
		l.path, l.key = route.Register(memory, btl.Readable|btl.Writable)
	}
	if l.path == nil {
		p.e.freeSoon(memory)
		return drive.Offer{}, false
	}
	d := &p.e.drivers
	p.lent, d.lent, d.sharing = l, append(d.lent, l), append(d.sharing, p)
	return drive.Offer{Transport: l.path.Transport(), Key: l.key}, true
}

func (p *port) Map(rank int, o drive.Offer) ([]byte, bool) {
	route := p.route(rank)
	if route == nil {
		return nil, false
	}
	for path := range route.MemoryPaths() {
		if path.Transport() != o.Transport {
			continue
		}
		if mapping, err := path.Map(o.Key); err == nil {
			p.mapping, p.e.drivers.sharing = mapping, append(p.e.drivers.sharing, p)
			return mapping.Bytes(), true
		}
	}
	return nil, false
}

func (p *port) Unshare(unused func() bool) {
	d := &p.e.drivers
	d.sharing = slices.DeleteFunc(slices.Clone(d.sharing), func(other *port) bool { return other == p })
	if p.mapping != nil {
		p.mapping.Unmap()
	} else {
		p.lent.unused = unused
		p.e.reclaim()
	}
	p.sharing = sharing{}
}

// reclaim frees the memory that has been lent, and that nobody uses any more.
func (e *Engine) reclaim() {
	e.drivers.lent = slices.DeleteFunc(e.drivers.lent, func(l *lent) bool {
		if e.closer.begun || l.unused == nil || !l.unused() {
			return false
		}
		l.path.Memory().Deregister(l.key)
		e.freeSoon(l.memory)
		return true
	})
}

// freeSoon is Free for a caller that has the engine locked.
func (e *Engine) freeSoon(memory []byte) {
	e.spawn(func() { _ = e.Free(memory) }, func() {}) // at worst its pages stay until the engine closes
}

func (p *port) Wake(rank int) {
	if peer := p.e.peers.get(p.c.member(rank)); peer.gone() == nil {
		peer.conn.Queue(wire.Bare(wire.KindWake))
	}
}

// Posts returns the plane that holds a communicator's posts, once a cut has taken them out of
// shared memory. No frame can name it.
func (private) Posts(c *Comm) *Comm { return &c.planes[planePosts] }

func (p *port) Stray(rank int) {
	p.e.closer.addStray(stray{comm: p.c, peer: p.e.peers.get(p.c.member(rank)), sent: true})
}
