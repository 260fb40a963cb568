package reliable

import (
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// Every frame carries an ack, a grant of credit and its path's stamp. A status is the frame
// that carries nothing else, for when the peer should not wait for one that does.

// Answer makes a status due on a path. Answering where the peer was heard keeps acks moving
// when this rank's own best path has gone silent unnoticed.
func (c *Conn) Answer(path *bml.Path) {
	if !slices.Contains(c.answers, path) {
		c.answers = append(c.answers, path)
	}
	c.host.Schedule()
}

// AnswerWhereHeard is Answer for the path of the peer's last frame, if there has been one.
func (c *Conn) AnswerWhereHeard() {
	if c.lastPath != nil {
		c.Answer(c.lastPath)
	}
}

// ReturnPath returns the path on which to answer a frame that has arrived, or nil if none has room.
func (c *Conn) ReturnPath() *bml.Path {
	path := c.lastPath
	if path.Full() || path.Down() {
		path = c.route.Best()
	}
	if path == nil || path.Full() {
		return nil
	}
	return path
}

// SendStatus sends the answers and the probes that are due.
func (c *Conn) SendStatus() {
	if c.in.pieceAckDue {
		c.sendPieceAck()
	}
	for _, path := range c.route.Paths() {
		probe, owed := path.ProbeDue(), slices.Index(c.answers, path)
		if probe == bml.NoProbe && owed < 0 || path.Full() {
			continue
		}
		o := Outgoing{Frame: c.in.status().Encode(), More: true}
		switch probe {
		case bml.PlainProbe:
			o.Flags = wire.FlagAckNow
		case bml.AlertProbe:
			o.Flags = wire.FlagAckNow | wire.FlagAlert
		}
		if !c.SendOn(path, &o) {
			continue
		}
		path.ProbeSent()
		if owed >= 0 {
			c.answers = slices.Delete(c.answers, owed, owed+1)
		}
	}
}

// AnswerWith sends a frame that is not sequenced in the place of each status that is owed.
func (c *Conn) AnswerWith(f wire.Frame) {
	c.answers = slices.DeleteFunc(c.answers, func(path *bml.Path) bool { return c.Offer(path, &Outgoing{Frame: f}) })
}

// Offer is SendOn for a frame that is only worth some waiting. It reports whether the frame
// is finished with: either it has gone, or the path is not expected to take it.
func (c *Conn) Offer(path *bml.Path, o *Outgoing) bool {
	return !path.Full() && (c.SendOn(path, o) || !path.MayAccept())
}

// Handle acts on a frame whose kind is of wire.Reliable. NextEarly must follow, if there are EarlyBytes.
func (c *Conn) Handle(p *wire.Prefix, h wire.Header, payload []byte) {
	switch p.Kind {
	case wire.KindPiece:
		c.pieceArrived(wire.DecodePiece(h), payload)
	case wire.KindPieceAck:
		c.pieceAckArrived(wire.DecodePiece(h))
	default:
		c.statusArrived(p, h)
	}
}

// statusArrived marks the kept frames that the peer holds ahead of their turn.
func (c *Conn) statusArrived(p *wire.Prefix, h wire.Header) {
	if p.Flags&wire.FlagAlert != 0 {
		c.route.Alert()
	}
	status, gaps := wire.DecodeStatus(h), false
	for i := range c.out.kept.Len() {
		bit := c.out.oldest() + uint32(i) - p.Ack - 1
		if int32(bit) >= wire.StatusBits {
			break
		}
		if bit < wire.StatusBits && status.Early[bit/64]&(1<<(bit%64)) != 0 {
			c.keptArrived(c.out.kept.At(i))
			gaps = true
		}
	}
	if gaps {
		c.LoseOverdue(c.Now())
		c.host.Schedule()
	}
}
