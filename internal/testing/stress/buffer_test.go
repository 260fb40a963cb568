package stress

import (
	"bytes"
	"errors"
	"math/rand/v2"
)

const (
	// maxSize is above the length of any buffer.
	maxSize = 256 << 10
	// quarantine is how many buffers an actor gives back before it uses the first again.
	quarantine = 8
	// minAlloc is the shortest buffer that may come from mpi.Alloc.
	minAlloc = 4 << 10
)

var (
	poison = bytes.Repeat([]byte{0xdb}, maxSize)
	noise  = func() []byte {
		b := make([]byte, 2*maxSize)
		_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
		return b
	}()

	errTouched = errors.New("a buffer was written after its call had returned, or beyond its message")
)

// contents returns the bytes that belong to a key.
func contents(key uint32, size int) []byte { return noise[key*2654435761%maxSize:][:size] }

func poisoned(buf []byte) bool { return bytes.Equal(buf, poison[:len(buf)]) }

// A shelf holds the buffers whose calls have returned, filled with poison. A late write
// shows in the poison, and a late read in the message that it spoils.
type shelf struct {
	buffers [][]byte // the oldest first
	touched bool
	alloc   func(size int) []byte // where long buffers come from, if not from the Go heap
}

// take returns a buffer full of poison.
func (s *shelf) take(size int) []byte {
	if len(s.buffers) > quarantine {
		buf := s.buffers[0]
		s.buffers, s.touched = s.buffers[1:], s.touched || !poisoned(buf)
		if len(buf) >= size {
			return buf[:size:size]
		}
	}
	if s.alloc == nil || size < minAlloc {
		return bytes.Clone(poison[:size])
	}
	buf := s.alloc(size)
	copy(buf, poison)
	return buf
}

func (s *shelf) put(buf []byte) {
	copy(buf, poison)
	s.buffers = append(s.buffers, buf)
}

func (s *shelf) check() error {
	for _, buf := range s.buffers {
		s.touched = s.touched || !poisoned(buf)
	}
	if s.touched {
		return errTouched
	}
	return nil
}
