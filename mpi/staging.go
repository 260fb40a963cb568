package mpi

import (
	"math/bits"
	"sync"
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

func (p *stagingPool) get(size int) *staged {
	shift := max(bits.Len(uint(max(size, 1)-1)), minStagingShift)
	if shift > maxStagingShift {
		return &staged{bytes: make([]byte, size)}
	}
	home := &p[shift-minStagingShift]
	s, ok := home.Get().(*staged)
	if !ok {
		s = &staged{bytes: make([]byte, 1<<shift), home: home}
	}
	s.bytes = s.bytes[:size]
	return s
}

func (s *staged) release() {
	if s.home != nil {
		s.home.Put(s)
	}
}
