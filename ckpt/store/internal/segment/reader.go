package segment

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// Parts are those of one checkpoint. They give no byte that they have not verified.
type Parts interface {
	Index(ctx context.Context, rank int) (*format.Index, error)
	ReadAt(ctx context.Context, rank int, p []byte, offset int64) error
}

// A Reader reads the files of a checkpoint. Calls on it and on its files must not overlap.
type Reader struct {
	parts Parts
	base  *Reader // nil unless the checkpoint is an increment
	// inflated is shared with the base.
	inflated *inflated

	// listed has the indexes that have been read, so that reading one name from every rank, and
	// then the next name, does not read them all again. entries counts their files and segments.
	listed  map[int]listing
	entries int
}

type listing struct {
	files  []format.File
	byName map[string]int
}

// maxEntries is how many a Reader keeps besides those of the last index. They take about 100 bytes each.
const maxEntries = 1 << 18

// An inflated is the compressed segment that was last read.
type inflated struct {
	decompressor
	of           *format.Segment // nil if bytes holds none
	frame, bytes []byte
}

// NewReader reads a checkpoint, given its parts and then those of its bases, from the nearest.
func NewReader[P Parts](chain ...P) (r *Reader) {
	shared := new(inflated)
	for _, parts := range slices.Backward(chain) {
		r = &Reader{parts: parts, base: r, inflated: shared}
	}
	return r
}

// Files lists a rank's files, which the caller must not change.
func (r *Reader) Files(ctx context.Context, rank int) ([]format.File, error) {
	l, err := r.list(ctx, rank)
	return l.files, err
}

func (r *Reader) list(ctx context.Context, rank int) (listing, error) {
	if l, ok := r.listed[rank]; ok {
		return l, nil
	}
	index, err := r.parts.Index(ctx, rank)
	if err != nil {
		return listing{}, err
	}
	if r.listed == nil || r.entries > maxEntries {
		r.listed, r.entries = make(map[int]listing), 0
	}
	l := listing{index.Files, make(map[string]int, len(index.Files))}
	for i, f := range l.files {
		l.byName[f.Name] = i
		r.entries += 1 + len(f.Segments) + (len(f.Name)+len(f.Meta))/100
	}
	r.listed[rank] = l
	r.entries++
	return l, nil
}

// A File is one of a rank's files.
type File struct {
	*format.File
	reader *Reader
	rank   int
	ends   []int64 // where in the file each segment ends
	base   *File   // nil unless a segment refers to it
}

// Open opens a rank's file, or fails with fs.ErrNotExist.
func (r *Reader) Open(ctx context.Context, rank int, name string) (*File, error) {
	l, err := r.list(ctx, rank)
	if err != nil {
		return nil, err
	}
	i, ok := l.byName[name]
	if !ok {
		return nil, fmt.Errorf("%.80q: %w", name, fs.ErrNotExist)
	}
	f := &File{File: &l.files[i], reader: r, rank: rank}
	var end, borrowed int64
	for _, s := range f.Segments {
		end += s.Size
		f.ends = append(f.ends, end)
		if s.Codec == format.Base {
			borrowed = end
		}
	}
	if borrowed == 0 {
		return f, nil
	}
	if r.base != nil {
		f.base, err = r.base.Open(ctx, rank, name)
	}
	if err != nil && (!errors.Is(err, fs.ErrNotExist) || errors.Is(err, fault.ErrDamaged)) {
		return nil, err
	}
	if f.base == nil || f.base.Size() < borrowed {
		return nil, fault.Damaged("%.80q refers to bytes that the checkpoint before does not have", name)
	}
	return f, nil
}

// ReadAt reads until p is full or the file ends. It leaves no wrong byte in p, even if it fails.
func (f *File) ReadAt(ctx context.Context, p []byte, offset int64) (n int, err error) {
	i, atEnd := slices.BinarySearch(f.ends, offset)
	if atEnd {
		i++
	}
	for ; i < len(f.Segments) && n < len(p); i++ {
		s, at := &f.Segments[i], offset+int64(n)
		left := f.ends[i] - at
		piece := p[n : n+int(min(left, int64(len(p)-n)))]
		switch s.Codec {
		case format.Base:
			_, err = f.base.ReadAt(ctx, piece, at)
		case format.Zstd, format.Shuffled:
			err = f.inflate(ctx, s, piece, s.Size-left)
		default:
			err = f.reader.parts.ReadAt(ctx, f.rank, piece, s.Offset+s.Size-left)
		}
		if err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}

// inflate fills p from an offset in a compressed segment.
func (f *File) inflate(ctx context.Context, s *format.Segment, p []byte, offset int64) error {
	z := f.reader.inflated
	if z.of != s {
		z.of = nil
		z.frame, z.bytes = resized(z.frame, int(s.Stored)), resized(z.bytes, int(s.Size))
		if err := f.reader.parts.ReadAt(ctx, f.rank, z.frame, s.Offset); err != nil {
			return err
		}
		if err := z.decompress(z.bytes, z.frame); err != nil {
			return err
		}
		if s.Codec == format.Shuffled { // the frame's memory is free for the result
			z.frame, z.bytes = z.bytes, resized(z.frame, int(s.Size))
			unshuffle(z.bytes, z.frame)
		}
		z.of = s
	}
	copy(p, z.bytes[offset:])
	return nil
}
