package reliable

import (
	"errors"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A frame that arrives goes through Verify, Received and, if it is on a path that Checks,
// VerifyPayload. If it is sequenced, InTurn then says whether to act on it.

// ErrBadHeader is why a path is reset that has damaged a header.
var ErrBadHeader = errors.New("a frame's header is corrupt")

// Verify decodes a header's prefix, or reports false if the frame is to be dropped. After
// it, the body of the prefix's kind may be decoded.
func (c *Conn) Verify(path *bml.Path, h wire.Header, prefix *wire.Prefix) bool {
	size := len(h)
	if c.endpoint.Checks(path) {
		if !h.Intact() {
			c.endpoint.stats.Corrupt++
			if path.Delivery() != btl.BestEffort {
				path.Reset(ErrBadHeader)
			}
			return false
		}
		size -= wire.ChecksumSize
	}
	if size < wire.PrefixSize {
		c.Fault("it sent a header that is cut short")
		return false
	}
	*prefix = h.Prefix()
	if size != prefix.Kind.Size() {
		c.Fault("it sent a header of an unknown kind or the wrong length")
		return false
	}
	return true
}

// Received takes the ack, the credit and the stamp of a frame whose bytes have just arrived.
func (c *Conn) Received(path *bml.Path, p *wire.Prefix) {
	if c.lastPath != path {
		c.lastPath, c.unchecked = path, nil
		if !c.endpoint.Checks(path) {
			c.unchecked = path
		}
		c.contact()
	}
	// Credit wraps within seconds, so a frame that has been held up must not be believed.
	// Its ack shows its age.
	if !wire.After(c.out.acked, p.Ack) && c.allowance.Update(p.Credit) {
		c.host.Schedule()
	}
	if wire.After(p.Ack, c.out.acked) {
		c.ackArrived(p.Ack)
	}
	// This comes after the ack, so that what has arrived is not taken for lost.
	path.Received(Stamp(p.Flags, p.Losses))
}

// Checks reports whether frames on a path carry checksums.
func (c *Conn) Checks(path *bml.Path) bool { return c.endpoint.Checks(path) }

// VerifyPayload reports whether a payload with the given checksum is the one that was sent.
// If not, it calls PayloadDamaged.
func (c *Conn) VerifyPayload(path *bml.Path, h wire.Header, sum uint32) bool {
	if h.Covers(sum) {
		return true
	}
	c.PayloadDamaged(path)
	return false
}

// PayloadDamaged asks for a frame again. On a best-effort rail the sender's timer sees to that.
func (c *Conn) PayloadDamaged(path *bml.Path) {
	c.endpoint.stats.Corrupt++
	if path.Delivery() != btl.BestEffort {
		path.RequestRetransmit()
		c.Answer(path)
	}
}

// InTurn reports whether a sequenced frame is the next, in which case the caller acts on it
// and then on what NextEarly gives. One that is early is held, and a duplicate is dropped.
func (c *Conn) InTurn(p *wire.Prefix, h wire.Header, payload []byte) bool {
	switch {
	case p.Sequence == c.in.next:
		c.in.next++
		return true
	case c.in.duplicate(p.Sequence):
		c.endpoint.stats.Duplicate++
	case !c.in.hold(p.Sequence, p.Kind, h, payload):
		c.Fault(tooFarAhead)
	}
	return false
}

const tooFarAhead = "it sent too far ahead of its sequence"

// NextEarly returns the next frame of the sequence, if it has been held.
func (c *Conn) NextEarly() (Early, bool) { return c.in.takeNext() }
