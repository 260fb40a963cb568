package mpi

import (
	"context"
	"math/rand/v2"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
)

// Pretend has c's collectives take its ranks for being on other nodes, which chance draws, and
// perhaps crowded. Every rank gives a generator in the same state. Half of the time the nodes are then
// surveyed, and get boards where they can. Otherwise that comes some calls later, or never.
func (c *Comm) Pretend(ctx context.Context, random *rand.Rand) error {
	nodes, consecutive, labels := 1+random.IntN(1+random.IntN(c.Size())), random.IntN(2) == 0, make([]int, c.Size())
	for rank := range labels {
		labels[rank] = random.IntN(nodes)
		if consecutive && rank > 0 {
			labels[rank] = labels[rank-1] + random.IntN(nodes+2)/3%2
		}
	}
	state := c.group().State()
	state.Basis = collective.Basis{
		Nodes:   algorithm.Label(c.Size(), func(rank int) int { return labels[rank] }),
		Crowded: random.IntN(2) == 0, Meetings: []uint64{1, 3, 3, 100}[random.IntN(4)],
	}
	err := c.Barrier(ctx) // so that no post is left unread
	state.Collectives, state.Digest = c.group().State().Collectives, c.group().State().Digest
	c.group().Restore(state)
	if err != nil || state.Basis.Meetings != 3 {
		return err
	}
	return c.Barrier(ctx)
}

// Survey makes enough calls for c's nodes to have been surveyed, and reports whether this one has a board.
func (c *Comm) Survey(ctx context.Context) (board bool, err error) {
	for i := 0; i < 4 && err == nil; i++ {
		err = c.Barrier(ctx)
	}
	return c.group().State().Basis.Posts, err
}

// OpenCollective names a collective that has started on c and not finished.
func (c *Comm) OpenCollective() string { return c.group().Open() }
