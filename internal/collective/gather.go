package collective

import "context"

// Gather collects every rank's send, all of one length, in the root's recv.
// The root's send may lie anywhere in recv.
func (g *Group) Gather(ctx context.Context, send, recv []byte, signature uint32, root int) error {
	if err := g.enter(ctx, newHeader(Gather, root, len(send)), signature); err != nil {
		return err
	}
	if g.call.forwarded(len(send)) {
		return g.leave(g.call.gatherUpTree(ctx, send, recv, root))
	}
	blocks := func(rank int) []byte { return recv[rank*len(send):][:len(send)] }
	return g.leave(g.call.gatherDirectly(ctx, send, blocks, root))
}

// Gatherv is Gather for blocks whose lengths only the root knows.
func (g *Group) Gatherv(ctx context.Context, send []byte, recv Blocks, signature uint32, root int) error {
	if err := g.enter(ctx, newHeader(Gatherv, root, 0), signature); err != nil {
		return err
	}
	return g.leave(g.call.gatherDirectly(ctx, send, recv, root))
}

func (c *call) gatherDirectly(ctx context.Context, send []byte, recv Blocks, root int) error {
	if c.rank != root {
		return c.send(ctx, send, root)
	}
	copy(recv(root), send)
	for k := 1; k < c.size; k++ {
		c.postRecv(recv(c.ahead(k)), c.ahead(k))
		if err := c.pace(ctx); err != nil {
			return err
		}
	}
	return c.settle(ctx)
}

func (c *call) gatherUpTree(ctx context.Context, send, recv []byte, root int) error {
	t, n := c.tree(root), len(send)
	own := t.subtree()
	if c.rank != root {
		held, err := c.buffer(slotInbox, own.ranks()*n)
		if err != nil {
			return err
		}
		recv = held
	}
	copy(recv[(c.rank-own.lo)*n:], send)
	for level := range t.height {
		if child, ok := t.child(level); ok {
			if err := c.recv(ctx, recv[(child.lo-own.lo)*n:][:child.ranks()*n], child.head); err != nil {
				return err
			}
		}
	}
	if c.rank != root {
		return c.send(ctx, recv, t.parent())
	}
	return nil
}
