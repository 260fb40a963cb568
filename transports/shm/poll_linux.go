package shm

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/railyard-mpi/railyard/transports/shm/internal/ring"
	"github.com/railyard-mpi/railyard/transports/shm/internal/segment"
)

const (
	// maxHot is the most rings that every Poll looks at.
	maxHot = 8
	// pollBatch is the most records that one Poll takes from one ring.
	pollBatch = 32
)

// An inbox holds the receiving side of a module's links. Every Poll looks at the few hot
// rings. Any other ring that has records is found by its bit: either in unread, or in
// header.Ready, where the writer sets it when it announces them.
type inbox struct {
	hot     []*link
	header  *segment.Header
	unread  uint64
	napping bool
	naps    uint32
	hand    int     // the hot ring that is next in line to be dropped
	bySlot  []*link // nil where there is no open link
}

func (in *inbox) add(l *link) {
	for len(in.bySlot) <= l.slot {
		in.bySlot = append(in.bySlot, nil)
	}
	in.bySlot[l.slot] = l
	in.unread |= segment.ReadyBit(l.slot) // Its peer may have begun already.
}

func (in *inbox) remove(l *link) {
	if l.slot < len(in.bySlot) {
		in.bySlot[l.slot] = nil
	}
	in.hot, l.hot = without(in.hot, l), false
}

// heat makes a ring hot after it has brought a frame. If the list of hot rings is full,
// the ring can only replace one that has been idle since the hand last passed it, as in
// clock page replacement.
func (in *inbox) heat(l *link) {
	if len(in.hot) < maxHot {
		in.hot = append(in.hot, l)
	} else {
		in.hand = (in.hand + 1) % maxHot
		idle := in.hot[in.hand]
		if idle.recent {
			idle.recent = false
			return
		}
		idle.hot = false
		idle.here.Watched.Store(0)
		in.unread |= segment.ReadyBit(idle.slot) // Its peer may have just seen the flag set.
		in.hot[in.hand] = l
	}
	l.hot = true
	l.here.Watched.Store(1)
}

// anyCold reports whether an unwatched ring may have records.
func (in *inbox) anyCold() bool { return in.header.Ready.Load()|in.unread != 0 }

// arm says that this rank sleeps, and reports whether records wait already.
func (in *inbox) arm() (busy bool) {
	in.napping = true
	in.naps += 2
	in.header.Nap.Store(in.naps | 1)
	return in.anyCold() || slices.ContainsFunc(in.hot, func(l *link) bool { return l.in.Ready() })
}

// disarm tells the peers that this rank no longer sleeps.
func (in *inbox) disarm() {
	in.napping = false
	in.header.Nap.Store(0)
}

func (m *module) Poll() (worked bool) {
	in := &m.inbox
	m.outbox.burst = 0
	if in.napping {
		in.disarm()
	}
	for i := 0; i < len(in.hot); i++ { //nolint:intrange // A corrupt ring leaves the list meanwhile.
		l := in.hot[i]
		if !l.spoke {
			if l.in.Ready() {
				worked = true
				m.receive(l, pollBatch)
			}
			continue
		}
		if !l.in.Expect() {
			continue
		}
		worked = true
		// The two ranks are taking turns, so no second record is likely. To look for one
		// would take away the cache line that the peer is about to write. Fetch the line
		// for the answer instead, while the program prepares it.
		l.spoke = false
		m.receive(l, 1)
		l.out.Expect()
	}
	if in.anyCold() || m.board.hasNews.Load() || len(m.outbox.blocked)|len(m.copying)|len(m.helping)|len(m.relaying) != 0 {
		return m.pollRest() || worked
	}
	return worked
}

// pollRest is the part of Poll that small messages between hot rings never need.
func (m *module) pollRest() (worked bool) {
	if m.board.hasNews.Load() {
		m.readNews()
		worked = true
	}
	worked = m.pollCold() || worked
	// The blocks that have come free go to the stack's frames first.
	worked = m.offerRoom() || m.relayPieces() || worked
	// One piece is enough for a call, and this rank's own come first.
	return m.copyPieces() || m.helpCopy() || worked
}

func (m *module) pollCold() (worked bool) {
	in := &m.inbox
	ready := in.unread
	in.unread = 0
	if in.header.Ready.Load() != 0 {
		ready |= in.header.Ready.Swap(0)
	}
	for ; ready != 0; ready &= ready - 1 {
		for slot := bits.TrailingZeros64(ready); slot < len(in.bySlot); slot += 64 {
			l := in.bySlot[slot]
			if l == nil || l.hot || !l.in.Ready() {
				continue
			}
			worked = true
			in.heat(l)
			m.receive(l, pollBatch)
			if !l.hot && !l.left && l.in.Ready() {
				in.unread |= segment.ReadyBit(slot)
			}
		}
	}
	return worked
}

// receive takes up to limit records from a link, and at least looks for one.
func (m *module) receive(l *link, limit int) {
	for l.recent = true; limit > 0; limit-- {
		if header, payload := l.in.Short(inlineRecord); len(header) > 0 {
			m.sink.Frame(l.rank, header, payload)
			continue
		}
		kind, header, payload := l.in.Next()
		if kind == inlineRecord {
			m.sink.Frame(l.rank, header, payload)
		} else if !m.receiveOther(l, kind, header, payload) {
			break
		}
		// Blocks are scarcer than cells, so they go back at once.
		if kind == pooledRecord || kind == relayedRecord || l.in.Due() {
			l.release()
		}
		if kind == relayedRecord && len(m.relaying) > 0 && !l.gone.Load() {
			break // Others wait for this rank's pieces, and would tire of it.
		}
	}
	if l.in.Due() && !l.left {
		l.release()
	}
}

// receiveOther acts on anything but an inline record, and reports whether to
// read on.
func (m *module) receiveOther(l *link, kind ring.Kind, header, payload []byte) bool {
	switch {
	case kind == ring.None:
		return false
	case kind == pooledRecord:
		if pooled, ok := l.pooled(payload); ok {
			m.sink.Frame(l.rank, header, pooled)
			return true
		}
	case kind == relayedRecord:
		if piece, ok := l.pooled(payload); ok && l.pieceArrived(header, piece) {
			return true
		}
	case kind == helpRecord && len(header) == invitationSize:
		m.invited(l, parseInvitation(header))
		return true
	}
	m.distrust(l)
	return false
}

// pooled returns the bytes of the peer's pool that a record tells of, if it is sound.
func (l *link) pooled(place []byte) (payload []byte, ok bool) {
	if len(place) != placeSize {
		return nil, false
	}
	word := binary.NativeEndian.Uint64(place)
	offset, size := word>>32, uint64(uint32(word))
	if size > maxPayload || offset+size > segment.PoolSize {
		return nil, false
	}
	return l.segment.Pool()[offset : offset+size : offset+size], true
}

func (m *module) Arm() (busy bool) {
	m.Flush()
	m.relaying = slices.Delete(m.relaying, 0, len(m.relaying)) // Their peers will finish alone.
	busy = m.inbox.arm() || m.outbox.arm() || m.board.hasNews.Load() || len(m.helping) != 0 ||
		slices.ContainsFunc(m.copying, (*peer).canCopy)
	if busy {
		m.inbox.disarm()
	}
	return busy
}
