package collective

import "context"

// Reduce leaves the reduction of every rank's send in the root's recv, which
// is send or does not overlap it. Other ranks' recv is not used.
func (g *Group) Reduce(ctx context.Context, send, recv []byte, root int, e Element, combine Combine) error {
	if err := g.enterReduction(ctx, newHeader(Reduce, root, len(send)), e); err != nil {
		return err
	}
	if g.call.large(len(send)) {
		return g.leave(g.call.reduceInBlocks(ctx, send, recv, root, e.Size, combine))
	}
	return g.leave(g.call.reduceUpTree(ctx, send, recv, root, combine))
}

func (c *call) reduceUpTree(ctx context.Context, send, recv []byte, root int, combine Combine) error {
	if c.rank != root {
		held, err := c.buffer(slotResult, len(send))
		if err != nil {
			return err
		}
		recv = held
	}
	spare, err := c.buffer(slotInbox, len(send))
	if err != nil {
		return err
	}
	sum := partial{value: send, home: recv, spare: spare}
	t := c.tree(root)
	for level := range t.height {
		if child, ok := t.child(level); ok {
			lower := child.head < c.rank
			if err := c.recv(ctx, sum.inbox(lower), child.head); err != nil {
				return err
			}
			sum.merge(lower, combine)
		}
	}
	if c.rank != root {
		return c.send(ctx, sum.value, t.parent())
	}
	sum.bringHome()
	return nil
}

// reduceInBlocks has each rank reduce one block and send the result to the
// root.
func (c *call) reduceInBlocks(ctx context.Context, send, recv []byte, root, unit int, combine Combine) error {
	for s := range c.segments(send, recv, unit) {
		var result []byte
		if c.rank == root {
			result = s.results(root)
		} else {
			held, err := c.buffer(slotResult, len(s.operands(c.rank)))
			if err != nil {
				return err
			}
			result = held
		}
		if err := c.reduceBlocks(ctx, s.operands, result, unit, combine); err != nil {
			return err
		}
		if err := c.gatherDirectly(ctx, result, s.results, root); err != nil {
			return err
		}
	}
	return nil
}
