// Package segment turns a rank's files into the segments of its part, and back. A
// segment is raw, is compressed, or says that its bytes are those of the checkpoint before.
package segment

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/blob"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// Digests tell which pieces of a rank's files are as they were. A piece is a block of a
// file, or less where the file ends or its writing was interrupted by another's.
type Digests map[place]digest

type place struct {
	file   string
	offset int64
}

type digest struct {
	size int
	hash xxh3.Uint128
}

// Options say what a Writer does besides copying. The zero value does nothing more.
type Options struct {
	Compressor *Compressor
	// Digest has the digests taken, and compared with Before.
	Digest bool
	Before Digests
	// Refer leaves out the pieces that are as Before says.
	Refer bool
}

// A Tally is what a Writer has found, if it took digests.
type Tally struct {
	// Size counts the bytes of all files, and Changed those that differ from Before.
	Size, Changed int64
	// Refers says that some bytes were left out.
	Refers bool
}

// Add counts in the tally of another rank.
func (t *Tally) Add(o Tally) {
	*t = Tally{t.Size + o.Size, t.Changed + o.Changed, t.Refers || o.Refers}
}

// A Writer lays files into a part. Their bytes may come in any order, each once. Its
// errors stay with the part.
type Writer struct {
	Tally   Tally
	Digests Digests

	Options
	part      *blob.Writer
	blockSize int64
	placed    []placed

	// The piece that is being gathered, if bytes has any.
	pending struct {
		place
		bytes []byte
	}
}

type placed struct {
	place
	format.Segment
}

// NewWriter returns a Writer for a part that is empty.
func NewWriter(part *blob.Writer, blockSize int64, o Options) *Writer {
	w := &Writer{Options: o, part: part, blockSize: blockSize}
	if o.Digest {
		w.Digests = make(Digests, len(o.Before))
	}
	return w
}

func (w *Writer) plain() bool { return !w.Digest && w.Compressor == nil }

// Write adds the bytes at an offset of a file. It must not follow Lend.
func (w *Writer) Write(file string, offset int64, p []byte) {
	if w.plain() {
		w.store(place{file, offset}, format.Raw, p, len(p))
		return
	}
	pending := &w.pending
	for len(p) > 0 && w.part.Err() == nil {
		if pending.file != file || pending.offset+int64(len(pending.bytes)) != offset {
			w.Flush()
		}
		room := w.blockSize - offset%w.blockSize
		n := min(int64(len(p)), room)
		switch {
		case n == w.blockSize:
			w.add(place{file, offset}, p[:n])
		case len(pending.bytes) == 0:
			pending.place = place{file, offset}
			fallthrough
		default:
			pending.bytes = append(pending.bytes, p[:n]...)
		}
		if n == room {
			w.Flush()
		}
		p, offset = p[n:], offset+n
	}
}

// Lend is Write for bytes that stay as they are until the part is finished. If they are to be
// stored as they are, the part writes them later, in one pass with their parity.
func (w *Writer) Lend(file string, offset int64, p []byte) {
	if !w.plain() {
		w.Write(file, offset, p)
		return
	}
	w.note(place{file, offset}, format.Segment{Codec: format.Raw, Offset: w.part.Size(), Stored: int64(len(p)), Size: int64(len(p))})
	w.part.Defer(p)
}

// Flush writes the piece that is being gathered. It must follow the last Write or Lend.
func (w *Writer) Flush() {
	if p := &w.pending; len(p.bytes) > 0 {
		w.add(p.place, p.bytes)
		p.bytes = p.bytes[:0]
	}
}

func (w *Writer) add(at place, piece []byte) {
	if w.Digest && w.unchanged(at, piece) && w.Refer {
		w.Tally.Refers = true
		w.note(at, format.Segment{Codec: format.Base, Size: int64(len(piece))})
		return
	}
	codec, stored := w.Compressor.compress(piece)
	w.store(at, codec, stored, len(piece))
}

// unchanged takes a piece's digest, and reports whether it is the one from before.
func (w *Writer) unchanged(at place, piece []byte) bool {
	d := digest{len(piece), xxh3.Hash128(piece)}
	w.Digests[at] = d
	w.Tally.Size += int64(len(piece))
	same := w.Before[at] == d
	if !same && w.Before != nil {
		w.Tally.Changed += int64(len(piece))
	}
	return same
}

func (w *Writer) store(at place, codec string, stored []byte, size int) {
	w.note(at, format.Segment{Codec: codec, Offset: w.part.Size(), Stored: int64(len(stored)), Size: int64(size)})
	_, _ = w.part.Write(stored) // its error stays
}

func (w *Writer) note(at place, s format.Segment) {
	if last := len(w.placed) - 1; last >= 0 {
		p := &w.placed[last]
		if p.file == at.file && p.offset+p.Size == at.offset && p.Absorb(s) {
			return
		}
	}
	if s.Size > 0 {
		w.placed = append(w.placed, placed{at, s})
	}
}

// Describe gives the files of an index their segments.
func (w *Writer) Describe(index *format.Index) {
	slices.SortFunc(w.placed, func(a, b placed) int { return cmp.Compare(a.offset, b.offset) })
	segments := make(map[string][]format.Segment, len(index.Files))
	for _, p := range w.placed {
		segments[p.file] = append(segments[p.file], p.Segment)
	}
	for i := range index.Files {
		index.Files[i].Segments = segments[index.Files[i].Name]
	}
}
