package transfer

import (
	"errors"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/remote"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A Send is the sender's side of a transfer. It lasts until Release.
type Send struct {
	peer *Peer
	op   Op
	buf  []byte
	name uint32 // 0 unless it waits for the receiver's answer
	push *push  // nil unless its chunks are moving

	// If it has taken another over, buf is a copy, which counts as so much that is kept for
	// retransmission. It lacks the bytes that were skipped, since they had arrived.
	kept, skipped int

	timed       bool // it is long, and offers no remote memory
	announcedAt time.Duration
	unsupplied  bool // it is in the peer's list of that name
	link        fifo.Link[Send]

	withdrawal error // why it has been asked back, if it has

	exposure remote.Exposure
}

// NewSend returns a transfer of buf that has yet to be announced.
func (p *Peer) NewSend(op Op, buf []byte) *Send {
	s := p.endpoint.sends.Get()
	s.peer, s.op, s.buf = p, op, buf
	return s
}

// MayAnnounce reports whether a send may be announced now. If not, ask again when the peer is
// scheduled or a send has ended. An urgent one does not wait for the peer to give room.
func (p *Peer) MayAnnounce(urgent bool) bool {
	outstanding := p.Announced()
	switch {
	case outstanding >= credit.MaxAnnounced:
		return false
	case urgent:
		return true
	case p.room.Ask(outstanding):
		p.conn.Queue(wire.Bare(wire.KindAskRoom))
	}
	return !p.ignored && p.room.Allows(outstanding)
}

// AnnouncesFreely reports whether a send may be announced with no thought of room.
func (p *Peer) AnnouncesFreely() bool { return p.Announced() < credit.FreeAnnouncements && !p.ignored }

// AskedRoom reports whether this rank waits for the peer to give room for more announcements.
func (p *Peer) AskedRoom() bool { return p.room.Asked() }

// RoomArrived takes the peer's grant of room for more announcements.
func (p *Peer) RoomArrived(m wire.Room) {
	p.room.Grant(m.Count)
	p.conn.Schedule()
}

// Announce sends the announcement, and reports whether it could go now. more is as in btl.Frame.
func (s *Send) Announce(envelope wire.Envelope, more bool) bool {
	p := s.peer
	long := len(s.buf) > p.conn.Limits().Pipeline
	if long && !s.exposure.Exposed() {
		s.expose()
	}
	outstanding := p.Announced()
	m := wire.Announce{Envelope: envelope, Size: uint64(len(s.buf)), Send: s.Name()}
	o := reliable.Outgoing{Frame: m.Encode(), More: more && !long} // holding back a long message would cost more than it saves
	speculative := false
	switch {
	case s.exposure.Exposed():
		o.Payload = s.exposure.Offer()
	case long:
		s.timed, s.announcedAt = true, p.conn.Now()
		speculative = p.maySpeculate()
	}
	if speculative {
		o.Frame, o.More = wire.Speculative{Announce: m}.Encode(), true
	}
	o.Payload = m.Spill(o.Payload)
	if !s.offer(&o, outstanding) {
		return false
	}
	if speculative {
		s.speculate()
	}
	return true
}

// Carry is Announce for a message that fits in a frame, and for which there is credit. Its bytes
// go along, so the receiver has only to answer.
func (s *Send) Carry(envelope wire.Envelope, more bool) bool {
	outstanding := s.peer.Announced()
	m := wire.Synchronous{Envelope: envelope, Send: s.Name()}
	return s.offer(&reliable.Outgoing{Frame: m.Encode(), Payload: s.buf, More: more}, outstanding)
}

// offer sends the frame that announces a send, before which so many were outstanding.
func (s *Send) offer(o *reliable.Outgoing, outstanding int) bool {
	o.Loan = s.op.Loan()
	if !s.peer.conn.Send(o) {
		s.unname()
		return false
	}
	s.peer.room.Spend(outstanding)
	return true
}

// expose offers the buffer on as many rails as are worth it, and as the announcement has room for.
func (s *Send) expose() {
	conn := s.peer.conn
	rails := wire.MostKeys(uint64(len(s.buf)))
	for wire.KeysSize(rails)+wire.SpillSize > conn.Limits().Payload {
		rails--
	}
	s.exposure.Expose(conn.Route(), s.buf, rails)
}

// Name returns what the receiver is to call the send, which counts as announced from then
// on. It is for a caller that tells the receiver by a frame of its own.
func (s *Send) Name() uint32 {
	if s.name == 0 {
		s.name = s.peer.announced.Add(s)
	}
	return s.name
}

func (s *Send) unname() {
	if s.name != 0 {
		s.peer.announced.Remove(s.name)
		s.name = 0
	}
	s.unlist()
}

// Accepted reports whether the receiver has asked for chunks.
func (s *Send) Accepted() bool { return s.push != nil && !s.push.speculative }

// Speculative reports whether its chunks are due, though the receiver has not asked for them.
func (s *Send) Speculative() bool { return s.push != nil && s.push.speculative }

// Pinned reports whether the receiver may read the buffer at any time, and cannot be stopped.
func (s *Send) Pinned() bool { return !s.exposure.Revocable() }

// Abandon ends a transfer that its receiver will do no more for. Op.Transferred is not called.
func (s *Send) Abandon() {
	s.unname()
	s.dropPush(false)
}

// Release frees a send that is over, once every module has handed its buffer back. That may
// be inside a module's call, where no module may be called. So a registration is only taken
// back by Deregister, which the engine must call before it reports the operation.
func (s *Send) Release() {
	e := s.peer.endpoint
	s.peer.conn.Keep(-s.kept)
	if s.exposure.Exposed() {
		e.stale = append(e.stale, s)
		s.peer.conn.Schedule()
		return
	}
	*s = Send{exposure: s.exposure}
	e.sends.Put(s)
}

// Deregister takes back the registrations of the sends that have been released.
func (e *Endpoint) Deregister() {
	for _, s := range e.stale {
		s.exposure.End()
		*s = Send{exposure: s.exposure}
		e.sends.Put(s)
	}
	e.stale = e.stale[:0]
}

// end takes a send's last answer.
func (s *Send) end(err error) {
	s.Abandon()
	s.op.Transferred(err)
}

// answered returns the send that a frame answers, or nil if the peer has broken the protocol.
func (p *Peer) answered(name uint32, mayBeAccepted bool) *Send {
	s := p.announced.Get(name)
	if s == nil || s.Accepted() && !mayBeAccepted {
		p.conn.Fault("it answered an announcement that was never made")
		return nil
	}
	return s
}

func (p *Peer) doneArrived(m wire.Done) {
	if s := p.answered(m.Send, true); s != nil {
		s.dropPush(true)
		p.endpoint.stats.Steps++
		s.end(nil)
	}
}

func (p *Peer) refusalArrived(m wire.Refuse) {
	switch s := p.answered(m.Send, false); {
	case s == nil:
	case s.withdrawal != nil:
		s.end(s.withdrawal)
	case m.Reason == wire.RefusedRevoked, m.Reason == wire.RefusedClosed, m.Reason == wire.RefusedRemoved:
		s.end(Refused(m.Reason))
	default:
		p.conn.Fault("it refused a message for no reason")
		s.end(errors.Join(errs.ErrPeerFailed, errors.New("it refused the message for no reason")))
	}
}

// Withdraw asks for an announced message back, unless it has been accepted. If the receiving
// program has not seen it, the send ends with why. Otherwise it goes on.
//
// A standard send must end even if the receiver never answers. So its withdrawal is
// tentative, and the last word is the sender's:
//
//	sender                 receiver
//	withdraw             →
//	                     ← reserved: nothing can match it for now; or too late
//	retract, or keep it  →
//
// The sender keeps the message if it has tired of waiting, and has called HandOver. Any other
// send does wait, so its withdrawal is final: the receiver refuses the announcement, or says
// nothing if it is too late.
func (s *Send) Withdraw(why error, comm uint64, tag uint32, tentative bool) {
	if s.withdrawal != nil || s.Accepted() {
		return
	}
	s.withdrawal = why
	s.unlist()
	s.peer.conn.Queue(wire.Withdraw{Comm: comm, Tag: tag, Send: s.name, Tentative: tentative}.Encode())
	if tentative {
		s.peer.unanswered++
	}
}

// reservationArrived takes the answer to a tentative withdrawal, and gives the last word.
func (p *Peer) reservationArrived(m wire.Reserved) {
	s := p.announced.Get(m.Send)
	if p.unanswered == 0 || m.Reserved && (s == nil || s.Accepted()) {
		p.conn.Fault("it answered a withdrawal that was never made")
		return
	}
	p.unanswered--
	p.ignored = false
	p.conn.Schedule()
	if !m.Reserved {
		return
	}
	p.conn.Queue(wire.Retract{Send: m.Send, Retracted: s.withdrawal != nil}.Encode())
	if s.withdrawal != nil {
		s.end(s.withdrawal)
	}
}

// Overdue hears that a send has outlasted its context. If the peer has yet to answer a
// withdrawal, nothing more is announced until it does.
func (p *Peer) Overdue() { p.ignored = p.unanswered > 0 }
