package collective

import "context"

// A Shape is how a group's small reductions and barriers travel.
type Shape uint8

const (
	// Undecided is the shape until the first of them.
	Undecided Shape = iota
	// Rounds are the logarithmic exchanges between pairs.
	Rounds
	// Hub is everybody to rank 0 and back. Where ranks take turns on the
	// cores, waiting costs far more than a message: this way each rank runs
	// once for the whole operation, and not once for each round.
	Hub
)

// hasHub reports whether the group's shape is Hub. The first time, the ranks
// vote, because they may see different cores.
func (c *call) hasHub(ctx context.Context) (bool, error) {
	if c.size <= 2 {
		return false, nil
	}
	if c.shape == Undecided {
		if err := c.chooseShape(ctx); err != nil {
			return false, err
		}
	}
	return c.shape == Hub, nil
}

func (c *call) chooseShape(ctx context.Context) error {
	vote := []byte{byte(Rounds)}
	if c.engine.Crowded() && c.engine.Node(c.comm.Peer(0)) == c.engine.Node(c.comm.Peer(c.rank)) {
		vote[0] = byte(Hub)
	}
	if err := c.allreduceInRounds(ctx, vote, vote, func(acc, in []byte) { acc[0] = min(acc[0], in[0]) }); err != nil {
		return err
	}
	c.shape = Shape(vote[0])
	return nil
}

// allreduceAtHub groups the operands exactly as allreduceInRounds does, so the
// result does not depend on how many cores a machine has.
func (c *call) allreduceAtHub(ctx context.Context, send, recv []byte, combine Combine) error {
	if c.rank != 0 {
		if err := c.send(ctx, send, 0); err != nil {
			return err
		}
		return c.recv(ctx, recv, 0)
	}
	all := c.buffer(slotInbox, c.size*len(send))
	of := func(rank int) []byte { return all[rank*len(send):][:len(send)] }
	copy(all, send)
	for rank := 1; rank < c.size; rank++ {
		if err := c.recv(ctx, of(rank), rank); err != nil {
			return err
		}
	}
	cube := newCube(c.size)
	for pair := range cube.pairs {
		combine(of(2*pair), of(2*pair+1))
	}
	for distance := 1; distance < cube.corners; distance *= 2 {
		for corner := 0; corner < cube.corners; corner += 2 * distance {
			combine(of(cube.rank(corner)), of(cube.rank(corner+distance)))
		}
	}
	copy(recv, all)
	for rank := 1; rank < c.size; rank++ {
		if err := c.send(ctx, recv, rank); err != nil {
			return err
		}
	}
	return nil
}
