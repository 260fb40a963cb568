package sim

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/railyard-mpi/railyard/internal/testing/sim/coro"
	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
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
		kind := fabric.Kind(kind)
		if kind == fabric.Puts || kind == fabric.PartialCopies || kind >= fabric.LongCorrupted && kind <= fabric.EndlessCopies {
			continue // these messages move only by one Get, and flaws have a test of their own
		}
		t.Logf("%10d %v", n, kind)
		if n == 0 && ran >= 2000 {
			t.Errorf("%d seeds had no %v", ran, kind)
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
	_, err := Run(Config{Seed: 1, Ranks: 2, Shape: fabric.Shape{Rails: []fabric.Rail{likeTCP}}}, func(ctx context.Context, r *Rank) error {
		_, err := mpi.Recv(ctx, r.World, []byte{0}, 1-r.World.Rank(), 4710+r.World.Rank())
		return err
	})
	if !errors.Is(err, coro.ErrDeadline) || !strings.Contains(err.Error(), "4710") || !strings.Contains(err.Error(), "4711") {
		t.Errorf("got %v", err)
	}
}
