package stream

import (
	"math/bits"
	"sync"
)

const (
	// A buffer's capacity is a power of two, from 1<<minClass, plus slack: room
	// for the prefix and the header beside a payload of a round size.
	minClass = 9
	slack    = 128
	// shelfLimit bounds the bytes that lie unused on a module's shelf.
	shelfLimit = 8 << 20
)

// A shelf holds a module's spare buffers. Connections take one only while they
// have bytes to keep, so that an idle one costs little and a busy one allocates
// nothing. It is safe for concurrent use.
type shelf struct {
	mu    sync.Mutex
	spare [bits.UintSize][][]byte // by class
	bytes int
}

func classOf(size int) int { return bits.Len(uint(max(size-slack, 1<<minClass) - 1)) }

// get returns an empty buffer with room for size bytes.
func (s *shelf) get(size int) []byte {
	class := classOf(size)
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.spare[class]) - 1
	if last < 0 {
		return make([]byte, 0, 1<<class+slack)
	}
	b := s.spare[class][last]
	s.spare[class][last] = nil
	s.spare[class] = s.spare[class][:last]
	s.bytes -= cap(b)
	return b
}

// put takes back nil, or a buffer that get returned.
func (s *shelf) put(b []byte) {
	if b == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bytes+cap(b) <= shelfLimit {
		class := classOf(cap(b))
		s.spare[class] = append(s.spare[class], b[:0])
		s.bytes += cap(b)
	}
}

// grow returns the bytes of b, which it may take back, with room for n more.
func (s *shelf) grow(b []byte, n int) []byte {
	if cap(b)-len(b) >= n {
		return b
	}
	return s.move(b, len(b)+n)
}

func (s *shelf) move(b []byte, size int) []byte {
	defer s.put(b)
	return append(s.get(size), b...)
}
