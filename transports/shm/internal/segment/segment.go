// Package segment lays out the memory that a rank shares with its peers:
//
//	header | region table | outbound pool | large slots | small slots
//
// A slot holds one peer's ring towards the rank, and the flags of that link.
//
// The package uses unsafe only to view parts of the bytes as structures of atomic
// integers. That is safe because they hold no pointers, and every bit pattern is valid.
package segment

import (
	"sync/atomic"
	"unsafe"

	"github.com/railyard-mpi/railyard/transports/shm/internal/pool"
	"github.com/railyard-mpi/railyard/transports/shm/internal/ring"
)

// The sizes of a segment's parts. Peers must agree on them.
const (
	// Regions is the most regions that a rank has registered at once.
	Regions = 2048
	// BlockSize is the size of a block of the pool.
	BlockSize = 8 << 10
	// PoolSize is the size of the pool.
	PoolSize = pool.Blocks * BlockSize
	// MaxSlots is the most links that a rank has at once.
	MaxSlots = 4096

	largeSlots = 8
	largeRing  = 32 << 10
	smallRing  = 4 << 10
	// spareSlots serve peers' replacements while the old links wind down.
	spareSlots = 16

	// lines keeps apart what different processors write. It is two cache
	// lines, since they are fetched in pairs.
	lines = 128

	regionsAt = 4096
	poolAt    = regionsAt + Regions*int(unsafe.Sizeof(Region{}))
	slotsAt   = poolAt + PoolSize
	flagsSize = int(unsafe.Sizeof(Flags{}))
	largeSlot = flagsSize + ring.Overhead + largeRing
	smallSlot = flagsSize + ring.Overhead + smallRing
)

// A Header holds the state of the segment's owner.
type Header struct {
	// Nap is zero while the owner polls. While it sleeps, Nap is a number that differs
	// from one sleep to the next.
	Nap atomic.Uint32
	// Closed is set once the owner has begun to close its module.
	Closed atomic.Uint32
	_      [lines - 8]byte
	// Ready has the ReadyBit of each unwatched ring that has been written.
	Ready atomic.Uint64
}

// ReadyBit returns the bit of Header.Ready for a slot. Every 64th slot has the
// same one, so that an idle poll loads one word however many peers there are.
func ReadyBit(slot int) uint64 { return 1 << (uint(slot) % 64) }

// Flags hold the state of one link, beside the ring of its slot.
type Flags struct {
	// Watched is set while the owner polls the ring itself.
	Watched atomic.Uint32
	// Left is set by the peer before it hangs up on purpose.
	Left atomic.Uint32
	_    [lines/2 - 8]byte
	// Claims shares out the pieces of the owner's Get from the peer.
	Claims atomic.Uint64
	// Putting is the ID of the owner's region that the peer is writing, or 0.
	Putting atomic.Uint64
	_       [lines/2 - 16]byte
}

// A Region is an entry in the table of registered memory. The owner changes
// the other fields only while ID is zero.
type Region struct {
	// ID is not zero while the region is registered, and is never used again.
	ID      atomic.Uint64
	Address atomic.Uint64
	// SizeAccess is the size, shifted left by 8, and then the access allowed.
	SizeAccess atomic.Uint64
	// HeapOffset is where the region is in the owner's heap, or negative.
	HeapOffset atomic.Int64
}

// Slots returns the number of slots for each rank in a job of some size.
func Slots(ranks int) int { return min(ranks+spareSlots, MaxSlots) }

// Size returns the bytes of a segment with some number of slots.
func Size(slots int) int {
	large := min(slots, largeSlots)
	return slotsAt + large*largeSlot + (slots-large)*smallSlot
}

// A Segment is Size bytes, aligned to a page.
type Segment []byte

// Header returns the segment's header.
func (s Segment) Header() *Header { return (*Header)(unsafe.Pointer(&s[0])) }

// Regions returns the region table.
func (s Segment) Regions() *[Regions]Region {
	return (*[Regions]Region)(unsafe.Pointer(&s[regionsAt]))
}

// Pool returns the owner's outbound pool.
func (s Segment) Pool() []byte { return s[poolAt:slotsAt] }

// Flags returns the flags of a slot.
func (s Segment) Flags(slot int) *Flags { return (*Flags)(unsafe.Pointer(&s[Size(slot)])) }

// Ring returns the ring of a slot.
func (s Segment) Ring(slot int) []byte { return s[Size(slot)+flagsSize : Size(slot+1)] }

// Clear makes a slot as new. No peer may be using it.
func (s Segment) Clear(slot int) { clear(s[Size(slot):Size(slot+1)]) }
