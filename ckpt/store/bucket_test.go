package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/object"
)

// A memBucket is an object store that keeps its objects in a memFS, beside the caches. So a crash
// of that shows them both as they were at one moment. Each request is one of its operations.
type memBucket struct {
	fs *memFS
	// meddle, if it is set, runs each request in its own way.
	meddle atomic.Pointer[meddler]
	// careless has it ignore the conditions of writes.
	careless bool
}

type meddler func(ctx context.Context, op, key string, request func() error) error

// A listing has pages of this many keys.
const testPage = 3

// The default of the lease.
const testLease = 20 * time.Second

var buckets sync.Map // of *memBucket, by name

func init() {
	object.Register("test", func(_ context.Context, a object.Address) (object.Bucket, error) {
		b, _ := buckets.Load(a.Bucket.Host)
		return b.(*memBucket), nil
	})
}

// inBucket returns the job with its directory in object storage. Time must be that of a bubble.
func (j job) inBucket() job {
	for _, dir := range []string{"objects", "uploads"} {
		if j.fs.root.names[dir] == nil {
			d := newDir()
			j.fs.root.names[dir], j.fs.root.syncedNames[dir] = d, d
		}
	}
	name := fmt.Sprintf("%p", j.fs)
	buckets.LoadOrStore(name, &memBucket{fs: j.fs})
	j.t.Cleanup(func() { buckets.Delete(name) })
	j.cfg.Dir = fmt.Sprintf("test://%s/job?part_size=%d", name, 2*testBlock)
	return j
}

func (j job) bucket() *memBucket {
	b, _ := buckets.Load(fmt.Sprintf("%p", j.fs))
	return b.(*memBucket)
}

func (j job) meddle(m meddler) { j.bucket().meddle.Store(&m) }

// inBubble runs a test in which time passes whenever everything waits.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, test)
	})
}

// keys lists the objects, or the unfinished uploads.
func (b *memBucket) keys(dir string) (keys []string) {
	b.fs.mu.Lock()
	defer b.fs.mu.Unlock()
	return keysIn(b.fs.root.names[dir])
}

func keysIn(dir *inode) (keys []string) {
	for name := range maps.Keys(dir.names) {
		key, _ := url.PathUnescape(name)
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

func (b *memBucket) do(ctx context.Context, op, dir, key string, f func(dir *inode, name string) error) error {
	request := func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return errors.Unwrap(b.fs.do(op, "/"+dir+"/"+url.PathEscape(key), f))
	}
	if m := b.meddle.Load(); m != nil && *m != nil {
		return (*m)(ctx, op, key, request)
	}
	return request()
}

// set makes an object, or with nil removes it.
func set(dir *inode, name string, data []byte) {
	if data == nil {
		delete(dir.names, name)
		delete(dir.syncedNames, name)
		return
	}
	n := &inode{data: data, syncedData: data}
	dir.names[name], dir.syncedNames[name] = n, n
}

func (b *memBucket) find(ctx context.Context, op, key string) (data []byte, err error) {
	err = b.do(ctx, op, "objects", key, func(dir *inode, name string) error {
		if dir.names[name] == nil {
			return fs.ErrNotExist
		}
		data = dir.names[name].data
		return nil
	})
	return data, err
}

func (b *memBucket) Stat(ctx context.Context, key string) (object.Info, error) {
	data, err := b.find(ctx, "open", key)
	return object.Info{Key: key, Size: int64(len(data))}, err
}

func (b *memBucket) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	data, err := b.find(ctx, "read", key)
	if err != nil {
		return nil, err
	}
	if length != object.ToEnd {
		data = data[:offset+length]
	}
	return io.NopCloser(bytes.NewReader(data[offset:])), nil
}

func (b *memBucket) Put(ctx context.Context, key string, body io.Reader, how object.PutOptions) error {
	data := []byte{}
	for {
		part, err := io.ReadAll(io.LimitReader(body, cmp.Or(how.PartSize, math.MaxInt64)))
		if err != nil {
			return err
		} else if len(part) == 0 {
			break
		}
		data = append(data, part...)
		if how.PartSize == 0 {
			continue
		}
		if err := b.do(ctx, "part", "uploads", key, func(dir *inode, name string) error { set(dir, name, data); return nil }); err != nil {
			return err
		}
	}
	return b.do(ctx, "put", "objects", key, func(dir *inode, name string) error {
		if how.IfAbsent && dir.names[name] != nil && !b.careless {
			return fs.ErrExist
		}
		set(dir, name, data)
		set(b.fs.root.names["uploads"], name, nil)
		return nil
	})
}

func (b *memBucket) Delete(ctx context.Context, key string) error {
	return b.do(ctx, "delete", "objects", key, func(dir *inode, name string) error { set(dir, name, nil); return nil })
}

func (b *memBucket) List(ctx context.Context, prefix string, deep bool, token []byte) (page []object.Info, next []byte, err error) {
	err = b.do(ctx, "list", "objects", prefix, func(dir *inode, _ string) error {
		last := string(token)
		for _, key := range keysIn(dir) {
			below, ok := strings.CutPrefix(key, prefix)
			if folder, _, nested := strings.Cut(below, "/"); ok && nested && !deep {
				key = prefix + folder + "/"
			}
			if !ok || key <= last {
				continue
			}
			if len(page) == testPage {
				next = []byte(last)
				break
			}
			page, last = append(page, object.Info{Key: key}), key
		}
		return nil
	})
	return page, next, err
}

func (b *memBucket) Abort(ctx context.Context, prefix string) error {
	return b.do(ctx, "abort", "uploads", prefix, func(dir *inode, _ string) error {
		for _, key := range keysIn(dir) {
			if strings.HasPrefix(key, prefix) {
				set(dir, url.PathEscape(key), nil)
			}
		}
		return nil
	})
}

func (*memBucket) HangUp() {}

// tidyBucket fails the test if the bucket has an unfinished upload, or a copy without a manifest.
func (j job) tidyBucket() {
	j.t.Helper()
	if uploads := j.bucket().keys("uploads"); len(uploads) > 0 {
		j.t.Errorf("these uploads are left: %q", uploads)
	}
	keys := j.bucket().keys("objects")
	for _, key := range keys {
		folder := key[:strings.LastIndex(key, "/")+1]
		if strings.HasPrefix(key, "job/ckpt-") && !slices.Contains(keys, folder+"manifest") && !slices.Contains(keys, folder+"manifest.copy") {
			j.t.Errorf("%s is left, with no manifest", key)
		}
	}
}
