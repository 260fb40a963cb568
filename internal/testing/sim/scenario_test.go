package sim

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
	"github.com/railyard-mpi/railyard/mpi"
)

// Rails without faults, like the real ones in their promises.
var (
	likeTCP = fabric.Rail{Capacity: 16, Dials: true, Borrow: 0.5, Info: btl.Info{
		Rail: "net", Priority: btl.PriorityNetwork, Latency: 20 * time.Microsecond, Bandwidth: 1e9,
		Delivery: btl.Sound, Polled: true, MaxPayload: 1024,
	}}
	likeShm = fabric.Rail{Capacity: 16, Memory: true, Info: btl.Info{
		Rail: "mem", Priority: btl.PriorityNode, Latency: time.Microsecond, Bandwidth: 1e10,
		Delivery: btl.Durable, Intact: true, SharesMemory: true, Polled: true, MaxPayload: 1024,
	}}
)

// scenario runs a fixed program under a few schedules, on the given rails or
// else on random ones without faults.
func scenario(t *testing.T, ranks int, program Program, rails ...fabric.Rail) {
	t.Helper()
	Seeds(t, 30, func(seed uint64) error {
		_, err := Run(Config{Seed: seed, Ranks: ranks, Calm: true, Shape: fabric.Shape{Rails: rails}}, program)
		return err
	})
}

func TestSlowIsNotDead(t *testing.T) {
	for name, pause := range map[string]func(*Rank){
		"OneComputesForLong": func(r *Rank) { r.Sleep(time.Duration(r.number) * 2 * PeerTimeout) },
		"OneIsStopped":       func(r *Rank) { r.Stop(time.Duration(r.number) * PeerTimeout / 3) },
		// Time for which the observer was stopped does not count against a peer.
		"AllAreStoppedForLong": func(r *Rank) { r.Stop(3 * PeerTimeout) },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, 2, func(ctx context.Context, r *Rank) error {
				peer := 1 - r.number
				reply := mpi.Irecv(r.World, []byte{0}, peer, 0)
				if err := r.World.Barrier(ctx); err != nil {
					return err
				}
				r.Sleep(100 * time.Millisecond) // until both have left the barrier
				pause(r)
				return errors.Join(mpi.Send(ctx, r.World, []byte{1}, peer, 0), mpi.WaitAll(ctx, reply))
			})
		})
	}
}

func TestADeathIsReportedOnProofOrAtThePeerTimeout(t *testing.T) {
	recv := func(source int) Program {
		return func(ctx context.Context, r *Rank) error {
			_, err := mpi.Recv(ctx, r.World, []byte{0}, source, 0)
			return err
		}
	}
	poll := func(source int) Program {
		return func(_ context.Context, r *Rank) (err error) {
			for err == nil {
				r.Sleep(10 * time.Millisecond)
				_, _, err = mpi.Iprobe[byte](r.World, source, 0)
			}
			return err
		}
	}
	for name, c := range map[string]struct {
		rail fabric.Rail
		how  Death
		met  bool
		wait Program
		when time.Duration
	}{
		"ByTheLauncher":          {likeTCP, WithProof, false, recv(1), 0},
		"BySharedMemory":         {likeShm, WithoutProof, true, recv(1), 0},
		"BySharedMemoryUnmet":    {likeShm, WithoutProof, false, recv(1), 0},
		"BySilence":              {likeTCP, WithoutProof, true, recv(1), PeerTimeout},
		"BySilenceUnmet":         {likeTCP, WithoutProof, false, recv(1), PeerTimeout},
		"BySilenceToAWildcard":   {likeTCP, WithoutProof, true, recv(mpi.AnySource), PeerTimeout},
		"BySilenceToAPoll":       {likeTCP, WithoutProof, false, poll(1), PeerTimeout},
		"BySilenceToAPollForAny": {likeTCP, WithoutProof, true, poll(mpi.AnySource), PeerTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, 2, func(ctx context.Context, r *Rank) error {
				if c.met {
					if err := r.World.Barrier(ctx); err != nil {
						return err
					}
				}
				if r.number == 1 {
					r.Sleep(5 * time.Millisecond)
					r.Kill(0, c.how)
				}
				err := c.wait(ctx, r)
				if late := r.Now() - c.when; !errors.Is(err, mpi.ErrPeerFailed) || late < 0 || late > time.Second {
					return wrong("got %v, want a failed peer soon after %v", err, c.when)
				}
				return nil
			}, c.rail)
		})
	}
}

// Shared memory reports the end of every process, also of one that closed first.
func TestARankThatHasClosedIsNotTakenForDead(t *testing.T) {
	t.Run("ByOneThatItNeverMet", func(t *testing.T) {
		scenario(t, 2, func(_ context.Context, r *Rank) error {
			if r.number == 0 {
				_, _, _ = mpi.Iprobe[byte](r.World, 0, 0) // which starts the stack
				r.Sleep(time.Second)
			}
			return nobodyFailed(r)
		}, likeShm)
	})
	t.Run("ByOneThatSaidGoodbyeFirst", func(t *testing.T) {
		scenario(t, 3, func(ctx context.Context, r *Rank) error {
			for range 2 { // so that all have met
				if err := r.World.Barrier(ctx); err != nil {
					return err
				}
			}
			switch r.number {
			case 0:
				r.Sleep(5 * time.Millisecond)
			case 1:
				r.Sleep(20 * time.Millisecond)
			case 2: // it keeps rank 0 in Close
				r.Sleep(2 * time.Millisecond)
				r.Stop(time.Second)
				r.Sleep(time.Second)
			}
			return nobodyFailed(r)
		}, likeShm)
	})
}

func nobodyFailed(r *Rank) error {
	if failed := r.World.Failed(); len(failed) > 0 {
		return wrong("the ranks %v were declared dead", failed)
	}
	return nil
}

func TestAPeerThatAnswersOnAnyRailIsNotCondemned(t *testing.T) {
	t.Run("BesideASilentDurableRail", func(t *testing.T) {
		silent := likeShm
		silent.Memory, silent.Info.SharesMemory, silent.Info.Latency = false, false, time.Hour
		scenario(t, 2, func(ctx context.Context, r *Rank) error {
			ctx, cancel := r.WithTimeout(ctx, 2*PeerTimeout)
			defer cancel()
			if _, err := mpi.Recv(ctx, r.World, []byte{0}, 1-r.number, 0); errors.Is(err, mpi.ErrPeerFailed) {
				return err
			}
			return nil
		}, likeTCP, silent)
	})
	t.Run("OnARailThatNeverLastsATick", func(t *testing.T) {
		flapping, silent := likeTCP, likeTCP
		flapping.Corrupt, flapping.Info.EagerLimit = 0.05, 16
		silent.Dials, silent.Loss, silent.Info.Delivery = false, 1, btl.BestEffort
		silent.Info.Rail, silent.Info.Priority = "standby", 0
		scenario(t, 2, func(ctx context.Context, r *Rank) error {
			for range 10 {
				if err := mpi.Bcast(ctx, r.World, make([]byte, 1000), 0); err != nil {
					return err
				}
			}
			return nil
		}, flapping, silent)
	})
}
