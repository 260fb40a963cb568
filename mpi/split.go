package mpi

import (
	"cmp"
	"context"
	"slices"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/pml"
)

// Dup returns a new communicator with c's ranks and grid, whose messages and
// collectives never mix with c's. It is collective; [Comm.Barrier] gives the
// rules.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) {
	if err := c.usable("Dup"); err != nil {
		return nil, err
	}
	if err := c.group().Barrier(ctx, collective.Dup); err != nil {
		return nil, err
	}
	return c.child("Dup", c.group().NextChild(), allRanks(c.Size()), c.cart)
}

func allRanks(size int) []int {
	ranks := make([]int, size)
	for rank := range ranks {
		ranks[rank] = rank
	}
	return ranks
}

// Split returns a new communicator of the ranks that give the same color,
// ordered by key and then by their rank in c. A color is not negative, or else
// is Undefined, which gives nil. It is collective; [Comm.Barrier] gives the
// rules.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	if err := c.usable("Split"); err != nil {
		return nil, err
	}
	if color < 0 && color != Undefined {
		return nil, c.invalid("Split", "color %d is negative and not Undefined", color)
	}
	return c.split(ctx, "Split", placement{Color: int64(color), Key: int64(key)}, nil)
}

// SplitByNode is [Comm.Split] with a communicator for each node, in the order
// of c.
func (c *Comm) SplitByNode(ctx context.Context) (*Comm, error) {
	if err := c.usable("SplitByNode"); err != nil {
		return nil, err
	}
	node, first := c.rt.engine.Node(c.WorldRank(c.Rank())), 0
	for c.rt.engine.Node(c.WorldRank(first)) != node {
		first++
	}
	// A replacement may be on another node than its first incarnation.
	return c.split(ctx, "SplitByNode", placement{Color: int64(private.Choose(c.p, uint64(first)))}, nil)
}

// Subset returns a new communicator whose rank i is rank ranks[i] of c, or nil
// if the caller is not listed. It is collective over all of c, whose ranks give
// the same list; [Comm.Barrier] gives the rules.
func (c *Comm) Subset(ctx context.Context, ranks []int) (*Comm, error) {
	const name = "Subset"
	if err := c.usable(name); err != nil {
		return nil, err
	}
	own := placement{Color: Undefined, Arguments: digest(ranks)}
	seen := make([]bool, c.Size())
	for i, rank := range ranks {
		if err := c.checkRank(name, "rank", rank); err != nil {
			return nil, err
		}
		if seen[rank] {
			return nil, c.invalid(name, "rank %d is listed twice", rank)
		}
		seen[rank] = true
		if rank == c.Rank() {
			own.Color, own.Key = 0, int64(i)
		}
	}
	return c.split(ctx, name, own, nil)
}

// A placement is what a rank tells the others in a split.
type placement struct {
	Color, Key int64
	Arguments  uint64 // a digest of those that must be the same on every rank
}

// digest is FNV-1a over whole numbers.
func digest(numbers []int) uint64 {
	sum := uint64(14695981039346656037)
	for _, n := range numbers {
		sum = (sum ^ uint64(n)) * 1099511628211
	}
	return sum
}

func (c *Comm) split(ctx context.Context, name string, own placement, grid *cartesian) (*Comm, error) {
	all := make([]placement, c.Size())
	if err := allgather(ctx, c, collective.Split, []placement{own}, all); err != nil {
		return nil, renamed(err, name)
	}
	id := c.group().NextChild()
	var ranks []int
	for rank, p := range all {
		if p.Arguments != own.Arguments {
			return nil, c.errorf(name, rank, Undefined, invalidf("rank %d gave other arguments", rank))
		}
		if p.Color == own.Color {
			ranks = append(ranks, rank)
		}
	}
	if own.Color == Undefined {
		return nil, nil
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(all[a].Key, all[b].Key) })
	return c.child(name, id.Child(uint64(own.Color)), ranks, grid)
}

// child makes the communicator of the given ranks of c.
func (c *Comm) child(name string, id pml.CommID, ranks []int, grid *cartesian) (*Comm, error) {
	peers := make([]int, len(ranks))
	for i, rank := range ranks {
		peers[i] = c.p.Peer(rank)
	}
	p, err := c.rt.engine.AddComm(id, peers)
	if err != nil {
		return nil, renamed(err, name)
	}
	child := newComm(c.rt, p)
	child.cart = grid
	return child, nil
}
