package rma

import (
	"math"
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A region is memory of this rank's that is attached to a window.
//
// Invariant: only its holders and its transfers touch buf. Once it is ending it gains no
// holder, and it goes when it has neither.
type region struct {
	window *Window
	number uint64
	buf    []byte
	// address means nothing unless the region is among its window's published ones.
	address int

	keys      []registration
	holders   []*Peer // of leases
	transfers int

	ending   bool
	detached []func(error) // to be called when it has gone
}

// The hidden regions are the window's own. They are leased as others are, and no access that a
// program describes can reach them.
const (
	lockRegion   uint64 = math.MaxUint64
	sharedRegion uint64 = math.MaxUint64 - 1
)

func hidden(number uint64) bool { return number >= sharedRegion }

func (r *region) hidden() bool { return hidden(r.number) }

// has reports whether a range lies within the region.
func (r *region) has(offset, size uint64) bool {
	return offset <= uint64(len(r.buf)) && size <= uint64(len(r.buf))-offset
}

// A registration is a region as one rail's remote memory.
//
// Where the rail shares memory, a put is over when its buffer comes back, and every holder
// gets the same key. Elsewhere a put that has failed may yet land, so each holder gets a key
// of its own, which can be made void without disturbing any other.
type registration struct {
	path   *bml.Path // any of the rail's
	key    btl.Key
	holder *Peer // nil if the key is shared, or has not been given out
}

func (r *region) id() wire.RegionID { return wire.RegionID{Window: r.window.id, Number: r.number} }

func (r *region) isHeldBy(p *Peer) bool { return slices.Contains(r.holders, p) }

func (e *Endpoint) region(id wire.RegionID) *region {
	if w := e.windows[id.Window]; w != nil {
		return w.regions[id.Number]
	}
	return nil
}

// register returns a registration with the path's rail that no holder has to itself, or nil
// if the rail will not have the memory.
func (r *region) register(path *bml.Path) *registration {
	for i := range r.keys {
		if k := &r.keys[i]; k.holder == nil && k.path.Rail() == path.Rail() {
			return k
		}
	}
	if len(r.buf) == 0 {
		return nil
	}
	key, err := path.Memory().Register(r.buf, btl.Readable|btl.Writable)
	if err != nil {
		return nil
	}
	r.keys = append(r.keys, registration{path: path, key: key})
	return &r.keys[len(r.keys)-1]
}

// void takes back the keys that a holder has to itself, or all the rest for nil.
func (r *region) void(holder *Peer) {
	r.keys = slices.DeleteFunc(r.keys, func(k registration) bool {
		if k.holder == holder {
			k.path.Memory().Deregister(k.key)
		}
		return k.holder == holder
	})
}

// A regionEvent cannot be acted on where it happens, inside a module's call, since that may
// register or deregister memory.
type regionEvent struct {
	kind   eventKind
	region wire.RegionID
}

type eventKind uint8

const (
	leaseAsked eventKind = iota
	leaseReturned
	transferEnded
)

// postpone leaves an event to Tend.
func (p *Peer) postpone(kind eventKind, id wire.RegionID) {
	*p.deferred.Push() = regionEvent{kind, id}
	p.conn.Schedule()
}

func (p *Peer) runDeferred() {
	for p.deferred.Len() > 0 {
		event := *p.deferred.At(0)
		p.deferred.Pop()
		r := p.endpoint.region(event.region)
		holds := r != nil && r.isHeldBy(p)
		switch {
		case event.kind == leaseAsked && holds:
			r.void(p)
			r.grant(p)
		case event.kind == leaseAsked && r != nil && !r.ending && r.window.comm.RankOf(p.rank) >= 0:
			r.holders = append(r.holders, p)
			r.grant(p)
		case event.kind == leaseAsked:
			p.queue(wire.DenyLease{Region: event.region, Closing: p.endpoint.closing}.Encode(), nil)
		case event.kind == leaseReturned && holds:
			r.void(p)
			r.holders = slices.DeleteFunc(r.holders, func(holder *Peer) bool { return holder == p })
			if r.ending {
				p.recalls--
			}
			if r.number == lockRegion {
				r.window.queue.evict(p)
			}
			r.review()
		case r != nil:
			r.review()
		}
	}
}

// grant sends a lease.
func (r *region) grant(p *Peer) {
	p.admit()
	w := r.window
	if r.number == lockRegion {
		w.queue.admit(p)
	}
	// A hidden region is of use only if it can be mapped.
	offers := r.offers(p, func(path *bml.Path) bool { return !r.hidden() || path.SharesMemory() })
	lease := wire.Lease{Region: r.id(), Size: uint64(len(r.buf)), Signature: w.element.Signature, ElementSize: w.element.Size}
	p.queue(lease.Encode(), offers)
}

// offers returns the keys of the transport that allocated the memory, or else of each transport,
// for the paths to the peer that suit and as far as a frame has room. The best rail of each
// transport comes before the second of any. A lease lasts, so rails that are down have keys too.
func (r *region) offers(p *Peer, suits func(*bml.Path) bool) []byte {
	paths := slices.DeleteFunc(slices.Collect(p.conn.Route().MemoryPaths()), func(path *bml.Path) bool { return !suits(path) })
	allocator := slices.IndexFunc(paths, func(path *bml.Path) bool { return path.Allocated(r.buf) })
	if allocator >= 0 && r.register(paths[allocator]) != nil {
		paths = paths[allocator : allocator+1]
	}
	var (
		offers []wire.Keys
		firsts []*bml.Path
	)
	room := p.conn.Limits().Payload
	for _, path := range paths {
		if room < wire.KeysSize(1) || slices.ContainsFunc(offers, func(k wire.Keys) bool { return k.IsOf(path.Transport()) }) {
			continue
		}
		if key, ok := r.keyFor(p, path); ok {
			offers, firsts = append(offers, wire.NewKeys(nil, path.Transport()).With(path.RailIndex(), key)), append(firsts, path)
			room -= wire.KeysSize(1)
		}
	}
	for i, first := range firsts {
		for path := range first.Siblings() {
			if room < len(btl.Key{}) || !suits(path) {
				continue
			}
			if key, ok := r.keyFor(p, path); ok {
				offers[i] = offers[i].With(path.RailIndex(), key)
				room -= len(key)
			}
		}
	}
	return slices.Concat(offers...)
}

// keyFor returns a key to give to a peer, unless the path's rail will not have the memory.
func (r *region) keyFor(p *Peer, path *bml.Path) (btl.Key, bool) {
	k := r.register(path)
	if k == nil {
		return btl.Key{}, false
	}
	if !path.SharesMemory() {
		k.holder = p
	}
	if r.window != nil {
		r.window.noteRail(path)
	}
	return k.key, true
}

// recall asks every holder to return its lease.
func (r *region) recall() {
	if r.ending {
		return
	}
	r.ending = true
	if r.number == lockRegion {
		r.window.queue.close()
	}
	for _, p := range r.holders {
		p.recalls++
		p.queue(wire.RecallLease{Region: r.id(), Closing: p.endpoint.closing}.Encode(), nil)
	}
	r.review()
}

// review drops a region that is ending, if nothing can touch it any more.
func (r *region) review() {
	if r.ending && len(r.holders) == 0 && r.transfers == 0 {
		if r.number != sharedRegion { // see Unshare
			r.void(nil)
		}
		r.forget(nil)
	}
}

// forget drops a region that nothing can reach any more.
func (r *region) forget(err error) {
	delete(r.window.regions, r.number)
	r.unpublish()
	for _, done := range r.detached {
		done(err)
	}
	r.detached = nil
}
