package heap

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/transports/shm/internal/memfd"
)

const (
	capacity   = 1 << 40
	firstArena = 4 << 20
)

// A Heap hands out parts of its file. It maps the file as it needs it, in
// arenas that double in size, and never gives up their addresses: a slice that
// outlives Free or Close is a mistake, but not a crash. Calls must not overlap.
type Heap struct {
	file   *memfd.File
	arenas []*arena
	mapped int64
	live   map[*byte]int // the size of each allocation
}

// An arena is a mapped part of the file.
type arena struct {
	mem    []byte
	offset int64
	free   *holes
}

// New returns an empty heap, which takes no memory yet.
func New() (*Heap, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		return nil, os.NewSyscallError("getrlimit", err)
	}
	file, err := memfd.Create("railyard-heap", int64(min(capacity, limit.Cur)))
	if err != nil {
		return nil, err
	}
	return &Heap{file: file, live: make(map[*byte]int)}, nil
}

// Descriptor returns the descriptor from which a peer makes its View.
func (h *Heap) Descriptor() int { return h.file.Descriptor() }

// Close gives every page back to the system, even if a peer still has a View, and
// closes the file. What was allocated can still be touched, and reads as zero.
//
// It spares the pages of those slices of kept that are in the heap. Peers can go on using
// them, and they are given back with the last View.
func (h *Heap) Close(kept ...[]byte) error {
	err := h.punchAllBut(kept)
	for _, a := range h.arenas {
		h.file.Disown(a.mem, a.offset)
	}
	h.arenas, h.mapped = nil, 0
	clear(h.live)
	return errors.Join(err, h.file.Close())
}

func (h *Heap) punchAllBut(kept [][]byte) (err error) {
	page := os.Getpagesize()
	spared := []extent{{int(h.mapped), int(h.mapped)}}
	for _, buf := range kept {
		if at := int(h.Offset(buf)); at >= 0 {
			spared = append(spared, extent{at &^ (page - 1), roundUp(at+len(buf), page)})
		}
	}
	slices.SortFunc(spared, func(a, b extent) int { return cmp.Compare(a.from, b.from) })
	from := 0
	for _, e := range spared {
		if from < e.from {
			err = errors.Join(err, h.file.Punch(int64(from), int64(e.from-from)))
		}
		from = max(from, e.to)
	}
	return err
}

// Alloc returns size zeroed bytes, aligned to 64.
func (h *Heap) Alloc(size int) ([]byte, error) {
	if size < 0 || int64(size) > h.file.Size() {
		return nil, fmt.Errorf("cannot allocate %d bytes: the size must be from 0 to %d", size, h.file.Size())
	}
	need := footprint(size)
	for i := 0; ; i++ {
		if i == len(h.arenas) {
			if err := h.grow(need); err != nil {
				return nil, fmt.Errorf("cannot allocate %d bytes: %w", size, err)
			}
		}
		a := h.arenas[i]
		if e, ok := a.free.take(need); ok {
			h.zero(a, e)
			h.live[&a.mem[e.from]] = size
			return a.mem[e.from : e.from+size : e.from+max(size, 1)], nil
		}
	}
}

// Free takes back what one call to Alloc returned, and gives the system every
// page that this leaves empty.
func (h *Heap) Free(buf []byte) error {
	first := unsafe.SliceData(buf)
	if size, ok := h.live[first]; !ok || size != len(buf) {
		return errors.New("the memory is not what one call to Alloc returned, or is already free")
	}
	delete(h.live, first)
	a, at := h.find(buf)
	freed := extent{at, at + footprint(len(buf))}
	hole, page := a.free.give(freed), os.Getpagesize()
	from := max(roundUp(hole.from, page), freed.from&^(page-1))
	to := min(hole.to&^(page-1), roundUp(freed.to, page))
	if from >= to {
		return nil
	}
	return h.file.Punch(a.offset+int64(from), int64(to-from))
}

// Offset returns where buf is in the file, or -1 if it is not in the heap.
func (h *Heap) Offset(buf []byte) int64 {
	a, at := h.find(buf)
	if a == nil {
		return -1
	}
	return a.offset + int64(at)
}

// find returns the arena that holds buf, if any, and where. It only compares
// addresses, and those of a mapping never change.
func (h *Heap) find(buf []byte) (*arena, int) {
	for _, a := range h.arenas {
		at := uintptr(unsafe.Pointer(unsafe.SliceData(buf))) - uintptr(unsafe.Pointer(&a.mem[0]))
		if at < uintptr(len(a.mem)) && len(buf) <= len(a.mem)-int(at) {
			return a, int(at)
		}
	}
	return nil, 0
}

// grow maps an arena of at least need bytes.
func (h *Heap) grow(need int) error {
	page := os.Getpagesize()
	least := int64(roundUp(need, page))
	left := (h.file.Size() - h.mapped) &^ int64(page-1)
	if least > left {
		return fmt.Errorf("the heap of %d bytes is full", h.file.Size())
	}
	mem, err := h.file.Map(h.mapped, min(max(least, h.mapped, firstArena), left))
	if err != nil {
		return err
	}
	h.arenas = append(h.arenas, &arena{mem, h.mapped, newHoles(len(mem))})
	h.mapped += int64(len(mem))
	return nil
}

// zero clears e without touching its whole pages, which a stale slice may have
// written since they were freed.
func (h *Heap) zero(a *arena, e extent) {
	page := os.Getpagesize()
	from, to := roundUp(e.from, page), e.to&^(page-1)
	if from >= to || h.file.Punch(a.offset+int64(from), int64(to-from)) != nil {
		clear(a.mem[e.from:e.to])
		return
	}
	clear(a.mem[e.from:from])
	clear(a.mem[to:e.to])
}

// footprint is the room that an allocation takes. An empty one has an address
// of its own too.
func footprint(size int) int { return roundUp(max(size, 1), alignment) }

func roundUp(n, unit int) int { return (n + unit - 1) &^ (unit - 1) }
