package collective

import "context"

// Scan leaves in recv the reduction of the send of all lower ranks and, if k is
// Scan and not Exscan, of this one. Exscan leaves rank 0's recv alone. recv is
// send or does not overlap it.
func (g *Group) Scan(ctx context.Context, k Kind, send, recv []byte, e Element, combine Combine) error {
	if err := g.enterReduction(ctx, newHeader(k, 0, len(send)), e); err != nil {
		return err
	}
	c := &g.call
	switch {
	case c.large(len(send)):
		return g.leave(c.scanInChain(ctx, k, send, recv, e.Size, combine))
	case k == Scan:
		return g.leave(c.scanInRounds(ctx, send, recv, combine))
	}
	inclusive, err := c.buffer(slotResult, len(send))
	if err != nil {
		return g.leave(err)
	}
	if err := c.scanInRounds(ctx, send, inclusive, combine); err != nil {
		return g.leave(err)
	}
	return g.leave(c.shift(ctx, inclusive, recv, 1))
}

// shift sends out to the rank distance above and receives in from the one as
// far below, where there are such ranks.
func (c *call) shift(ctx context.Context, out, in []byte, distance int) error {
	switch dest, source := c.rank+distance, c.rank-distance; {
	case dest < c.size && source >= 0:
		return c.exchange(ctx, out, dest, in, source)
	case dest < c.size:
		return c.send(ctx, out, dest)
	case source >= 0:
		return c.recv(ctx, in, source)
	}
	return nil
}

// scanInRounds doubles, in each round, the run of ranks that a sum covers.
func (c *call) scanInRounds(ctx context.Context, send, recv []byte, combine Combine) error {
	spare, err := c.buffer(slotInbox, len(send))
	if err != nil {
		return err
	}
	sum := partial{value: send, home: recv, spare: spare}
	for distance := 1; distance < c.size; distance *= 2 {
		if err := c.shift(ctx, sum.value, sum.inbox(true), distance); err != nil {
			return err
		}
		if c.rank >= distance {
			sum.merge(true, combine)
		}
	}
	sum.bringHome()
	return nil
}

// scanInChain passes the running result from each rank to the next, in at
// least as many pieces as there are ranks so that they all work at once.
func (c *call) scanInChain(ctx context.Context, k Kind, send, recv []byte, unit int, combine Combine) error {
	piece := whole(min(len(send)/c.size, pieceLength), unit)
	for at := 0; at < len(send); at += piece {
		own, result := part(send, at, piece), part(recv, at, piece)
		inclusive := own
		if c.rank > 0 {
			lower := result
			if same(result, own) {
				held, err := c.buffer(slotInbox, len(own))
				if err != nil {
					return err
				}
				lower = held
			}
			if err := c.recv(ctx, lower, c.rank-1); err != nil {
				return err
			}
			inclusive = result
			if k == Exscan {
				held, err := c.buffer(slotResult, len(own))
				if err != nil {
					return err
				}
				inclusive = held
			}
			combineInto(inclusive, lower, own, unit, combine)
			if k == Exscan {
				copy(result, lower)
			}
		} else if k == Scan {
			copy(result, own)
		}
		if c.rank+1 < c.size {
			if err := c.send(ctx, inclusive, c.rank+1); err != nil {
				return err
			}
		}
	}
	return nil
}
