package rma

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/plumbing"
)

// A WordAccess is an atomic access to one word, which is an aligned element of 4 or 8 bytes. The
// processor's atomic instructions carry it out.
type WordAccess struct {
	Action   Action
	Operator int
	// Operand is what an update combines, or what a compare-and-swap stores if it finds Expected.
	Operand, Expected uint64
}

// isWord reports whether some of a region's memory is one word, to an operator.
func (w *Window) isWord(memory []byte, operator int) bool {
	size := len(memory)
	return (size == 8 || size == 4) && size == int(w.elementOf(operator).Size) && layout.Aligned(memory, size)
}

// wordAccess describes a step whose memory is one word.
func (s *step) wordAccess() WordAccess {
	a := WordAccess{Action: s.action, Operator: s.operator}
	switch size := len(s.memory); s.action {
	case Update:
		a.Operand = word(s.in).get()
	case CompareAndSwap:
		a.Expected, a.Operand = word(s.in[:size]).get(), word(s.in[size:]).get()
	}
	return a
}

// tryWord is try for a word. It returns the old value.
func (g *guard) tryWord(w *Window, at word, a WordAccess, spins int) (old uint64, done bool) {
	if !g.lock.TryShared(spins) {
		return 0, false
	}
	switch {
	case a.Action == Load:
		old = at.load()
	case a.Action == CompareAndSwap:
		old = at.load()
		for old == a.Expected && !at.compareAndSwap(old, a.Operand) {
			old = at.load()
		}
	case w.kinds[a.Operator] == plumbing.IntegerSum:
		old = at.add(a.Operand)
	default:
		old = g.combine(at, w.operators[a.Operator], a.Operand)
	}
	g.lock.LeaveShared()
	return old, true
}

// combine applies an operator to a copy of a word, until it can store the result over what it copied.
func (g *guard) combine(at word, operator Operator, operand uint64) (old uint64) {
	result, in := word(layout.BytesAt(&g.result)[:len(at)]), word(layout.BytesAt(&g.operand)[:len(at)])
	in.set(operand)
	for stored := false; !stored; {
		old = at.load()
		result.set(old)
		operator(result, in)
		stored = at.compareAndSwap(old, result.get())
	}
	return old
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
