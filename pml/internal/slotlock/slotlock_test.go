package slotlock_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/pml/internal/slotlock"
)

func newMemory(slots int) []byte { return layout.Bytes(make([]uint64, slotlock.Size(slots)/8)) }

// parties returns the handles of the owner and of two guests.
func parties() (owner, a, b *slotlock.Lock) {
	memory := newMemory(3)
	owner = slotlock.Open(memory, slotlock.Owner)
	owner.Admit(2)
	owner.Admit(1)
	return owner, slotlock.Open(memory, 1), slotlock.Open(memory, 2)
}

func expect(t *testing.T, what string, ok bool) {
	t.Helper()
	if !ok {
		t.Fatalf("want that %s", what)
	}
}

func TestReadersShareAndAWriterIsAlone(t *testing.T) {
	owner, a, b := parties()
	expect(t, "two read", a.TryShared(0) && b.TryShared(0))
	a.LeaveShared()
	expect(t, "the last reader keeps a writer out", !a.TryExclusive(9) && !owner.TryExclusive(9))
	expect(t, "a writer that gave up leaves no trace", a.Admits())
	b.LeaveShared()
	expect(t, "one writes", a.TryExclusive(0))
	expect(t, "it is alone", !b.TryShared(9) && !b.TryExclusive(9) && !owner.TryShared(9) && !a.Admits())
	a.LeaveExclusive()
	expect(t, "the next writes", b.TryExclusive(0))
}

func TestAClaimKeepsGuestsOutAndIsAnsweredOnceByWhoeverLeaves(t *testing.T) {
	owner, a, b := parties()
	expect(t, "a guest reads, and owes nothing", a.TryShared(0) && !a.Owes())
	owner.SetClaimed(true)
	expect(t, "another stays out, and owes nothing", !b.TryShared(9) && !b.TryExclusive(9) && !b.Owes())
	expect(t, "the owner has to wait", !owner.TryExclusive(0))
	a.LeaveShared()
	expect(t, "the guest owes it one word", a.Owes() && !a.Owes())
	expect(t, "the owner enters", owner.TryExclusive(0))
	owner.LeaveExclusive()
	owner.SetClaimed(false)
	expect(t, "guests enter again", b.TryExclusive(0))
}

func TestOnlyACommittedWriterLeavesTheLockAbandoned(t *testing.T) {
	owner, a, b := parties()
	a.TryShared(0)
	owner.Evict(1)
	expect(t, "a reader's death frees the lock", b.TryExclusive(0) && !b.Abandoned())
	owner.Evict(1)
	expect(t, "another's eviction leaves the writer in", owner.IsWriter(2))
	owner.Evict(2)
	expect(t, "a writer that had not committed leaves no mark", a.TryExclusive(0) && !a.Abandoned())
	a.Commit()
	owner.Evict(1)
	expect(t, "one that had does", b.TryShared(0) && b.Abandoned())
}

func TestMemoryThatAPeerHasSpoiledIsNeverAnIndex(t *testing.T) {
	memory := newMemory(2)
	expect(t, "a slot must exist", slotlock.Open(memory, 2) == nil && slotlock.Open(memory, -1) == nil && slotlock.Open(nil, 0) == nil)
	expect(t, "the memory must be aligned", slotlock.Open(memory[1:], 0) == nil)
	owner := slotlock.Open(memory, slotlock.Owner)
	owner.Admit(1<<32 - 1)
	expect(t, "too many guests are not looked for", owner.TryExclusive(0))
}

// The race detector judges this too.
func TestAWriterSeesAllThatTheLastOneDid(t *testing.T) {
	const rounds = 5000
	owner, a, b := parties()
	var first, second int
	var all sync.WaitGroup
	for _, l := range []*slotlock.Lock{owner, a, b} {
		all.Go(func() {
			for range rounds {
				for !l.TryExclusive(50) {
					runtime.Gosched()
				}
				first++
				second++
				l.LeaveExclusive()
				for !l.TryShared(50) {
					runtime.Gosched()
				}
				if first != second {
					t.Errorf("a reader found %d and %d", first, second)
				}
				l.LeaveShared()
			}
		})
	}
	all.Wait()
	expect(t, "no write was lost", first == 3*rounds)
}
