// Package handle gives objects the numbers by which a C program knows them.
package handle

import (
	"sync"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
)

// A handle has 32 bits, so that Fortran can hold it. From the top:
//
//	2 bits    set, which they are in no predefined handle of either ABI
//	4 bits    its kind, so that a handle of one kind is refused as another
//	3 bits    how often its slot has been used, so that most stale handles are refused
//	23 bits   its slot
const (
	slotBits       = 23
	generationBits = 3
	generationMask = (1<<generationBits - 1) << slotBits
	chunkSlots     = 1 << 10

	// Max is the most objects of one kind that can exist at once.
	Max = 1 << slotBits
)

// A Kind is what a table holds.
type Kind uint32

// The kinds.
const (
	Comm Kind = iota + 1
	Group
	Datatype
	Errhandler
	Op
	Info
	Win
	Keyval
	Message
	Request
)

// A Table holds the objects of one kind. Many threads may use it, and Get takes no lock.
type Table[H abi.Handle, T any] struct {
	kind   Kind
	chunks [Max / chunkSlots]atomic.Pointer[[chunkSlots]slot[T]]

	mu   sync.Mutex
	used uint32   // the slots that have ever been used
	free []uint32 // the next handles of those among them that are empty
}

type slot[T any] struct {
	handle atomic.Uint32 // 0 while it is empty
	object atomic.Pointer[T]
}

// NewTable returns an empty table.
func NewTable[H abi.Handle, T any](kind Kind) *Table[H, T] { return &Table[H, T]{kind: kind} }

// Add returns a new handle for an object.
func (t *Table[H, T]) Add(object *T) (H, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var h uint32
	switch last := len(t.free) - 1; {
	case last >= 0:
		h, t.free = t.free[last], t.free[:last]
	case t.used == Max:
		return 0, abi.Errorf(abi.ERR_NO_MEM, "%d handles of this kind are in use, which is the limit; free some", Max)
	default:
		if t.used%chunkSlots == 0 {
			t.chunks[t.used/chunkSlots].Store(new([chunkSlots]slot[T]))
		}
		h = 3<<30 | uint32(t.kind)<<(slotBits+generationBits) | t.used
		t.used++
	}
	s := t.slot(H(h))
	s.object.Store(object)
	s.handle.Store(h)
	return H(h), nil
}

// Get returns the object of a handle, or nil if the table has no such handle.
func (t *Table[H, T]) Get(h H) *T {
	s := t.slot(h)
	if s == nil || H(s.handle.Load()) != h {
		return nil
	}
	return s.object.Load()
}

// Remove ends a handle and returns its object, or nil if the table has no such handle.
func (t *Table[H, T]) Remove(h H) *T {
	t.mu.Lock()
	defer t.mu.Unlock()
	object := t.Get(h)
	if object != nil {
		s := t.slot(h)
		s.handle.Store(0)
		s.object.Store(nil)
		t.free = append(t.free, successor(uint32(h)))
	}
	return object
}

// Renew ends a handle that the table has, and returns a new one for the same object. It takes no
// lock, so the caller must be the only one to end that handle.
func (t *Table[H, T]) Renew(h H) H {
	next := successor(uint32(h))
	t.slot(h).handle.Store(next)
	return H(next)
}

// successor returns the handle of the next use of a slot.
func successor(h uint32) uint32 { return h&^generationMask | (h+1<<slotBits)&generationMask }

func (t *Table[H, T]) slot(h H) *slot[T] {
	i := uint32(h) % Max
	chunk := t.chunks[i/chunkSlots].Load()
	if chunk == nil {
		return nil
	}
	return &chunk[i%chunkSlots]
}
