package transfer

import (
	"iter"
	"time"
)

// A send that has been accepted, and whose chunks have all gone, only waits to hear that none need be
// sent again. Where that is far off, it is sooner to copy the chunks that are unacknowledged, which
// are its tail, and to give the program its buffer back.

// copySpeed is that of a slow machine, in bytes a second.
const copySpeed = 4e9

// heard takes a time in which a frame has gone to the peer and been answered.
func (p *Peer) heard(roundTrip time.Duration) {
	if p.roundTrip == 0 || roundTrip < p.roundTrip {
		p.roundTrip = max(roundTrip, 1)
	}
}

// Tails yields the operations that may as well be ended by HandOver, now. A loop may do that.
func (p *Peer) Tails() iter.Seq[Op] {
	return func(yield func(Op) bool) {
		for _, t := range p.pushes {
			if s := t.send; s.onlyWaits() && p.worthCopying(s.Lacking()) && s.op.MayHandOver() && !yield(s.op) {
				return
			}
		}
	}
}

func (s *Send) onlyWaits() bool {
	return s.Accepted() && s.push.next == s.push.count() && s.push.lost == 0 && s.op.Loan().Out == 0
}

func (p *Peer) worthCopying(size int) bool {
	return float64(size)/copySpeed < p.roundTrip.Seconds()/2 && p.overNetwork() && p.conn.MayKeep(size)
}

// Lacking returns how many bytes of an announced send the receiver may still ask for.
func (s *Send) Lacking() int { return len(s.lacking()) }

func (s *Send) lacking() []byte {
	if t := s.push; s.Accepted() {
		return s.buf[t.offset(t.acked.base)-s.skipped : t.size-s.skipped]
	}
	return s.buf
}

// HandOver has another operation finish an announced send that is not Pinned, from a buffer of its
// own, to which it copies what is Lacking. The new send is not withdrawn, and the old one is over.
func (s *Send) HandOver(op Op, buf []byte) *Send {
	p := s.peer
	next := p.NewSend(op, buf)
	// A send that is overdue is copied however long it is, and must not hold other frames up.
	if size := copy(buf, s.lacking()); p.conn.MayKeep(size) {
		next.kept = size
		p.conn.Keep(size)
	}
	s.unlist()
	next.name, s.name = s.name, 0
	p.announced.Set(next.name, next)
	if t := s.push; t != nil {
		if s.Accepted() {
			next.skipped = t.size - len(buf)
		}
		next.push, s.push = t, nil
		t.send = next
	}
	return next
}
