package value

import (
	"math/bits"
	"sync"

	"github.com/railyard-mpi/railyard/internal/memory"
)

// A Buffer holds an encoding in memory that is recycled, so that a loop of messages does
// not drive the collector.
type Buffer struct{ Bytes []byte }

// The classes of buffers. Class c has those of more than 1<<(c-1) bytes, and up to 1<<c.
const (
	leastClass = 8
	// Up to this class a buffer has the most that its class allows. A larger one has only
	// what was asked for, since a decoded slice may keep it.
	lastRoundedClass = 16
	lastPooledClass  = 26
)

var buffers [lastPooledClass + 1]sync.Pool

func classOf(size int) int { return bits.Len(uint(max(size, 1<<leastClass) - 1)) }

// NewBuffer returns a buffer of so many bytes, whose contents are arbitrary.
func NewBuffer(size int) (*Buffer, error) {
	class, capacity := classOf(size), size
	if class <= lastPooledClass {
		if b, ok := buffers[class].Get().(*Buffer); ok && size <= cap(b.Bytes) {
			b.Bytes = b.Bytes[:size]
			return b, nil
		}
	}
	if class <= lastRoundedClass {
		capacity = 1 << class
	}
	room, err := memory.Make[byte](capacity)
	if err != nil {
		return nil, err
	}
	return &Buffer{room[:size]}, nil
}

// Release gives up a buffer, which may be nil. Nothing may refer to its bytes any longer.
func (b *Buffer) Release() {
	if b == nil {
		return
	}
	if class := classOf(cap(b.Bytes)); class <= lastPooledClass {
		buffers[class].Put(b)
	}
}
