package collective

import (
	"context"
	"math/bits"

	"github.com/railyard-mpi/railyard/pml"
)

// Allreduce leaves the reduction of every rank's send in every rank's recv.
// The two have the same length, and are the same buffer or do not overlap.
func (g *Group) Allreduce(ctx context.Context, send, recv []byte, e Element, combine Combine) error {
	if err := g.enterReduction(ctx, newHeader(Allreduce, 0, len(send)), e); err != nil {
		return err
	}
	return g.leave(g.call.allreduce(ctx, send, recv, e.Size, combine))
}

// Iallreduce starts an Allreduce.
func (g *Group) Iallreduce(send, recv []byte, e Element, combine Combine) pml.Request {
	return g.start("Iallreduce", newHeader(Allreduce, 0, len(send)), e.Signature, func(ctx context.Context) error {
		g.call.reduceWith(e.Op, g.call.rank)
		return g.call.allreduce(ctx, send, recv, e.Size, combine)
	})
}

func (c *call) allreduce(ctx context.Context, send, recv []byte, unit int, combine Combine) error {
	if c.large(len(send)) {
		return c.allreduceInBlocks(ctx, send, recv, unit, combine)
	}
	if c.size > 2 && len(send) <= hubVector {
		switch hub, err := c.hasHub(ctx); {
		case err != nil:
			return err
		case hub:
			return c.allreduceAtHub(ctx, send, recv, combine)
		}
	}
	return c.allreduceInRounds(ctx, send, recv, combine)
}

// A cube fits any number of ranks on a hypercube. Each of its first corners
// stands for a pair of neighbouring ranks, of which the even one takes part.
type cube struct{ corners, pairs int }

func newCube(ranks int) cube {
	corners := 1 << (bits.Len(uint(ranks)) - 1)
	return cube{corners, ranks - corners}
}

func (q cube) rank(corner int) int { return corner + min(corner, q.pairs) }
func (q cube) corner(rank int) int { return rank - min(rank/2, q.pairs) }

// allreduceInRounds is recursive doubling. The two ranks of an exchange
// combine the same operands in the same order, so they get the same bits.
func (c *call) allreduceInRounds(ctx context.Context, send, recv []byte, combine Combine) error {
	cube := newCube(c.size)
	paired := c.rank < 2*cube.pairs
	if paired && c.rank%2 == 1 {
		if err := c.send(ctx, send, c.rank-1); err != nil {
			return err
		}
		return c.recv(ctx, recv, c.rank-1)
	}
	spare, err := c.buffer(slotInbox, len(send))
	if err != nil {
		return err
	}
	var sum partial // set field by field: a literal would be built aside and copied
	sum.value, sum.home, sum.spare = send, recv, spare
	if paired {
		if err := c.recv(ctx, sum.inbox(false), c.rank+1); err != nil {
			return err
		}
		sum.merge(false, combine)
	}
	corner := cube.corner(c.rank)
	for distance := 1; distance < cube.corners; distance *= 2 {
		peer := cube.rank(corner ^ distance)
		if err := c.exchange(ctx, sum.value, peer, sum.inbox(peer < c.rank), peer); err != nil {
			return err
		}
		sum.merge(peer < c.rank, combine)
	}
	sum.bringHome()
	if paired {
		return c.send(ctx, recv, c.rank+1)
	}
	return nil
}

// allreduceInBlocks has each rank reduce one block, and passes the results
// round. A rank sends and receives less than twice the vector, and each element
// is computed once.
func (c *call) allreduceInBlocks(ctx context.Context, send, recv []byte, unit int, combine Combine) error {
	for s := range c.segments(send, recv, unit) {
		if err := c.reduceBlocks(ctx, s.operands, s.results(c.rank), unit, combine); err != nil {
			return err
		}
		if err := c.allgatherInRing(ctx, s.results); err != nil {
			return err
		}
	}
	return nil
}
