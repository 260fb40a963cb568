package reliable

import "github.com/railyard-mpi/railyard/bml"

// The engine's fast path sends and receives eager frames by itself, where this package would
// have nothing to do but count them. These methods tell when that is, and do the counting.
// Each is small enough to be inlined.

// InlinePath returns the path on which the next frame may go with no checksum and no
// copy kept, if there is one.
func (c *Conn) InlinePath() (path *bml.Path, ok bool) {
	path = c.route.Best()
	return path, path != nil && path == c.trusted && !path.Full() && c.out.kept.Len()|c.control.Len() == 0
}

// SentInline records that InlinePath has accepted the next frame, and returns that frame's number.
func (c *Conn) SentInline() (sequence uint32) {
	sequence = c.out.next
	c.out.next = sequence + 1
	return sequence
}

// Unchecked reports whether the peer's last frame came on this path, and had no checksums.
func (c *Conn) Unchecked(path *bml.Path) bool { return c.unchecked == path }

// ExpectsInline reports whether a frame on an Unchecked path is the next, no frame waits
// behind it, and its ack can free nothing.
func (c *Conn) ExpectsInline(sequence uint32) bool {
	return sequence == c.in.next && c.in.bytes|c.out.kept.Len() == 0
}

// IsCurrent reports whether an ack covers only frames that have been sent, and is no older than
// the last. Only then may its frame's credit be believed: see Received.
func (c *Conn) IsCurrent(ack uint32) bool { return ack-c.out.acked <= c.out.next-c.out.acked }

// ReceivedInline records that a frame has been acted on. ExpectsInline and IsCurrent must
// both have reported true for it.
func (c *Conn) ReceivedInline(ack uint32) {
	c.out.acked = ack
	c.in.next++
}
