package rma

import (
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file is the origin's access to a region that it has mapped. Its own processor does the
// work, under the engine's lock, so the lease is never returned in the middle of that.

// maxAtOnce is the most bytes that an access moves without a round of progress.
const maxAtOnce = 256 << 10

// mapped is a lease's share of that.
type mapped struct {
	// mapping is nil unless the region is mapped. Each access to memory is between its Begin
	// and its End.
	mapping btl.Mapping
	memory  []byte
	// borrowed says that the region is a part of the window's shared memory. The mapping is
	// then that of the target's guard, which lasts as long as the target does.
	borrowed bool
	mapTried bool // since the last grant
}

// visit is the origin's place in a target's guard.
type visit struct {
	guardOffers  []byte // until they have been tried
	guardSlot    int
	guardMapping btl.Mapping
	guard        *guard
}

// A regionOf names a region of a window by its member and its number.
type regionOf struct {
	member int
	number uint64
}

// mappedLeases finds a window's mapped regions without a search through the peers.
type mappedLeases struct {
	recent []*lease // by member
	all    map[regionOf]*lease
}

// find returns the lease on a region that is mapped and open to new accesses, or nil.
func (t *mappedLeases) find(member int, number uint64) *lease {
	if uint(member) >= uint(len(t.recent)) {
		return nil
	}
	if l := t.recent[member]; l != nil && l.id.Number == number {
		return l
	}
	return t.search(member, number)
}

func (t *mappedLeases) search(member int, number uint64) *lease {
	l := t.all[regionOf{member, number}]
	if l != nil {
		t.recent[member] = l
	}
	return l
}

func (t *mappedLeases) add(l *lease) {
	if t.all == nil {
		t.all = make(map[regionOf]*lease)
	}
	t.all[regionOf{l.member, l.id.Number}] = l
	if missing := l.member + 1 - len(t.recent); missing > 0 {
		t.recent = append(t.recent, make([]*lease, missing)...)
	}
}

func (t *mappedLeases) remove(l *lease) {
	delete(t.all, regionOf{l.member, l.id.Number})
	if uint(l.member) < uint(len(t.recent)) && t.recent[l.member] == l {
		t.recent[l.member] = nil
	}
}

// Copy carries out a get or a put at once, if that can be done through a mapping. If it reports
// false, whatever is the matter, the access must be started as any other. The communicator must
// not be broken.
func (w *Window) Copy(action Action, member int, number uint64, offset int, buf []byte) bool {
	l := w.mapped.find(member, number)
	if l == nil || len(buf) > maxAtOnce || offset < 0 || offset > len(l.memory)-len(buf) || !l.copy(action, offset, buf) {
		return false
	}
	w.endpoint.countMapped(len(buf))
	return true
}

// Atomic is Copy for an atomic access.
func (w *Window) Atomic(member int, r *Request) bool {
	l, size := w.mapped.find(member, r.Region), r.size()
	// One that is under way may be atomic too, and must then come first.
	if l == nil || l.accesses > 0 || size == 0 || size > maxStep || w.checkArguments(r) != nil || r.Offset > len(l.memory)-size {
		return false
	}
	if !l.step(r, 0, size) {
		return false
	}
	w.endpoint.countMapped(size)
	return true
}

func (e *Endpoint) countMapped(size int) {
	e.stats.Direct++
	e.stats.Steps++
	e.unpolled += 1 + size>>12
}

// PollDue reports whether so much has been done at once that the caller should now make a round
// of progress.
func (e *Endpoint) PollDue() bool {
	if e.unpolled < pollEvery {
		return false
	}
	e.unpolled = 0
	return true
}

// copy reports whether a get or a put within the region has taken effect.
func (l *lease) copy(action Action, offset int, buf []byte) bool {
	memory, mapping := l.memory[offset:], l.mapping
	if action == Get {
		if !mapping.Begin(btl.Readable) {
			return false
		}
		copy(buf, memory)
		return mapping.End(btl.Readable)
	}
	if !mapping.Begin(btl.Writable) {
		return false
	}
	copy(memory, buf)
	mapping.End(btl.Writable)
	return true
}

// step reports whether size bytes of an atomic access have taken effect. If not, none has.
func (l *lease) step(r *Request, from, size int) bool {
	p := l.peer
	if p.guard == nil || !l.mapping.Begin(btl.Writable) { // even a load writes the guard
		return false
	}
	var s step
	s.window, s.action, s.operator = l.window, r.Action, r.Operator
	s.region, s.offset = r.Region, r.Offset+from
	s.memory = l.memory[s.offset:][:size]
	s.in, s.old = r.Buf, r.Result()
	if r.Action != CompareAndSwap {
		s.in = s.in[from:][:size]
	}
	if s.old != nil {
		s.old = s.old[from:][:size]
	}
	done := p.guard.try(&s, guardSpins)
	if p.guard.lock.Owes() {
		p.queue(wire.Vacated{}.Encode(), nil)
	}
	l.mapping.End(btl.Writable)
	return done
}

// advanceMapped carries out the next part of an access through the mapping. If it reports false,
// the rest must go another way.
func (a *Access) advanceMapped() bool {
	l, size := a.lease, a.size()
	l.tryMap()
	end := min(size, a.asked+maxAtOnce)
	switch {
	case l.mapping == nil:
		return false
	case a.Action > Put:
		return l.framed == 0 && a.stepTo(end)
	case size > maxAtOnce && !l.borrowed: // the rail may have both ranks copy
		return false
	case !l.copy(a.Action, a.Offset+a.asked, a.Buf[a.asked:end]):
		a.asked = 0
		return false
	}
	a.asked, a.committed = end, true
	return true
}

// stepTo reports whether an atomic access has taken effect as far as end, or a little short of it.
func (a *Access) stepTo(end int) bool {
	longest := maxStep - maxStep%int(a.lease.window.element.Size)
	for {
		size := min(a.size()-a.asked, longest)
		if size == 0 || a.asked+size > end {
			return true
		}
		if !a.lease.step(&a.Request, a.asked, size) {
			return false
		}
		a.asked += size
		a.filled = min(a.asked, len(a.Result()))
		a.committed = true
	}
}

// tryMap maps the region if it can, once for each grant.
func (l *lease) tryMap() {
	p, w := l.peer, l.window
	if l.mapTried || l.mapping != nil || p.endpoint.resigned {
		return
	}
	l.mapTried = true
	p.mapGuard()
	l.mapping = l.newMapping()
	switch part := w.shared.part(l); {
	case l.mapping != nil:
		l.memory = l.mapping.Bytes()
	case part != nil && p.guard != nil:
		l.mapping, l.memory, l.borrowed = p.guardMapping, part, true
	default:
		return
	}
	if l.ended == nil && !hidden(l.id.Number) {
		w.mapped.add(l)
	}
}

// newMapping returns a mapping of the whole region by the best rail that can make one, or nil.
func (l *lease) newMapping() btl.Mapping {
	for path := range l.peer.conn.Route().MemoryPaths() {
		k := l.keyOf(path.Transport())
		if !k.valid {
			continue
		}
		mapping, err := path.Map(k.key)
		if err != nil {
			continue
		}
		if uint64(len(mapping.Bytes())) == l.size {
			return mapping
		}
		mapping.Unmap()
	}
	return nil
}

func (l *lease) unmap() {
	l.window.mapped.remove(l)
	if l.mapping != nil && !l.borrowed {
		l.mapping.Unmap()
	}
	l.mapped, l.table = mapped{}, nil
}

func (p *Peer) guardArrived(m wire.Guard, offers []byte) {
	if p.guardSlot != 0 || m.Slot == 0 || m.Slot > maxSlots || len(offers)%wire.RegionSize != 0 {
		p.conn.Fault("it offered its guard twice, or with a slot that cannot be")
		return
	}
	p.guardSlot, p.guardOffers = int(m.Slot), slices.Clone(offers)
}

// mapGuard maps the peer's guard, if that has been offered and has not been tried.
func (p *Peer) mapGuard() {
	offers := p.guardOffers
	p.guardOffers = nil
	for path, key := range p.keys(offers) {
		mapping, err := path.Map(key)
		if err != nil {
			continue
		}
		p.guard = openGuard(mapping.Bytes(), p.guardSlot)
		if p.guard != nil {
			p.guardMapping = mapping
			p.endpoint.visited = append(p.endpoint.visited, p)
			return
		}
		mapping.Unmap()
	}
}

// unmapGuard comes when no lease on the peer's regions is mapped.
func (p *Peer) unmapGuard() {
	if p.guard != nil {
		p.guardMapping.Unmap()
		p.guard, p.guardMapping = nil, nil
	}
}

// Resign lets this rank touch no mapped region again. It comes before the others are told that
// this rank has failed, since they will then take over what it holds.
func (e *Endpoint) Resign() {
	e.resigned = true
	for _, w := range e.windows {
		for l := range w.leases.All() {
			l.unmap()
		}
	}
	for _, p := range e.visited {
		for _, l := range p.leases { // those of freed windows too
			l.unmap()
		}
		p.unmapGuard()
	}
	e.visited = nil
}
