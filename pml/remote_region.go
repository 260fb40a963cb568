package pml

import (
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
)

// An exposure is a region of this rank's that is attached to a window.
//
// Invariant: only its holders and its transfers touch buf. Once it is ending it
// gains no holder, and it goes when it has neither.
type exposure struct {
	window *Window
	number uint64
	buf    []byte

	keys      []registration
	holders   []*peer // of leases
	transfers int

	ending   bool
	detaches []*op // that wait for it to go
}

// A registration is a region as one rail's remote memory.
//
// Where the rail shares memory, a put is over when its buffer comes back, and
// every holder gets the same key. Elsewhere a put that has failed may yet land,
// so each holder gets a key of its own, which can be made void without
// disturbing any other.
type registration struct {
	path   *bml.Path // any of the rail's
	key    btl.Key
	holder *peer // nil if the key is shared, or has not been given out
}

func (x *exposure) id() regionID { return regionID{x.window.comm.id, x.number} }

func (e *Engine) exposure(id regionID) *exposure {
	if w := e.windows[id.window]; w != nil {
		return w.regions[id.number]
	}
	return nil
}

// register returns a registration with the path's rail that no holder has to
// itself, or nil if the rail will not have the memory.
func (x *exposure) register(path *bml.Path) *registration {
	for i := range x.keys {
		if k := &x.keys[i]; k.holder == nil && k.path.Rail() == path.Rail() {
			return k
		}
	}
	if len(x.buf) == 0 {
		return nil
	}
	key, err := path.Memory().Register(x.buf, btl.Readable|btl.Writable)
	if err != nil {
		return nil
	}
	x.keys = append(x.keys, registration{path: path, key: key})
	return &x.keys[len(x.keys)-1]
}

func (x *exposure) isAllocatedBy(path *bml.Path) bool { return path.Allocated(x.buf) }

// void takes back the keys that a holder has to itself, or all the rest for nil.
func (x *exposure) void(holder *peer) {
	x.keys = slices.DeleteFunc(x.keys, func(k registration) bool {
		if k.holder == holder {
			k.path.Memory().Deregister(k.key)
		}
		return k.holder == holder
	})
}

// A chore is news about a region that cannot be acted on where it arrives, inside
// a module's call. Its verb is verbAsk, verbReturn, or verbDone for the end of a
// transfer.
type chore struct {
	verb   verb
	region regionID
}

func (e *Engine) addChore(p *peer, c chore) {
	*p.useRemote().chores.push() = c
	e.schedule(p)
}

func (e *Engine) doChores(p *peer) {
	for r := p.remote; r.chores.len > 0; {
		c := *r.chores.at(0)
		r.chores.pop()
		x := e.exposure(c.region)
		holds := x != nil && slices.Contains(x.holders, p)
		switch {
		case c.verb == verbAsk && holds:
			x.void(p)
			e.grant(p, x)
		case c.verb == verbAsk && x != nil && !x.ending && x.window.comm.rankOf(p.rank) != Undefined:
			x.holders = append(x.holders, p)
			e.grant(p, x)
		case c.verb == verbAsk:
			e.note(p, remoteBody{verb: verbDeny, detail: e.endReason(), region: c.region}, nil)
		case c.verb == verbReturn && holds:
			x.void(p)
			x.holders = slices.DeleteFunc(x.holders, func(holder *peer) bool { return holder == p })
			if x.ending {
				r.recalls--
			}
			e.reviewExposure(x)
		case x != nil:
			e.reviewExposure(x)
		}
	}
}

func (e *Engine) endReason() uint8 {
	if e.closer.begun {
		return endedClosed
	}
	return endedDetached
}

// grant sends a lease, with a key for the rail that allocated the memory, or else
// for the best rail of each transport.
func (e *Engine) grant(p *peer, x *exposure) {
	var offers []byte
	var transports []string
	w, paths := x.window, slices.Collect(p.route.MemoryPaths())
	if i := slices.IndexFunc(paths, x.isAllocatedBy); i >= 0 && x.register(paths[i]) != nil {
		paths = paths[i : i+1]
	}
	for _, path := range paths {
		name := path.Transport()
		if len(offers)+keyOfferSize > p.limits.Payload || len(name) > transportNameSize || slices.Contains(transports, name) {
			continue
		}
		k := x.register(path)
		if k == nil {
			continue
		}
		if !path.SharesMemory() {
			k.holder = p
		}
		if !slices.ContainsFunc(w.rails, func(known *bml.Path) bool { return known.Rail() == path.Rail() }) {
			w.rails = append(w.rails, path)
		}
		var padded [transportNameSize]byte
		copy(padded[:], name)
		offers = append(append(offers, k.key[:]...), padded[:]...)
		transports = append(transports, name)
	}
	e.note(p, remoteBody{verb: verbGrant, region: x.id(), offset: w.layout.pack(), size: uint64(len(x.buf))}, offers)
}

// startDetach returns an op that is done when the region has gone.
func (e *Engine) startDetach(x *exposure) *op {
	o := e.newOp(opDetach, x.window.comm, Undefined, Undefined)
	o.state = stateRunning
	o.blocking = true
	o.status = Status{Source: Undefined, Tag: Undefined}
	x.detaches = append(x.detaches, o)
	e.recall(x)
	return o
}

// recall asks every holder to return its lease.
func (e *Engine) recall(x *exposure) {
	if x.ending {
		return
	}
	x.ending = true
	for _, p := range x.holders {
		p.remote.recalls++
		e.note(p, remoteBody{verb: verbRecall, detail: e.endReason(), region: x.id()}, nil)
	}
	e.reviewExposure(x)
}

func (e *Engine) reviewExposure(x *exposure) {
	if x.ending && len(x.holders) == 0 && x.transfers == 0 {
		x.void(nil)
		e.unexpose(x, nil)
	}
}

// unexpose forgets a region that nothing can reach any more.
func (e *Engine) unexpose(x *exposure, err error) {
	delete(x.window.regions, x.number)
	for _, o := range x.detaches {
		o.err = err
		e.complete(o)
	}
	x.detaches = nil
}
