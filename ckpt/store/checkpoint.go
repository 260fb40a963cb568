package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
)

// A Checkpoint is open for reading. Any rank may read any rank's files, at any
// time until Close, without the others' doing anything. It is safe for use by
// many goroutines.
type Checkpoint struct {
	ID      uint64
	Time    time.Time
	Ranks   int     // of the job that wrote it
	Skipped []error // why each newer checkpoint was passed over

	progress func(Progress) // may be nil

	mu      sync.Mutex
	reader  *source.Reader // nil once closed
	release func(context.Context) error
	listed  struct { // the rank whose files were last asked for
		rank   int
		files  []format.File
		byName map[string]int
	}
}

func newCheckpoint(r *source.Reader, skipped []error, release func(context.Context) error) *Checkpoint {
	m := r.Manifest
	return &Checkpoint{ID: m.ID, Time: time.Unix(0, m.Time), Ranks: len(m.Parts), Skipped: skipped, reader: r, release: release}
}

// A FileInfo describes a file of a checkpoint.
type FileInfo struct {
	Name string `json:"name"`
	Meta []byte `json:"meta,omitempty"`
	Size int64  `json:"size"`
}

func infoOf(f *format.File) FileInfo { return FileInfo{f.Name, bytes.Clone(f.Meta), f.Size()} }

// use calls f with the lock held, and says in its error whose files were wanted.
func (c *Checkpoint) use(rank int, f func() error) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.reader == nil:
		err = fault.Invalid("it is closed")
	case rank < 0 || rank >= len(c.reader.Manifest.Parts):
		err = fault.Invalid("it has only %d ranks", c.Ranks)
	default:
		err = f()
	}
	if err != nil {
		return fmt.Errorf("checkpoint %d, rank %d: %w", c.ID, rank, err)
	}
	return nil
}

func (c *Checkpoint) list(ctx context.Context, rank int) error {
	l := &c.listed
	if l.byName != nil && l.rank == rank {
		return nil
	}
	index, err := c.reader.Index(ctx, rank)
	if err != nil {
		return err
	}
	l.rank, l.files, l.byName = rank, index.Files, make(map[string]int, len(index.Files))
	for i, f := range l.files {
		l.byName[f.Name] = i
	}
	return nil
}

// Files lists a rank's files, in the order in which they were added.
func (c *Checkpoint) Files(ctx context.Context, rank int) (infos []FileInfo, err error) {
	err = c.use(rank, func() error {
		if err := c.list(ctx, rank); err != nil {
			return err
		}
		for i := range c.listed.files {
			infos = append(infos, infoOf(&c.listed.files[i]))
		}
		return nil
	})
	return infos, err
}

// Open opens a rank's file, or fails with fs.ErrNotExist. Its reads use ctx.
func (c *Checkpoint) Open(ctx context.Context, rank int, name string) (file *File, err error) {
	err = c.use(rank, func() error {
		if err := c.list(ctx, rank); err != nil {
			return err
		}
		i, ok := c.listed.byName[name]
		if !ok {
			return fmt.Errorf("%.80q: %w", name, fs.ErrNotExist)
		}
		f := &c.listed.files[i]
		file = &File{FileInfo: infoOf(f), ctx: ctx, from: c, rank: rank, segments: f.Segments}
		var end int64
		for _, s := range f.Segments {
			end += s.Size
			file.ends = append(file.ends, end)
		}
		return nil
	})
	return file, err
}

// Close ends the reading. For a checkpoint that a Store restored it is
// collective, and must come before the store's next call.
func (c *Checkpoint) Close(ctx context.Context) error {
	c.mu.Lock()
	open := c.reader != nil
	c.reader = nil
	c.mu.Unlock()
	if !open {
		return nil
	}
	return c.release(ctx)
}

// A File reads verified bytes straight into the caller's slices. An
// io.SectionReader makes a stream of it.
type File struct {
	FileInfo

	ctx      context.Context
	from     *Checkpoint
	rank     int
	segments []format.Segment
	ends     []int64 // where in the file each of them ends
}

// ReadAt implements io.ReaderAt. It leaves no wrong byte in p, even if it fails.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.from.use(f.rank, func() error {
		if offset < 0 {
			return fault.Invalid("%.80q: the offset %d is negative", f.Name, offset)
		}
		i, atEnd := slices.BinarySearch(f.ends, offset)
		if atEnd {
			i++
		}
		for ; i < len(f.segments) && n < len(p); i++ {
			s, left := f.segments[i], f.ends[i]-offset-int64(n)
			piece := p[n : n+int(min(left, int64(len(p)-n)))]
			if err := f.from.reader.ReadAt(f.ctx, f.rank, piece, s.Offset+s.Size-left); err != nil {
				return fmt.Errorf("%.80q: %w", f.Name, err)
			}
			n += len(piece)
		}
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}
