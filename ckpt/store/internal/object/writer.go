package object

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
)

const (
	// maxParts is S3's limit for an upload.
	maxParts = 10_000
	// blindFactor is how much larger the parts are of a file whose size is not known.
	blindFactor = 4
	// farewell is how long tidying up may take once the work has ended or failed.
	farewell = 5 * time.Second
)

// A writer writes an object from its start to its end. A short one waits in memory for Sync.
// Once there is more than a part, an upload in parts takes the bytes as they come.
type writer struct {
	fs       *FS
	path     string
	ifAbsent bool

	written  int64
	expected int64 // see Truncate
	head     []byte
	upload   *upload
	ended    bool
}

// An upload is a Put that runs in the background.
type upload struct {
	body  *io.PipeWriter
	limit int64
	stop  context.CancelFunc
	done  chan struct{}
	err   error // written before done is closed
}

func (w *writer) WriteAt(p []byte, offset int64) (int, error) {
	if offset != w.written || w.ended {
		return 0, &fs.PathError{Op: "write out of order to", Path: w.path, Err: errors.ErrUnsupported}
	}
	w.written += int64(len(p))
	if w.upload == nil && (w.ifAbsent || w.written <= w.fs.address.partSize) {
		w.head = append(w.head, p...)
		return len(p), nil
	}
	if w.upload == nil {
		w.start()
	}
	if w.written > w.upload.limit {
		return 0, fault.Invalid("%s has more than %d parts of %d bytes: raise part_size in the URL, or use a cache", w.path, maxParts, w.upload.limit/maxParts)
	}
	return w.upload.body.Write(p)
}

// partSize returns a size with which the file will fit in the parts that it may have.
func (w *writer) partSize() int64 {
	least := w.fs.address.partSize
	if w.expected == 0 {
		return blindFactor * least
	}
	return max(least, w.expected/(maxParts*9/10))
}

func (w *writer) start() {
	rest, body := io.Pipe()
	stopped, stop := context.WithCancel(context.Background())
	how, all := PutOptions{PartSize: w.partSize()}, io.MultiReader(bytes.NewReader(w.head), rest)
	u := &upload{body: body, limit: how.PartSize * maxParts, stop: stop, done: make(chan struct{})}
	w.upload, w.head = u, nil
	key := w.fs.address.key(w.path)
	go func() {
		defer close(u.done)
		// The lock need not cover it: a file counts for nothing until a manifest names it.
		u.err = w.fs.ask("upload", w.path, func(ctx context.Context) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(stopped, cancel)()
			defer context.AfterFunc(ctx, func() { rest.CloseWithError(explain(ctx, "upload", w.path, ctx.Err())) })()
			return w.fs.bucket.Put(ctx, key, all, how)
		})
		rest.CloseWithError(u.err)
		if u.err != nil {
			ctx, cancel := context.WithTimeout(context.Background(), farewell)
			defer cancel()
			_ = w.fs.bucket.Abort(ctx, key) // or else the removal of the copy does, or the next Open
		}
	}()
}

// Truncate cannot shorten an object. Before the writing it says how long the object may become.
func (w *writer) Truncate(size int64) error {
	if size < w.written {
		return &fs.PathError{Op: "truncate", Path: w.path, Err: errors.ErrUnsupported}
	}
	w.expected = size
	return nil
}

// Sync makes the object.
func (w *writer) Sync() error {
	w.ended = true
	if u := w.upload; u != nil {
		_ = u.body.Close() // a pipe's cannot fail
		<-u.done
		return u.err
	}
	key := w.fs.address.key(w.path)
	return w.fs.change("write", w.path, func(ctx context.Context) error {
		if w.ifAbsent {
			return create(ctx, w.fs.bucket, key, w.head)
		}
		return w.fs.bucket.Put(ctx, key, bytes.NewReader(w.head), PutOptions{})
	})
}

// Close makes nothing of what has not been synced.
func (w *writer) Close() error {
	w.ended, w.head = true, nil
	if u := w.upload; u != nil {
		u.stop()
		<-u.done
	}
	return nil
}

func (w *writer) Size() (int64, error)            { return w.written, nil }
func (*writer) ReadAt([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }

// create is a conditional write of bytes that no other writer would write. A refusal may be
// of the driver's second try, after a first whose answer was lost, so it looks at what is there.
func create(ctx context.Context, b Bucket, key string, data []byte) error {
	const tries = 4
	for try := range tries {
		refusal := b.Put(ctx, key, bytes.NewReader(data), PutOptions{IfAbsent: true})
		if !errors.Is(refusal, fs.ErrExist) {
			return refusal
		}
		there, err := fetch(ctx, b, key, len(data)+1)
		switch {
		case errors.Is(err, fs.ErrNotExist): // the server refuses while another write is under way
			pause(ctx, 100*time.Millisecond<<try)
		case err != nil:
			return err
		case bytes.Equal(there, data):
			return nil
		default:
			return refusal
		}
	}
	return fmt.Errorf("the server has refused %d conditional writes, though it has no such object", tries)
}

// fetch returns the start of an object.
func fetch(ctx context.Context, b Bucket, key string, limit int) ([]byte, error) {
	body, err := b.Get(ctx, key, 0, ToEnd)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, int64(limit)))
}

// pause reports whether ctx has lasted that long.
func pause(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
