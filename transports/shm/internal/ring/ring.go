// Package ring is a queue of records, from one writer to one reader, in a byte
// slice that two processes may share. Neither side trusts what the other wrote.
//
// The slice holds the reader's position and then a power of two of 64-byte
// cells. A record fills whole cells: a control word, a header, a payload. The
// writer stores the word last and the reader polls it, so a record of one cell
// crosses in one transfer of a cache line.
//
// The word of the cell that the reader polls is always zero, the control word
// of the last lap, or that of a new record. The writer keeps that true by
// clearing it beforehand if the last lap left anything else there.
//
// The package uses unsafe only to view aligned words of the slice. That is safe because
// the slice holds no pointers, and every offset is masked to its length.
package ring

import (
	"sync/atomic"
	"unsafe"
)

const (
	// Overhead is the part of a ring's bytes that is not cells.
	Overhead = 128
	// MaxHeader is the longest header of a record. No header is empty.
	MaxHeader = 64

	cellSize = 64
	wordSize = 8
)

// A Kind tells records apart. Its values from 1 to MaxKind are the user's.
type Kind uint8

// The kinds that the ring keeps for itself.
const (
	None    Kind = 0   // there is no record yet
	MaxKind Kind = 0xd // the last of the user's kinds
	padding Kind = 0xe // the rest of this lap is unused
	Corrupt Kind = 0xf // the writer broke the format
)

// progress is the line through which the reader gives cells back.
type progress struct {
	consumed atomic.Uint64 // the reader's position, in cells
	wanted   atomic.Uint32 // the writer sleeps until consumed moves
}

// view is what both ends know of a ring.
type view struct {
	cells    []byte
	mask     uint64 // the number of cells, less one
	progress *progress
}

// newView views mem, which is aligned to 8 and holds Overhead bytes and then a
// power of two of at least 8 cells.
func newView(mem []byte) view {
	cells := mem[Overhead:]
	return view{cells, uint64(len(cells)/cellSize - 1), (*progress)(unsafe.Pointer(&mem[0]))}
}

// cell returns the cell at a position.
func (v *view) cell(pos uint64) *[cellSize]byte {
	return (*[cellSize]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(v.cells)), (pos&v.mask)*cellSize))
}

// word returns the control word of the cell at a position.
func (v *view) word(pos uint64) *uint64 { return wordOf(v.cell(pos)) }

func wordOf(cell *[cellSize]byte) *uint64 { return (*uint64)(unsafe.Pointer(cell)) }

// Cells returns the number of cells, and so the most records that can wait.
func (v *view) Cells() int { return int(v.mask + 1) }

// batch is both the longest record and how far the reader runs ahead of the
// position that it has published. A record and its padding take under half of
// the ring, so a writer whose reader has caught up always has room.
func (v *view) batch() uint64 { return (v.mask + 1) / 4 }

// stamp is the low half of the control word at a position. It is never zero.
func stamp(pos uint64) uint32 { return uint32(pos)<<1 | 1 }

// followersShift places, in the control word that starts a convoy, the number of
// further cells that are ready. It is only a hint.
const followersShift = 36

// control packs a control word.
func control(pos uint64, kind Kind, header, payload int) uint64 {
	return uint64(stamp(pos)) | uint64(kind)<<32 | uint64(header)<<40 | uint64(payload)<<48
}

// alignedPayload is the length from which a payload starts at a cell, which makes both of its
// copies faster. A shorter one follows its header, and so may take a cell fewer.
const alignedPayload = 512

// payloadAt returns where a payload starts, from the start of its record.
func payloadAt(header, payload int) int {
	if payload >= alignedPayload {
		return (wordSize + header + cellSize - 1) &^ (cellSize - 1)
	}
	return wordSize + header
}

// span returns the cells of a record with a header and a payload of these lengths.
func span(header, payload int) uint64 {
	return uint64(payloadAt(header, payload)+payload+cellSize-1) / cellSize
}
