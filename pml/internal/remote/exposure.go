package remote

import (
	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// An Exposure is a buffer that a peer may read over the rails of one transport. The zero
// Exposure is none.
type Exposure struct {
	paths []*bml.Path
	offer wire.Keys
}

// Expose registers buf, which is not empty, with up to so many rails of the best transport that takes it.
func (x *Exposure) Expose(route *bml.Route, buf []byte, rails int) {
	first, key := route.Register(buf, btl.Readable)
	if first == nil {
		return
	}
	x.paths = append(x.paths, first)
	x.offer = wire.NewKeys(x.offer, first.Transport()).With(first.RailIndex(), key)
	if !first.HasSiblings() {
		return
	}
	for path := range route.MemoryPaths() {
		if path == first || path.Transport() != first.Transport() || len(x.paths) >= rails {
			continue
		}
		if key, err := path.Memory().Register(buf, btl.Readable); err == nil {
			x.paths, x.offer = append(x.paths, path), x.offer.With(path.RailIndex(), key)
		}
	}
}

// Offer returns the keys, which are none unless the buffer is exposed.
func (x *Exposure) Offer() wire.Keys { return x.offer }

// Exposed reports whether the buffer is registered with any rail.
func (x *Exposure) Exposed() bool { return len(x.paths) > 0 }

// Revocable reports whether the buffer may be taken back while the peer reads it.
func (x *Exposure) Revocable() bool {
	for _, path := range x.paths {
		if !path.Revocable() {
			return false
		}
	}
	return true
}

// End takes the buffer back. The Exposure is then none, and keeps its memory for the next.
func (x *Exposure) End() {
	for _, path := range x.paths {
		path.Memory().Deregister(x.offer.Key(path.RailIndex()))
	}
	clear(x.paths)
	x.paths, x.offer = x.paths[:0], x.offer[:0]
}
