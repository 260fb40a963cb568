package collective

import (
	"context"

	"github.com/railyard-mpi/railyard/pml"
)

// Barrier returns once every rank has entered it. k is the operation that it
// serves.
func (g *Group) Barrier(ctx context.Context, k Kind) error {
	if err := g.enter(ctx, newHeader(k, 0, 0), 0); err != nil {
		return err
	}
	return g.leave(g.call.barrier(ctx))
}

// Ibarrier starts a barrier.
func (g *Group) Ibarrier() pml.Request {
	return g.start("Ibarrier", newHeader(Barrier, 0, 0), 0, g.call.barrier)
}

// barrier disseminates: after the round with distance d, a rank has heard from
// the 2d-1 ranks behind it.
func (c *call) barrier(ctx context.Context) error {
	switch hub, err := c.hasHub(ctx); {
	case err != nil:
		return err
	case hub:
		return c.allreduceAtHub(ctx, nil, nil, func(_, _ []byte) {})
	}
	for distance := 1; distance < c.size; distance *= 2 {
		if err := c.exchange(ctx, nil, c.ahead(distance), nil, c.behind(distance)); err != nil {
			return err
		}
	}
	return nil
}
