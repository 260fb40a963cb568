package fabric

import (
	"hash/crc32"
	"slices"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// A link is one direction of a path: the sender's state, and the frames on
// their way. Only the first of those can be handed up, so one that stalls holds
// up the rest, as in a stream.
type link struct {
	from, to *module
	back     *link // the other direction

	open, dialling bool
	attempt        int // counts hang-ups, to disown a dial that was under way
	wantsRoom      bool
	gathered       []*packet // held back for Frame.More
	queue          []*packet
	copies         []*transfer

	busyUntil   time.Duration // the wire is taken by earlier frames
	silentUntil time.Duration // nothing gets through
}

type packet struct {
	header, payload []byte
	loan            *loan
	due             time.Duration
	inPieces        bool
	placed          int
}

// link returns the link to a rank, which is made on first use.
func (m *module) link(rank int) *link {
	peer := m.peer(rank)
	l := m.linkTo[peer]
	if l == nil {
		l = m.newLink(peer)
		l.back = peer.newLink(m)
		l.back.back = l
	}
	return l
}

func (m *module) newLink(to *module) *link {
	l := &link{from: m, to: to, silentUntil: max(m.downUntil, to.downUntil)}
	if l.silentUntil > l.now() {
		l.wakeAt(l.silentUntil)
	}
	if m.linkTo == nil {
		m.linkTo = make(map[*module]*link)
	}
	m.linkTo[to], m.links = l, append(m.links, l)
	return l
}

// known and shunned say whether the far end has added or removed the sender.
func (l *link) known() bool {
	return l.to.added.Test(uint(l.from.rank)) && l.to.peer(l.from.rank) == l.from
}

func (l *link) shunned() bool {
	latest := l.to.peer(l.from.rank)
	return l.to.removed.Test(uint(l.from.rank)) && latest == l.from || latest.incarnation > l.from.incarnation
}

func (l *link) now() time.Duration      { return l.from.net.loop.Now() }
func (l *link) promise() btl.Delivery   { return l.from.rail.Info.Delivery }
func (l *link) wakeAt(at time.Duration) { l.from.net.loop.After(at-l.now(), l.to.signal) }

// deaf reports whether the far end will never take another frame.
func (l *link) deaf() bool { return l.to.gone || l.to.broken || l.shunned() }

func (l *link) deliverable() bool {
	return len(l.queue) > 0 && max(l.queue[0].due, l.silentUntil) <= l.now() && l.known()
}

// drainTime returns about how long the frames on their way will take to arrive.
func (l *link) drainTime() time.Duration {
	last := l.now()
	for _, p := range l.queue {
		if p.due != never {
			last = max(last, p.due)
		}
	}
	return last - l.now() + l.from.net.loop.Between(l.from.rail.Info.Latency, 2*time.Millisecond)
}

// refusal returns why nothing can be started on the link now, or nil.
func (l *link) refusal() error {
	switch {
	case l.from.broken:
		return errBroken
	case l.now() < l.from.downUntil:
		return errDown
	case l.from.short && !l.open:
		return syscall.EMFILE
	case l.promise() == btl.Durable && (l.to.broken || l.shunned()):
		return errRefused // accepting a frame would promise its arrival
	}
	return nil
}

func (l *link) send(f *btl.Frame) (btl.Result, error) {
	n, rail := l.from.net, l.from.rail
	if err := l.refusal(); err != nil {
		l.reset()
		return btl.Copied, err
	}
	if err := l.refuseLong(f); err != nil {
		return btl.Copied, err
	}
	if !l.open {
		l.dial()
	}
	if !l.open || len(l.queue)+len(l.gathered) >= rail.Capacity {
		l.wantsRoom = true
		l.flush()
		n.counts[Full]++
		return btl.Full, nil
	}

	data := slices.Concat(f.Header, f.Payload)
	n.counts[Sent]++
	n.loop.Record(uint64(crc32.ChecksumIEEE(data)))
	p := &packet{
		header:   data[:len(f.Header):len(f.Header)],
		payload:  data[len(f.Header):len(data):len(data)],
		inPieces: f.Bulk && rail.Places && len(f.Payload) > 0,
	}
	result := btl.Copied
	if len(f.Payload) > 0 && n.loop.Chance(rail.Borrow) {
		n.counts[Borrowed]++
		p.loan, result = newLoan(f.Token, f.Payload), btl.Borrowed
	}
	l.gathered = append(l.gathered, p)
	if !f.More || !rail.Gathers {
		l.flush()
	}
	n.maybeStrike(l)
	return result, nil
}

// dial opens the path: at once, or on a rail that dials after a round trip.
func (l *link) dial() {
	if l.dialling {
		return
	}
	if !l.from.rail.Dials && !l.deaf() || l.promise() == btl.BestEffort {
		l.open = true
		return
	}
	l.dialling = true
	attempt := l.attempt
	heard := max(l.now(), l.silentUntil, l.back.silentUntil)
	l.from.net.loop.After(heard-l.now()+2*l.from.rail.Info.Latency, func() {
		switch {
		case attempt != l.attempt:
		case !l.deaf():
			l.open, l.dialling = true, false
			l.offerRoom()
		case l.to.refuses || l.shunned():
			l.fail(errRefused)
		}
	})
}

func (l *link) flush() {
	for i, p := range l.gathered {
		l.gathered[i] = nil
		l.transmit(p)
	}
	l.gathered = l.gathered[:0]
}

// transmit puts a frame on the wire, where the rail's faults befall it.
func (l *link) transmit(p *packet) {
	n, rail := l.from.net, l.from.rail
	if l.promise() == btl.BestEffort && (l.deaf() || l.now() < l.silentUntil || !l.known() || n.loop.Chance(rail.Loss)) {
		n.counts[Lost]++
		l.endLoan(p)
		l.offerRoom()
		return
	}
	if l.promise() == btl.Sound && l.deaf() {
		p.due = never
		l.queue = append(l.queue, p)
		return
	}
	if l.spoil(p) {
		return
	}
	l.occupy(p)
	if n.loop.Chance(rail.Repeat) {
		n.counts[Repeated]++
		twin := &packet{header: slices.Clone(p.header), payload: slices.Clone(p.payload), inPieces: p.inPieces}
		l.corrupt(twin)
		n.loop.After(n.loop.Between(time.Microsecond, 100*time.Millisecond), func() { l.enqueue(twin) })
	}
	if n.loop.Chance(rail.Stall) {
		p.due += n.stall()
	}
	l.corrupt(p)
	l.enqueue(p)
}

func (l *link) corrupt(p *packet) {
	n := l.from.net
	if !n.loop.Chance(l.from.rail.Corrupt) {
		return
	}
	victim, kind := p.payload, BadPayloads
	if len(victim) == 0 || n.loop.Chance(0.3) {
		victim, kind = p.header, BadHeaders
	}
	n.counts[kind]++
	n.loop.Tracef("%v: %v to %d", l.from, kind, l.to.rank)
	victim[n.loop.Rand.IntN(len(victim))] ^= byte(1 + n.loop.Rand.IntN(255))
}

func (l *link) enqueue(p *packet) {
	if l.promise() == btl.BestEffort && l.deaf() {
		return // a late twin, which has no loan
	}
	n := l.from.net
	at := len(l.queue)
	// Nothing overtakes the first frame, which may be half placed.
	if at > 1 && n.loop.Chance(l.from.rail.Reorder) {
		n.counts[Reordered]++
		at = 1 + n.loop.Rand.IntN(at-1)
	}
	l.queue = slices.Insert(l.queue, at, p)
	l.wakeAt(max(p.due, l.now()))
}

// pop removes the first frame, which has arrived.
func (l *link) pop() {
	l.endLoan(l.queue[0])
	l.queue = slices.Delete(l.queue, 0, 1)
	l.offerRoom()
}

// drop loses all but the first few frames on their way.
func (l *link) drop(keep int) {
	if keep >= len(l.queue) {
		return
	}
	for _, p := range l.queue[keep:] {
		l.endLoan(p)
	}
	l.queue = slices.Delete(l.queue, keep, len(l.queue))
	l.offerRoom()
}

func (l *link) endLoan(p *packet) {
	if loan := p.loan; loan != nil {
		p.loan = nil
		l.from.notify(notice{kind: done, rank: l.to.rank, loan: loan})
	}
}

func (l *link) offerRoom() {
	if l.wantsRoom && l.open && len(l.queue) < l.from.rail.Capacity {
		l.wantsRoom = false
		l.from.notify(notice{kind: room, rank: l.to.rank})
	}
}

// fail has the sending module report that the path has failed.
func (l *link) fail(err error) {
	if l.from.peer(l.to.rank) == l.to {
		l.from.fail(l.to.rank, err)
	}
}

// hangUp closes the sender's end and ends its loans. Frames stay on their way.
func (l *link) hangUp() {
	l.open, l.dialling, l.wantsRoom = false, false, false
	l.attempt++
	l.flush()
	for _, p := range l.queue {
		l.endLoan(p)
	}
	l.abortCopies()
}

// reset is what the sending module does to a path that has failed. Unless the
// rail is durable, what was coming to it is lost, and any part of what it had
// sent. The far end is not told.
func (l *link) reset() {
	l.hangUp()
	if l.promise() == btl.Durable {
		return
	}
	keep := 0
	if len(l.queue) > 0 && !l.deaf() {
		keep = l.from.net.loop.Rand.IntN(len(l.queue) + 1)
		if l.queue[0].placed > 0 {
			keep = max(keep, 1) // the receiver, not knowing, goes on reading
		}
	}
	if stuck := slices.IndexFunc(l.queue, func(p *packet) bool { return p.due == never }); stuck >= 0 {
		keep = min(keep, stuck)
	}
	l.drop(keep)
	l.back.drop(0)
}

// abandon is a reset of the stack's own, which the far end may notice later.
func (l *link) abandon() {
	wasOpen := l.open
	l.reset()
	if loop := l.from.net.loop; wasOpen && l.promise() == btl.Sound && l.now() >= l.silentUntil && loop.Chance(0.5) {
		loop.After(l.drainTime(), func() { l.back.fail(errReset) })
	}
}
