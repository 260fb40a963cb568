package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/group"
	"github.com/railyard-mpi/railyard/libmpi/internal/handle"
)

// A Group is a group that the program has a handle to.
type Group struct{ group.Group }

type groups struct {
	table *handle.Table[abi.Group, Group]
	empty Group
}

func (gs *groups) init() { gs.table = handle.NewTable[abi.Group, Group](handle.Group) }

func (l *Library) lookupGroup(h abi.Group) (*Group, error) {
	switch h {
	case abi.GROUP_EMPTY:
		return &l.groups.empty, nil
	case abi.GROUP_NULL:
		return nil, fault.New(abi.ERR_GROUP, "the group is MPI_GROUP_NULL")
	}
	if g := l.groups.table.Get(h); g != nil {
		return g, nil
	}
	return nil, fault.New(abi.ERR_GROUP, "%#x is no group, or has been freed", h)
}

// newGroup gives the program a handle to a group.
func (l *Library) newGroup(g group.Group, out *abi.Group) error {
	if g.Size() == 0 {
		*out = abi.GROUP_EMPTY
		return nil
	}
	h, err := l.groups.table.Add(&Group{g})
	if err == nil {
		*out = h
	}
	return err
}

// rankOrUndefined returns the rank in g of a rank of the world.
func (g *Group) rankOrUndefined(member int) int {
	if rank, found := g.Rank(member); found {
		return rank
	}
	return abi.UNDEFINED
}

// GroupFree is MPI_Group_free. Since other calls give MPI_GROUP_EMPTY, it takes that too.
func (l *Library) GroupFree(h *abi.Group) error {
	if _, err := l.lookupGroup(*h); err != nil {
		return err
	}
	l.groups.table.Remove(*h)
	*h = abi.GROUP_NULL
	return nil
}

// GroupSize is MPI_Group_size.
func (l *Library) GroupSize(g *Group, size abi.Int) error {
	size.Set(g.Size())
	return nil
}

// GroupRank is MPI_Group_rank.
func (l *Library) GroupRank(g *Group, rank abi.Int) error {
	rank.Set(g.rankOrUndefined(l.rt.World().Rank()))
	return nil
}

// GroupTranslateRanks is MPI_Group_translate_ranks.
func (l *Library) GroupTranslateRanks(from *Group, n int, in abi.Ints, to *Group, out abi.Ints) error {
	ranks, err := readList(in, n)
	if err != nil {
		return err
	}
	for i, rank := range ranks {
		if rank == abi.PROC_NULL {
			continue
		}
		member, err := from.Member(rank)
		if err != nil {
			return err
		}
		ranks[i] = to.rankOrUndefined(member)
	}
	return out.Write(ranks)
}

// GroupCompare is MPI_Group_compare.
func (l *Library) GroupCompare(a, b *Group, result abi.Int) error {
	result.Set(a.Compare(b.Group))
	return nil
}

// GroupUnion is MPI_Group_union.
func (l *Library) GroupUnion(a, b *Group, out *abi.Group) error {
	return l.newGroup(a.Union(b.Group), out)
}

// GroupIntersection is MPI_Group_intersection.
func (l *Library) GroupIntersection(a, b *Group, out *abi.Group) error {
	return l.newGroup(a.Intersection(b.Group), out)
}

// GroupDifference is MPI_Group_difference.
func (l *Library) GroupDifference(a, b *Group, out *abi.Group) error {
	return l.newGroup(a.Difference(b.Group), out)
}

// GroupIncl is MPI_Group_incl.
func (l *Library) GroupIncl(g *Group, n int, ranks abi.Ints, out *abi.Group) error {
	return l.subgroup(g.readRanks, n, ranks, g.Include, out)
}

// GroupExcl is MPI_Group_excl.
func (l *Library) GroupExcl(g *Group, n int, ranks abi.Ints, out *abi.Group) error {
	return l.subgroup(g.readRanks, n, ranks, g.Exclude, out)
}

// GroupRangeIncl is MPI_Group_range_incl.
func (l *Library) GroupRangeIncl(g *Group, n int, ranges abi.Ints, out *abi.Group) error {
	return l.subgroup(g.readRanges, n, ranges, g.Include, out)
}

// GroupRangeExcl is MPI_Group_range_excl.
func (l *Library) GroupRangeExcl(g *Group, n int, ranges abi.Ints, out *abi.Group) error {
	return l.subgroup(g.readRanges, n, ranges, g.Exclude, out)
}

// subgroup makes a group by choosing with the ranks that it reads from a list.
func (l *Library) subgroup(read func(abi.Ints, int) ([]int, error), n int, list abi.Ints, choose func([]int) (group.Group, error), out *abi.Group) error {
	ranks, err := read(list, n)
	if err != nil {
		return err
	}
	chosen, err := choose(ranks)
	if err != nil {
		return err
	}
	return l.newGroup(chosen, out)
}

func (g *Group) readRanks(ranks abi.Ints, n int) ([]int, error) {
	if n < 0 || n > g.Size() {
		return nil, fault.New(abi.ERR_ARG, "n is %d, and the group has %d ranks", n, g.Size())
	}
	return ranks.Read(n)
}

func (g *Group) readRanges(ranges abi.Ints, n int) ([]int, error) {
	if n < 0 || n > g.Size() {
		return nil, fault.New(abi.ERR_ARG, "there are %d ranges, and the group has %d ranks", n, g.Size())
	}
	triples, err := ranges.Read(3 * n)
	if err != nil {
		return nil, err
	}
	return g.Ranges(triples)
}

// readList is list.Read for the calls in which MPI takes a negative length for a bad argument, and not
// for a bad count.
func readList(list abi.Ints, n int) ([]int, error) {
	if n < 0 {
		return nil, fault.New(abi.ERR_ARG, "a list cannot have %d elements", n)
	}
	return list.Read(n)
}
