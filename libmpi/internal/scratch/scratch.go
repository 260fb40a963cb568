// Package scratch lends temporary memory whose size the program chooses. It gives
// MPI_ERR_NO_MEM where make would end the process, and recycles what it is given back, so
// that a loop of calls does not drive the collector.
package scratch

import (
	"math/bits"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

const (
	// The pooled sizes are the powers of two from 1<<minShift to 1<<maxShift. More than
	// that is mapped, and goes back to the system as soon as it is released.
	minShift, maxShift = 6, 26
	// Before the heap is asked for largeSize or more, the system is asked for that and a
	// margin, since the heap grows in steps of 64 MiB and may need another to align one.
	largeSize, heapMargin = 64 << 10, 128 << 20
)

var pools [maxShift - minShift + 1]sync.Pool

// A Space is memory on loan.
type Space struct {
	// Bytes has the size that was asked for, and arbitrary contents at first. It is aligned
	// for any type, and valid until Release.
	Bytes []byte

	whole []byte
	pool  *sync.Pool // nil if whole is a mapping
}

// Get returns size bytes, which must be released.
func Get(size int) (*Space, error) {
	if size < 0 {
		return nil, fault.New(abi.ERR_NO_MEM, "the size of a temporary copy does not fit in 64 bits")
	}
	class := bits.Len(uint(max(size, 1)-1) >> minShift)
	if class >= len(pools) {
		return mapped(size)
	}
	s, ok := pools[class].Get().(*Space)
	if !ok {
		capacity := 1 << (minShift + class)
		if capacity >= largeSize && !systemHas(capacity+heapMargin) {
			return mapped(size)
		}
		s = &Space{whole: make([]byte, capacity), pool: &pools[class]}
	}
	s.Bytes = s.whole[:size]
	return s, nil
}

// Release gives the memory back. It does nothing if s is nil.
func (s *Space) Release() {
	switch {
	case s == nil:
	case s.pool != nil:
		s.pool.Put(s)
	default:
		_ = unix.Munmap(s.whole) // It fails only for a range that is not mapped.
		*s = Space{}
	}
}

func mapped(size int) (*Space, error) {
	whole, err := mmap(size)
	if err != nil {
		return nil, fault.New(abi.ERR_NO_MEM, "there is no memory for a temporary copy of %d bytes (%v): see ulimit -v and the machine's free memory", size, err)
	}
	_ = unix.Madvise(whole, unix.MADV_HUGEPAGE) // It is only advice, which makes the first use faster.
	return &Space{Bytes: whole, whole: whole}, nil
}

func systemHas(size int) bool {
	trial, err := mmap(size)
	return err == nil && unix.Munmap(trial) == nil
}

func mmap(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}
