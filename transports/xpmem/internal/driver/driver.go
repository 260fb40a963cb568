// Package driver speaks to the XPMEM kernel driver, and holds all the unsafe
// code of the xpmem transport.
package driver

import (
	"errors"
	"math"
	"unsafe"
)

// A Segment names memory that a process has exposed. It means the same in every
// process of the machine.
type Segment int64

// Everything is the size of a segment that covers a whole address space.
const Everything = math.MaxUint64

// ErrFault marks an access to attached memory that is no longer there.
var ErrFault = errors.New("the memory has gone: its owner has died or withdrawn it")

// A Device is the driver, as one process sees it. Addresses, offsets and sizes
// are multiples of the page size. Its methods may be called concurrently.
type Device interface {
	// Version returns the driver's version, for people.
	Version() string
	// Make exposes a range of this process to the processes of its user.
	Make(address, size uint64) (Segment, error)
	// Remove withdraws a segment. Once it has returned, every access through
	// an attachment of the segment faults.
	Remove(Segment) error
	// Attach maps size bytes from an offset in a segment.
	Attach(s Segment, offset, size uint64) (Attachment, error)
}

// An Attachment is part of a segment, mapped here. The caller keeps within its
// size. An access whose owner has gone is an error that wraps [ErrFault].
type Attachment interface {
	// Address returns where it is in this process.
	Address() uint64
	// Load reads an aligned word atomically, and after every earlier Read.
	Load(offset uint64) (uint64, error)
	Read(buf []byte, offset uint64) error
	Write(buf []byte, offset uint64) error
	// Detach unmaps it. Nothing else may be called afterwards.
	Detach() error
}

// Address returns the address by which another process reaches *p, which the
// caller has pinned. It is never turned back into a pointer here.
func Address[T any](p *T) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }
