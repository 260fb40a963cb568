package rma

import (
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file is the origin's access to a region that it has mapped. Its own processor does the
// work, under the engine's lock, so the lease is never returned in the middle of that.

// maxAtOnce is the most bytes that an access moves without a round of progress.
const maxAtOnce = 256 << 10

// mapped is a lease's share of that.
type mapped struct {
	// mapping is nil unless the region is mapped. memory is touched only between its Begin and
	// its End.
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
	l := t.recent[member]
	if l == nil || l.id.Number != number {
		l = t.all[regionOf{member, number}]
		t.recent[member] = l
	}
	return l
}

func (t *mappedLeases) add(l *lease) {
	if t.all == nil {
		t.all = make(map[regionOf]*lease)
	}
	t.all[regionOf{l.member, l.id.Number}] = l
	t.recent = covering(t.recent, l.member)
}

// covering returns a table by member, grown if need be to have a place for the given one.
func covering[T any](table []*T, member int) []*T {
	return append(table, make([]*T, max(member+1-len(table), 0))...)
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
	if l == nil || len(buf) > maxAtOnce || offset < 0 || offset > len(l.memory)-len(buf) {
		return false
	}
	var done bool
	if action == Get && !l.borrowed {
		done = l.mapping.Read(buf, offset) // as copy would, but one call is a tenth of the time
	} else {
		done = l.copy(action, offset, buf)
	}
	if done {
		w.endpoint.countMapped(len(buf))
	}
	return done
}

// Update is Copy for an update that returns nothing, and needs no journal. buf is whole elements.
func (w *Window) Update(operator, member int, number uint64, offset int, buf []byte) bool {
	l := w.mapped.find(member, number)
	if l == nil || l.accesses > 0 || len(buf) > maxStep || offset < 0 || offset > len(l.memory)-len(buf) {
		return false
	}
	g := l.peer.guard
	if g == nil || w.operator(operator) == nil || w.kinds[operator] == plumbing.Opaque || !l.mapping.Begin() {
		return false
	}
	done := false
	if memory := l.memory[offset:][:len(buf)]; w.isWord(memory, operator) {
		_, done = g.tryWord(w, memory, WordAccess{Action: Update, Operator: operator, Operand: word(buf).get()}, guardSpins)
	} else if g.lock.TryExclusive(guardSpins) {
		w.operators[operator](memory, buf)
		g.lock.LeaveExclusive()
		done = true
	}
	l.endStep()
	if done {
		w.endpoint.countMapped(len(buf))
	}
	return done
}

// Atomic is Copy for an atomic access.
func (w *Window) Atomic(member int, r *Request) bool {
	l, size := w.mapped.find(member, r.Region), r.size()
	// One that is under way may be atomic too, and must then come first.
	if l == nil || l.accesses > 0 || size == 0 || w.checkArguments(r) != nil || size > w.longestStep(r) || r.Offset > len(l.memory)-size {
		return false
	}
	if !l.step(r, 0, r.Offset, size) {
		return false
	}
	w.endpoint.countMapped(size)
	return true
}

// Word is Copy for an atomic access to one element, if that is a word. It returns the old value.
func (w *Window) Word(member int, number uint64, offset int, a WordAccess) (old uint64, done bool) {
	l, size := w.mapped.find(member, number), int(w.element.Size)
	if l == nil || l.accesses > 0 || offset < 0 || offset > len(l.memory)-size || a.Action == Update && w.operator(a.Operator) == nil {
		return 0, false
	}
	p, memory := l.peer, l.memory[offset:][:size]
	if !w.isWord(memory, a.Operator) || p.guard == nil || !l.mapping.Begin() {
		return 0, false
	}
	old, done = p.guard.tryWord(w, memory, a, guardSpins)
	l.endStep()
	if done {
		w.endpoint.countMapped(size)
	}
	return old, done
}

func (e *Endpoint) countMapped(size int) {
	e.stats.Direct++
	e.stats.Steps++
	e.unpolled += 1 + size>>12
}

// PollDue reports whether the caller should now make a round of progress, and call Polled. That
// is when much has been done at once, or a frame has been queued meanwhile.
func (e *Endpoint) PollDue() bool { return e.unpolled >= pollEvery }

// Polled starts the count of PollDue afresh.
func (e *Endpoint) Polled() { e.unpolled = 0 }

// tellVacated tells the peer that this rank has left one of its locks.
func (p *Peer) tellVacated(id wire.RegionID) {
	p.queue(wire.Vacated{Region: id}.Encode(), nil)
	p.endpoint.unpolled = pollEvery
}

// copy reports whether a get or a put within the region has taken effect.
func (l *lease) copy(action Action, offset int, buf []byte) bool {
	switch {
	case action == Get && !l.borrowed:
		return l.mapping.Read(buf, offset)
	case !l.mapping.Begin():
		return false
	case action == Get:
		copy(buf, l.memory[offset:])
	default:
		copy(l.memory[offset:], buf)
	}
	l.mapping.End()
	return true
}

// step reports whether size bytes of an atomic access have taken effect. If not, none has. They
// start at from in its buffers, and at offset in the region.
func (l *lease) step(r *Request, from, offset, size int) bool {
	p := l.peer
	if p.guard == nil || !l.mapping.Begin() {
		return false
	}
	var s step
	s.window, s.action, s.operator = l.window, r.Action, r.Operator
	s.region, s.offset = r.Region, offset
	s.memory = l.memory[s.offset:][:size]
	s.in, s.old = r.Buf, r.Result()
	if r.Action != CompareAndSwap {
		s.in = s.in[from:][:size]
	}
	if s.old != nil {
		s.old = s.old[from:][:size]
	}
	done := p.guard.try(&s, guardSpins)
	l.endStep()
	return done
}

// endStep follows a try for the guard.
func (l *lease) endStep() {
	if l.peer.guard.lock.Owes() {
		l.peer.tellVacated(wire.RegionID{})
	}
	l.mapping.End()
}

// advanceMapped carries out the next part of an access through the mapping. If it reports false,
// the rest must go another way.
func (a *Access) advanceMapped() bool {
	l, size := a.lease, a.size()
	l.tryMap()
	end := min(size, a.asked+maxAtOnce)
	switch {
	case a.Action > Put:
		return l.mapping != nil && l.framed == 0 && a.stepTo(end)
	case a.Blocks != nil:
		return l.mapping != nil && a.copyBlocksTo(end)
	case l.mapping == nil,
		size > maxAtOnce && !l.borrowed, // the rail may have both ranks copy
		!l.copy(a.Action, a.Offset+a.asked, a.Buf[a.asked:end]):
		a.asked = 0 // the other ways move the whole of a get or a put
		return false
	}
	a.asked, a.committed = end, true
	return true
}

// stepTo reports whether an atomic access has taken effect as far as end, or a little short of it.
func (a *Access) stepTo(end int) bool {
	longest := a.wholeElements(a.lease.window.longestStep(&a.Request))
	for a.asked < a.size() {
		offset, size := a.nextRun()
		size = min(size, longest)
		if a.asked+size > end {
			break
		}
		if !a.lease.step(&a.Request, a.asked, offset, size) {
			return false
		}
		a.passMapped(size)
	}
	return true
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
		mapping := mapOffer(path, l.keyOf(path).offer)
		if mapping == nil {
			continue
		}
		if uint64(len(mapping.Bytes())) == l.size {
			return mapping
		}
		mapping.Unmap()
	}
	return nil
}

// mapOffer returns a mapping by whichever key the path takes, or nil.
func mapOffer(path *bml.Path, offer wire.Keys) btl.Mapping {
	for rail := range btl.MaxRails {
		if len(offer) == 0 || !offer.Rails().Has(rail) {
			continue
		}
		if mapping, err := path.Map(offer.Key(rail)); err == nil {
			return mapping
		}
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
	if p.guardSlot != 0 || m.Slot == 0 || m.Slot > maxSlots || !wholeOffers(offers) {
		p.conn.Fault("it offered its guard twice, or with a slot that cannot be")
		return
	}
	p.guardSlot, p.guardOffers = int(m.Slot), slices.Clone(offers)
}

// mapGuard maps the peer's guard, if that has been offered and has not been tried.
func (p *Peer) mapGuard() {
	offers := p.guardOffers
	p.guardOffers = nil
	for path, offer := range p.offered(offers) {
		mapping := mapOffer(path, offer)
		if mapping == nil {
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
