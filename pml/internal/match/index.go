package match

import (
	"math/bits"

	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// An index finds the oldest entry with a given key under one pattern. It is a
// hash table with linear probing that is never more than half full. A slot
// holds only the head of a ring, whose entry has the key, so a million
// different tags cost eight bytes each.
type index struct {
	slots []slab.Ref
	keys  int
	shift uint8
}

const (
	minSlots = 16
	// idleSlots is the largest table that never shrinks.
	idleSlots = 1 << 16
)

// sparse reports whether a table is large, and should shrink to a quarter now that
// it has so few keys.
func sparse(slots, keys int) bool { return slots > idleSlots && keys < slots/16 }

func (x *index) home(k Key) int { return int(uint64(k^k>>29) * golden >> x.shift) }

// slot returns the slot that holds k, or the empty one where it belongs.
func (x *index) slot(t *Entries, k Key, p pattern) int {
	i, wild := x.home(k), wildcards[p&3]
	for x.slots[i] != 0 && t.At(x.slots[i]).Key|wild != k {
		i = (i + 1) & (len(x.slots) - 1)
	}
	return i
}

func (x *index) add(t *Entries, r slab.Ref, e *Entry, p pattern) {
	if 2*x.keys >= len(x.slots) {
		x.resize(t, p, max(minSlots, 2*len(x.slots)))
	}
	head := &x.slots[x.slot(t, e.Key|wildcards[p], p)]
	if *head == 0 {
		x.keys++
	}
	link(t, head, r, e, p)
}

func (x *index) resize(t *Entries, p pattern, slots int) {
	old := x.slots
	x.slots = make([]slab.Ref, slots)
	x.shift = uint8(64 - bits.TrailingZeros(uint(len(x.slots))))
	for _, r := range old {
		if r != 0 {
			x.slots[x.slot(t, t.At(r).Key|wildcards[p], p)] = r
		}
	}
}

func (x *index) remove(t *Entries, r slab.Ref, e *Entry, p pattern) {
	hole := x.slot(t, e.Key|wildcards[p], p)
	unlink(t, &x.slots[hole], r, e, p)
	if x.slots[hole] != 0 {
		return
	}
	x.keys--
	if sparse(len(x.slots), x.keys) {
		x.resize(t, p, len(x.slots)/4)
		return
	}
	// Close the gap, so that no later key is cut off from its home.
	mask := len(x.slots) - 1
	for i := (hole + 1) & mask; x.slots[i] != 0; i = (i + 1) & mask {
		home := x.home(t.At(x.slots[i]).Key | wildcards[p])
		if (i-home)&mask >= (i-hole)&mask {
			x.slots[hole], x.slots[i], hole = x.slots[i], 0, i
		}
	}
}
