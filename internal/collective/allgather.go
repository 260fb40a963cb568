package collective

import "context"

// Allgather collects every rank's send in every rank's recv. k is the operation
// that it serves. send may lie anywhere in recv.
func (g *Group) Allgather(ctx context.Context, k Kind, send []byte, recv Blocks, signature uint32) error {
	c := &g.call
	total, digest := recv.measure(c.size)
	if err := g.enter(ctx, newHeader(k, 0, digest), signature); err != nil {
		return err
	}
	copy(recv(c.rank), send)
	// On three ranks or fewer the ring takes no more steps, and copies less.
	if c.size <= 3 || c.large(total) {
		return g.leave(c.allgatherInRing(ctx, recv))
	}
	return g.leave(c.allgatherInRounds(ctx, recv, total))
}

// allgatherInRing fills all blocks, given that each rank has its own.
func (c *call) allgatherInRing(ctx context.Context, blocks Blocks) error {
	return c.circulate(ctx, blocks, c.rank, c.size, c.ahead(1), c.behind(1))
}

// circulate passes n blocks round a ring of n ranks, in which this one starts
// with the block numbered place.
func (c *call) circulate(ctx context.Context, blocks Blocks, place, n, next, previous int) error {
	for range n - 1 {
		out := blocks(place)
		place = (place + n - 1) % n
		if err := c.exchange(ctx, out, next, blocks(place), previous); err != nil {
			return err
		}
	}
	return nil
}

// allgatherInRounds is Bruck's algorithm. A rank holds, packed, its own block
// and those of the ranks ahead of it, and doubles their number in each round.
func (c *call) allgatherInRounds(ctx context.Context, blocks Blocks, total int) error {
	packed, err := c.buffer(slotInbox, total)
	if err != nil {
		return err
	}
	held := copy(packed, blocks(c.rank))
	for distance := 1; distance < c.size; distance *= 2 {
		out, in := 0, 0
		for k := range min(distance, c.size-distance) {
			out += len(blocks(c.ahead(k)))
			in += len(blocks(c.ahead(distance + k)))
		}
		if err := c.exchange(ctx, packed[:out], c.behind(distance), packed[held:held+in], c.ahead(distance)); err != nil {
			return err
		}
		held += in
	}
	for k := range c.size {
		packed = packed[copy(blocks(c.ahead(k)), packed):]
	}
	return nil
}
