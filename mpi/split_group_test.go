package mpi_test

import (
	"context"
	"errors"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

func TestOnlyItsMembersMakeAGroup(t *testing.T) {
	onRanks(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		var err error
		if world.Rank() != 1 {
			// Each goroutine makes its group twice, and would get another's sum on a communicator that they shared.
			err = inParallel(6, func(tag int) (err error) {
				for range 2 {
					group, groupErr := world.FromGroup([]int{3, 0, 2}, tag)
					sum, sumErr := mpi.AllreduceOne(ctx, group, tag, mpi.Sum)
					expectEqual(t, sum, 3*tag)
					err = errors.Join(err, groupErr, sumErr, hasMembers(ctx, group, 3, 0, 2), group.Free())
				}
				return err
			})
		}
		for _, bad := range [][]int{{4}, {-1, world.Rank()}, {world.Rank(), world.Rank()}, {mpi.ProcNull}} {
			expectCause(t, lastOf2(world.FromGroup(bad, 0)), mpi.ErrInvalid)
		}
		without, withoutErr := world.FromGroup([]int{(world.Rank() + 1) % 4}, 0)
		empty, emptyErr := world.FromGroup(nil, 0)
		dup, dupErr := world.Dup(ctx) // the ranks are still in step
		return errors.Join(err, withoutErr, emptyErr, dupErr, hasMembers(ctx, without), hasMembers(ctx, empty), hasMembers(ctx, dup, 0, 1, 2, 3))
	})
}

func TestSelfNeedsNoOtherRank(t *testing.T) {
	onRanks(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 0 {
			return nil
		}
		self, got := world.Runtime().Self(), []int{0}
		if self != world.Runtime().Self() {
			t.Error("there are two selves")
		}
		dup, dupErr := self.Dup(ctx)
		_, err := mpi.Sendrecv(ctx, self, []int{7}, 0, 0, got, mpi.AnySource, 0)
		inter, interErr := self.Intercomm(ctx, 0, world, 3-world.Rank(), 0)
		if err := errors.Join(err, dupErr, interErr); err != nil {
			return err
		}
		return errors.Join(sameElements(got, []int{7}), failsWith(self.Free(), mpi.ErrInvalid), hasMembers(ctx, self, world.Rank()),
			hasMembers(ctx, dup, world.Rank()), dup.Free(), joinsGroups(ctx, inter, []int{world.Rank()}, []int{3 - world.Rank()}))
	})
}

func TestSubsetMakesDisjointGroupsInOneCall(t *testing.T) {
	onRanks(t, 5, func(ctx context.Context, world *mpi.Comm) error {
		for _, bad := range [][][]int{
			{{0, 1}, {1, 0}, nil, nil, nil},
			{{0, 1}, nil, nil, nil, nil},
			{{0, 1}, {0, 1}, {1, 2}, nil, nil},
			{{0, 1}, {0, 1}, {2, 5}, nil, nil},
			{{0, 1}, {0, 1}, nil, {3, 3}, nil},
		} {
			expectCause(t, lastOf2(world.Subset(ctx, bad[world.Rank()])), mpi.ErrInvalid)
		}
		list := [][]int{{3, 0}, {1, 4}, nil, {3, 0}, {1, 4}}[world.Rank()]
		part, err := world.Subset(ctx, list)
		return errors.Join(err, hasMembers(ctx, part, list...))
	})
}
