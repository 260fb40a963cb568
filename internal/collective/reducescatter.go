package collective

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// ReduceScatter reduces every rank's send, and leaves in recv the part that
// belongs to this rank. The parts follow each other in send, and length gives
// theirs. recv may lie anywhere in send.
func (g *Group) ReduceScatter(ctx context.Context, send, recv []byte, length func(rank int) int, e Element, combine Combine) error {
	offsets := make([]int, 1, 2*maxPosted)
	for rank := range g.call.size {
		offsets = append(offsets, offsets[rank]+length(rank))
	}
	blocks := Blocks(func(rank int) []byte { return send[offsets[rank]:offsets[rank+1]] })
	_, digest := blocks.measure(g.call.size)
	if err := g.enterReduction(ctx, newHeader(ReduceScatter, 0, digest), e); err != nil {
		return err
	}
	c := &g.call
	if c.large(len(send)) {
		return g.leave(c.reduceScatterInPieces(ctx, blocks, recv, layout.Overlap(send, recv), e.Size, combine))
	}
	all, err := c.buffer(slotResult, len(send))
	if err != nil {
		return g.leave(err)
	}
	err = c.allreduce(ctx, send, all, e.Size, combine)
	if err == nil {
		copy(recv, all[offsets[c.rank]:])
	}
	return g.leave(err)
}

func (c *call) reduceScatterInPieces(ctx context.Context, blocks Blocks, recv []byte, inPlace bool, unit int, combine Combine) error {
	result := recv
	if inPlace && !same(recv, blocks(c.rank)) {
		held, err := c.buffer(slotResult, len(recv)) // recv holds operands that are still to be sent
		if err != nil {
			return err
		}
		result = held
	}
	longest := 0
	for rank := range c.size {
		longest = max(longest, len(blocks(rank)))
	}
	piece := whole(pieceLength, unit)
	for at := 0; at < longest; at += piece {
		pieces := func(rank int) []byte { return part(blocks(rank), at, piece) }
		if err := c.reduceBlocks(ctx, pieces, part(result, at, piece), unit, combine); err != nil {
			return err
		}
	}
	copy(recv, result)
	return nil
}

// reduceBlocks sends every other rank its block of operands, and reduces the
// blocks that come for this rank into result, which is this rank's own block or
// overlaps none.
//
// In step k a rank hears from the one k places ahead, so that nobody is sent two
// blocks at once. The higher ranks therefore come first, in order, and then the
// lower ones: each lot is reduced apart, and the two are joined at the end.
func (c *call) reduceBlocks(ctx context.Context, operands Blocks, result []byte, unit int, combine Combine) error {
	higher := operands(c.rank) // the reduction from this rank upwards, so far
	higherHome, lower := result, result
	var err error
	if c.rank > 0 && same(result, higher) {
		lower, err = c.buffer(slotLower, len(result))
	} else if c.rank > 0 && c.rank < c.size-1 {
		higherHome, err = c.buffer(slotHigher, len(result))
	}
	if err != nil {
		return err
	}
	for k := 1; k < c.size; k++ {
		source, dest := c.ahead(k), c.behind(k)
		in := lower
		if source > 0 {
			in, err = c.buffer(slotInbox, len(result))
			if err != nil {
				return err
			}
		}
		if err := c.exchange(ctx, operands(dest), dest, in, source); err != nil {
			return err
		}
		if source > c.rank {
			combineInto(higherHome, higher, in, unit, combine)
			higher = higherHome
		} else if source > 0 {
			combine(lower, in)
		}
	}
	if c.rank > 0 {
		combineInto(result, lower, higher, unit, combine)
	} else if c.size == 1 {
		copy(result, higher)
	}
	return nil
}
