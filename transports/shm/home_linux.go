package shm

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/transports/shm/internal/heap"
	"github.com/railyard-mpi/railyard/transports/shm/internal/memfd"
	"github.com/railyard-mpi/railyard/transports/shm/internal/segment"
)

// A home is the memory that a rank shows to its peers. Its fields never change.
type home struct {
	file    *memfd.File
	segment segment.Segment
	slots   int
	heap    *heap.Heap
	noCMA   error // why no peer may be reached by CMA, or reach this rank
}

func newHome(ranks int, noCMA error) (*home, error) {
	h := &home{slots: segment.Slots(ranks), noCMA: noCMA}
	var err error
	if h.file, err = memfd.Create("railyard-segment", int64(segment.Size(h.slots))); err != nil {
		return nil, fmt.Errorf("making the segment: %w", err)
	}
	if h.segment, err = h.file.Map(0, h.file.Size()); err != nil {
		return nil, errors.Join(fmt.Errorf("mapping the segment: %w", err), h.file.Close())
	}
	if h.heap, err = heap.New(); err != nil {
		return nil, errors.Join(fmt.Errorf("making the heap: %w", err), memfd.Unmap(h.segment), h.file.Close())
	}
	return h, nil
}

// close leaves the contents of kept to the peers that have mapped it.
func (h *home) close(kept ...[]byte) error {
	return errors.Join(h.heap.Close(kept...), memfd.Unmap(h.segment), h.file.Close())
}
