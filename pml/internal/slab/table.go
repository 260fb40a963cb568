// Package slab keeps queued messages where the garbage collector neither scans
// them nor counts them towards its next cycle.
//
// Its one use of unsafe views an anonymous mapping as an array of T. That is
// safe because T holds no pointers, and because a block is unmapped only when
// none of its entries is in use.
package slab

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Ref names an entry of a Table. The zero Ref names none.
type Ref uint32

const (
	blockEntries = 512
	// heapBlocks come from the Go heap, so that a quiet rank maps nothing.
	heapBlocks = 1
	// idleBytes is the size up to which a table gives nothing back.
	idleBytes = 8 << 20
	// A larger one is trimmed each time that the entries in use have fallen by this factor.
	trimFactor = 4
)

// A Table allocates values of T, which must hold no pointers. Entries never
// move. The zero Table is empty, and must be released after use.
type Table[T any] struct {
	blocks []*[blockEntries]T // nil where one has been given back
	mapped [][]byte           // for each block; nil if it is not a mapping
	vacant []int              // the places of the blocks that have been given back
	free   []Ref
	last   Ref // the highest entry handed out so far
	used   int
	// low is the number of entries in use below which the table is trimmed.
	low int
}

// At returns the entry that r names.
func (t *Table[T]) At(r Ref) *T { return &t.blocks[r/blockEntries][r%blockEntries] }

// New returns an entry, which holds whatever it held when it was freed.
func (t *Table[T]) New() Ref {
	t.used++
	if n := len(t.free) - 1; n >= 0 {
		r := t.free[n]
		t.free = t.free[:n]
		return r
	}
	return t.extend()
}

func (t *Table[T]) extend() Ref {
	if n := len(t.vacant) - 1; n >= 0 {
		i := t.vacant[n]
		t.vacant = t.vacant[:n]
		t.fill(i)
		first := Ref(i * blockEntries)
		for r := first + blockEntries - 1; r > first; r-- {
			t.free = append(t.free, r)
		}
		return first
	}
	t.last++
	if i := int(t.last / blockEntries); i == len(t.blocks) {
		t.blocks, t.mapped = append(t.blocks, nil), append(t.mapped, nil)
		t.fill(i)
	}
	return t.last
}

func (t *Table[T]) blockBytes() int { return blockEntries * int(unsafe.Sizeof(*new(T))) }

// fill makes block i.
func (t *Table[T]) fill(i int) {
	if t.large() {
		t.low = t.used/trimFactor + 1
	}
	if i >= heapBlocks {
		mem, err := unix.Mmap(-1, 0, t.blockBytes(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err == nil {
			t.blocks[i], t.mapped[i] = (*[blockEntries]T)(unsafe.Pointer(&mem[0])), mem
			return
		}
	}
	t.blocks[i] = new([blockEntries]T)
}

// Free gives an entry back. As a flood drains, its memory goes back to the system,
// but for the blocks in which some entry is still in use.
func (t *Table[T]) Free(r Ref) {
	t.free = append(t.free, r)
	t.used--
	if t.used < t.low {
		t.trim()
	}
}

func (t *Table[T]) large() bool { return (len(t.blocks)-len(t.vacant))*t.blockBytes() > idleBytes }

// trim gives back the blocks in which every entry is free.
func (t *Table[T]) trim() {
	if t.used == 0 {
		t.Release()
		return
	}
	for (t.last+1)%blockEntries != 0 { // the rest of the newest block is free too
		t.last++
		t.free = append(t.free, t.last)
	}
	freeIn := make([]uint16, len(t.blocks))
	for _, r := range t.free {
		freeIn[r/blockEntries]++
	}
	for i, n := range freeIn {
		if n == blockEntries {
			unmap(t.mapped[i])
			t.blocks[i], t.mapped[i] = nil, nil
			t.vacant = append(t.vacant, i)
		}
	}
	t.free = slices.Clone(slices.DeleteFunc(t.free, func(r Ref) bool { return t.blocks[r/blockEntries] == nil }))
	t.low = 0
	if t.large() {
		t.low = t.used/trimFactor + 1
	}
}

// Release frees every entry and all the memory. The table is then empty.
func (t *Table[T]) Release() {
	for _, mem := range t.mapped {
		unmap(mem)
	}
	*t = Table[T]{}
}

func unmap(mem []byte) {
	if mem != nil {
		_ = unix.Munmap(mem) // it fails only for a range that is not mapped
	}
}
