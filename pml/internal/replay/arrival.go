package replay

import (
	"errors"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A logged message has its epoch and its lane's digest in the place of its number. The number
// itself is known by counting: a sender skips what the receiver has said that it has.
//
// A message that was not whole when its sender died is a hole. It keeps its place in the queue,
// or its receive, until the replacement sends it again.

// maxMarks is the most digests that a lane remembers besides its last.
const maxMarks = 256

// A heardLane is what has arrived of one of a peer's sentLanes.
type heardLane struct {
	last mark
	// marks are the digests after every stride messages. As each sums up all before it, a
	// difference shows at the next mark.
	marks  []uint32
	stride uint64

	holes map[uint64]*hole
	due   []uint64 // their numbers, in the order in which they will come
}

func (l *heardLane) count(digest uint32) {
	l.last = mark{l.last.count + 1, digest}
	if l.last.count%l.stride != 0 {
		return
	}
	l.marks = append(l.marks, digest)
	if len(l.marks) == maxMarks {
		for i := range maxMarks / 2 {
			l.marks[i] = l.marks[2*i+1]
		}
		l.marks = l.marks[:maxMarks/2]
		l.stride *= 2
	}
}

// A place is a message's number on its lane.
type place struct {
	lane   *heardLane
	number uint64
}

// A hole waits with a receive or with a stored message, or with neither if it was discarded.
type hole struct {
	receive *Note
	message stored.Ref
}

// hole returns the hole at a place, which it makes if need be.
func (at place) hole() *hole {
	l := at.lane
	if l.holes == nil {
		l.holes = make(map[uint64]*hole)
	}
	if l.holes[at.number] == nil {
		l.holes[at.number] = new(hole)
	}
	return l.holes[at.number]
}

// An Arrival is a logged message whose first frame is being acted on. The zero Arrival is a
// message that is not logged.
type Arrival struct {
	place   place
	filling *hole
}

// Arrived counts a logged message from a rank.
func (r *Replayer) Arrived(rank int, m wire.Envelope) Arrival {
	from, k := r.peer(rank), laneKey{m.Comm, m.Epoch()}
	l := from.heard[k]
	if l == nil {
		if len(from.heard) >= maxLanes {
			shedLanes(r, from.heard, rank, r.cfg.Rank)
		}
		l = &heardLane{stride: 1}
		from.heard[k] = l
	}
	if len(l.due) == 0 {
		a := Arrival{place: place{l, l.last.count}}
		l.count(m.Digest())
		return a
	}
	number := l.due[0]
	a := Arrival{place{l, number}, l.holes[number]}
	l.due = l.due[1:]
	delete(l.holes, number)
	return a
}

// Fills reports whether the message fills a hole. It then goes to no posted receive, but to the
// one that Resume returns, or else into the store.
func (a Arrival) Fills() bool { return a.filling != nil }

// Resume returns the suspended receive that waits for the hole which a message Fills, or nil.
func (r *Replayer) Resume(a Arrival) Op {
	n := a.filling.receive
	if n == nil {
		return nil
	}
	if n.op.Facts().Lent {
		r.fallBack(errors.New("a transport still has the buffer that it was filling from the dead rank"))
		return nil
	}
	n.Takes(a)
	return n.op
}

// Takes hears that a receive or a matched probe takes a message as it arrives.
func (n *Note) Takes(a Arrival) {
	if n != nil {
		n.place = a.place
	}
}

// Hole returns the stored hole that an arriving message fills, or 0 if there is none.
func (r *Replayer) Hole(a Arrival, message *match.Entry) stored.Ref {
	if a.filling == nil || a.filling.message == 0 {
		return 0
	}
	ref := a.filling.message
	if old := r.cfg.Store.At(ref); old.Key != message.Key || old.Size != message.Size || old.Signature != message.Signature {
		r.host.Fault(int(message.Key.Source()), "it sent another message in the place of one that its first incarnation had begun")
	}
	delete(r.partial, ref)
	return ref
}

// Stored hears that a message has been stored as it arrived.
func (r *Replayer) Stored(a Arrival, ref stored.Ref) {
	if a.place.lane != nil && r.cfg.Store.Is(ref, stored.Announced|stored.Partial) {
		r.partial[ref] = a.place
	}
}

// Consumes hears that a receive takes a stored message. It reports whether that is a hole, for
// which it has then suspended the receive.
func (r *Replayer) Consumes(n *Note, ref stored.Ref) bool {
	at, ok := r.partial[ref]
	if !ok {
		return false
	}
	n.place = at
	if !r.cfg.Store.Is(ref, stored.Hole) {
		return false
	}
	n.suspend()
	return true
}

func (n *Note) suspend() {
	n.op.Suspend()
	n.place.hole().receive = n
}

// Abandoned hears that a suspended receive has failed.
func (n *Note) Abandoned() { n.place.hole().receive = nil }

// Freed hears that a stored message is being freed.
func (r *Replayer) Freed(ref stored.Ref) {
	if at, ok := r.partial[ref]; ok {
		if h := at.lane.holes[at.number]; h != nil {
			h.message = 0
		}
		delete(r.partial, ref)
	}
}

// keepOpen makes holes of the messages that a peer which has died left unfinished.
func (r *Replayer) keepOpen(p *peer) {
	for n := range r.notes.All() {
		if f := n.op.Facts(); f.Peer == p.rank && f.Stage == Receiving && n.place.lane != nil {
			n.suspend()
		}
	}
	store := r.cfg.Store
	for _, ref := range slices.Sorted(maps.Keys(r.partial)) {
		if store.Source(ref) == p.rank && store.Is(ref, stored.Announced|stored.Partial) {
			store.MakeHole(ref)
			r.partial[ref].hole().message = ref
		}
	}
	for _, l := range p.heard {
		l.due = slices.Sorted(maps.Keys(l.holes))
	}
}

// A pace is how many messages had come from a peer at the last tick, and when this rank last
// asked it for more.
type pace struct{ ticked, asked uint64 }

// askForMore asks each peer whose spare carriers may all lie here unmatched, if the program
// wants a message that is not among them.
func (r *Replayer) askForMore() {
	for _, from := range r.inUse {
		p := r.host.Peer(from.rank)
		if !p.Used || p.Gone || p.Held < spareCarriers*credit.EntryCost || from.pace.asked == p.Received {
			continue
		}
		if from.pace.ticked != p.Received {
			from.pace.ticked = p.Received
			r.host.WantTick()
			continue
		}
		wants := func(n *Note, f Facts) bool {
			return f.Stage == Posted && (f.Peer == from.rank || f.Peer == AnySource) && (f.Awaited || n.looks > 0)
		}
		if p.Polled || r.findNote(wants) != nil {
			from.pace.asked = p.Received
			r.host.Tell(from.rank, wire.Bare(wire.KindMore))
		}
	}
}
