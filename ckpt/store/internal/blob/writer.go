// Package blob writes the store's one kind of bulk data: bytes in
// blocks, followed by the table of the blocks' checksums.
package blob

import (
	"context"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// A Writer writes a blob, one block at a time, so that each is summed and copied
// while it is in the processor's cache. Its first error stays: later calls do
// nothing but keep count, so that a collective step can run to its end.
//
// The blob is what Write was given, and then what Defer was.
type Writer struct {
	file      disk.File
	blob      format.Blob // Size counts all that was given
	blockSize int64
	table     Table    // of the blocks written
	written   int64    // their number
	partial   []byte   // what Write was given beyond them
	deferred  [][]byte // what follows that
	err       error
}

// NewWriter starts a blob with the path, the offset and the kind of checksum of like. If the
// file could not be opened, err says why.
func NewWriter(file disk.File, err error, like format.Blob, blockSize int64) *Writer {
	like.Size, like.Sum = 0, 0
	return &Writer{file: file, err: err, blob: like, blockSize: blockSize, table: Table{Checksum: like.Checksum}}
}

// Attach gives a Writer that was made without a file its file, or says why there is none.
func (w *Writer) Attach(file disk.File, err error) {
	w.file = file
	w.Fail(err)
}

// Size returns the number of bytes given so far.
func (w *Writer) Size() int64 { return w.blob.Size }

// Err returns the first error.
func (w *Writer) Err() error { return w.err }

// Fail records err, if it is the first.
func (w *Writer) Fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *Writer) grow(n int) {
	w.blob.Size += int64(n)
	if w.blob.Size > format.MaxBlocks*w.blockSize {
		w.Fail(fault.Invalid("a rank can store at most %d bytes", format.MaxBlocks*w.blockSize))
	}
}

// Write adds p. It must not follow Defer.
func (w *Writer) Write(p []byte) (int, error) {
	w.grow(len(p))
	for rest, size := p, int(w.blockSize); len(rest) > 0; {
		n := min(len(rest), size-len(w.partial))
		if n == size {
			w.put(rest[:n])
		} else {
			w.partial = append(w.partial, rest[:n]...)
		}
		if len(w.partial) == size {
			w.put(w.partial)
			w.partial = w.partial[:0]
		}
		rest = rest[n:]
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

// Defer adds p, which is borrowed until Finish and written when Block reaches it.
func (w *Writer) Defer(p []byte) {
	w.grow(len(p))
	if len(p) > 0 {
		w.deferred = append(w.deferred, p)
	}
}

func (w *Writer) put(block []byte) {
	if w.err == nil {
		// The copy goes first: it brings cold memory in faster than the checksum does.
		_, w.err = w.file.WriteAt(block, w.blob.Offset+w.written*w.blockSize)
		w.table.Add(block)
	}
	w.written++
}

// Block returns block i, having written it if it was not yet. Blocks must be
// asked for in order. The result is the deferred memory itself where it can be,
// and otherwise lies in scratch; past the end it is empty.
func (w *Writer) Block(i int64, scratch []byte) []byte {
	block := scratch[:Length(w.blob.Size, w.blockSize, i)]
	if len(block) == 0 {
		return nil
	}
	if i < w.written {
		if w.err == nil {
			_, w.err = w.file.ReadAt(block, w.blob.Offset+i*w.blockSize)
		}
		// A bit that flipped since must not be folded into parity.
		if w.err == nil && !w.table.Matches(i, block) {
			w.err = fault.Damaged("%s: block %d has changed since it was written", w.blob.Path, i)
		}
		return block
	}
	if len(w.partial) == 0 && len(w.deferred[0]) >= len(block) {
		block = w.take(len(block))
	} else {
		for n := copy(block, w.partial); n < len(block); {
			n += copy(block[n:], w.take(len(block)-n))
		}
		w.partial = nil
	}
	w.put(block)
	return block
}

// take removes up to n bytes from the first deferred slice.
func (w *Writer) take(n int) []byte {
	first := w.deferred[0]
	if n < len(first) {
		w.deferred[0] = first[n:]
		return first[:n]
	}
	w.deferred = w.deferred[1:]
	return first
}

// Finish writes what is left, and the table, unless ctx ends first.
func (w *Writer) Finish(ctx context.Context) (format.Blob, error) {
	scratch := make([]byte, Length(w.blob.Size, w.blockSize, w.written))
	for w.err == nil && w.written < format.Blocks(w.blob.Size, w.blockSize) {
		w.Block(w.written, scratch)
		w.Fail(ctx.Err())
	}
	if w.err == nil {
		w.blob.Sum = w.table.Sum()
		_, w.err = w.file.WriteAt(w.table.Entries, w.blob.Offset+w.blob.Size)
	}
	w.deferred = nil
	return w.blob, w.err
}

// Length returns the length of block i of a blob of the given size: 0 past its end.
func Length(size, blockSize, i int64) int { return int(max(0, min(blockSize, size-i*blockSize))) }
