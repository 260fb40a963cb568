package stage

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
)

const (
	// slabSlots is how many slots are mapped and registered at a time.
	slabSlots = 32
	// MaxSlots bounds a pool.
	MaxSlots = 128 * slabSlots
	// alignment suits any size of page.
	alignment = 64 << 10
)

var errExhausted = fmt.Errorf("all %d staging buffers are in use", MaxSlots)

// A Slot is one buffer, and its user's note of what it is being used for.
type Slot[U any] struct {
	fabric.Buffer
	Use U
}

// A Pool hands out slots of one size from outside the Go heap. It reserves their
// addresses at once, and maps them as they are needed.
type Pool[U any] struct {
	register     func([]byte) (*fabric.Registration, error)
	size, stride int
	slabSize     int
	arena        []byte
	slots, free  []*Slot[U]
	slabs        []*fabric.Registration
}

// New returns a pool of slots of the given size. If register is not nil, each
// slab is registered with it.
func New[U any](size int, register func([]byte) (*fabric.Registration, error)) (*Pool[U], error) {
	p := &Pool[U]{register: register, size: size, stride: roundUp(fabric.ContextSize+size, 64)}
	p.slabSize = roundUp(slabSlots*p.stride, alignment)
	var err error
	p.arena, err = unix.Mmap(-1, 0, MaxSlots/slabSlots*p.slabSize, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("reserving staging buffers: %w", err)
	}
	return p, nil
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// base is only a number to its users: the provider's name for an operation.
func (p *Pool[U]) base() uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(p.arena))) }

// Get returns an empty slot: the one most recently used, which is likely cached.
func (p *Pool[U]) Get() (*Slot[U], error) {
	if len(p.free) == 0 {
		if err := p.grow(); err != nil {
			return nil, err
		}
	}
	s := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	return s, nil
}

// Reserve makes sure that there is a free slot. Later the provider may have no memory left to
// register, and then one can always be waited for.
func (p *Pool[U]) Reserve() error {
	if len(p.free) > 0 {
		return nil
	}
	return p.grow()
}

// Put takes a slot back.
func (p *Pool[U]) Put(s *Slot[U]) {
	var unused U
	s.Bytes, s.Use = s.Bytes[:0], unused
	p.free = append(p.free, s)
}

func (p *Pool[U]) grow() error {
	if len(p.slots) == MaxSlots {
		return errExhausted
	}
	start := len(p.slots) / slabSlots * p.slabSize
	slab := p.arena[start:][:p.slabSize]
	if err := unix.Mprotect(slab, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		return fmt.Errorf("mapping staging buffers: %w", err)
	}
	var descriptor uintptr
	if p.register != nil {
		r, err := p.register(slab)
		if err != nil {
			return fmt.Errorf("registering staging buffers (is `ulimit -l` too low?): %w", err)
		}
		p.slabs, descriptor = append(p.slabs, r), r.Descriptor()
	}
	for i := range slabSlots {
		s := &Slot[U]{Buffer: fabric.Buffer{
			Context:    p.base() + uintptr(start+i*p.stride),
			Bytes:      slab[i*p.stride+fabric.ContextSize:][:0:p.size],
			Descriptor: descriptor,
		}}
		p.slots, p.free = append(p.slots, s), append(p.free, s)
	}
	return nil
}

// Find returns the slot that has the given context, or nil.
func (p *Pool[U]) Find(context uintptr) *Slot[U] {
	offset := context - p.base()
	if offset >= uintptr(len(p.arena)) {
		return nil
	}
	i := int(offset)/p.slabSize*slabSlots + int(offset)%p.slabSize/p.stride
	if i >= len(p.slots) || p.slots[i].Context != context {
		return nil
	}
	return p.slots[i]
}

// All returns every slot that has been made, in use or not.
func (p *Pool[U]) All() []*Slot[U] { return p.slots }

// Close frees the pool's memory, unless the provider will not let go of it.
func (p *Pool[U]) Close() error {
	var errs []error
	for _, r := range p.slabs {
		errs = append(errs, r.Close())
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return unix.Munmap(p.arena)
}
