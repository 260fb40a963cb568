package reliable

import (
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file follows a kept frame from its first sending, through any losses, to its ack.
// A chunk's flight is launched and lost in the same way.

// A Flight is one sending of a kept frame or of a chunk. It is launched on a path, and then
// either lands, if it has arrived, or is grounded.
type Flight struct {
	path    *bml.Path // nil once it has landed or been grounded
	sentAt  time.Duration
	order   uint64 // among the peer's flights
	timed   int32  // its frames in the congestion window; 0 unless it is on a best-effort rail
	again   bool   // it is a retransmission
	arrived bool
}

// Path returns where the flight is under way, or nil.
func (f *Flight) Path() *bml.Path { return f.path }

// Arrived reports whether the flight has landed.
func (f *Flight) Arrived() bool { return f.arrived }

// Lost reports whether the flight has been grounded, so that its frame must be retransmitted.
func (f *Flight) Lost() bool { return f.path == nil && !f.arrived }

// IsRetransmission reports whether an earlier flight of the same frame was lost.
func (f *Flight) IsRetransmission() bool { return f.again }

// Chunks is what a Conn needs of the long messages to its peer. Their chunks are outside
// the sequence, but are lost, and judge their paths, as frames do.
type Chunks interface {
	// Front returns the oldest chunk that has not arrived, if there is one.
	Front() (Front, bool)
	// Lose passes each flight that is under way to Loss.Grounds. Those for which that
	// reports true are to be retransmitted.
	Lose(*Loss)
}

// Admits reports whether the congestion window lets a frame onto a path.
func (c *Conn) Admits(path *bml.Path) bool {
	return path.Delivery() != btl.BestEffort || c.congestion.open()
}

// Launch begins a flight on the path that has just accepted it.
func (c *Conn) Launch(f *Flight, path *bml.Path, retransmission bool) {
	c.launch(f, path, retransmission, 1)
}

func (c *Conn) launch(f *Flight, path *bml.Path, retransmission bool, frames int) {
	c.stalls.launches++
	*f = Flight{path: path, order: c.stalls.launches, again: retransmission}
	if path.Delivery() == btl.BestEffort {
		c.congestion.launch(f, frames, c.Now())
		c.endpoint.timed += frames
	}
}

// Land ends a flight that has arrived.
func (c *Conn) Land(f *Flight) {
	if f.timed > 0 {
		c.endpoint.timed -= int(f.timed)
		c.congestion.arrived(f, c.Now())
	}
	if !f.arrived {
		c.stalls.landed(f)
	}
	f.path, f.arrived = nil, true
}

// Ground ends a flight that has not.
func (c *Conn) Ground(f *Flight) {
	if f.timed > 0 {
		c.endpoint.timed -= int(f.timed)
		c.congestion.forget(f)
	}
	f.path = nil
}

// sendKept sends the next frame of the sequence, and keeps a copy.
func (c *Conn) sendKept(path *bml.Path, o *Outgoing) bool {
	e, out, size := c.endpoint, &c.out, len(o.Payload)
	if out.lost > 0 || out.kept.Len() > 0 && !c.MayKeep(weight(size)) || !c.Admits(path) {
		return false
	}
	if path.Delivery() == btl.BestEffort || out.wantsAck(weight(size), e.keptWeight) {
		o.Flags |= wire.FlagAckNow
	}
	fits := size <= path.MaxPayload()
	if fits && !c.emit(path, o, out.next) {
		return false
	}
	// The copy is made afterwards, while the frame is on its way.
	f := out.kept.Push()
	f.frame, f.message = o.Frame, o.Message
	f.payload = slab.Chain{}
	e.cfg.Cells.Append(&f.payload, o.Payload)
	if fits {
		c.Launch(&f.Flight, path, false)
	} else {
		f.Flight = Flight{} // as if it were lost, which has it sent in pieces
		out.lost++
		c.host.Schedule()
	}
	out.next++
	out.bytes += size
	e.keptBytes += size
	c.Keep(weight(size))
	out.unasked += weight(size)
	if o.Flags&wire.FlagAckNow != 0 {
		out.unasked = 0
	}
	if !e.trusts(path) || !fits {
		out.safeFrom = out.next
	}
	return true
}

// retransmit sends the kept frames that are lost, and reports whether all went.
func (c *Conn) retransmit() (all bool) {
	out := &c.out
	for i := 0; out.lost > 0; i++ {
		path := c.route.Best()
		if path == nil || path.Full() || !c.Admits(path) {
			return false
		}
		f := out.kept.At(i)
		if !f.Lost() {
			continue
		}
		frames, sent := c.sendAgain(path, f, out.oldest()+uint32(i))
		if !sent {
			return false
		}
		c.launch(&f.Flight, path, true, frames)
		out.lost--
		c.endpoint.stats.Retransmitted++
	}
	return true
}

// sendAgain reports whether a kept frame has all gone, and in how many frames.
func (c *Conn) sendAgain(path *bml.Path, f *keptFrame, sequence uint32) (frames int, sent bool) {
	if f.payload.Len > path.MaxPayload() {
		return c.sendPieces(path, f, sequence)
	}
	// A copy of its own lets the module borrow the payload for as long as it likes, and
	// lets an ack free the kept one.
	o := Outgoing{Frame: f.frame, Payload: make([]byte, f.payload.Len), More: true}
	c.endpoint.cfg.Cells.Read(f.payload.Head, o.Payload)
	if path.Delivery() == btl.BestEffort || c.out.lost == 1 {
		o.Flags = wire.FlagAckNow
	}
	return 1, c.emit(path, &o, sequence)
}

// ackArrived takes an ack that is later than the last.
func (c *Conn) ackArrived(ack uint32) {
	out := &c.out
	if wire.After(ack, out.next) {
		c.Fault("it acknowledged a frame that was never sent")
		return
	}
	out.acked = ack
	kept := out.kept.Len() > 0
	for range out.needless() {
		c.keptArrived(out.kept.At(0))
		c.dropOldestKept()
	}
	if kept && (out.lost > 0 || c.control.Len() > 0) {
		c.host.Schedule()
	}
	c.host.Acked(kept)
}

func (c *Conn) keptArrived(f *keptFrame) {
	if f.Lost() {
		c.out.lost--
	}
	c.Land(&f.Flight)
}

func (c *Conn) dropOldestKept() {
	if c.out.split.piece.Sequence == c.out.oldest() {
		c.out.split = splitFrame{}
	}
	f := c.out.kept.At(0)
	c.endpoint.cfg.Cells.Free(f.payload)
	c.out.bytes -= f.payload.Len
	c.endpoint.keptBytes -= f.payload.Len
	c.Keep(-weight(f.payload.Len))
	c.out.kept.Pop()
}

// A Loss tells which flights are lost. If bml has reported a loss on a path, that is all those on
// it: the path may have failed, or the peer may have dropped a damaged frame. Otherwise it is
// those that are overdue on a best-effort rail, by their timer or by a gap in the acks.
type Loss struct {
	conn *Conn
	path *bml.Path
	now  time.Duration
	// before is the congestion window as it was, so that one loss does not change the test
	// for the next.
	before congestion
	found  bool
}

func (l *Loss) covers(f *Flight) bool {
	if l.path != nil {
		return f.path == l.path && !l.conn.endpoint.trusts(l.path)
	}
	return f.timed > 0 && l.before.overdue(f, l.now)
}

// Grounds grounds a flight that is under way if it is lost, and reports whether it was.
func (l *Loss) Grounds(f *Flight) bool {
	c := l.conn
	if !l.covers(f) {
		return false
	}
	if l.path == nil {
		c.congestion.shrink(f, l.now)
	}
	f.path.CountRetransmit()
	c.Ground(f)
	l.found = true
	return true
}

// lose marks for retransmission the frames and chunks that are lost, and reports whether
// there was any.
func (c *Conn) lose(loss Loss) (found bool) {
	l := &c.endpoint.loss // so that it need not be allocated
	*l = loss
	c.chargeLoss(l.covers, l.path)
	// After a failover most may be waiting for their turn, and those are the last.
	for i, waiting := 0, c.out.lost; i < c.out.kept.Len()-waiting; i++ {
		switch f := &c.out.kept.At(i).Flight; {
		case f.Lost():
			waiting--
		case f.path != nil && l.Grounds(f):
			c.out.lost++
		}
	}
	c.chunks.Lose(l)
	if l.found {
		c.host.Schedule()
	}
	return l.found
}

// FramesLost has everything that is in flight on a path retransmitted.
func (c *Conn) FramesLost(path *bml.Path) {
	if c.out.split.path == path {
		c.out.split = splitFrame{}
	}
	if c.lose(Loss{conn: c, path: path}) {
		c.chargeFutility(path)
	}
}

// SendFailed hears that a path has refused one frame with an error.
func (c *Conn) SendFailed(path *bml.Path) {
	c.chargeLoss(func(*Flight) bool { return false }, path)
}

// LoseOverdue has the flights on best-effort rails retransmitted whose time is up.
func (c *Conn) LoseOverdue(now time.Duration) {
	if c.congestion.inFlight > 0 {
		c.lose(Loss{conn: c, now: now, before: c.congestion})
	}
}
