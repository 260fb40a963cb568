package object

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
)

const (
	// A request asks for the least range after a jump, and for more each time that reading goes on.
	minRange, maxRange, rangeGrowth = 1 << 20, 1 << 30, 8
	// maxSkip is the longest jump forwards that is cheaper to read through than to ask anew after.
	maxSkip = 1 << 20
	// maxBreaks is how often in a row a stream may break without having given a byte.
	maxBreaks = 3
)

// A reader reads an object through one stream at a time, which runs ahead of its reads.
type reader struct {
	fs   *FS
	path string
	size int64

	body     io.ReadCloser // nil between streams
	ctx      context.Context
	cancel   context.CancelCauseFunc
	at, end  int64 // what body has yet to give
	lastSpan int64
}

func (f *FS) openReader(path string) (disk.File, error) {
	key := f.address.key(path)
	r := &reader{fs: f, path: path}
	err := f.ask("open", path, func(ctx context.Context) error {
		info, err := f.bucket.Stat(ctx, key)
		r.size = info.Size
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// That answer has no body, so a gateway that has lost its server gives the same. A missing
		// file sends a job back to an older checkpoint, so it takes an answer that says why.
		body, err := f.bucket.Get(ctx, key, 0, ToEnd)
		if err != nil {
			return err
		}
		_ = body.Close() // it was not read
		info, err = f.bucket.Stat(ctx, key)
		r.size = info.Size
		if errors.Is(err, fs.ErrNotExist) {
			return errors.New("the server says by turns that it has the object and that it has not")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *reader) ReadAt(p []byte, offset int64) (n int, err error) {
	wanted := p[:max(0, min(int64(len(p)), r.size-offset))]
	for breaks := 0; n < len(wanted); {
		if err := r.seek(offset+int64(n), len(wanted)-n); err != nil {
			return n, err
		}
		got, err := r.read(wanted[n:], offset+int64(n))
		n += got
		if got > 0 {
			breaks = 0
		} else {
			breaks++
		}
		if breaks == maxBreaks || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
			return n, err
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// seek sees to it that there is a stream which will soon reach an offset.
func (r *reader) seek(offset int64, wanted int) error {
	near := r.at <= offset && offset < r.at+maxSkip
	if r.body != nil && near && offset < r.end {
		return nil
	}
	span := int64(minRange)
	if near {
		span = max(span, min(r.lastSpan*rangeGrowth, maxRange))
	}
	r.hangUp()
	r.at, r.end, r.lastSpan = offset, min(offset+max(span, int64(wanted)), r.size), span
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	defer r.fs.interrupter.during(r.cancel)()
	body, err := r.fs.bucket.Get(r.ctx, r.fs.address.key(r.path), r.at, r.end-r.at)
	if err != nil {
		defer r.cancel(nil)
		return explain(r.ctx, "read", r.path, err)
	}
	r.body = body
	return nil
}

// read takes from the stream what it has of p. A stream that fails or is used up is closed.
func (r *reader) read(p []byte, offset int64) (n int, err error) {
	defer r.fs.interrupter.during(r.cancel)()
	skipped, err := io.CopyN(io.Discard, r.body, offset-r.at)
	if err == nil {
		n, err = io.ReadFull(r.body, p[:min(int64(len(p)), r.end-offset)])
	}
	r.at += skipped + int64(n)
	if err != nil {
		// The cause is left out of the chain, since io.EOF would say that the object is too short.
		err = explain(r.ctx, "read", r.path, fmt.Errorf("the transfer broke off: %s", err.Error()))
	}
	if err != nil || r.at == r.end {
		r.hangUp()
	}
	return n, err
}

func (r *reader) hangUp() {
	if r.body != nil {
		_ = r.body.Close() // it was only read
		r.cancel(nil)
		r.body = nil
	}
}

func (r *reader) Close() error {
	r.hangUp()
	return nil
}

func (r *reader) Size() (int64, error)             { return r.size, nil }
func (*reader) WriteAt([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }
func (*reader) Truncate(int64) error               { return errors.ErrUnsupported }
func (*reader) Sync() error                        { return nil }
