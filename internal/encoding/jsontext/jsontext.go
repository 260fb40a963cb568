// Package jsontext writes as JSON what encoding/json would need a whole Go value for: strings of
// any length and any bytes, and memory of a known shape. What it writes is harmless on a terminal.
package jsontext

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// Escape returns the JSON escape of a character.
func Escape(r rune) string {
	if high, low := utf16.EncodeRune(r); r > 0xffff {
		return fmt.Sprintf(`\u%04x\u%04x`, high, low)
	}
	return fmt.Sprintf(`\u%04x`, r)
}

// CopyString writes the next n bytes as a string. A byte that is not UTF-8 becomes a lone surrogate,
// as in Python's surrogateescape, so that nothing is lost.
func CopyString(w *bufio.Writer, from *bufio.Reader, n int) error {
	err := w.WriteByte('"')
	for n > 0 && err == nil {
		ahead, short := from.Peek(min(n, utf8.UTFMax))
		if short != nil {
			return short
		}
		r, size := utf8.DecodeRune(ahead)
		switch {
		case r == utf8.RuneError && size == 1:
			_, err = w.WriteString(Escape(0xdc00 + rune(ahead[0])))
		case r == '"' || r == '\\':
			_, err = w.WriteString(`\` + string(r))
		case strconv.IsPrint(r):
			_, err = w.WriteRune(r)
		default:
			_, err = w.WriteString(Escape(r))
		}
		_, _ = from.Discard(size) // it has them
		n -= size
	}
	return w.WriteByte('"') // a Writer keeps its first error
}

// Quote is CopyString for a string in memory.
func Quote(text string) string {
	var quoted strings.Builder
	w := bufio.NewWriterSize(&quoted, 64)
	_ = CopyString(w, bufio.NewReaderSize(strings.NewReader(text), 64), len(text)) // neither end can fail
	_ = w.Flush()
	return quoted.String()
}

// Float returns a number of so many bits, or the string "NaN", "+Inf" or "-Inf", which JSON lacks.
func Float(f float64, bits int) string {
	text := strconv.FormatFloat(f, 'g', -1, bits)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return `"` + text + `"`
	}
	return text
}

// CopyMemory writes the next value of a plain shape. A complex number is an array of two.
func CopyMemory(w *bufio.Writer, from io.Reader, s *layout.Shape) error {
	c := &memoryCopier{w: w, from: from}
	c.value(s)
	return c.err
}

// A memoryCopier keeps its first error, after which it does nothing.
type memoryCopier struct {
	w       *bufio.Writer
	from    io.Reader
	scratch [64]byte
	err     error
}

func (c *memoryCopier) put(text string) {
	if c.err == nil {
		_, c.err = c.w.WriteString(text)
	}
}

func (c *memoryCopier) skip(n int) {
	for ; n > 0 && c.err == nil; n -= len(c.scratch) {
		_, c.err = io.ReadFull(c.from, c.scratch[:min(n, len(c.scratch))])
	}
}

// bits reads a number of so many bytes.
func (c *memoryCopier) bits(size int) uint64 {
	clear(c.scratch[:8])
	c.skip(size)
	return binary.LittleEndian.Uint64(c.scratch[:])
}

func (c *memoryCopier) float(size int) string {
	if size == 4 {
		return Float(float64(math.Float32frombits(uint32(c.bits(4)))), 32)
	}
	return Float(math.Float64frombits(c.bits(8)), 64)
}

func (c *memoryCopier) value(s *layout.Shape) {
	switch kind := s.Kind; {
	case kind == reflect.Struct:
		c.put("{")
		end, separator := 0, ""
		for _, m := range s.Members {
			if m.Size > 0 {
				c.skip(m.Offset - end)
				c.put(separator + Quote(m.Name) + ":")
				c.value(m.Shape)
				end, separator = m.Offset+m.Size, ","
			}
		}
		c.skip(s.Size - end)
		c.put("}")
	case kind == reflect.Array:
		c.put("[")
		for i := 0; i < s.Len && s.Size > 0 && c.err == nil; i++ {
			if i > 0 {
				c.put(",")
			}
			c.value(s.Elem)
		}
		c.put("]")
	case kind == reflect.Bool:
		c.put(strconv.FormatBool(c.bits(1) != 0))
	case kind <= reflect.Int64:
		unused := 64 - 8*s.Size
		c.put(strconv.FormatInt(int64(c.bits(s.Size))<<unused>>unused, 10))
	case kind <= reflect.Uint64:
		c.put(strconv.FormatUint(c.bits(s.Size), 10))
	case kind <= reflect.Float64:
		c.put(c.float(s.Size))
	default:
		c.put("[" + c.float(s.Size/2) + "," + c.float(s.Size/2) + "]")
	}
}
