// Package cdk makes an object.Bucket of a bucket of the Go Cloud Development Kit.
package cdk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"syscall"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/object"
)

// A Bucket is an object.Bucket that does what every service does alike. A driver that knows
// its service wraps it to do more.
type Bucket struct {
	Blob    *blob.Bucket
	Address object.Address
	// Kind returns the error that errors.Is should find in a failure of the service, or nil.
	Kind func(error) error
}

// ErrNoBucket is the kind of failure that says that the bucket does not exist.
var ErrNoBucket = errors.New("no such bucket")

// Kind is the Bucket.Kind that goes by the codes which all services share.
func Kind(err error) error {
	return map[gcerrors.ErrorCode]error{
		gcerrors.NotFound: fs.ErrNotExist, gcerrors.FailedPrecondition: fs.ErrExist, gcerrors.PermissionDenied: fs.ErrPermission,
	}[gcerrors.Code(err)]
}

// A failure has the text of a service's error, and its kind. The error itself stays behind,
// since it may hold secrets, or a missing file of credentials that would pass for a missing object.
type failure struct {
	text string
	kind error
}

func (f failure) Error() string { return f.text }
func (f failure) Unwrap() error { return f.kind }

// watch starts an operation. Its patience lets a driver find one request stalled, and try again.
func (b Bucket) watch(ctx context.Context) (context.Context, *Watchdog) {
	ctx, dog := Watch(ctx, b.Address.Timeout*5/2)
	return context.WithValue(ctx, watchdogKey{}, dog), dog
}

// explain returns a service's error as a failure. answer is the one of fs.ErrNotExist and
// fs.ErrExist that the operation can get as an answer about its object, if any.
func (b Bucket) explain(dog *Watchdog, err, answer error) error {
	if err == nil {
		return nil
	}
	err = dog.Blame(err)
	f := failure{b.Address.Redact(err.Error()), b.Kind(err)}
	switch {
	case errors.Is(f.kind, ErrNoBucket):
		return fault.Invalid("there is no bucket %q: make it first, or correct the URL", b.Address.Bucket.Host)
	case errors.Is(err, syscall.ENOSPC):
		f.kind = syscall.ENOSPC
	case answer != nil && errors.Is(f.kind, answer):
		f.text = answer.Error()
	case errors.Is(f.kind, fs.ErrNotExist), errors.Is(f.kind, fs.ErrExist):
		f.kind = nil
	}
	return f
}

// Do runs requests about no one object as the methods run theirs.
func (b Bucket) Do(ctx context.Context, requests func(context.Context) error) error {
	ctx, dog := b.watch(ctx)
	defer dog.Stop()
	return b.explain(dog, requests(ctx), nil)
}

// Stat implements object.Bucket.
func (b Bucket) Stat(ctx context.Context, key string) (object.Info, error) {
	ctx, dog := b.watch(ctx)
	defer dog.Stop()
	a, err := b.Blob.Attributes(ctx, key)
	if err != nil {
		return object.Info{}, b.explain(dog, err, fs.ErrNotExist)
	}
	return object.Info{Key: key, Size: a.Size, Modified: a.ModTime}, nil
}

// Get implements object.Bucket.
func (b Bucket) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	ctx, dog := b.watch(ctx)
	body, err := b.Blob.NewRangeReader(ctx, key, offset, length, nil)
	if err != nil {
		defer dog.Stop()
		return nil, b.explain(dog, err, fs.ErrNotExist)
	}
	return dog.Download(body, func(err error) error { return b.explain(dog, err, nil) }), nil
}

const (
	// minPartSize is S3's.
	minPartSize = 5 << 20
	// An upload sends as many parts at once as fit in inFlight, but at least one and at most maxSenders.
	inFlight, maxSenders = 64 << 20, 4
)

// Put implements object.Bucket.
func (b Bucket) Put(ctx context.Context, key string, body io.Reader, how object.PutOptions) error {
	ctx, dog := b.watch(ctx)
	defer dog.Stop()
	options := &blob.WriterOptions{ContentType: "application/octet-stream", IfNotExist: how.IfAbsent}
	if how.PartSize > 0 {
		options.BufferSize = int(max(how.PartSize, minPartSize))
		options.MaxConcurrency = max(1, min(inFlight/options.BufferSize, maxSenders))
	}
	w, err := b.Blob.NewWriter(ctx, key, options)
	if err != nil {
		return b.explain(dog, err, nil)
	}
	source := &source{Reader: body, dog: dog}
	if _, err = io.Copy(struct{ io.Writer }{w}, source); source.err != nil {
		dog.Stop() // so that Close makes no object
		_ = w.Close()
		return source.err
	}
	if closing := w.Close(); closing != nil {
		err = closing
	}
	var answer error
	if how.IfAbsent {
		answer = fs.ErrExist
	}
	return b.explain(dog, err, answer)
}

// A source is the body of an upload. The time that it takes is not the server's.
type source struct {
	io.Reader
	dog *Watchdog
	err error
}

func (s *source) Read(p []byte) (int, error) {
	s.dog.Rest()
	defer s.dog.Resume()
	n, err := s.Reader.Read(p)
	if err != nil && err != io.EOF {
		s.err = err
	}
	return n, err
}

// Delete implements object.Bucket.
func (b Bucket) Delete(ctx context.Context, key string) error {
	ctx, dog := b.watch(ctx)
	defer dog.Stop()
	return b.explain(dog, b.Blob.Delete(ctx, key), fs.ErrNotExist)
}

// pageSize is the most that S3 gives.
const pageSize = 1000

// List implements object.Bucket.
func (b Bucket) List(ctx context.Context, prefix string, deep bool, token []byte) (page []object.Info, next []byte, _ error) {
	ctx, dog := b.watch(ctx)
	defer dog.Stop()
	options := &blob.ListOptions{Prefix: prefix, Delimiter: "/"}
	if deep {
		options.Delimiter = ""
	}
	if token == nil {
		token = blob.FirstPageToken
	}
	found, next, err := b.Blob.ListPage(ctx, token, pageSize, options)
	for _, o := range found {
		page = append(page, object.Info{Key: o.Key, Size: o.Size, Modified: o.ModTime})
	}
	return page, next, b.explain(dog, err, nil)
}

// Abort implements object.Bucket. The Kit has no call for it. Google's and Azure's stores clear
// unfinished uploads by themselves.
func (Bucket) Abort(context.Context, string) error { return nil }

// HangUp implements object.Bucket. The connections of the Kit's own clients end when they have
// been idle for a while.
func (Bucket) HangUp() {}
