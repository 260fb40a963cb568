package rma

import (
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

const (
	// leastAlignment is that of all memory from package mpi.
	leastAlignment = 64
	// maxAlignment is the greatest that a program can ask for.
	maxAlignment = 1 << 30
	// maxAllocation is half of package mpi's limit, which leaves room to align.
	maxAllocation = 1 << 39
)

// An allocation is memory that ranks on one node can map. If it is from Go's heap, where no
// transport has such memory, the runtime keeps it alive, and Go never moves it.
type allocation struct{ bytes, whole []byte }

// allocate returns memory that has an address of its own even if it is empty. An alignment that is
// not a power of two is ignored, as any bad hint is.
func allocate(rt *mpi.Runtime, size, alignment int) (allocation, error) {
	if size > maxAllocation {
		return allocation{}, fault.New(abi.ERR_NO_MEM, "%d bytes are asked for, and the limit is %d", size, maxAllocation)
	}
	if alignment < leastAlignment || alignment > maxAlignment || alignment&(alignment-1) != 0 {
		alignment = leastAlignment
	}
	whole, err := mpi.Alloc[byte](rt.Self(), roundUp(max(size, 1), leastAlignment)+alignment-leastAlignment)
	if err != nil {
		return allocation{}, fault.New(abi.ERR_NO_MEM, "%v", err)
	}
	start := int(abi.AddrOf(whole))
	return allocation{whole[roundUp(start, alignment)-start:][:size], whole}, nil
}

func (a allocation) free(rt *mpi.Runtime) error { return mpi.Free(rt.Self(), a.whole) }

func roundUp(n, to int) int { return (n + to - 1) / to * to }

// A Heap is the memory of MPI_Alloc_mem. The zero Heap is empty, and many threads may use one.
type Heap struct {
	mu   sync.Mutex
	live map[abi.Addr]allocation
}

// Alloc returns the address of new memory.
func (h *Heap) Alloc(rt *mpi.Runtime, size, alignment int) (abi.Addr, error) {
	if size < 0 {
		return 0, fault.New(abi.ERR_ARG, "the size %d is negative", size)
	}
	a, err := allocate(rt, size, alignment)
	if err != nil {
		return 0, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.live == nil {
		h.live = make(map[abi.Addr]allocation)
	}
	h.live[abi.AddrOf(a.bytes)] = a
	return abi.AddrOf(a.bytes), nil
}

// Free takes back what Alloc has returned. Like C's free, it does nothing for NULL.
func (h *Heap) Free(rt *mpi.Runtime, base abi.Addr) error {
	h.mu.Lock()
	a, ok := h.live[base]
	delete(h.live, base)
	h.mu.Unlock()
	if !ok && base != 0 {
		return fault.New(abi.ERR_BASE, "the address %#x is not one that MPI_Alloc_mem has returned, or has been freed already", uintptr(base))
	}
	return a.free(rt)
}
