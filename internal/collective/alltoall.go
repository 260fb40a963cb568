package collective

import "context"

// Alltoall sends the i-th of the equal blocks of send to rank i, and receives
// the i-th block of recv from it. recv is send or does not overlap it.
func (g *Group) Alltoall(ctx context.Context, send, recv []byte, signature uint32) error {
	c := &g.call
	if err := g.enter(ctx, newHeader(Alltoall, 0, len(send)), signature); err != nil {
		return err
	}
	n := len(send) / c.size
	out := func(rank int) []byte { return send[rank*n:][:n] }
	in := func(rank int) []byte { return recv[rank*n:][:n] }
	if c.forwarded(n) {
		return g.leave(c.alltoallInRounds(ctx, out, in, n))
	}
	return g.leave(c.alltoallInPairs(ctx, out, in))
}

// Alltoallv is Alltoall for blocks of any lengths. A rank's block of recv may
// start where its block of send does; it overlaps no other.
func (g *Group) Alltoallv(ctx context.Context, send, recv Blocks, signature uint32) error {
	if err := g.enter(ctx, newHeader(Alltoallv, 0, 0), signature); err != nil {
		return err
	}
	return g.leave(g.call.alltoallInPairs(ctx, send, recv))
}

// alltoallInPairs exchanges blocks in step k between the ranks that add up to
// k, modulo the size. All ranks take the steps in order, so they cannot
// deadlock however many each has under way.
func (c *call) alltoallInPairs(ctx context.Context, send, recv Blocks) error {
	for k := range c.size {
		peer := (k - c.rank + c.size) % c.size
		if peer == c.rank {
			continue
		}
		var err error
		switch out, in := send(peer), recv(peer); {
		case same(out, in):
			err = c.swap(ctx, out, in, peer)
		case c.size == 2:
			err = c.exchange(ctx, out, peer, in, peer)
		default:
			c.postRecv(in, peer)
			c.postSend(out, peer)
			err = c.pace(ctx)
		}
		if err != nil {
			return err
		}
	}
	copy(recv(c.rank), send(c.rank))
	return c.settle(ctx)
}

// swap sends a peer a copy of out, so that it can receive into the same memory. It
// settles the messages that were posted before, whatever happens.
func (c *call) swap(ctx context.Context, out, in []byte, peer int) error {
	staged, err := c.buffer(slotInbox, len(out))
	if err != nil {
		c.release(err)
		_ = c.settle(ctx) // they fail for the release, which says less than err does
		return err
	}
	copy(staged, out)
	c.postRecv(in, peer)
	c.postSend(staged, peer)
	return c.settle(ctx)
}

// alltoallInRounds is Bruck's algorithm, for blocks of n bytes. The block in
// place k has k ranks to go, and travels by each power of two that is in k.
func (c *call) alltoallInRounds(ctx context.Context, send, recv Blocks, n int) error {
	places, err := c.buffer(slotResult, c.size*n)
	if err != nil {
		return err
	}
	out, err := c.buffer(slotHigher, c.size/2*n)
	if err != nil {
		return err
	}
	in, err := c.buffer(slotInbox, c.size/2*n)
	if err != nil {
		return err
	}
	for k := range c.size {
		copy(places[k*n:], send(c.ahead(k)))
	}
	for distance := 1; distance < c.size; distance *= 2 {
		// The places that travel come in runs of distance.
		length := 0
		for k := distance; k < c.size; k += 2 * distance {
			length += copy(out[length:], part(places, k*n, distance*n))
		}
		if err := c.exchange(ctx, out[:length], c.ahead(distance), in[:length], c.behind(distance)); err != nil {
			return err
		}
		length = 0
		for k := distance; k < c.size; k += 2 * distance {
			length += copy(part(places, k*n, distance*n), in[length:])
		}
	}
	for k := range c.size {
		copy(recv(c.behind(k)), places[k*n:])
	}
	return nil
}
