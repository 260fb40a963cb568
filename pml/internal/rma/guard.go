package rma

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/pml/internal/slotlock"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

const (
	// maxSlots is the most ranks that carry out atomic accesses to one target themselves.
	// Any more send frames.
	maxSlots = 512
	// maxStep is the most bytes that an origin changes each time that it holds a guard.
	maxStep = 8 << 10
	// guardSpins outlasts the steps of a few other origins. A longer wait means that one of
	// them is not running.
	guardSpins = 1 << 15
)

// A guard makes the atomic accesses to one rank's memory atomic, whichever rank's processor
// carries them out. Each rank has one for all its windows, since their regions may overlap.
// Its memory is a journal and then a lock, and the ranks that map its regions map that too.
//
// An access to one word is an atomic instruction, and shares the lock with all like it. Any
// other holds the lock alone, and so can use ordinary loads and stores, and vectors.
//
// Invariant: if an origin dies at any instruction, each element is either old or new once the
// target has evicted it. Either the operator stores whole elements, or the journal has the old.
type guard struct {
	lock    *slotlock.Lock
	journal *journal
	word    uint64 // where an operator works on a copy of one element
}

// A journal has the old bytes of the step that an origin is in the middle of.
type journal struct {
	size   atomic.Uint64 // 0 unless the rest is valid
	region wire.RegionID
	offset uint64
	_      [32]byte
	old    [maxStep]byte
}

const journalSize = 64 + maxStep

func slots(ranks int) int { return 1 + min(ranks, maxSlots) }

// GuardSize returns the bytes that [Endpoint.SetGuard] needs in a job of so many ranks.
func GuardSize(ranks int) int { return journalSize + slotlock.Size(slots(ranks)) }

// openGuard returns a slot's handle, or nil if the memory is no guard that has the slot.
func openGuard(memory []byte, slot int) *guard {
	if len(memory) < journalSize || !layout.Aligned(memory, 8) {
		return nil
	}
	lock := slotlock.Open(memory[journalSize:], slot)
	if lock == nil {
		return nil
	}
	return &guard{lock: lock, journal: layout.At[journal](memory)}
}

// A step is an atomic access, or a piece of one.
type step struct {
	window   *Window
	action   Action
	operator int
	// memory is in the target's region, at offset.
	memory []byte
	region uint64
	offset int
	// in is the operands. old gets what memory held, unless it is nil.
	in, old []byte
}

// try carries out a step, unless others keep the lock for so many spins.
func (g *guard) try(s *step, spins int) bool {
	size := len(s.memory)
	if (size == 8 || size == 4) && size == int(s.window.element.Size) && layout.Aligned(s.memory, size) {
		if !g.lock.TryShared(spins) {
			return false
		}
		g.applyToWord(s)
		g.lock.LeaveShared()
		return true
	}
	if !g.lock.TryExclusive(spins) {
		return false
	}
	if s.mayTear() && g.journal != nil {
		g.journal.begin(s)
		s.apply()
		g.journal.size.Store(0)
	} else {
		s.apply()
	}
	g.lock.LeaveExclusive()
	return true
}

func (s *step) kind() plumbing.OperatorKind { return s.window.kinds[s.operator] }

// mayTear reports whether apply can be stopped with part of an element written.
func (s *step) mayTear() bool {
	return s.action == CompareAndSwap || s.action == Update && s.kind() == plumbing.Opaque
}

func (j *journal) begin(s *step) {
	j.region, j.offset = wire.RegionID{Window: s.window.id, Number: s.region}, uint64(s.offset)
	j.size.Store(uint64(copy(j.old[:], s.memory)))
}

// apply carries out a step while nobody else is in one.
func (s *step) apply() {
	copy(s.old, s.memory)
	switch size := len(s.memory); {
	case s.action == Update:
		s.window.operators[s.operator](s.memory, s.in)
	case s.action == CompareAndSwap && bytes.Equal(s.memory, s.in[:size]):
		copy(s.memory, s.in[size:])
	}
}

// applyToWord carries out a step on one aligned element of 4 or 8 bytes, by atomic instructions.
func (g *guard) applyToWord(s *step) {
	w, size := word(s.memory), len(s.memory)
	var old uint64
	switch {
	case s.action == Load:
		old = w.load()
	case s.action == CompareAndSwap:
		expected, value := word(s.in[:size]).get(), word(s.in[size:]).get()
		old = w.load()
		for old == expected && !w.compareAndSwap(old, value) {
			old = w.load()
		}
	case s.kind() == plumbing.IntegerSum:
		old = w.add(word(s.in).get())
	default:
		result := word(layout.BytesAt(&g.word)[:size])
		for stored := false; !stored; {
			old = w.load()
			result.set(old)
			s.window.operators[s.operator](result, s.in)
			stored = w.compareAndSwap(old, result.get())
		}
	}
	if s.old != nil {
		word(s.old).set(old)
	}
}

// A word is the 4 or 8 bytes of an element. It must be aligned, except for get and set.
type word []byte

func (w word) get() uint64 {
	if len(w) == 8 {
		return binary.NativeEndian.Uint64(w)
	}
	return uint64(binary.NativeEndian.Uint32(w))
}

func (w word) set(v uint64) {
	if len(w) == 8 {
		binary.NativeEndian.PutUint64(w, v)
	} else {
		binary.NativeEndian.PutUint32(w, uint32(v))
	}
}

func (w word) load() uint64 {
	if len(w) == 8 {
		return atomic.LoadUint64(layout.At[uint64](w))
	}
	return uint64(atomic.LoadUint32(layout.At[uint32](w)))
}

func (w word) add(delta uint64) (old uint64) {
	if len(w) == 8 {
		return atomic.AddUint64(layout.At[uint64](w), delta) - delta
	}
	return uint64(atomic.AddUint32(layout.At[uint32](w), uint32(delta)) - uint32(delta))
}

func (w word) compareAndSwap(old, value uint64) bool {
	if len(w) == 8 {
		return atomic.CompareAndSwapUint64(layout.At[uint64](w), old, value)
	}
	return atomic.CompareAndSwapUint32(layout.At[uint32](w), uint32(old), uint32(value))
}
