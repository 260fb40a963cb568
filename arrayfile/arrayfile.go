// Package arrayfile lets all ranks write or read one file that holds a whole array, each from or
// into its own block. It does the usual job of MPI-IO.
//
// A file whose name ends in .npy is in NumPy's format. Any other is raw: the elements in
// row-major order, as they lie in memory, and nothing else.
//
// Every function is collective, and all ranks give the same path and the same type of element,
// which holds no pointers. A struct is a structured type to NumPy. Its fields have their own
// names, or those in tags such as `npy:"mass"`. An array, such as [3]float64, adds its dimensions
// to the end of the file's shape. An error on any rank is an error on all.
//
// However the array is divided, a few ranks do all the writing or reading, 8 MiB at a time and at
// multiples of that in the file. Every rank must be able to see the file.
package arrayfile

import (
	"context"
	"fmt"

	"github.com/railyard-mpi/railyard/internal/block"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/memory"
	"github.com/railyard-mpi/railyard/mpi"
)

// A Block is one rank's part of a global array of up to 32 dimensions. It is the same type as
// ckpt.Block, with these fields, all of type []int:
//
//	Global  the size of the whole array
//	Offset  where the block starts in it, without the ghost cells
//	Size    how far it goes, without the ghost cells; a block may be empty
//	Ghost   the width of the ghost cells on either side; nil means none
//
// The rank holds it in a row-major slice that has Ghost[d] + Size[d] + Ghost[d] elements along
// dimension d.
type Block = block.Block

// Write makes the file at path from the ranks' blocks, which must cover the array and not overlap.
// Ghost cells are left out, and padding is written as zeros.
//
// The file appears whole and synced, or not at all. After an error, one that was there before is
// either as it was or wholly replaced.
func Write[T any](ctx context.Context, c *mpi.Comm, path string, cells []T, b Block) error {
	return write(ctx, host, c, path, cells, b)
}

// WriteList is Write for lists of any lengths, such as particles. The file has rank 0's, then
// rank 1's, and so on.
func WriteList[T any](ctx context.Context, c *mpi.Comm, path string, list []T) error {
	return writeList(ctx, host, c, path, list)
}

// Read fills each rank's block from the file at path, whose shape must be the blocks' Global. Ghost
// cells inside the array are filled too, and those beyond its edges are left alone. The blocks may
// overlap, and need not cover the array.
//
// A .npy file may have either order of bytes and of dimensions. Its numbers must be of T's kinds and
// widths, or the error is mpi.ErrType. Fields are matched by name, in any case if need be, and the
// file may have more than T does. After an error in reading, cells may hold anything.
func Read[T any](ctx context.Context, c *mpi.Comm, path string, cells []T, b Block) error {
	return read(ctx, host, c, path, cells, b)
}

// ReadList reads a file of one dimension, and deals its elements to the ranks in order. The lengths
// of their lists differ by at most one.
func ReadList[T any](ctx context.Context, c *mpi.Comm, path string) (list []T, err error) {
	err = run[T](ctx, host, c, "ReadList", path, func(k *call) error {
		s, err := k.openSource(nil)
		if err != nil {
			return err
		}
		defer s.close()
		if len(s.shape) != 1 {
			return invalidf("it has the shape %v, and a list has one dimension: use Read, or an array as the type of an element", s.shape)
		}
		each, extra := s.shape[0]/c.Size(), s.shape[0]%c.Size()
		start := func(rank int) int { return rank*each + min(rank, extra) }
		b := block.Stretch(s.shape[0], start(c.Rank()), start(c.Rank()+1)-start(c.Rank()))
		list, err = memory.Make[T](b.Size[0])
		if err := k.agree(err); err != nil {
			return err
		}
		return k.read(s, layout.Bytes(list), b)
	})
	if err != nil {
		return nil, err
	}
	return list, nil
}

// Shape returns the size of the array of T in a file, so that the ranks can divide it. A raw file
// has one dimension, and so has a single value. It fails as Read would if the file has another type.
func Shape[T any](ctx context.Context, c *mpi.Comm, path string) (shape []int, err error) {
	err = run[T](ctx, host, c, "Shape", path, func(k *call) error {
		s, err := k.openSource(nil)
		if err == nil {
			shape = s.shape
			s.close()
		}
		return err
	})
	return shape, err
}

func write[T any](ctx context.Context, d disk, c *mpi.Comm, path string, cells []T, b Block) error {
	return run[T](ctx, d, c, "Write", path, func(k *call) error {
		g, err := k.checkBlock(b, len(cells))
		if err != nil {
			return err
		}
		all, err := mpi.AllgatherValues(ctx, k.comm, g)
		if err != nil {
			return err
		}
		err = block.CheckCover(c.Rank(), all)
		if err != nil {
			err = invalidf("%w", err)
		}
		if err := k.agree(err); err != nil {
			return err
		}
		return k.write(layout.Bytes(cells), all)
	})
}

func writeList[T any](ctx context.Context, d disk, c *mpi.Comm, path string, list []T) error {
	return run[T](ctx, d, c, "WriteList", path, func(k *call) error {
		lengths := make([]int, c.Size())
		if err := mpi.Allgather(ctx, k.comm, []int{len(list)}, lengths); err != nil {
			return err
		}
		total := 0
		for _, n := range lengths {
			total += n
		}
		var all []*block.Geometry
		offset := 0
		for _, n := range lengths {
			all = append(all, block.Stretch(total, offset, n))
			offset += n
		}
		return k.write(layout.Bytes(list), all)
	})
}

func read[T any](ctx context.Context, d disk, c *mpi.Comm, path string, cells []T, b Block) error {
	return run[T](ctx, d, c, "Read", path, func(k *call) error {
		g, err := k.checkBlock(b, len(cells))
		if err != nil {
			return err
		}
		s, err := k.openSource(g.Global)
		if err != nil {
			return err
		}
		defer s.close()
		return k.read(s, layout.Bytes(cells), g)
	})
}

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", mpi.ErrInvalid, fmt.Errorf(format, args...))
}
