package reliable

import (
	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A frame takes its number only when a module accepts it. So a frame that is refused leaves
// no trace, and its sender puts it together again when there is room.

// A Loan counts the payloads that modules have borrowed from one operation.
type Loan struct {
	// Token is what a module names when it hands a payload back.
	Token btl.Token
	// Out is how many have yet to come back. This package raises it, and the engine lowers it.
	Out int32
}

// Outgoing is a frame that is offered to a path.
type Outgoing struct {
	Frame wire.Frame
	Flags wire.Flags
	// More and Bulk are as in btl.Frame.
	More, Bulk bool
	// Message says that the payload is part of a message of the program's.
	Message bool
	// Payload is charged to Loan if a module borrows it. Without a Loan it must be
	// memory that nobody will change again.
	Payload []byte
	Loan    *Loan
}

// Send sends the next frame of the sequence, and reports whether it could go now.
func (c *Conn) Send(o *Outgoing) bool {
	switch path := c.route.Best(); {
	case path == nil || path.Full() || c.stalls.resting:
	case c.out.kept.Len() > 0 || !c.endpoint.trusts(path) || len(o.Payload) > c.limits.Payload:
		if c.sendKept(path, o) {
			return true
		}
	case c.emit(path, o, c.out.next):
		c.out.next++
		c.trusted = path
		return true
	}
	c.stalls.frames.refused = true
	c.stalls.frames.size = len(o.Payload)
	return false
}

// SendOn offers a frame that is not sequenced to a path, and reports whether it was accepted.
func (c *Conn) SendOn(path *bml.Path, o *Outgoing) bool { return c.emit(path, o, 0) }

func (c *Conn) emit(path *bml.Path, o *Outgoing, sequence uint32) bool {
	e := c.endpoint
	h := e.header.Build(Lead(o.Frame.Kind, o.Flags, path.Stamp(), sequence), wire.Counters(c.in.next, c.account.Granted()), &o.Frame)
	switch {
	case !e.Checks(path):
	case o.Flags&wire.FlagSumFollows != 0:
		h = h.Seal(0)
	default:
		h = h.Seal(wire.Sum(o.Payload))
	}
	f := &e.frame
	f.Header, f.Payload = h, o.Payload
	f.More, f.Bulk = o.More, o.Bulk
	f.Token = 0
	if o.Loan != nil {
		f.Token = o.Loan.Token
		o.Loan.Out++ // first, since the loan may end before Send returns
	}
	result := path.Send(f)
	f.Payload = nil
	if o.Loan != nil && result != btl.Borrowed {
		o.Loan.Out--
	}
	if result == btl.Full {
		return false
	}
	c.in.reported = c.in.next
	if o.Frame.Kind != wire.KindTrial {
		c.contact()
	}
	return true
}

// Lead returns the first word of the header of a frame that has a path's stamp.
func Lead(k wire.Kind, f wire.Flags, s bml.Stamp, sequence uint32) uint64 {
	if s.Echo {
		f |= wire.FlagEcho
	}
	return wire.Lead(k, f, s.Losses, sequence)
}

// Stamp returns the stamp that a header's flags and losses make up.
func Stamp(f wire.Flags, losses uint16) bml.Stamp {
	return bml.Stamp{Echo: f&wire.FlagEcho != 0, Losses: losses}
}

// A controlFrame is a sequenced frame that waits for its number. Those go before any message
// that has none yet.
type controlFrame struct {
	frame wire.Frame
	// news says that a rank which closes need not wait for it.
	news    bool
	payload []byte
}

// Queue has a frame sent as soon as there is room, unless the connection has been shut.
func (c *Conn) Queue(f wire.Frame) { c.QueueWith(f, nil) }

// QueueWith is Queue for a frame with a payload, which nobody may change again.
func (c *Conn) QueueWith(f wire.Frame, payload []byte) {
	if c.open {
		*c.control.Push() = controlFrame{frame: f, news: f.Kind.IsNews() || c.endpoint.allNews, payload: payload}
		c.host.Schedule()
	}
}

// Queued returns how many frames wait for their numbers.
func (c *Conn) Queued() int { return c.control.Len() }

// Shut has later calls of Queue do nothing. What is queued already still goes.
func (c *Conn) Shut() { c.open = false }

// IsShut reports whether Queue does nothing.
func (c *Conn) IsShut() bool { return !c.open }

// Resting reports whether sending is held back until the next tick, because the only path
// keeps losing what is retransmitted.
func (c *Conn) Resting() bool { return c.stalls.resting }

// Refused reports whether a frame has found no room since SendPending was last called.
func (c *Conn) Refused() bool { return c.stalls.frames.refused }

// SendPending retransmits the frames that are lost, and then sends those that are queued.
// It reports whether all went.
func (c *Conn) SendPending() (all bool) {
	c.stalls.frames.refused = false
	if c.out.lost > 0 && !c.retransmit() {
		return false
	}
	for c.control.Len() > 0 {
		f := c.control.At(0)
		o := Outgoing{Frame: f.frame, Payload: f.payload, More: true}
		if f.news {
			o.Flags = wire.FlagAckNow
		}
		news := f.news
		if !c.Send(&o) {
			return false
		}
		if news {
			c.out.sentNews()
		}
		c.control.Pop()
	}
	return true
}

// NextSequence returns the number that the next frame will have.
func (c *Conn) NextSequence() uint32 { return c.out.next }

// Ack returns the number of the next frame that is expected of the peer.
func (c *Conn) Ack() uint32 { return c.in.next }

// Acked returns the number of the first frame that the peer has not acknowledged.
func (c *Conn) Acked() uint32 { return c.out.acked }

// Unacked returns how many frames have been sent and not acknowledged.
func (c *Conn) Unacked() int { return int(c.out.next - c.out.acked) }

// IsUnacked reports whether the frame of a given number has been sent and not acknowledged.
func (c *Conn) IsUnacked(sequence uint32) bool { return sequence-c.out.acked < c.out.next-c.out.acked }

// EverAcked reports whether the peer has acknowledged anything.
func (c *Conn) EverAcked() bool { return c.out.acked != c.endpoint.cfg.FirstSequence }

// OwesAck reports whether a frame other than news is unacknowledged, or yet to be sent.
func (c *Conn) OwesAck() bool {
	for i := range c.control.Len() {
		if !c.control.At(i).news {
			return true
		}
	}
	return c.Unacked() > c.out.unackedNews()
}

// OwesNews reports whether any news is unacknowledged, or yet to be sent.
func (c *Conn) OwesNews() bool {
	queued := c.control.Len()
	return c.out.unackedNews() > 0 || queued > 0 && c.control.At(queued-1).news
}

// NearsWrap is called once in each health tick. Once in a billion frames it reports true. The
// caller must then move up any sequence number that it keeps of a frame long acknowledged,
// before the sequence comes round to it again.
func (c *Conn) NearsWrap() bool { return c.out.age() }
