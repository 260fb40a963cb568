// Package group has MPI's groups: ordered sets of the ranks of the world.
package group

import (
	"cmp"
	"slices"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

// A Group is an ordered set of members, which are ranks of the world. A rank of the group is a place
// in that order. It never changes, and the zero Group is empty.
type Group struct {
	members []int
	// sorted has the ranks in the ascending order of their members. It is nil if that is their own order.
	sorted []int
}

// New returns the group of members, which must all differ. It keeps the slice.
func New(members []int) Group {
	g := Group{members: members}
	if slices.IsSorted(members) {
		return g
	}
	g.sorted = make([]int, len(members))
	for rank := range members {
		g.sorted[rank] = rank
	}
	slices.SortFunc(g.sorted, func(a, b int) int { return cmp.Compare(members[a], members[b]) })
	return g
}

// Size returns the number of members.
func (g Group) Size() int { return len(g.members) }

// Members returns the members in order. The caller must not change the slice.
func (g Group) Members() []int { return g.members }

// Rank returns the rank of a member, or false if the group has no such member.
func (g Group) Rank(member int) (int, bool) {
	if g.sorted == nil {
		return slices.BinarySearch(g.members, member)
	}
	at, found := slices.BinarySearchFunc(g.sorted, member, func(rank, member int) int { return cmp.Compare(g.members[rank], member) })
	if !found {
		return 0, false
	}
	return g.sorted[at], true
}

// Member returns the member that has a rank.
func (g Group) Member(rank int) (int, error) {
	if rank < 0 || rank >= g.Size() {
		return 0, fault.New(abi.ERR_RANK, "a group of %d has no rank %d", g.Size(), rank)
	}
	return g.members[rank], nil
}

// Has reports whether the group has a member.
func (g Group) Has(member int) bool {
	_, found := g.Rank(member)
	return found
}

// Compare returns MPI_IDENT for the same members in the same order, MPI_SIMILAR for the same in
// another order, and otherwise MPI_UNEQUAL.
func (g Group) Compare(other Group) int {
	switch {
	case slices.Equal(g.members, other.members):
		return abi.IDENT
	case g.Size() == other.Size() && g.Difference(other).Size() == 0:
		return abi.SIMILAR
	}
	return abi.UNEQUAL
}

// Union returns g's members, followed by the rest of other's.
func (g Group) Union(other Group) Group {
	return New(slices.Concat(g.members, other.Difference(g).members))
}

// Intersection returns those of g's members that other has, in g's order.
func (g Group) Intersection(other Group) Group {
	return New(slices.DeleteFunc(slices.Clone(g.members), func(member int) bool { return !other.Has(member) }))
}

// Difference returns those of g's members that other lacks, in g's order.
func (g Group) Difference(other Group) Group {
	return New(slices.DeleteFunc(slices.Clone(g.members), other.Has))
}

// Include returns the group of the given ranks of g, in their order.
func (g Group) Include(ranks []int) (Group, error) {
	members, listed := make([]int, len(ranks)), make(map[int]bool, len(ranks))
	for i, rank := range ranks {
		member, err := g.Member(rank)
		if err != nil {
			return Group{}, err
		}
		if listed[rank] {
			return Group{}, fault.New(abi.ERR_RANK, "rank %d is listed twice", rank)
		}
		members[i], listed[rank] = member, true
	}
	return New(members), nil
}

// Exclude returns g without the given ranks.
func (g Group) Exclude(ranks []int) (Group, error) {
	excluded, err := g.Include(ranks)
	if err != nil {
		return Group{}, err
	}
	return g.Difference(excluded), nil
}

// Ranges lists the ranks in some ranges. Each three numbers are the first rank of one, the rank that
// it does not go beyond, and its stride.
func (g Group) Ranges(triples []int) ([]int, error) {
	var ranks []int
	for triple := range slices.Chunk(triples, 3) {
		first, last, stride := triple[0], triple[1], triple[2]
		if stride == 0 || (last-first)*stride < 0 {
			return nil, fault.New(abi.ERR_ARG, "a stride of %d does not lead from rank %d to rank %d", stride, first, last)
		}
		for i := range (last-first)/stride + 1 {
			rank := first + i*stride
			if _, err := g.Member(rank); err != nil {
				return nil, err
			}
			if len(ranks) == g.Size() {
				return nil, fault.New(abi.ERR_RANK, "the ranges overlap: they have more than the group's %d ranks", g.Size())
			}
			ranks = append(ranks, rank)
		}
	}
	return ranks, nil
}
