package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/segment"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
)

// A Checkpoint is open for reading. Any rank may read any rank's files, at any
// time until Close, without the others' doing anything. It is safe for use by
// many goroutines.
type Checkpoint struct {
	ID      uint64
	Dir     string // in a restore, the durable directory of the job that wrote it
	Time    time.Time
	Ranks   int     // of the job that wrote it
	Skipped []error // why each newer checkpoint was passed over

	progress func(Progress) // may be nil
	ranks    int            // Ranks, which the caller could change

	mu      sync.Mutex
	reader  *segment.Reader // nil once closed
	release func(context.Context) error
}

func newCheckpoint(chain source.Chain, volumes []source.Volume, skipped []error, release func(context.Context) error) *Checkpoint {
	m, reader := chain[0].Manifest(), segment.NewReader(chain.Readers(volumes)...)
	return &Checkpoint{ID: m.ID, Time: time.Unix(0, m.Time), Ranks: len(m.Parts), Skipped: skipped, reader: reader, release: release, ranks: len(m.Parts)}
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
	case rank < 0 || rank >= c.ranks:
		err = fault.Invalid("it has only %d ranks", c.Ranks)
	default:
		err = f()
	}
	if err != nil {
		return fmt.Errorf("checkpoint %d, rank %d: %w", c.ID, rank, err)
	}
	return nil
}

// Files lists a rank's files, in the order in which they were added.
func (c *Checkpoint) Files(ctx context.Context, rank int) (infos []FileInfo, err error) {
	err = c.use(rank, func() error {
		files, err := c.reader.Files(ctx, rank)
		for i := range files {
			infos = append(infos, infoOf(&files[i]))
		}
		return err
	})
	return infos, err
}

// Open opens a rank's file, or fails with fs.ErrNotExist. Its reads use ctx.
func (c *Checkpoint) Open(ctx context.Context, rank int, name string) (file *File, err error) {
	err = c.use(rank, func() error {
		f, err := c.reader.Open(ctx, rank, name)
		if err == nil {
			file = &File{FileInfo: infoOf(f.File), ctx: ctx, from: c, rank: rank, file: f}
		}
		return err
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

	ctx  context.Context
	from *Checkpoint
	rank int
	file *segment.File
}

// ReadAt implements io.ReaderAt. It leaves no wrong byte in p, even if it fails.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.from.use(f.rank, func() error {
		if offset < 0 {
			return fault.Invalid("%.80q: the offset %d is negative", f.Name, offset)
		}
		n, err = f.file.ReadAt(f.ctx, p, offset)
		if err != nil {
			return fmt.Errorf("%.80q: %w", f.Name, err)
		}
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}
