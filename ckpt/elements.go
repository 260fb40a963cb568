package ckpt

import (
	"context"
	"fmt"
	"reflect"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/memory"
)

// An elementReader reads stretches of a piece without pointers, in rising order, and gives them
// the type that they have now. A plain value is one element. It holds about readSize bytes, or
// one element if that is more, for each type that they pass through.
type elementReader struct {
	piece
	file *store.File
	// end is the offset beyond which nothing will be asked for.
	end int

	held  []byte
	start int           // of held, in the file
	old   reflect.Value // a slice of elements that are to be converted
}

// open turns to a piece, whose elements will be read up to the one with the index end.
func (e *elementReader) open(ctx context.Context, r *restart, p piece, end int) (err error) {
	e.piece = p
	e.end = end * int(p.Form.Size)
	e.held = e.held[:0]
	e.file, err = r.open(ctx, p.rank, dataFile(p.Name))
	if err != nil {
		return err
	}
	return checkSize(e.file, p.elements()*int(p.Form.Size))
}

func (it *item) elements() int {
	if it.Form.Kind == kindPlain {
		return 1
	}
	return it.Length
}

// read fills n elements of a slice, from the index at, with the saved ones from the index first.
func (e *elementReader) read(slice reflect.Value, at, first, n int) error {
	size := int(slice.Type().Elem().Size())
	if e.sameMemory() {
		return e.readBytes(layout.Memory(slice)[at*size:][:n*size], first*size)
	}
	savedSize := int(e.Form.Size)
	largest := max(savedSize, 1)
	for _, step := range e.steps {
		largest = max(largest, int(step.id.of.Size()))
	}
	each := max(readSize/largest, 1)
	for done := 0; done < n; done += each {
		count := min(each, n-done)
		saved, err := e.view((first+done)*savedSize, count*savedSize)
		if err != nil {
			return err
		}
		if len(e.steps) == 0 {
			e.fitting.Recast().Apply(layout.Memory(slice)[(at+done)*size:], saved, count)
		} else if err := e.convertBytes(slice.Slice(at+done, at+done+count), saved, first+done); err != nil {
			return fmt.Errorf("as rank %d saved it: %w", e.rank, err)
		}
	}
	return nil
}

func (e *elementReader) convertBytes(to reflect.Value, saved []byte, first int) (err error) {
	if !e.old.IsValid() || e.old.Type() != e.from || e.old.Len() < to.Len() {
		e.old, err = makeSlice(e.from, to.Len())
		if err != nil {
			return err
		}
	}
	old := e.old.Slice(0, to.Len())
	if recast := e.fitting.Recast(); recast != nil {
		old.Clear()
		recast.Apply(layout.Memory(old), saved, old.Len())
	} else {
		copy(layout.Memory(old), saved)
	}
	return e.convert(to, old, first)
}

// readBytes reads short stretches many at a time, and others straight into place.
func (e *elementReader) readBytes(to []byte, offset int) error {
	if !e.holds(offset, len(to)) && len(to) >= min(readSize, e.end-offset) {
		return readAt(e.file, to, offset)
	}
	saved, err := e.view(offset, len(to))
	copy(to, saved)
	return err
}

func (e *elementReader) holds(offset, size int) bool {
	return offset >= e.start && offset+size <= e.start+len(e.held)
}

// view returns bytes of the file, which are valid until the next call.
func (e *elementReader) view(offset, size int) (_ []byte, err error) {
	if !e.holds(offset, size) {
		n := max(size, min(readSize, e.end-offset))
		if n > cap(e.held) {
			e.held, err = memory.Make[byte](n)
			if err != nil {
				return nil, err
			}
		}
		e.held = e.held[:n]
		e.start = offset
		if err := readAt(e.file, e.held, offset); err != nil {
			return nil, err
		}
	}
	return e.held[offset-e.start:][:size], nil
}
