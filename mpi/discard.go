package mpi

// Discard drops the message that a [Recv] with the same source and tag would take: now
// if it is waiting, and otherwise when it comes. It returns at once, and the sender's call
// completes as if the message had been received. The bytes of a long one never move.
//
// It is how a program gives up on a reply, which would otherwise wait for ever and count
// against the limit on unexpected messages. Until the message comes, a discard holds its
// place among the receives, and a few hundred bytes. It lapses when its source leaves the
// job, or c is revoked or freed.
func Discard(c *Comm, source, tag int) error {
	if !c.live() {
		return c.errorf("Discard", source, tag, c.whyUnusable())
	}
	return renamed(c.p.Discard(source, tag), "Discard")
}
