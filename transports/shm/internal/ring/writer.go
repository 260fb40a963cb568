package ring

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/railyard-mpi/railyard/internal/bulk"
)

// usualHeader is the length of header that is copied without a call.
const usualHeader = 40

// A Writer is the writing end of a ring. Its calls must not overlap.
type Writer struct {
	view
	pos   uint64 // where the next record goes
	limit uint64 // the first position not known to be free
	// dirty is true for each cell whose first word is not the last lap's control word, and
	// so could be mistaken for a new record.
	dirty   []bool
	fence   fence
	corrupt bool
	convoy  convoy
	// Copier is for all that is copied to this reader.
	Copier bulk.Copier
}

// NewWriter returns the writer of the zeroed ring in mem.
func NewWriter(mem []byte) Writer {
	v := newView(mem)
	return Writer{view: v, limit: v.mask + 1, dirty: make([]bool, v.mask+1)}
}

// MaxPayload returns the longest payload that fits in a record with any header.
func (w *Writer) MaxPayload() int {
	return min((int(w.batch())-int(span(MaxHeader, 0)))*cellSize, math.MaxUint16)
}

// Write appends a record whose payload is at most MaxPayload, if there is room. The
// reader sees it without any further call, as it does all earlier ones.
func (w *Writer) Write(kind Kind, header, payload []byte) bool {
	pos := w.pos
	// The usual record takes no call, and so leaves everything in registers.
	if len(header) != usualHeader || len(payload) != wordSize || pos == w.limit || w.convoy.end != 0 || w.dirty[(pos+1)&w.mask] {
		return w.writeShort(kind, header, payload)
	}
	w.pos = pos + 1
	cell := w.cell(pos)
	putHeader(cell, header)
	native.PutUint64(cell[wordSize+usualHeader:], native.Uint64(payload))
	publish(wordOf(cell), control(pos, kind, usualHeader, wordSize))
	return true
}

var native = binary.NativeEndian

// putHeader copies a usual header by words, as it was written: wider loads would stall
// on those stores.
func putHeader(cell *[cellSize]byte, header []byte) {
	to, from := (*[1 + usualHeader/wordSize]uint64)(unsafe.Pointer(cell)), (*[usualHeader]byte)(header)
	to[1] = native.Uint64(from[0:])
	to[2] = native.Uint64(from[8:])
	to[3] = native.Uint64(from[16:])
	to[4] = native.Uint64(from[24:])
	to[5] = native.Uint64(from[32:])
}

// writeShort is Write for any record, and is quick for a short one whose header is whole words.
func (w *Writer) writeShort(kind Kind, header, payload []byte) bool {
	pos, at := w.pos, wordSize+len(header)
	end := pos + uint64(at+len(payload)+cellSize-1)/cellSize
	if len(payload) >= alignedPayload || len(header)%wordSize != 0 || at > cellSize || w.convoy.end != 0 || end > min(w.limit, pos|w.mask+1) {
		return w.writeCells(kind, header, payload)
	}
	w.pos = end
	word := control(pos, kind, len(header), len(payload))
	w.clean(end)
	// As in writeCells, the first cache line is written last.
	if first := cellSize - at; len(payload) > first {
		for p := pos + 1; p < end; p++ {
			w.dirty[p&w.mask] = true
		}
		copy(w.cells[(pos&w.mask+1)*cellSize:], payload[first:])
		payload = payload[:first]
	}
	cell := w.cell(pos)
	if len(header) == usualHeader {
		putHeader(cell, header)
	} else {
		putWords(cell[wordSize:], header)
	}
	if len(payload)%wordSize == 0 {
		putWords(cell[at:], payload)
	} else {
		copy(cell[at:], payload)
	}
	publish(wordOf(cell), word)
	return true
}

// putWords copies a few whole words, with no call.
func putWords(dst, src []byte) {
	for i := 0; i < len(src); i += wordSize {
		native.PutUint64(dst[i:], native.Uint64(src[i:]))
	}
}

// writeCells is Write for a record of any length and a ring that may be full.
func (w *Writer) writeCells(kind Kind, header, payload []byte) bool {
	w.dispatch()
	if !w.Fits(len(header), len(payload)) {
		return false
	}
	n := span(len(header), len(payload))
	if pad := w.padding(n); pad != 0 {
		w.markDirty(pad)
		publish(w.word(w.pos), control(w.pos, padding, 0, 0))
		w.pos += pad
	}
	pos := w.pos
	w.markDirty(n)
	w.pos += n
	w.clean(w.pos)

	// The first cache line is written last. The reader is polling it, and would otherwise
	// take it back before the record is complete.
	record, at := w.cells[(pos&w.mask)*cellSize:], payloadAt(len(header), len(payload))
	first := min(max(cellSize-at, 0), len(payload))
	w.Copier.Copy(record[at+first:], payload[first:])
	copy(record[wordSize:], header)
	copy(record[at:], payload[:first])
	publish(w.word(pos), control(pos, kind, len(header), len(payload)))
	return true
}

// padding returns the cells to skip so that the next n do not wrap.
func (w *Writer) padding(n uint64) uint64 {
	if left := w.mask + 1 - w.pos&w.mask; left < n {
		return left
	}
	return 0
}

// markDirty notes that the next n cells, but for the first, will hold something other than
// a control word.
func (w *Writer) markDirty(n uint64) {
	for rest := w.dirty[w.pos&w.mask:][1:n]; len(rest) > 0; {
		rest = rest[copy(rest, allDirty):]
	}
}

var allDirty = slices.Repeat([]bool{true}, 256)

// clean makes the cell at pos safe to poll. If the ring is full up to there,
// that cell starts an unread record, and so is clean already.
func (w *Writer) clean(pos uint64) {
	if dirty := &w.dirty[pos&w.mask]; *dirty {
		*dirty = false
		publish(w.word(pos), 0)
	}
}

// Fits reports whether a record with a header and a payload of these lengths can be written now.
func (w *Writer) Fits(header, payload int) bool {
	n := span(header, payload)
	n += w.padding(n)
	if w.limit-w.pos < n {
		w.Consumed()
	}
	return w.limit-w.pos >= n
}

// Position returns the position after the last record written.
func (w *Writer) Position() uint64 { return w.pos }

// Consumed returns the position up to which the reader is done with records.
func (w *Writer) Consumed() uint64 {
	known := w.limit - (w.mask + 1)
	consumed := w.progress.consumed.Load()
	if consumed-known > w.pos-known {
		w.corrupt = true
		return known
	}
	w.limit = consumed + w.mask + 1
	return consumed
}

// Corrupt reports whether the reader has published an impossible position.
func (w *Writer) Corrupt() bool { return w.corrupt }

// WantRoom asks the reader to tell when its position next moves: see
// [Reader.Release]. The caller then checks once more for room before it sleeps.
func (w *Writer) WantRoom() { w.progress.wanted.Store(1) }

// Fence shows the reader every record written so far, and orders them before the
// caller's later atomic loads, such as that of a flag which says that the reader
// has stopped polling.
func (w *Writer) Fence() {
	w.dispatch()
	w.fence.wait()
}

// Expect starts to take the next cell out of the reader's cache, for a record
// that is likely to be written in about the time that this takes.
func (w *Writer) Expect() { prefetch(w.word(w.pos), 1) }
