package collective

import (
	"context"

	"github.com/railyard-mpi/railyard/pml"
)

// Bcast copies the root's buf to every other rank's. The root's is only read.
func (g *Group) Bcast(ctx context.Context, buf []byte, signature uint32, root int) error {
	if err := g.enter(ctx, newHeader(Bcast, root, len(buf)), signature); err != nil {
		return err
	}
	return g.leave(g.call.bcast(ctx, buf, root))
}

// Ibcast starts a Bcast.
func (g *Group) Ibcast(buf []byte, signature uint32, root int) pml.Request {
	return g.start("Ibcast", newHeader(Bcast, root, len(buf)), signature, func(ctx context.Context) error {
		return g.call.bcast(ctx, buf, root)
	})
}

func (c *call) bcast(ctx context.Context, buf []byte, root int) error {
	if c.size > 2 && len(buf) >= largeBcastBlock*c.size {
		return c.bcastInBlocks(ctx, buf, root)
	}
	return c.descend(ctx, c.tree(root), func(branch) []byte { return buf })
}

// descend receives this rank's share from its parent, and sends each child
// its own, the largest subtree first.
func (c *call) descend(ctx context.Context, t tree, share func(branch) []byte) error {
	if c.rank != t.root {
		if err := c.recv(ctx, share(t.subtree()), t.parent()); err != nil {
			return err
		}
	}
	for level := t.height - 1; level >= 0; level-- {
		if child, ok := t.child(level); ok {
			if err := c.send(ctx, share(child), child.head); err != nil {
				return err
			}
		}
	}
	return nil
}

// bcastInBlocks has the root deal one block to each other rank, and those pass
// the blocks round a ring of their own. So no rank sends or receives more than
// the length of buf.
func (c *call) bcastInBlocks(ctx context.Context, buf []byte, root int) error {
	others := c.size - 1
	d := divide(len(buf), 1, others)
	rankAt := func(place int) int { return (root + 1 + place%others) % c.size }
	if c.rank == root {
		for place := range others {
			c.postSend(d.block(buf, place), rankAt(place))
			if err := c.pace(ctx); err != nil {
				return err
			}
		}
		return c.settle(ctx)
	}
	place := (c.rank - root - 1 + c.size) % c.size
	if err := c.recv(ctx, d.block(buf, place), root); err != nil {
		return err
	}
	blocks := func(place int) []byte { return d.block(buf, place) }
	return c.circulate(ctx, blocks, place, others, rankAt(place+1), rankAt(place+others-1))
}
