package sim

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/railyard-mpi/railyard/internal/sim/coro"
	"github.com/railyard-mpi/railyard/internal/sim/fabric"
	"github.com/railyard-mpi/railyard/mpi"
)

func TestMain(m *testing.M) {
	// Runs make much garbage and keep nothing, so the default collects constantly.
	debug.SetGCPercent(1600)
	goleak.VerifyTestMain(m)
}

func TestRandomProgramsKeepEveryPromise(t *testing.T) {
	var mu sync.Mutex
	var total fabric.Counts
	var kills, turns int
	ran := Seeds(t, 2000, func(seed uint64) error {
		result, err := runScript(seed)
		mu.Lock()
		defer mu.Unlock()
		for kind, n := range result.Counts {
			total[kind] += n
		}
		kills, turns = kills+len(result.Killed), turns+result.Turns
		return err
	})
	t.Logf("%d seeds, %d turns, %d kills", ran, turns, kills)
	for kind, n := range total {
		t.Logf("%10d %v", n, fabric.Kind(kind))
		if n == 0 && ran >= 2000 && fabric.Kind(kind) != fabric.Puts { // messages move only by Get
			t.Errorf("%d seeds had no %v", ran, fabric.Kind(kind))
		}
	}
}

func TestOneSeedRepeatsOneRun(t *testing.T) {
	var digests sync.Map
	Seeds(t, 200, func(seed uint64) error {
		first, err := runScript(seed)
		if err != nil {
			return err
		}
		if second, _ := runScript(seed); second.Digest != first.Digest {
			return fmt.Errorf("it ran as %+v, and then as %+v", first, second)
		}
		if other, seen := digests.LoadOrStore(first.Digest, seed); seen {
			return fmt.Errorf("seed %d has the same digest", other)
		}
		return nil
	})
}

func TestAHangIsReportedWithWhatEachRankWaitsFor(t *testing.T) {
	_, err := Run(Config{Seed: 1, Ranks: 2, Calm: true}, func(ctx context.Context, r *Rank) error {
		_, err := mpi.Recv(ctx, r.World, []byte{0}, 1-r.World.Rank(), 4710+r.World.Rank())
		return err
	})
	if !errors.Is(err, coro.ErrDeadline) || !strings.Contains(err.Error(), "4710") || !strings.Contains(err.Error(), "4711") {
		t.Errorf("got %v", err)
	}
}

func TestSlowIsNotDead(t *testing.T) {
	for name, pause := range map[string]func(*Rank){
		"one computes for long": func(r *Rank) { r.Sleep(time.Duration(r.number) * 2 * PeerTimeout) },
		"one is stopped":        func(r *Rank) { r.Stop(time.Duration(r.number) * PeerTimeout / 3) },
		// Time for which the observer was stopped does not count against a peer.
		"all are stopped for long": func(r *Rank) { r.Stop(3 * PeerTimeout) },
	} {
		t.Run(name, func(t *testing.T) {
			Seeds(t, 30, func(seed uint64) error {
				_, err := Run(Config{Seed: seed, Ranks: 2, Calm: true}, func(ctx context.Context, r *Rank) error {
					peer := 1 - r.number
					reply := mpi.Irecv(r.World, []byte{0}, peer, 0)
					if err := r.World.Barrier(ctx); err != nil {
						return err
					}
					pause(r)
					return errors.Join(mpi.Send(ctx, r.World, []byte{1}, peer, 0), mpi.WaitAll(ctx, reply), checkVerdicts(r))
				})
				return err
			})
		})
	}
}

func TestADeathIsReportedOnProofOrAtThePeerTimeout(t *testing.T) {
	Seeds(t, 100, func(seed uint64) error {
		how := Death(seed%2 == 0)
		_, err := Run(Config{Seed: seed, Ranks: 2, Calm: true}, func(ctx context.Context, r *Rank) error {
			if r.number == 1 {
				r.Sleep(time.Millisecond)
				r.Kill(0, how)
			}
			least, most := time.Duration(0), time.Second
			for _, path := range r.Runtime.Transports() {
				for _, rail := range path.Rails {
					if rail.Info.SharesMemory && path.Name == fabric.Name {
						most = PeerTimeout + time.Second // it may have proof of its own
						least = -1
					}
				}
			}
			if how == WithoutProof && least == 0 {
				least, most = PeerTimeout, PeerTimeout+time.Second
			}
			_, err := mpi.Recv(ctx, r.World, []byte{0}, 1, 0)
			if !errors.Is(err, mpi.ErrPeerFailed) || r.Now() < least || r.Now() > most {
				return wrong("got %v at %v, want a failed peer from %v to %v", err, r.Now(), least, most)
			}
			return nil
		})
		return err
	})
}
