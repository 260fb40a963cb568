package wrap

import (
	"fmt"
	"io"
	"slices"
	"sync"
)

// A Buffer takes the payload that a hook makes. It refuses to grow beyond the longest payload
// that may be passed on, so a frame that expands without end costs no more memory than that.
type Buffer struct {
	bytes      []byte
	limit      int
	overflowed bool
}

var buffers sync.Pool

func newBuffer() *Buffer {
	if b, ok := buffers.Get().(*Buffer); ok {
		return b
	}
	return new(Buffer)
}

func (b *Buffer) free() { buffers.Put(b) }

func (b *Buffer) reset(limit int) { *b = Buffer{bytes: b.bytes[:0], limit: limit} }

func tooLong(limit int) error { return fmt.Errorf("the payload is longer than %d bytes", limit) }

// Len returns how many bytes have been written.
func (b *Buffer) Len() int { return len(b.bytes) }

// Write appends p. It fails, and appends nothing, if the payload would be too long.
func (b *Buffer) Write(p []byte) (int, error) {
	if len(p) > b.limit-len(b.bytes) {
		b.overflowed = true
		return 0, tooLong(b.limit)
	}
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}

// ReadFrom appends all that r gives. It fails as soon as the payload is too long.
func (b *Buffer) ReadFrom(r io.Reader) (int64, error) {
	const leastRead = 4096
	start := len(b.bytes)
	for {
		// There is room for one byte beyond the limit, which tells whether r has more.
		b.bytes = slices.Grow(b.bytes, min(leastRead, b.limit+1-len(b.bytes)))
		n, err := r.Read(b.bytes[len(b.bytes):min(cap(b.bytes), b.limit+1)])
		b.bytes = b.bytes[:len(b.bytes)+n]
		if len(b.bytes) > b.limit {
			b.bytes, b.overflowed = b.bytes[:b.limit], true
			err = tooLong(b.limit)
		}
		if err == io.EOF { //nolint:errorlint // a reader never wraps its end, and a wrapped one is a failure
			return int64(len(b.bytes) - start), nil
		}
		if err != nil {
			return int64(len(b.bytes) - start), err
		}
	}
}
