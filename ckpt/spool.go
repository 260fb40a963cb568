package ckpt

import (
	"bytes"
	"io"
	"reflect"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/encoding/crc"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
)

const (
	// maxSpooled is the most memory that a spool takes.
	maxSpooled = 1 << 20
	// pieceCost is about what it takes to keep track of a piece, here and in the store.
	pieceCost = 128
)

// A spool makes a file of a value's encoding, and is its value.Sink.
//
// It keeps the pieces for the store to write from where they lie, which lets parity be computed
// in the same pass. If too much would have to be copied for that, as for a value of many short
// slices, it writes them as they come instead.
type spool struct {
	w      *store.Writer // nil if only the checksum is wanted
	name   string
	summed bool

	size int
	sum  uint32 // if summed

	pieces [][]byte
	cost   int       // the memory that they take
	stream io.Writer // once that has been too much
	err    error     // of the store
}

// fill writes the whole file.
func (s *spool) fill(v reflect.Value) error {
	err := value.Store(v, s)
	switch {
	case s.err != nil:
		return s.err
	case err != nil:
		return invalidf("%w", err)
	case s.w == nil || s.stream != nil:
		return nil
	}
	return s.w.Put(s.name, nil, s.pieces...)
}

func (s *spool) Copy(p []byte) error {
	if s.keeps(p, pieceCost+len(p)) {
		s.pieces = append(s.pieces, bytes.Clone(p))
	}
	return s.err
}

func (s *spool) Borrow(p []byte) error {
	if s.keeps(p, pieceCost) {
		s.pieces = append(s.pieces, p)
	}
	return s.err
}

// keeps reports whether a piece is to be kept, at a cost. Otherwise it has dealt with it.
func (s *spool) keeps(p []byte, cost int) bool {
	s.size += len(p)
	if s.summed {
		s.sum = crc.Update(s.sum, p)
	}
	s.cost += cost
	switch {
	case s.w == nil || s.err != nil:
		return false
	case s.cost <= maxSpooled:
		return true
	case s.stream == nil:
		s.stream, s.err = s.w.Create(s.name, nil)
		for _, kept := range s.pieces {
			s.write(kept)
		}
		s.pieces = nil
	}
	s.write(p)
	return false
}

func (s *spool) write(p []byte) {
	if s.err == nil {
		_, s.err = s.stream.Write(p)
	}
}
