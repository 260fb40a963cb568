package collective

import (
	"context"
	"encoding/binary"
	"math/bits"
	"slices"
)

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
// find out together.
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

// chooseShape chooses Hub if the ranks are on one node, and together may use
// fewer cores than there are of them.
func (c *call) chooseShape(ctx context.Context) error {
	const maxCores = 1024
	survey := make([]byte, 1+maxCores/8)
	spread, cores := &survey[0], survey[1:]
	if c.engine.Node(c.comm.Peer(0)) != c.engine.Node(c.comm.Peer(c.rank)) {
		*spread = 1
	}
	if !c.simulated { // a simulation must not depend on its host
		markCores(cores)
	}
	// A replacement may be on another node, or on other cores.
	*spread = byte(private.Choose(c.comm, uint64(*spread)))
	for word := range slices.Chunk(cores, 8) {
		binary.LittleEndian.PutUint64(word, private.Choose(c.comm, binary.LittleEndian.Uint64(word)))
	}
	if err := c.mergeSurveys(ctx, survey); err != nil {
		return err
	}
	count := 0
	for _, eight := range cores {
		count += bits.OnesCount8(eight)
	}
	c.shape = Rounds
	if *spread == 0 && count < c.size {
		c.shape = Hub
	}
	return nil
}

// surveyFanOut makes the survey of a small group use the connections that a hub
// would. Opening one costs far more than a message, and rounds would open many.
const surveyFanOut = 64

// mergeSurveys gives every rank the bitwise or of all, up a tree and down again.
func (c *call) mergeSurveys(ctx context.Context, survey []byte) error {
	first := c.rank*surveyFanOut + 1
	end := min(first+surveyFanOut, c.size)
	theirs, err := c.buffer(slotInbox, len(survey))
	if err != nil {
		return err
	}
	for child := first; child < end; child++ {
		if err := c.recv(ctx, theirs, child); err != nil {
			return err
		}
		for i := range survey {
			survey[i] |= theirs[i]
		}
	}
	if parent := (c.rank - 1) / surveyFanOut; c.rank > 0 {
		if err := c.send(ctx, survey, parent); err != nil {
			return err
		}
		if err := c.recv(ctx, survey, parent); err != nil {
			return err
		}
	}
	for child := first; child < end; child++ {
		if err := c.send(ctx, survey, child); err != nil {
			return err
		}
	}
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
	all, err := c.buffer(slotInbox, c.size*len(send))
	if err != nil {
		return err
	}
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
