package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// connectGroups returns an intercommunicator between two lists of the world's ranks, and the caller's
// list and the other. The last rank of each leads.
func connectGroups(ctx context.Context, world *mpi.Comm, own, other []int) (inter *mpi.Comm, _, _ []int, err error) {
	if !slices.Contains(own, world.Rank()) {
		own, other = other, own
	}
	group, err := world.FromGroup(own, 0)
	if err != nil {
		return nil, nil, nil, err
	}
	inter, err = group.Intercomm(ctx, len(own)-1, world, other[len(other)-1], 9)
	return inter, own, other, errors.Join(err, group.Free())
}

// joinsGroups checks, by a message between every two of them, that c is between the given ranks of the world.
func joinsGroups(ctx context.Context, c *mpi.Comm, own, other []int) error {
	me := c.Runtime().World().Rank()
	var remote []int
	var sends []mpi.Request
	for rank := range c.RemoteSize() {
		remote = append(remote, c.RemoteWorldRank(rank))
		sends = append(sends, mpi.Isend(c, []int{me}, rank, c.Rank()))
	}
	if !slices.Equal(worldRanks(c), own) || !slices.Equal(remote, other) || own[c.Rank()] != me {
		return fmt.Errorf("rank %d of %v faces %v, want %v and %v", c.Rank(), worldRanks(c), remote, own, other)
	}
	for range other {
		got := []int{0}
		status, err := mpi.Recv(ctx, c, got, mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		if status.Tag != status.Source || got[0] != other[status.Source] {
			return fmt.Errorf("rank %d of the world came as %+v", got[0], status)
		}
	}
	return errors.Join(mpi.WaitAll(ctx, sends...), c.Barrier(ctx))
}

// twoGroups deals out from 2 to 7 ranks, as a seed decides.
func twoGroups(seed uint64) (ranks int, a, b []int) {
	ranks = 2 + int(seed%6)
	order := make([]int, ranks)
	for i := range order {
		order[i] = (ranks - i + int(seed/6)) % ranks
	}
	cut := 1 + int(seed/2)%(ranks-1)
	return ranks, order[:cut], order[cut:]
}

func TestIntercommunicatorsAndThoseMadeFromThemJoinTheRightRanks(t *testing.T) {
	sim.Seeds(t, 30, func(seed uint64) error {
		ranks, a, b := twoGroups(seed)
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: ranks}, func(ctx context.Context, r *sim.Rank) error {
			inter, own, other, err := connectGroups(ctx, r.World, a, b)
			if err != nil {
				return err
			}
			me := r.World.Rank()
			dup, dupErr := inter.Dup(ctx)
			shrunk, shrinkErr := inter.Shrink(ctx)
			part, splitErr := inter.Split(ctx, me%2, -inter.Rank())
			aLast, highErr := inter.Merge(ctx, slices.Contains(a, me))
			tied, tieErr := inter.Merge(ctx, true)
			flags, agreeErr := inter.Agree(ctx, ^(uint64(1) << me))
			if err := errors.Join(dupErr, shrinkErr, splitErr, highErr, tieErr, agreeErr); err != nil || flags != ^uint64(0)<<ranks {
				return errors.Join(err, fmt.Errorf("the flags are %x", flags))
			}
			inOrder := slices.Concat(a, b)
			if b[0] < a[0] {
				inOrder = slices.Concat(b, a)
			}
			err = errors.Join(joinsGroups(ctx, inter, own, other), inter.Free(), joinsGroups(ctx, dup, own, other), joinsGroups(ctx, shrunk, own, other),
				hasMembers(ctx, aLast, slices.Concat(b, a)...), hasMembers(ctx, tied, inOrder...))
			alike := func(group []int) []int {
				group = slices.DeleteFunc(slices.Clone(group), func(rank int) bool { return rank%2 != me%2 })
				slices.Reverse(group)
				return group
			}
			if len(alike(other)) == 0 {
				return errors.Join(err, hasMembers(ctx, part))
			}
			return errors.Join(err, joinsGroups(ctx, part, alike(own), alike(other)))
		})
		return err
	})
}

func TestEveryKindOfMessageCrossesAnIntercommunicator(t *testing.T) {
	onRanks(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		inter, _, _, err := connectGroups(ctx, world, []int{2}, []int{3, 1, 0})
		if err != nil || world.Rank()%2 == 1 {
			return err
		}
		peer, long := inter.RemoteSize()-1, ascending(100_000)
		got, parts := make([]int32, len(long)), make([]int32, len(long))
		_, err = mpi.Sendrecv(ctx, inter, long, peer, 0, got, peer, 0)
		err = errors.Join(err, mpi.Bsend(ctx, inter, long[:3], peer, 1), mpi.SendValue(ctx, inter, "text", peer, 2))
		status, probeErr := mpi.Probe[int32](ctx, inter, mpi.AnySource, 1)
		expectEqual(t, []int{status.Source, status.Count}, []int{peer, 3})
		text, _, valueErr := mpi.RecvValue[string](ctx, inter, peer, 2)
		expectEqual(t, text, "text")
		recv := mpi.PrecvInit(inter, parts, 1, peer, 0)
		return errors.Join(err, probeErr, valueErr, lastOf2(mpi.Recv(ctx, inter, got[:3], peer, 1)), sameElements(got, long),
			recv.Start(), sendWhole(ctx, mpi.PsendInit(inter, long, 4, peer, 0), 4), recv.Wait(ctx), sameElements(parts, long),
			failsWith(mpi.Send(ctx, inter, long, peer+1, 0), mpi.ErrInvalid))
	})
}

func TestAnIntercommunicatorIsRevokedAndShrunkAfterADeath(t *testing.T) {
	sim.Seeds(t, 40, func(seed uint64) error {
		ranks, a, b := twoGroups(seed)
		victim := int(seed/3) % ranks
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: ranks}, func(ctx context.Context, r *sim.Rank) error {
			inter, own, other, err := connectGroups(ctx, r.World, a, b)
			if err = errors.Join(err, lastOf2(r.World.Agree(ctx, 0))); err != nil && !r.Killed(victim) {
				return err
			}
			switch r.World.Rank() {
			case victim:
				r.Kill(0, sim.WithProof)
			case (victim + 1) % ranks:
				err = failsWith(inter.Barrier(ctx), mpi.ErrPeerFailed)
				inter.Revoke()
			default:
				for err = nil; err == nil || errors.Is(err, mpi.ErrPeerFailed) && inter.RemoteSize() > 1; inter.AcknowledgeFailed() {
					_, err = mpi.Recv[byte](ctx, inter, nil, mpi.AnySource, 0)
				}
				err = failsWith(err, mpi.ErrRevoked, mpi.ErrPeerFailed)
			}
			living := func(group []int) []int {
				return slices.DeleteFunc(slices.Clone(group), func(rank int) bool { return rank == victim })
			}
			survivors, shrinkErr := inter.Shrink(ctx)
			if len(living(own)) == 0 || len(living(other)) == 0 {
				return errors.Join(err, failsWith(shrinkErr, mpi.ErrPeerFailed))
			}
			if err = errors.Join(err, shrinkErr); err != nil {
				return err
			}
			return joinsGroups(ctx, survivors, living(own), living(other))
		})
		return err
	})
}

func TestADeathInOneGroupFailsIntercommInBoth(t *testing.T) {
	sim.Seeds(t, 24, func(seed uint64) error {
		ranks, a, b := twoGroups(seed)
		victim := int(seed/3) % ranks
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: ranks}, func(ctx context.Context, r *sim.Rank) error {
			if r.World.Rank() == victim {
				r.Kill(0, sim.WithProof)
			}
			_, _, _, err := connectGroups(ctx, r.World, a, b)
			_, _ = r.World.Agree(ctx, 0) // No rank ends another's wait by leaving.
			return failsWith(err, mpi.ErrPeerFailed)
		})
		return err
	})
}

func TestCallsThatNeedOneGroupRefuseAnIntercommunicator(t *testing.T) {
	onRanks(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		c, own, other, err := connectGroups(ctx, world, []int{1}, []int{0, 2})
		if err != nil {
			return err
		}
		one, another := []int{0}, []int{0}
		for i, err := range []error{
			mpi.Scan(ctx, c, one, another, mpi.Sum), mpi.Exscan(ctx, c, one, another, mpi.Sum), mpi.Allreduce(ctx, c, one, one, mpi.Sum),
			mpi.Bcast(ctx, c, one, c.RemoteSize()), mpi.Bcast(ctx, world, one, mpi.Root), mpi.NeighborAllgather(ctx, c, one, another),
			lastOf2(mpi.BcastValue(ctx, c, "", 0)), lastOf2(mpi.AllgatherValues(ctx, c, "")), lastOf2(mpi.NewWindow(ctx, c, one)),
			lastOf2(c.Cart(ctx, []int{1}, []bool{false})), lastOf2(c.Graph(ctx, nil, nil)), lastOf2(c.GraphFromEdges(ctx, nil)),
			lastOf2(c.FromGroup(one, 0)), lastOf2(c.SplitByNode(ctx)),
			lastOf2(c.Intercomm(ctx, 0, world, 0, 0)), lastOf2(world.Merge(ctx, false)), lastOf2(c.Merge(ctx, world.Rank() == 0)),
		} {
			if !errors.Is(err, mpi.ErrInvalid) {
				t.Errorf("call %d gave %v", i, err)
			}
		}
		expectEqual(t, []int{world.RemoteSize(), world.RemoteWorldRank(0), c.RemoteWorldRank(-1), c.RemoteWorldRank(2)}, []int{0, mpi.Undefined, mpi.Undefined, mpi.Undefined})
		return joinsGroups(ctx, c, own, other)
	})
}

func TestABadLeaderOrBridgeIsToldToTheWholeGroup(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		for words, err := range map[string]error{
			"leader 3 is not":      lastOf2(world.Intercomm(ctx, 3, world, 0, 0)),
			"differ in leader":     lastOf2(world.Intercomm(ctx, world.Rank()%2, world, 2, 0)),
			"the bridge must be":   lastOf2(world.Intercomm(ctx, 0, nil, 0, 0)),
			"with a rank 3":        lastOf2(world.Intercomm(ctx, 0, world, 3, 0)),
			"the tag -1":           lastOf2(world.Intercomm(ctx, 0, world, 1, -1)),
			"rank 1 of the bridge": lastOf2(world.Intercomm(ctx, 0, world, 1, 0)),
			"is in this group":     lastOf2(world.Intercomm(ctx, 2, world, 2, 0)),
		} {
			expectCause(t, err, mpi.ErrInvalid, "Intercomm", words)
		}
		return hasMembers(ctx, world, 0, 1, 2)
	})
}

func TestSubsetOfAnIntercommunicatorJoinsTheTwoLists(t *testing.T) {
	onRanks(t, 5, func(ctx context.Context, world *mpi.Comm) error {
		c, _, _, err := connectGroups(ctx, world, []int{0, 1, 2}, []int{3, 4})
		if err != nil {
			return err
		}
		me := world.Rank()
		for _, bad := range [][][]int{{{0}, {0}, {1}, {0}, {0}}, {{0}, {0}, {0}, {2}, {2}}} {
			expectCause(t, lastOf2(c.Subset(ctx, bad[me])), mpi.ErrInvalid)
		}
		none, emptyErr := c.Subset(ctx, [][]int{{0}, nil}[me/3])
		part, err := c.Subset(ctx, [][]int{{2, 0}, {1}}[me/3])
		err = errors.Join(err, emptyErr, hasMembers(ctx, none))
		switch me {
		case 0, 2:
			return errors.Join(err, joinsGroups(ctx, part, []int{2, 0}, []int{4}))
		case 4:
			return errors.Join(err, joinsGroups(ctx, part, []int{4}, []int{2, 0}))
		}
		return errors.Join(err, hasMembers(ctx, part))
	})
}
