package mpi

import (
	"cmp"
	"context"
	"slices"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/pml"
)

// Dup returns a new communicator with c's ranks and its grid or graph, whose messages
// and collectives never mix with c's. It is collective; [Comm.Barrier] gives the rules.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) {
	if err := barrier(new(call), "Dup", c, algorithm.Dup).do(ctx); err != nil {
		return nil, err
	}
	return c.child("Dup", c.group().NextChild(), allRanks(c.both.Size()), c.topology)
}

// Idup starts a [Comm.Dup]; [Comm.Ibarrier] gives the rules. The new communicator can be used at once,
// and what is sent on it waits for the ranks that have yet to call. It is nil if the call is refused,
// and is otherwise the caller's to free, even if the request fails.
func (c *Comm) Idup() (*Comm, Request) {
	const name = "Idup"
	if err := c.usable(name); err != nil {
		return nil, failedRequest(err)
	}
	child, err := c.child(name, c.group().NextChild(), allRanks(c.both.Size()), c.topology)
	if err != nil {
		return nil, failedRequest(err)
	}
	return child, barrier(new(call), name, c, algorithm.Dup).start()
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
//
// An intercommunicator is split into intercommunicators. A color that only one of
// its groups gives is as Undefined.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	if err := c.usable("Split"); err != nil {
		return nil, err
	}
	if color < 0 && color != Undefined {
		return nil, c.invalid("Split", "color %d is negative and not Undefined", color)
	}
	return c.split(ctx, "Split", placement{Color: int64(color), Key: int64(key)}, inside.Topology{})
}

// SplitByNode is [Comm.Split] with a communicator for each node, in the order
// of c.
func (c *Comm) SplitByNode(ctx context.Context) (*Comm, error) {
	if err := c.usableIntra("SplitByNode"); err != nil {
		return nil, err
	}
	node, first := c.rt.engine.Node(c.WorldRank(c.Rank())), 0
	for c.rt.engine.Node(c.WorldRank(first)) != node {
		first++
	}
	// A replacement may be on another node than its first incarnation.
	return c.split(ctx, "SplitByNode", placement{Color: int64(private.Choose(c.p, uint64(first)))}, inside.Topology{})
}

// Subset returns a new communicator whose rank i is rank ranks[i] of c, or nil if the
// caller is not listed. It is collective over all of c; [Comm.Barrier] gives the rules.
//
// Every rank that a list names must give that same list, or all get ErrInvalid. So one call can
// make several communicators that share no rank, and a rank that is in none may give an empty list.
// [Comm.FromGroup] needs no call by the other ranks.
//
// On an intercommunicator all the ranks of a group give one list, of ranks of that group. The result
// is an intercommunicator between the two lists, or nil if either is empty.
func (c *Comm) Subset(ctx context.Context, ranks []int) (*Comm, error) {
	const name = "Subset"
	if err := c.usable(name); err != nil {
		return nil, err
	}
	if c.isInter() {
		return c.subsetOfBoth(ctx, name, ranks)
	}
	refusal := c.checkGroup(name, ranks)
	if refusal != nil {
		ranks = nil // the others may have sound lists, and would wait for this rank
	}
	own := placement{Color: Undefined, Key: int64(slices.Index(ranks, c.Rank()))}
	if len(ranks) > 0 {
		own.Color, own.Arguments = int64(ranks[0]), digest(ranks)
	}
	all, id, err := c.exchangePlacements(ctx, name, own)
	if err != nil {
		return nil, err
	}
	// A rank that finds a fault is not always the one that it concerns, so all are told.
	odd := []int{slices.IndexFunc(ranks, func(rank int) bool { return all[rank].Arguments != own.Arguments })}
	if refusal != nil {
		odd[0] = c.Rank()
	} else if odd[0] >= 0 {
		odd[0] = ranks[odd[0]]
	}
	if err := reduceAll(new(call), name, c, algorithm.Allreduce, odd, odd, Max).do(ctx); err != nil {
		return nil, err
	}
	switch {
	case refusal != nil:
		return nil, refusal
	case odd[0] >= 0:
		return nil, c.errorf(name, odd[0], Undefined, invalidf("rank %d gave a bad list, or another than a rank whose list names it", odd[0]))
	case own.Key < 0:
		return nil, nil
	}
	return c.child(name, id.Child(uint64(own.Color)), ranks, inside.Topology{})
}

// subsetOfBoth is Subset for an intercommunicator.
func (c *Comm) subsetOfBoth(ctx context.Context, name string, ranks []int) (*Comm, error) {
	const refused = -1
	own := placement{Key: int64(slices.Index(ranks, c.Rank())), Arguments: digest(ranks)}
	refusal := c.checkGroup(name, ranks)
	if refusal != nil {
		own.Color = refused
	} else if own.Key < 0 {
		own.Color = Undefined
	}
	all, id, err := c.exchangePlacements(ctx, name, own)
	if err != nil || refusal != nil {
		return nil, cmp.Or(refusal, err)
	}
	first := 0 // of the group
	for rank, p := range all {
		if rank == c.topology.Divide {
			first = rank
		}
		if p.Color == refused || p.Arguments != all[first].Arguments {
			return nil, c.errorf(name, rank, Undefined, invalidf("rank %d gave a bad list, or another than the first of its group", rank))
		}
	}
	return c.childOfColor(name, id, all, own.Color, inside.Topology{})
}

// FromGroup returns a new communicator whose rank i is rank ranks[i] of c, or nil if the
// caller is not listed. Only the listed ranks need call it, with the same list and tag, and
// it waits for none of them. So it cannot tell if they differ: those get unrelated communicators,
// on which they wait for each other in vain. Goroutines that make the same group at once use
// different tags.
func (c *Comm) FromGroup(ranks []int, tag int) (*Comm, error) {
	const name = "FromGroup"
	if err := c.usableIntra(name); err != nil {
		return nil, err
	}
	if err := c.checkGroup(name, ranks); err != nil || !slices.Contains(ranks, c.Rank()) {
		return nil, err
	}
	return c.child(name, c.group().NextOfSeries(digest(append([]int{groupSeries, tag}, ranks...))), ranks, inside.Topology{})
}

// The kinds of communicator that only their own members make.
const (
	groupSeries = iota
	partitionedSeries
	branchSeries
)

func (c *Comm) checkGroup(name string, ranks []int) error {
	seen := make(map[int]bool, len(ranks))
	for _, rank := range ranks {
		if err := c.checkRank(name, "rank", rank); err != nil {
			return err
		}
		if seen[rank] {
			return c.invalid(name, "rank %d is listed twice", rank)
		}
		seen[rank] = true
	}
	return nil
}

// A placement is what a rank tells the others in a split.
type placement struct {
	Color, Key int64
	Arguments  uint64 // a digest of those that must be the same on every rank
}

// digest hashes a list of numbers.
func digest(numbers []int) uint64 {
	sum := uint64(14695981039346656037)
	for _, n := range numbers {
		sum = (sum ^ uint64(n)) * 0x9e3779b97f4a7c15
		sum ^= sum >> 32
	}
	return sum
}

// exchangePlacements returns those of both groups, and the id under which the new communicators lie.
func (c *Comm) exchangePlacements(ctx context.Context, name string, own placement) ([]placement, pml.CommID, error) {
	all := make([]placement, c.both.Size())
	if err := allgather(new(call), name, c, algorithm.Split, []placement{own}, all).do(ctx); err != nil {
		return nil, 0, err
	}
	return all, c.group().NextChild(), nil
}

func (c *Comm) split(ctx context.Context, name string, own placement, t inside.Topology) (*Comm, error) {
	all, id, err := c.exchangePlacements(ctx, name, own)
	if err != nil {
		return nil, err
	}
	for rank, p := range all {
		if p.Arguments != own.Arguments {
			return nil, c.errorf(name, rank, Undefined, invalidf("rank %d gave other arguments", rank))
		}
	}
	return c.childOfColor(name, id, all, own.Color, t)
}

// childOfColor makes the communicator of the ranks whose placements have a color, if there is to be one.
func (c *Comm) childOfColor(name string, id pml.CommID, all []placement, color int64, t inside.Topology) (*Comm, error) {
	var ranks []int
	for rank, p := range all {
		if p.Color == color {
			ranks = append(ranks, rank)
		}
	}
	t.Divide, _ = slices.BinarySearch(ranks, c.topology.Divide)
	if color == Undefined || c.isInter() && (t.Divide == 0 || t.Divide == len(ranks)) {
		return nil, nil
	}
	for _, group := range [][]int{ranks[:t.Divide], ranks[t.Divide:]} {
		slices.SortStableFunc(group, func(a, b int) int { return cmp.Compare(all[a].Key, all[b].Key) })
	}
	return c.child(name, id.Child(uint64(color)), ranks, t)
}

// child makes the communicator of the given ranks of c, which count through both its groups.
func (c *Comm) child(name string, id pml.CommID, ranks []int, t inside.Topology) (*Comm, error) {
	peers := make([]int, len(ranks))
	for i, rank := range ranks {
		peers[i] = c.both.Peer(rank)
	}
	child, err := c.rt.addComm(id, peers, t)
	return child, renamed(err, name)
}
