package mpi

import (
	"fmt"
	"math/bits"
	"sync"

	"github.com/railyard-mpi/railyard/internal/memory"
)

// The sizes of pooled copies are the powers of two from 1<<minStagingShift,
// which is aligned for any type, to 1<<maxStagingShift.
const minStagingShift, maxStagingShift = 6, 24

// A stagingPool recycles the copies that views, buffered sends and
// SendrecvReplace make, so that a loop of them does not drive the collector.
type stagingPool [maxStagingShift - minStagingShift + 1]sync.Pool

// A staged is memory from a stagingPool. Its contents are arbitrary.
type staged struct {
	bytes []byte
	home  *sync.Pool // nil if it is too large to keep
}

func (p *stagingPool) get(size int) (*staged, error) {
	shift := max(bits.Len(uint(max(size, 1)-1)), minStagingShift)
	if shift > maxStagingShift {
		return newStaged(size, size, nil)
	}
	home := &p[shift-minStagingShift]
	s, ok := home.Get().(*staged)
	if !ok {
		return newStaged(size, 1<<shift, home)
	}
	s.bytes = s.bytes[:size]
	return s, nil
}

func newStaged(size, capacity int, home *sync.Pool) (*staged, error) {
	bytes, err := memory.Make[byte](capacity)
	if err != nil {
		return nil, fmt.Errorf("copying the message: %w", err)
	}
	return &staged{bytes: bytes[:size], home: home}, nil
}

func (s *staged) release() {
	if s.home != nil {
		s.home.Put(s)
	}
}
