package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// A ledger holds what the first rank to reach each point of a program saw there.
type ledger map[string]string

func (l ledger) agrees(point string, seen ...any) error {
	text := fmt.Sprint(seen...)
	if first, ok := l[point]; ok && first != text {
		return fmt.Errorf("at %s this rank has %s, and another had %s", point, text, first)
	}
	l[point] = text
	return nil
}

func worldRanks(c *mpi.Comm) (ranks []int) {
	for rank := range c.Size() {
		ranks = append(ranks, c.WorldRank(rank))
	}
	return ranks
}

// surviveSteps takes steps that sum over the living ranks, and repeats on fewer
// ranks any step that did not succeed on all.
func surviveSteps(ctx context.Context, r *sim.Rank, steps int, seen ledger) error {
	c := r.World
	for attempt := 0; steps > 0; attempt++ {
		sum, ok := []int{1}, uint64(1)
		if err := mpi.Allreduce(ctx, c, sum, sum, mpi.Sum); err != nil {
			if err := failsWith(err, mpi.ErrPeerFailed, mpi.ErrRevoked); err != nil {
				return err
			}
			ok = 0
			c.Revoke()
		} else if sum[0] != c.Size() {
			return fmt.Errorf("%d ranks summed to %d", c.Size(), sum[0])
		}
		all, err := c.Agree(ctx, ok)
		if err != nil && (!errors.Is(err, mpi.ErrPeerFailed) || all > ok) {
			return fmt.Errorf("Agree gave %d for this rank's %d: %w", all, ok, err)
		}
		if err := seen.agrees(fmt.Sprint("Agree ", attempt), all, err != nil); err != nil {
			return err
		}
		if all == 1 && err == nil {
			steps--
			continue
		}
		known := c.Failed()
		smaller, err := c.Shrink(ctx)
		if err != nil {
			return err
		}
		for rank, world := range worldRanks(c) {
			if kept := slices.Contains(worldRanks(smaller), world); kept && slices.Contains(known, rank) || !kept && !r.Killed(world) {
				return fmt.Errorf("Shrink of %v gave %v, with ranks %v known to be dead", worldRanks(c), worldRanks(smaller), known)
			}
		}
		if err := seen.agrees(fmt.Sprint("Shrink ", attempt), worldRanks(smaller)); err != nil {
			return err
		}
		c = smaller
	}
	return nil
}

func TestSurvivorsAgreeAndGoOnWhenRanksDieAtRandom(t *testing.T) {
	sim.Seeds(t, 300, func(seed uint64) error {
		seen, ranks := ledger{}, 2+int(seed%7)
		silent := (ranks - 1) / 2 // deaths without proof that still leave a majority
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: ranks}, func(ctx context.Context, r *sim.Rank) error {
			if err := r.World.Barrier(ctx); err != nil && !errors.Is(err, mpi.ErrPeerFailed) && !errors.Is(err, mpi.ErrRevoked) {
				return err
			}
			// The first ranks coordinate, so they die most.
			if doomed := r.Rand.IntN(2+r.World.Rank()) < 1; doomed && seed%3 > 0 {
				r.Kill(r.Rand.IntN(20*ranks), sim.WithProof)
			} else if doomed && silent > 0 {
				silent--
				r.Kill(r.Rand.IntN(20*ranks), sim.WithoutProof)
			}
			err := surviveSteps(ctx, r, 3, seen)
			_ = r.Close(ctx) // may tell of messages that a death stranded
			return err
		})
		return err
	})
}

func TestEveryCollectiveEndsWhenARankDiesInIt(t *testing.T) {
	sim.Seeds(t, 100, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 3 + int(seed%7)}, func(ctx context.Context, r *sim.Rank) (err error) {
			if r.World.Rank() == int(seed%3) {
				r.Kill(r.Rand.IntN(30), sim.WithProof)
			}
			each := collectiveTrials[seed%uint64(len(collectiveTrials))]
			for err == nil {
				if err = each.run(ctx, trial{c: r.World, n: []int{5, 5, largeAffines}[seed/18%3], root: 1}); err == nil {
					err = r.World.Barrier(ctx)
				}
			}
			_, agreeErr := r.World.Agree(ctx, 0)
			// What the failed collective left behind must not confuse later ones.
			for _, later := range collectiveCalls[int64]() {
				if err := failsWith(later.call(ctx, r.World, 1, 0), mpi.ErrPeerFailed); err != nil {
					return fmt.Errorf("a later %s: %w", later.name, err)
				}
			}
			if r.World.Revoked() {
				return errors.New("a death revoked the communicator")
			}
			return errors.Join(failsWith(err, mpi.ErrPeerFailed), failsWith(agreeErr, mpi.ErrPeerFailed))
		})
		return err
	})
}

// A scan sends long segments and then a short one, which is on its way before the long ones are
// taken. A rank that gives up can withdraw only those.
func TestALaterSegmentIsNotTakenForOneThatWasWithdrawn(t *testing.T) {
	scan := collectiveTrials[slices.IndexFunc(collectiveTrials, func(c namedTrial) bool { return c.name == "Scan" })]
	const giveUp = 5 * time.Millisecond
	sim.Seeds(t, 60, func(seed uint64) error {
		death := seed%2 == 0 // or else rank 0 has a deadline
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 3 + int(seed/2%3)}, func(ctx context.Context, r *sim.Rank) (err error) {
			scanCtx, want := ctx, mpi.ErrRevoked
			switch rank := r.World.Rank(); {
			case rank == 0 && !death:
				var cancel func()
				scanCtx, cancel = r.WithTimeout(ctx, giveUp)
				defer cancel()
			case rank == 1: // it comes for its segments just as they are withdrawn
				r.Sleep(giveUp + time.Duration(r.Rand.IntN(200))*time.Microsecond)
			case rank == 2 && death:
				r.KillAfter(giveUp, sim.WithProof, func() {})
			}
			for err == nil {
				err = scan.run(scanCtx, trial{c: r.World, n: largeAffines})
			}
			_, _ = r.World.Agree(ctx, 0) // so that no rank leaves early
			if death {
				want = mpi.ErrPeerFailed
			} else if scanCtx != ctx {
				want = scanCtx.Err()
			}
			_ = r.Close(ctx) // it tells of the segments that are stranded
			return failsWith(err, want)
		})
		return err
	})
}

func TestAgreeReportsADeathUntilAllHaveAcknowledgedIt(t *testing.T) {
	sim.Seeds(t, 20, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 4}, func(ctx context.Context, r *sim.Rank) error {
			world := r.World
			if world.Rank() == 0 {
				r.Kill(0, sim.WithProof)
			}
			for acknowledging := 1; acknowledging <= 4; acknowledging++ {
				flags, err := world.Agree(ctx, 0b11111&^(1<<world.Rank()))
				if flags != 0b10001 || errors.Is(err, mpi.ErrPeerFailed) != (acknowledging < 4) {
					return errors.Join(fmt.Errorf("round %d gave flags %b", acknowledging, flags), err)
				}
				dead := world.Failed()
				if world.Rank() == acknowledging {
					dead = world.AcknowledgeFailed()
				}
				if err := sameElements(dead, []int{0}); err != nil {
					return err
				}
			}
			return nil
		})
		return err
	})
}

func TestWithoutProofShrinkNeedsAMajority(t *testing.T) {
	sim.Seeds(t, 30, func(seed uint64) error {
		dead := 1 + int(seed%3)
		network := fabric.Rail{Capacity: 16, Info: btl.Info{
			Rail: "a", Priority: btl.PriorityNetwork, Latency: time.Microsecond, Bandwidth: 1e9, Delivery: btl.Sound, MaxPayload: 4096,
		}}
		config := sim.Config{Seed: seed, Ranks: 4, Shape: fabric.Shape{Rails: []fabric.Rail{network}}}
		_, err := sim.Run(config, func(ctx context.Context, r *sim.Rank) error {
			if r.World.Rank() < dead {
				r.Kill(0, sim.WithoutProof)
			}
			smaller, err := r.World.Shrink(ctx)
			if dead > 1 {
				return failsWith(err, mpi.ErrUnreachable)
			}
			return errors.Join(err, hasMembers(ctx, smaller, 1, 2, 3))
		})
		return err
	})
}

func TestARankThatHasClosedIsLeftOutButHasNotFailed(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 0 {
			return nil
		}
		_, agreeErr := world.Agree(ctx, 1)
		smaller, err := world.Shrink(ctx)
		return errors.Join(failsWith(agreeErr, mpi.ErrPeerClosed), err, hasMembers(ctx, smaller, 1, 2), sameElements(world.Failed(), nil))
	})
}

// A program that frees a communicator once a death has failed it must not make its peers see bad arguments.
func TestACollectiveThatItsReceiverHasFreedIsRevoked(t *testing.T) {
	_, err := sim.Run(sim.Config{Seed: 1, Ranks: 2, Calm: true}, func(ctx context.Context, r *sim.Rank) error {
		world := r.World
		dup, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		if world.Rank() == 1 {
			err = dup.Free()
		}
		if err = errors.Join(err, world.Barrier(ctx)); err == nil && world.Rank() == 0 {
			err = failsWith(mpi.Bcast(ctx, dup, make([]byte, 1<<20), 0), mpi.ErrRevoked)
		}
		err = errors.Join(err, world.Barrier(ctx))
		_ = r.Close(ctx) // tells of the message that nobody received
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestAgreeAndShrinkDoNotMatchEachOther(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) (err error) {
		if world.Rank() == 1 {
			_, err = world.Shrink(ctx)
		} else {
			_, err = world.Agree(ctx, 1)
		}
		return failsWith(err, mpi.ErrInvalid)
	})
}

func TestAnAbandonedShrinkStrandsNobody(t *testing.T) {
	sim.Seeds(t, 21, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 3}, func(ctx context.Context, r *sim.Rank) (err error) {
			if r.World.Rank() == int(seed%3) {
				impatient, cancel := r.WithTimeout(ctx, time.Second)
				defer cancel()
				_, err = r.World.Shrink(impatient)
				err = failsWith(err, context.DeadlineExceeded)
			} else {
				r.Sleep(time.Minute)
				smaller, shrinkErr := r.World.Shrink(ctx)
				err = errors.Join(shrinkErr, failsWith(smaller.Barrier(ctx), mpi.ErrRevoked))
			}
			_, agreeErr := r.World.Agree(ctx, 0)
			return errors.Join(err, agreeErr)
		})
		return err
	})
}

func TestProcessesShrinkRoundAKilledOne(t *testing.T) {
	mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 0 {
			self, err := os.FindProcess(os.Getpid())
			if err != nil {
				return err
			}
			return self.Kill()
		}
		barrierErr := world.Barrier(ctx)
		world.Revoke()
		smaller, err := world.Shrink(ctx)
		return errors.Join(failsWith(barrierErr, mpi.ErrPeerFailed, mpi.ErrRevoked), err, hasMembers(ctx, smaller, 1, 2, 3), sameElements(world.Failed(), []int{0}))
	}, mpitest.Processes(), mpitest.ExpectDeath(0))
}
