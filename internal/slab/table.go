// Package slab keeps queued messages where the garbage collector neither scans
// them nor counts them towards its next cycle.
//
// Its one use of unsafe views an anonymous mapping as an array of T. That is
// safe because T holds no pointers, and because a block is unmapped only when
// none of its entries is in use.
package slab

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Ref names an entry of a Table. The zero Ref names none.
type Ref uint32

const (
	blockEntries = 512
	// heapBlocks come from the Go heap, so that a quiet rank maps nothing.
	heapBlocks = 1
	// idleBytes is the most that an empty table holds on to.
	idleBytes = 8 << 20
)

// A Table allocates values of T, which must hold no pointers. Entries never
// move. The zero Table is empty, and must be released after use.
type Table[T any] struct {
	blocks []*[blockEntries]T
	mapped [][]byte
	free   []Ref
	last   Ref // the highest entry handed out so far
	used   int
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
	t.last++
	if int(t.last/blockEntries) == len(t.blocks) {
		t.blocks = append(t.blocks, t.newBlock())
	}
	return t.last
}

func (t *Table[T]) blockBytes() int { return blockEntries * int(unsafe.Sizeof(*new(T))) }

func (t *Table[T]) newBlock() *[blockEntries]T {
	if len(t.blocks) >= heapBlocks {
		mem, err := unix.Mmap(-1, 0, t.blockBytes(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err == nil {
			t.mapped = append(t.mapped, mem)
			return (*[blockEntries]T)(unsafe.Pointer(&mem[0]))
		}
	}
	return new([blockEntries]T)
}

// Free gives an entry back. When a flood has drained, its memory goes back to
// the system.
func (t *Table[T]) Free(r Ref) {
	t.free = append(t.free, r)
	if t.used--; t.used == 0 && t.large() {
		t.Release()
	}
}

func (t *Table[T]) large() bool { return len(t.blocks)*t.blockBytes() > idleBytes }

// Release frees every entry and all the memory. The table is then empty.
func (t *Table[T]) Release() {
	for _, mem := range t.mapped {
		_ = unix.Munmap(mem) // it fails only for a range that is not mapped
	}
	*t = Table[T]{}
}
