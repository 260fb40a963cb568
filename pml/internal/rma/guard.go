package rma

import (
	"bytes"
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
	maxStep = 64 << 10
	// maxJournaled is the same for a step that may tear an element.
	maxJournaled = 8 << 10
	// guardSpins outlasts the steps of a few other origins. A longer wait means that one of
	// them is not running.
	guardSpins = 1 << 16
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

	result, operand uint64 // where an operator works on one word
}

// A journal has the old bytes of the step that an origin is in the middle of.
type journal struct {
	size   atomic.Uint64 // 0 unless the rest is valid
	region wire.RegionID
	offset uint64
	_      [32]byte
	old    [maxJournaled]byte
}

const journalSize = 64 + maxJournaled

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
	if s.window.isWord(s.memory, s.operator) {
		old, done := g.tryWord(s.window, s.memory, s.wordAccess(), spins)
		if done && s.old != nil {
			word(s.old).set(old)
		}
		return done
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

// mayTear reports whether a step can be stopped with part of an element written.
func (w *Window) mayTear(action Action, operator int) bool {
	return action == CompareAndSwap || action == Update && w.kinds[operator] == plumbing.Opaque
}

// mayTear is also true if a defined operator finds its elements unaligned, and may work on a copy.
func (s *step) mayTear() bool {
	w := s.window
	return w.mayTear(s.action, s.operator) ||
		s.action == Update && w.isDefined(s.operator) && !layout.Aligned(s.memory, int(w.elementOf(s.operator).Size))
}

// longestStep returns the most bytes of an access that may be one step.
func (w *Window) longestStep(r *Request) int {
	if w.mayTear(r.Action, r.Operator) || w.isDefined(r.Operator) {
		return maxJournaled
	}
	return maxStep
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
