package value

import (
	"errors"
	"io"

	"github.com/railyard-mpi/railyard/internal/memory"
)

var errShort = errors.New("the data ends in the middle of a value")

// A ReadError says that an encoding could not be read, rather than that it is wrong.
type ReadError struct{ Err error }

func (e *ReadError) Error() string { return e.Err.Error() }
func (e *ReadError) Unwrap() error { return e.Err }

// windowSize is how much of a source is read at a time, unless more is needed in one piece.
const windowSize = 64 << 10

// An input is an encoding that is being read: all of it in memory, or a source of which it
// holds a window. After a failure to read, the data seems to end, and err says why.
type input struct {
	source io.ReaderAt // nil if the window is everything
	size   int
	window []byte
	start  int // the offset of the window
	next   int // from the start of the window, and after a skip perhaps beyond its end
	err    error
}

// A span is a range of an input.
type span struct{ offset, size int }

func inputOf(data []byte) input { return input{size: len(data), window: data} }

func (in *input) left() int { return in.size - in.start - in.next }

// peek returns the next n bytes or more, or fewer if there are no more. They are valid
// until the next call.
func (in *input) peek(n int) []byte {
	if n > len(in.window)-in.next {
		in.slide(n)
	}
	return in.window[in.next:]
}

// slide moves the window so that it has the next n bytes, if they exist.
func (in *input) slide(n int) {
	if in.source == nil {
		return
	}
	kept, room := in.window[min(in.next, len(in.window)):], in.window
	in.start += in.next
	in.next = 0
	in.window = kept
	if len(kept) == in.left() || in.err != nil {
		return
	}
	n = min(max(n, windowSize), in.left())
	if n > cap(room) {
		larger, err := memory.Make[byte](n)
		if err != nil {
			in.err = err
			return
		}
		room = larger
	}
	in.window = room[:copy(room[:n], kept)]
	if in.readSource(room[len(kept):n], in.start+len(kept)) == nil {
		in.window = room[:n]
	}
}

func (in *input) readSource(p []byte, offset int) error {
	if in.err != nil {
		return in.err
	}
	if n, err := in.source.ReadAt(p, int64(offset)); n < len(p) {
		in.err = &ReadError{err}
	}
	return in.err
}

// take consumes n bytes, which are valid until the next call.
func (in *input) take(n int) ([]byte, error) {
	if n < 0 || n > in.left() {
		return nil, errShort
	}
	rest := in.peek(n)
	if len(rest) < n {
		return nil, in.err
	}
	in.next += n
	return rest[:n], nil
}

// skip passes over n bytes, and returns where they are.
func (in *input) skip(n int) (span, error) {
	if n < 0 || n > in.left() {
		return span{}, errShort
	}
	s := span{in.start + in.next, n}
	in.next += n
	return s, nil
}

// atHand returns as much of the start of a span as the window has.
func (in *input) atHand(s span) []byte {
	at := s.offset - in.start
	if at < 0 || at > len(in.window) {
		return nil
	}
	return in.window[at:min(at+s.size, len(in.window))]
}

// readAt fills p with bytes that have been skipped. What the window lacks goes straight
// from the source into p.
func (in *input) readAt(p []byte, offset int) error {
	if n := copy(p, in.atHand(span{offset, len(p)})); n < len(p) {
		return in.readSource(p[n:], offset+n)
	}
	return nil
}

// Read, ReadByte and UnreadByte serve the msgpack library, which with them never reads ahead.
func (in *input) Read(p []byte) (int, error) {
	data, err := in.take(len(p))
	return copy(p, data), err
}

func (in *input) ReadByte() (byte, error) {
	rest := in.peek(1)
	if len(rest) == 0 {
		return 0, errShort
	}
	in.next++
	return rest[0], nil
}

func (in *input) UnreadByte() error {
	in.next--
	return nil
}
