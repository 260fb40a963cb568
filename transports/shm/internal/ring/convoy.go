package ring

import (
	"sync/atomic"
	"unsafe"
)

const (
	// convoyCells is the most cells in a convoy.
	convoyCells = 16
	// maxFollowers is the most that a control word can tell of.
	maxFollowers = convoyCells - 1
)

// A convoy is a batch of records that the writer holds back in memory of its own. Each cell of the
// ring must be taken from the reader's cache before it is written, and a writer that did so for one
// record after another would wait for each. For a convoy it waits once, and so does the reader.
//
// Invariant: the records fill the positions from pos to the writer's, and those up to end are
// free and in one lap. There is no convoy if end is 0.
type convoy struct {
	pos, end uint64
	cells    [convoyCells][cellSize]byte
}

// Hold is Write for a record that the reader need not see until Fence. It joins a convoy, if it
// is short enough.
func (w *Writer) Hold(kind Kind, header, payload []byte) bool {
	c, pos := &w.convoy, w.pos
	// As in Write.
	if len(header) != usualHeader || len(payload) != wordSize || pos >= c.end {
		return w.holdCells(kind, header, payload)
	}
	w.pos = pos + 1
	w.dirty[pos&w.mask] = false
	cell := &c.cells[(pos-c.pos)%convoyCells]
	putHeader(cell, header)
	native.PutUint64(cell[wordSize+usualHeader:], native.Uint64(payload))
	*wordOf(cell) = control(pos, kind, usualHeader, wordSize)
	return true
}

// holdCells is Hold for any record, and for a convoy that is full or has yet to begin.
func (w *Writer) holdCells(kind Kind, header, payload []byte) bool {
	c, n := &w.convoy, span(len(header), len(payload))
	if w.pos+n > c.end {
		if n > convoyCells/2 || w.padding(n) != 0 || !w.Fits(len(header), len(payload)) {
			return w.Write(kind, header, payload)
		}
		w.dispatch()
		c.pos, c.end = w.pos, min(w.pos+convoyCells, w.limit, w.pos|w.mask+1)
	}
	first := &c.cells[w.pos-c.pos]
	record := c.bytes()[(w.pos-c.pos)*cellSize:]
	if len(header) == usualHeader {
		putHeader(first, header)
	} else {
		copy(record[wordSize:], header)
	}
	copy(record[payloadAt(len(header), len(payload)):], payload)
	*wordOf(first) = control(w.pos, kind, len(header), len(payload))
	w.dirty[w.pos&w.mask] = false
	w.markDirty(n)
	w.pos += n
	return true
}

func (c *convoy) bytes() []byte { return (*[convoyCells * cellSize]byte)(unsafe.Pointer(&c.cells))[:] }

// dispatch shows the reader the convoy, if there is one.
func (w *Writer) dispatch() {
	if w.convoy.end != 0 {
		w.dispatchConvoy()
	}
}

func (w *Writer) dispatchConvoy() {
	c := &w.convoy
	n, first := w.pos-c.pos, w.cell(c.pos)
	c.end = 0
	w.clean(w.pos)
	copy(w.cells[(c.pos&w.mask+1)*cellSize:], c.bytes()[cellSize:n*cellSize])
	*(*[cellSize - wordSize]byte)(first[wordSize:]) = [cellSize - wordSize]byte(c.cells[0][wordSize:])
	publish(wordOf(first), *wordOf(&c.cells[0])|(n-1)<<followersShift)
}

// fetch asks at once for the rest of the convoy that is next, and for the line after it,
// which overlaps their transfers. It goes backwards, or else the processor would read on
// by itself, into the lines that the writer is filling.
func (r *Reader) fetch(followers uint64) {
	for i := followers + 1; i > 0; i-- {
		atomic.LoadUint64(r.word(r.pos + i))
	}
}
