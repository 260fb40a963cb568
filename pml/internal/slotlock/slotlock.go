// Package slotlock is a readers-writer lock in memory that several processes map.
//
// The memory belongs to one of them, the owner, which gives each of the others a slot. A reader
// marks its own slot and then looks for a writer. A writer puts its slot's number in the head,
// and then looks for readers. So one of the two sees the other, and readers share no cache
// line that they write.
//
// Nobody sleeps here. A party spins for a bounded time, and then asks the owner to act for it. An
// owner that has to wait claims the lock, which keeps all others from entering, and each that
// leaves then tells it so.
//
// Invariant: at every instruction the memory says who is inside. So the owner can evict a party
// that has died, wherever it was. Nothing that is read from the memory is trusted as an index.
package slotlock

import (
	"sync/atomic"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// Owner is the owner's own slot.
const Owner = 0

// lineSize is the length of the head, and of each slot.
const lineSize = 64

type head struct {
	// writer is 0, or one more than the slot of the party that writes, or that waits for the
	// readers to leave. It may have the committed bit.
	writer    atomic.Uint32
	claimed   atomic.Uint32
	guests    atomic.Uint32 // the highest slot that has been admitted
	abandoned atomic.Uint32
	_         [lineSize - 16]byte
}

// committed is set in head.writer by Commit.
const committed = 1 << 31

type slot struct {
	reading atomic.Uint32
	_       [lineSize - 4]byte
}

// Size returns the bytes of a lock with so many slots. Zeros are a lock that is free.
func Size(slots int) int { return (1 + slots) * lineSize }

// A Lock is one party's handle. Its calls must not overlap.
type Lock struct {
	head  *head
	slots []slot
	own   int
	// entered says that this party has been seen inside since Owes was last called.
	entered bool
}

// Open returns the handle of a slot, or nil if the memory has no such slot or is misaligned.
func Open(memory []byte, own int) *Lock {
	slots := len(memory)/lineSize - 1
	if own < 0 || own >= slots || !layout.Aligned(memory, 4) {
		return nil
	}
	return &Lock{head: layout.At[head](memory), slots: layout.Slice[slot](memory[lineSize:], slots), own: own}
}

// barred reports whether this party must stay out, because the owner waits.
func (l *Lock) barred() bool { return l.own != Owner && l.Claimed() }

// TryShared enters as a reader, unless the owner has claimed the lock or a writer stays for
// so many spins. The party must not be a reader already.
func (l *Lock) TryShared(spins int) bool {
	reading := &l.slots[l.own].reading
	for ; spins >= 0 && !l.barred(); spins-- {
		if l.head.writer.Load() != 0 {
			continue
		}
		l.entered = true
		reading.Store(1)
		if l.Admits() {
			return true
		}
		reading.Store(0)
	}
	return false
}

// Admits reports whether a new reader would be let in.
func (l *Lock) Admits() bool { return l.head.writer.Load() == 0 && !l.barred() }

// LeaveShared undoes TryShared.
func (l *Lock) LeaveShared() {
	l.entered = true
	l.slots[l.own].reading.Store(0)
}

// TryExclusive enters as the writer, unless the owner has claimed the lock or others stay for
// so many spins.
func (l *Lock) TryExclusive(spins int) bool {
	for ; spins >= 0 && !l.barred(); spins-- {
		if l.head.writer.Load() != 0 || !l.head.writer.CompareAndSwap(0, uint32(l.own+1)) {
			continue
		}
		if !l.barred() && l.drain(spins) {
			return true
		}
		l.LeaveExclusive()
		break
	}
	return false
}

// drain reports whether the readers have left within so many spins.
func (l *Lock) drain(spins int) bool {
	for i := range min(uint64(l.head.guests.Load())+1, uint64(len(l.slots))) {
		for ; l.slots[i].reading.Load() != 0; spins-- {
			if spins <= 0 {
				return false
			}
		}
	}
	return true
}

// Commit follows TryExclusive, if the writer's death is to leave the lock abandoned.
func (l *Lock) Commit() { l.head.writer.Store(uint32(l.own+1) | committed) }

// LeaveExclusive undoes TryExclusive.
func (l *Lock) LeaveExclusive() {
	l.entered = true
	l.head.writer.Store(0)
}

// Owes reports whether this party must tell the owner that it has left. Call it after each
// try that fails, and after leaving.
func (l *Lock) Owes() bool {
	entered := l.entered
	l.entered = false
	return entered && l.barred()
}

// Claimed reports whether the owner keeps the others out.
func (l *Lock) Claimed() bool { return l.head.claimed.Load() != 0 }

// Abandoned reports whether a writer has gone without leaving, and the mark has not been cleared.
func (l *Lock) Abandoned() bool { return l.head.abandoned.Load() != 0 }

// SetAbandoned sets or clears that mark. The caller is the writer, or stands for one.
func (l *Lock) SetAbandoned(on bool) { set(&l.head.abandoned, on) }

// The rest is for the owner.

// SetClaimed keeps the others out, or lets them in again. An owner that claims the lock and
// then fails to enter will be told when to try again.
func (l *Lock) SetClaimed(on bool) { set(&l.head.claimed, on) }

// set stores a flag only if that changes it, since others have the line in their caches.
func set(flag *atomic.Uint32, on bool) {
	switch was := flag.Load() != 0; {
	case on && !was:
		flag.Store(1)
	case was && !on:
		flag.Store(0)
	}
}

// Slots returns the number of slots, the owner's included.
func (l *Lock) Slots() int { return len(l.slots) }

// Admit must come before a party uses its slot.
func (l *Lock) Admit(slot int) { l.head.guests.Store(max(l.head.guests.Load(), uint32(slot))) }

// IsWriter reports whether a party is the writer, or is waiting to become that.
func (l *Lock) IsWriter(slot int) bool { return l.head.writer.Load()&^committed == uint32(slot+1) }

// Release leaves for a party that has finished its work, and can no longer touch the memory.
func (l *Lock) Release(slot int) {
	l.slots[slot].reading.Store(0)
	if l.IsWriter(slot) {
		l.SetAbandoned(false)
		l.head.writer.Store(0)
	}
}

// Evict takes out a party that will never again touch the memory.
func (l *Lock) Evict(slot int) {
	l.slots[slot].reading.Store(0)
	if l.IsWriter(slot) {
		if l.head.writer.Load()&committed != 0 {
			l.SetAbandoned(true)
		}
		l.head.writer.Store(0)
	}
}
