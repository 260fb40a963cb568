package pml

import (
	"errors"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// A logged message has loggedTag in its tag, and its epoch and its lane's digest in
// the place of its number. The number itself is known by counting: a sender skips
// what the receiver has said that it has.
//
// A message that was not whole when its sender died is a hole. It keeps its place in
// the queue, or its receive, until the replacement sends it again.

const loggedTag = 1 << 31

// maxMarks is the most digests that a lane remembers besides its last.
const maxMarks = 256

// A heardLane is what has arrived of one of a peer's sentLanes.
type heardLane struct {
	last mark
	// marks are the digests after every stride messages. As each sums up all before
	// it, a difference shows at the next mark.
	marks  []uint32
	stride uint64

	holes map[uint64]*hole
	due   []uint64 // their numbers, in the order in which they will come
}

func (l *heardLane) count(digest uint32) {
	l.last = (mark{l.last.count + 1, digest})
	if l.last.count%l.stride != 0 {
		return
	}
	l.marks = append(l.marks, digest)
	if len(l.marks) == maxMarks {
		for i := range maxMarks / 2 {
			l.marks[i] = l.marks[2*i+1]
		}
		l.marks = l.marks[:maxMarks/2]
		l.stride = 2 * l.stride
	}
}

// A place is a message's number on its lane.
type place struct {
	lane   *heardLane
	number uint64
}

// A hole waits with a receive or with an entry, or with neither if it was discarded.
type hole struct {
	op    *op
	entry slab.Ref
}

type arrivals struct {
	partial map[slab.Ref]place // the entries that came without all their bytes
	// The message that is arriving has a place if it is logged, and may fill a hole.
	place   place
	filling *hole
}

// envelope is Engine.envelope for a logged message.
func (r *replayer) envelope(p *peer, id CommID, tag uint32, number uint64) (*Comm, match.Key) {
	e, from := r.e, r.with(p.rank)
	c := e.commFrom(p, id)
	if c == nil {
		return nil, 0
	}
	key := laneKey{id, uint32(number)}
	l := from.heard[key]
	if p.assembly.missing > 0 || !c.logged() {
		e.fault(p, "it sent a logged message out of turn, or on a communicator that has no log")
		return nil, 0
	}
	if l == nil {
		if len(from.heard) >= maxLanes {
			shedLanes(r, from.heard, p.rank, e.cfg.Rails.Rank)
		}
		l = &heardLane{stride: 1}
		from.heard[key] = l
	}
	a := &r.arrivals
	a.place = (place{l, l.last.count})
	if len(l.due) == 0 {
		l.count(uint32(number >> 32))
	} else {
		a.place.number = l.due[0]
		l.due = l.due[1:]
		a.filling = l.holes[a.place.number]
		delete(l.holes, a.place.number)
	}
	if plain := c.lanes[p.rank]; plain != nil && plain.heard {
		plain.received++ // a window's notifications are numbered among these
	}
	e.stats.MessagesReceived++
	p.count.received++
	return c, match.KeyOf(uint32(p.rank), tag&^loggedTag)
}

// resumed returns the receive that waits for the hole which is being filled, if any.
func (r *replayer) resumed() *op {
	o := r.arrivals.filling.op
	if o == nil {
		return nil
	}
	if o.loans > 0 {
		r.giveUp(errors.New("a transport still has the buffer that it was filling from the dead rank"))
		return nil
	}
	o.peer.waiting--
	o.note.place = r.arrivals.place
	return o
}

// entryFor returns the entry in which a message that is arriving is to be stored, and
// whether that is a hole, which is in its queue already.
func (r *replayer) entryFor(p *peer, message *match.Entry) (ref slab.Ref, queued bool) {
	e, a := r.e, &r.arrivals
	queued = a.filling != nil && a.filling.entry != 0
	if !queued {
		ref = e.entries.New()
	} else {
		ref = a.filling.entry
		old := e.entries.At(ref)
		if old.Key != message.Key || old.Size != message.Size || old.Signature != message.Signature {
			e.fault(p, "it sent another message in the place of one that its first life had begun")
		}
		p.account.hold(&e.credit, -footprint(old))
		delete(a.partial, ref)
	}
	if a.place.lane != nil && message.Flags != 0 {
		a.partial[ref] = a.place
	}
	return ref, queued
}

// consumes hears that a receive takes a stored message, and reports whether that is
// a hole, for which the receive then waits.
func (r *replayer) consumes(o *op, ref slab.Ref) bool {
	at, ok := r.arrivals.partial[ref]
	if !ok {
		return false
	}
	r.noteOf(o).place = at
	if r.e.entries.At(ref).Flags&entryHole == 0 {
		return false
	}
	r.suspend(o)
	return true
}

// forget hears that an entry is being freed.
func (r *replayer) forget(ref slab.Ref) {
	if at, ok := r.arrivals.partial[ref]; ok {
		if h := at.lane.holes[at.number]; h != nil {
			h.entry = 0
		}
		delete(r.arrivals.partial, ref)
	}
}

func (at place) dig() *hole {
	l := at.lane
	if l.holes == nil {
		l.holes = make(map[uint64]*hole)
	}
	if l.holes[at.number] == nil {
		l.holes[at.number] = new(hole)
	}
	return l.holes[at.number]
}

func (r *replayer) suspend(o *op) {
	o.state, o.note.place.dig().op = stateSuspended, o
	o.peer.waiting++
}

// keepOpen makes holes of the messages that a peer which has died left unfinished.
func (r *replayer) keepOpen(p *peer) {
	e := r.e
	for _, o := range e.ops.all {
		if o.peer != p || o.note == nil || o.note.place.lane == nil {
			continue
		}
		switch o.state {
		case stateAssembling:
			p.assembly.op = nil
		case stateMatched:
			p.matched.remove(o)
		case statePulling:
			e.dropPull(p, o)
		default:
			continue
		}
		e.dropRegion(o)
		r.suspend(o)
	}
	for _, ref := range slices.Sorted(maps.Keys(r.arrivals.partial)) {
		entry := e.entries.At(ref)
		if int(entry.Key.Source()) != p.rank || entry.Flags&(entryAnnounced|entryPartial) == 0 {
			continue
		}
		p.account.hold(&e.credit, entryCost-footprint(entry))
		e.store.FreeFrom(entry.Data)
		entry.Flags, entry.Data = entryHole, 0
		r.arrivals.partial[ref].dig().entry = ref
	}
	for _, l := range r.with(p.rank).heard {
		l.due = slices.Sorted(maps.Keys(l.holes))
	}
}

// A pace is how many messages had come from a peer at the last tick, and when this rank
// last asked it for more.
type pace struct{ ticked, asked uint64 }

// askForMore asks each peer whose spare carriers may all lie here unmatched, if the
// program wants a message that is not among them.
func (r *replayer) askForMore() {
	e := r.e
	for _, from := range r.inUse {
		p := e.peers.byRank[from.rank]
		if p == nil || p.gone != nil || p.account.held < spareCarriers*entryCost || from.pace.asked == p.count.received {
			continue
		}
		if from.pace.ticked != p.count.received {
			from.pace.ticked, e.timers.restless = p.count.received, true
			continue
		}
		wants := func(o *op) bool {
			return o.state == statePosted && o.note != nil && (o.peer == p || o.peer == nil) &&
				(o.sleeper != nil || e.waiters.forAny > 0 || o.note.looks > 0)
		}
		if p.polled > 0 || e.comms.polled > 0 || slices.ContainsFunc(e.ops.all, wants) {
			from.pace.asked = p.count.received
			r.tell(from, notice{kind: noticeMore})
		}
	}
}
