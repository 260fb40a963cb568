//go:build !race

package latch

import (
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/plainstore"
)

// The race detector's build has an atomic release, so these tests are left out of it.

var releaseStore = plainstore.Store{
	Plain:  "release_amd64.go",
	Atomic: "release_other.go",
	Users:  "github.com/railyard-mpi/railyard/pml/...",
}

func TestCompilerKeepsEveryReleaseInItsPlace(t *testing.T) { releaseStore.CheckAMD64(t) }

func TestReleaseIsOrderedOnARM64(t *testing.T) { releaseStore.CheckARM64(t) }

// Two goroutines fight for the latch without sleeping. Each holder raises two counters on
// different cache lines, the second just before it lets go. The next must find them equal.
func TestNextHolderSeesAllThatTheLastOneStored(t *testing.T) {
	const (
		enoughHandovers = 50_000
		fewestHandovers = 1000
		mostTries       = 30_000_000 // this ends the test where the two seldom run at once
	)
	var shared struct {
		latch                    Latch
		_                        [128]byte
		first, holder, handovers int
		_                        [128]byte
		second                   int
	}
	var taken, torn [2]int
	fight := func(me int) {
		takenHere, tornHere := 0, 0
		for try, done := 0, false; try < mostTries && !done; try++ {
			if !shared.latch.TryLock() {
				continue
			}
			takenHere++
			if shared.second != shared.first {
				tornHere++
			}
			if shared.holder != me {
				shared.holder = me
				shared.handovers++
			}
			done = shared.handovers >= enoughHandovers
			shared.first++
			shared.second++
			shared.latch.Unlock()
		}
		taken[me] = takenHere
		torn[me] = tornHere
	}
	plainstore.InParallel(t, func() { fight(0) }, func() { fight(1) })
	if want := taken[0] + taken[1]; torn != [2]int{} || shared.first != want || shared.second != want {
		t.Fatalf("the counters are %d and %d, want %d; the holders found them unequal %v times", shared.first, shared.second, want, torn)
	}
	if !shared.latch.TryLock() {
		t.Fatal("the latch is still held")
	}
	if shared.handovers < fewestHandovers {
		t.Skipf("the machine is too busy: the latch changed hands only %d times", shared.handovers)
	}
}
