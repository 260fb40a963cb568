package arrayfile

import (
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"slices"

	"github.com/railyard-mpi/railyard/internal/block"
	"github.com/railyard-mpi/railyard/internal/encoding/npy"
	"github.com/railyard-mpi/railyard/internal/wholefile"
	"github.com/railyard-mpi/railyard/mpi"
)

// A source is a file that every rank has open for reading.
type source struct {
	file file
	stamp
	order      block.Order
	width      int   // of the file's elements
	shape      []int // in the program's elements
	conversion *npy.Conversion
}

// A stamp is what rank 0 tells the others of the file. By it they know that they see the same one,
// and a replacement that the file is still the one which its first incarnation read.
type stamp struct {
	Path           string
	Size, Modified int64
	Header         []byte
}

func (s *source) close() {
	if s.file != nil {
		_ = s.file.Close() // it was only read
	}
}

// openSource opens the file, and makes sure that it holds an array of the program's elements, of a
// given shape unless that is nil.
func (k *call) openSource(shape []int) (_ *source, err error) {
	s := new(source)
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if k.comm.Rank() == 0 {
		err = k.inspect(s)
	}
	if err := k.agree(err); err != nil {
		return nil, err
	}
	s.stamp, err = mpi.BcastValue(k.ctx, k.comm, s.stamp, 0)
	if err != nil {
		return nil, err
	}
	if k.comm.Rank() != 0 {
		err = k.follow(s)
	}
	if err == nil && k.isNumPy() {
		err = s.fitNumPy(k.element, shape)
	} else if err == nil {
		err = s.fitRaw(k.element, shape)
	}
	return s, k.agree(err)
}

// inspect opens the file on rank 0, and takes its stamp.
func (k *call) inspect(s *source) (err error) {
	s.Path, err = wholefile.Resolve(k.path)
	if err != nil {
		return invalidf("%w", err)
	}
	s.file, err = k.open(s.Path, os.O_RDONLY)
	if err != nil {
		return withoutPath(err)
	}
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	s.Size, s.Modified = info.Size(), info.ModTime().UnixNano()
	header, err := npy.ReadStart(s.file)
	switch malformed := errors.Is(err, npy.ErrMalformed); {
	case malformed && k.isNumPy():
		return invalidf("%w", err)
	case malformed:
		return nil
	case err == nil && !k.isNumPy():
		return invalidf("it is in NumPy's format, and would be read as raw: give it a name that ends in .npy")
	}
	s.Header = header
	return err
}

// follow opens the file on another rank.
func (k *call) follow(s *source) (err error) {
	s.file, err = k.open(s.Path, os.O_RDONLY)
	if err != nil {
		return unseen(err)
	}
	info, err := s.file.Stat()
	if err == nil && (info.Size() != s.Size || info.ModTime().UnixNano() != s.Modified) {
		err = unseen(errors.New("the one that it sees has another size, or was written at another time"))
	}
	return err
}

func (s *source) fitNumPy(program *npy.Type, shape []int) error {
	h, err := npy.Decode(s.Header)
	if err != nil {
		return invalidf("%w", err)
	}
	element, dims := program.Peel()
	s.conversion, err = npy.Convert(h.Type, element)
	if err != nil {
		return fmt.Errorf("%w: %w", mpi.ErrType, err)
	}
	outer := len(h.Shape) - len(dims)
	if outer < 0 || !slices.Equal(h.Shape[outer:], dims) {
		return fmt.Errorf("%w: the file has the shape %v, which does not end in the %v of the program's elements", mpi.ErrType, h.Shape, dims)
	}
	s.order, s.width, s.shape = block.Order(h.Fortran), h.Type.Size, h.Shape[:outer]
	if outer == 0 {
		s.shape = []int{1}
	}
	if s.width == 0 {
		return fmt.Errorf("%w: the file's elements have no size", mpi.ErrType)
	}
	if need := int64(len(s.Header) + block.Whole(h.Shape).Volume()*s.width); s.Size < need {
		return invalidf("it has been cut short: it has %d bytes, and its header calls for %d", s.Size, need)
	}
	if shape != nil && !slices.Equal(shape, s.shape) {
		return invalidf("the file has the shape %v, and the block is of an array of %v: Shape tells it beforehand", s.shape, shape)
	}
	return nil
}

func (s *source) fitRaw(program *npy.Type, shape []int) (err error) {
	s.shape = shape
	count, rest := s.Size/int64(program.Size), s.Size%int64(program.Size)
	switch {
	case rest != 0:
		return invalidf("its %d bytes are no whole number of elements of %d", s.Size, program.Size)
	case shape == nil:
		s.shape = []int{int(count)}
	case block.Cells(shape).Cmp(big.NewInt(count)) != 0:
		return invalidf("it has %d elements of %d bytes, and an array of %v has %v", count, program.Size, shape, block.Cells(shape))
	}
	element, _ := program.Peel()
	s.width = element.Size
	s.conversion, err = npy.Convert(element, element)
	return err
}

// read fills this rank's block, whose memory is cells.
func (k *call) read(s *source, cells []byte, own *block.Geometry) error {
	blocks, err := mpi.AllgatherValues(k.ctx, k.comm, own)
	if err != nil {
		return err
	}
	element, dims := k.element.Peel()
	array := block.Whole(own.Global)
	var parts []block.Box
	for rank, b := range blocks {
		if !slices.Equal(b.Global, blocks[0].Global) { // a raw file fits more than one
			return invalidf("the array has the size %v on rank 0, and %v on rank %d", blocks[0].Global, b.Global, rank)
		}
	}
	for _, b := range blocks {
		parts = append(parts, b.WithGhosts().Intersect(array).Extend(dims))
	}
	x, err := k.newExchange(len(s.Header), s.width, s.order, array.Extend(dims), parts, own.WithGhosts().Extend(dims))
	if err != nil {
		return err
	}
	for round := range x.rounds {
		if err := k.agree(x.load(round, s.file)); err != nil {
			return err
		}
		err := x.scatter(round, func(index int, from []byte) { s.conversion.Apply(cells[index*element.Size:], from) })
		if err != nil {
			return err
		}
	}
	return k.agree(nil) // a rank whose last trade has failed is not alone with that
}

// load reads this rank's chunk of a round, with the rest of its last element, if any rank wants some of it.
func (x *exchange) load(round int, from io.ReaderAt) error {
	chunk := x.chunkOf(x.comm.Rank(), round)
	elements := x.startingIn(chunk)
	for rank := range x.inFile {
		if x.pieceOf(rank, elements).len() == 0 {
			continue
		}
		into := x.held[:x.offsetOf(elements.to)-chunk.from]
		n, err := from.ReadAt(into, int64(chunk.from))
		if n == len(into) {
			return nil
		}
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("the file has been cut short while it was being read: %w", io.ErrUnexpectedEOF)
		}
		return withoutPath(err)
	}
	return nil
}

// scatter is collective. It gives store each run of this rank's cells in a round's chunks, as the
// file has them, with the index of the first in the rank's slice.
func (x *exchange) scatter(round int, store func(index int, cells []byte)) error {
	me := x.comm.Rank()
	chunk := x.chunkOf(me, round)
	return x.trade(side{
		piece: func(peer int) span { return x.pieceOf(peer, x.startingIn(chunk)) },
		move: func(peer int, piece span, message []byte) {
			for index, n := range x.inFile[peer].Runs(piece.from, piece.to) {
				message = message[copy(message, x.held[x.offsetOf(index)-chunk.from:][:n*x.width]):]
			}
		},
	}, side{
		piece: func(peer int) span { return x.pieceOf(me, x.startingIn(x.chunkOf(peer, round))) },
		move: func(_ int, piece span, message []byte) {
			for index, n := range x.inMemory.Runs(piece.from, piece.to) {
				store(index, message[:n*x.width])
				message = message[n*x.width:]
			}
		},
	})
}
