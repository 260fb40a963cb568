package group_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/group"
)

func TestRankFindsEachMemberAndNoOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		members := random.Perm(8)[:random.IntN(9)]
		g := group.New(members)
		for member := -1; member <= 8; member++ {
			rank, found := g.Rank(member)
			if want := slices.Index(members, member); found != (want >= 0) || found && rank != want {
				t.Fatalf("in %v, member %d has rank %d, %t", members, member, rank, found)
			}
		}
	}
}

func TestSetOperationsKeepTheOrderOfTheFirstGroup(t *testing.T) {
	a, b := group.New([]int{5, 1, 3, 0}), group.New([]int{0, 7, 5, 2})
	for name, c := range map[string]struct {
		got  group.Group
		want []int
	}{
		"union":        {a.Union(b), []int{5, 1, 3, 0, 7, 2}},
		"intersection": {a.Intersection(b), []int{5, 0}},
		"difference":   {b.Difference(a), []int{7, 2}},
	} {
		if !slices.Equal(c.got.Members(), c.want) {
			t.Errorf("the %s is %v, want %v", name, c.got.Members(), c.want)
		}
	}
	got := []int{a.Compare(group.New([]int{5, 1, 3, 0})), a.Union(b).Compare(b.Union(a)), a.Compare(b), a.Intersection(b).Compare(a)}
	if want := []int{abi.IDENT, abi.SIMILAR, abi.UNEQUAL, abi.UNEQUAL}; !slices.Equal(got, want) {
		t.Errorf("the comparisons gave %v, want %v", got, want)
	}
}

func TestRangesStayInTheGroup(t *testing.T) {
	g := group.New([]int{0, 1, 2, 3, 4, 5})
	got, err := g.Ranges([]int{5, 0, -2, 0, 0, -7, 2, 7, 9})
	if want := []int{5, 3, 1, 0, 2}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
	for _, bad := range [][]int{{0, 1, 0}, {0, 1, -1}, {-1, 1, 1}, {0, math.MaxInt32, 1}, {math.MaxInt32, math.MinInt32, math.MinInt32}, {0, 5, 1, 0, 0, 1}} {
		if got, err := g.Ranges(bad); err == nil {
			t.Errorf("the ranges %v gave %v", bad, got)
		}
	}
}
