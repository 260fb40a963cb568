package collective

import "context"

// Scatter deals the root's send out in blocks of the length of recv. The root's
// recv may lie anywhere in send.
func (g *Group) Scatter(ctx context.Context, send, recv []byte, signature uint32, root int) error {
	if err := g.enter(ctx, newHeader(Scatter, root, len(recv)), signature); err != nil {
		return err
	}
	if g.call.forwarded(len(recv)) {
		return g.leave(g.call.scatterDownTree(ctx, send, recv, root))
	}
	blocks := func(rank int) []byte { return send[rank*len(recv):][:len(recv)] }
	return g.leave(g.call.scatterDirectly(ctx, blocks, recv, root))
}

// Scatterv is Scatter for blocks whose lengths only the root knows.
func (g *Group) Scatterv(ctx context.Context, send Blocks, recv []byte, signature uint32, root int) error {
	if err := g.enter(ctx, newHeader(Scatterv, root, 0), signature); err != nil {
		return err
	}
	return g.leave(g.call.scatterDirectly(ctx, send, recv, root))
}

func (c *call) scatterDirectly(ctx context.Context, send Blocks, recv []byte, root int) error {
	if c.rank != root {
		return c.recv(ctx, recv, root)
	}
	for k := 1; k < c.size; k++ {
		c.postSend(send(c.ahead(k)), c.ahead(k))
		if err := c.pace(ctx); err != nil {
			return err
		}
	}
	if err := c.settle(ctx); err != nil {
		return err
	}
	copy(recv, send(root))
	return nil
}

func (c *call) scatterDownTree(ctx context.Context, send, recv []byte, root int) error {
	t, n := c.tree(root), len(recv)
	own := t.subtree()
	if c.rank != root {
		held, err := c.buffer(slotInbox, own.ranks()*n)
		if err != nil {
			return err
		}
		send = held
	}
	err := c.descend(ctx, t, func(b branch) []byte { return send[(b.lo-own.lo)*n:][:b.ranks()*n] })
	if err == nil {
		copy(recv, send[(c.rank-own.lo)*n:])
	}
	return err
}
