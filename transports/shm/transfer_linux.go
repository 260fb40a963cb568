package shm

import (
	"errors"
	"runtime"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/shm/internal/share"
)

var errOwnerGone = errors.New("the region's owner went away during the copy")

// A transfer is a Get or a Put.
type transfer struct {
	buf    []byte
	key    regionKey
	offset int64
	access btl.Access // Readable for a Get
	token  btl.Token
}

// transfers is the queue of one peer's transfers. Only the first is under way,
// a piece at a time. Its buffer goes back only when the peer cannot be writing
// it: when it has no piece, or has hung up.
type transfers struct {
	queue []transfer
	first int

	begun  bool
	at     location
	relay  relay
	leader share.Leader
	pins   runtime.Pinner
	err    error // the first has failed, and waits only for the peer's piece
}

func (t *transfers) empty() bool { return t.first == len(t.queue) }

func (t *transfers) push(next transfer) {
	if t.first > len(t.queue)/2 {
		t.queue, t.first = slices.Delete(t.queue, 0, t.first), 0
	}
	t.queue = append(t.queue, next)
}

// pop ends the first transfer, and returns its token.
func (t *transfers) pop() btl.Token {
	token := t.queue[t.first].token
	t.queue[t.first] = transfer{}
	t.first++
	t.pins.Unpin()
	t.begun, t.relay, t.leader, t.err = false, relay{}, share.Leader{}, nil
	return token
}

// fail records that the first transfer has failed. It ends once the peer has no piece of
// it.
func (t *transfers) fail(why error) {
	if t.err == nil {
		t.err = why
		t.leader.Stop()
	}
}

func (m *module) Get(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.enqueue(rank, transfer{buf, parseKey(&key), offset, btl.Readable, token})
}

func (m *module) Put(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.enqueue(rank, transfer{buf, parseKey(&key), offset, btl.Writable, token})
}

func (m *module) enqueue(rank int, t transfer) error {
	p, err := m.reachable(rank)
	if err != nil {
		return err
	}
	idle := p.transfers.empty()
	p.transfers.push(t)
	if idle {
		m.copying = append(m.copying, p)
		m.advance(p)
	}
	return nil
}

// beingHelped reports whether the peer may be writing the first transfer's buffer.
func (p *peer) beingHelped() bool { return p.transfers.leader.Helped() && !p.link.gone.Load() }

// canCopy reports whether advance would get anywhere, now or within a relay's patience.
func (p *peer) canCopy() bool {
	if p.transfers.err != nil {
		return !p.beingHelped()
	}
	return p.link != nil && !p.transfers.leader.Waiting()
}

// copyPieces advances each peer's first transfer.
func (m *module) copyPieces() (worked bool) {
	for i := len(m.copying) - 1; i >= 0; i-- { // A peer may leave the list.
		worked = m.advance(m.copying[i]) || worked
	}
	return worked
}

// advance copies at most one piece of a peer's first transfer, and hands its
// buffer back if that is the end of it.
func (m *module) advance(p *peer) (worked bool) {
	if !p.canCopy() {
		return false
	}
	t := &p.transfers
	if t.err == nil {
		if len(t.relay.rest) > 0 && !t.relay.overdue() {
			return false
		}
		finished, err := m.step(p.link, t)
		switch {
		case errors.Is(err, errCorrupt):
			m.distrust(p.link)
			return true
		case err != nil:
			t.fail(err)
		case !finished:
			return true
		}
	}
	m.finish(p)
	return true
}

// finish hands back the buffer of the first transfer, which is over, unless the
// peer still has a piece of it.
func (m *module) finish(p *peer) {
	t := &p.transfers
	if t.err != nil && p.beingHelped() {
		return
	}
	err := t.err
	token := t.pop()
	if t.empty() {
		m.copying = without(m.copying, p)
	}
	m.sink.Done(token, err)
}

// abandon fails all of a peer's transfers.
func (m *module) abandon(p *peer, why error) {
	t := &p.transfers
	if t.empty() {
		return
	}
	rest := slices.Clone(t.queue[t.first+1:])
	t.queue = slices.Delete(t.queue, t.first+1, len(t.queue))
	t.fail(why)
	m.finish(p)
	for i := range rest {
		m.sink.Done(rest[i].token, why)
	}
}

// step copies the next piece of the first transfer, if one is left to claim.
func (m *module) step(l *link, t *transfers) (finished bool, err error) {
	first := &t.queue[t.first]
	if !t.begun {
		if t.at, err = first.key.resolve(l.segment, first.access, first.offset, len(first.buf)); err != nil {
			return false, err
		}
		t.begun = true
		if first.access == btl.Readable && l.wantsRelay(len(first.buf), t.at) {
			t.relay = l.askForRelay(first)
		}
		if t.relay.active() {
			return false, nil
		}
		m.lead(l, t, first)
	}
	if t.relay.active() { // It is over, or overdue.
		relayed := int64(len(first.buf) - len(t.relay.rest))
		first.buf, first.offset, t.at = t.relay.rest, first.offset+relayed, t.at.plus(relayed)
		t.relay = relay{}
		m.lead(l, t, first)
	}
	from, to, state := t.leader.Claim()
	switch state {
	case share.Corrupt:
		return false, errCorrupt
	case share.Claimed:
		if err := l.copyPiece(first, first.buf[from:to], t.at.plus(int64(from))); err != nil {
			return false, err
		}
	}
	if !t.leader.Finished() {
		return false, nil
	}
	// What was copied counts only if the region was there throughout.
	return true, l.stillOffers(first.key)
}

// lead begins to copy what is left of the first transfer.
func (m *module) lead(l *link, t *transfers, first *transfer) {
	t.leader = share.Lead(len(first.buf))
	if first.access == btl.Readable {
		m.invite(l, t, first)
	}
}

// copyPiece copies between piece and the peer's memory.
func (l *link) copyPiece(t *transfer, piece []byte, at location) error {
	move := l.remote.read
	if t.access == btl.Writable {
		// The owner withdraws a region and then looks at this flag, so either
		// the check below fails or the owner waits for the piece.
		l.there.Putting.Store(t.key.id)
		defer l.there.Putting.Store(0)
		move = l.remote.write
	}
	if err := l.stillOffers(t.key); err != nil {
		return err
	}
	return move(piece, at)
}

// stillOffers returns why the peer's region can no longer be used, if so.
func (l *link) stillOffers(k regionKey) error {
	switch {
	case l.gone.Load() || l.peerLeft():
		return errOwnerGone
	case !k.in(l.segment):
		return errStaleKey
	}
	return nil
}
