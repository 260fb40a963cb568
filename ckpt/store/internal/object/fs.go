package object

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"go.uber.org/atomic"
	"golang.org/x/sync/errgroup"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/internal/location"
)

// An FS is a bucket as a disk.FS. Its paths are URLs without parameters. While it has
// a lock, it changes nothing unless it is sure that the lock is still its own.
type FS struct {
	address     Address
	bucket      Bucket
	interrupter *interrupter
	lease       atomic.Pointer[lease]
}

// Open returns the FS that a URL lies in, and the URL's path there. It asks nothing of the store yet.
func Open(ctx context.Context, text string) (_ *FS, root string, _ error) {
	scheme, _ := location.Split(text)
	driver, err := driverFor(scheme, location.Name(text))
	if err != nil {
		return nil, "", err
	}
	address, err := parse(text)
	if err != nil {
		return nil, "", err
	}
	bucket, err := driver(ctx, address)
	if err != nil {
		return nil, "", fault.Invalid("%s: %s", address.Name, address.Redact(err.Error()))
	}
	return &FS{address: address, bucket: bucket, interrupter: newInterrupter()}, address.Name, nil
}

// explain gives a failed request its kind. All that is no answer about an object is an outage.
func explain(ctx context.Context, op, path string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	if !slices.ContainsFunc([]error{fs.ErrNotExist, fs.ErrExist, fault.ErrLocked, fault.ErrUnavailable}, func(kind error) bool { return errors.Is(err, kind) }) {
		err = fmt.Errorf("%w: %w", fault.ErrUnavailable, err)
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// ask runs an operation that changes nothing.
func (f *FS) ask(op, path string, request func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	defer f.interrupter.during(cancel)()
	return explain(ctx, op, path, request(ctx))
}

// change runs an operation that the lock, if there is one, must cover.
func (f *FS) change(op, path string, request func(context.Context) error) error {
	return f.ask(op, path, func(ctx context.Context) error {
		if l := f.lease.Load(); l != nil {
			return l.cover(ctx, request)
		}
		return request(ctx)
	})
}

// Open implements disk.FS.
func (f *FS) Open(path string, mode disk.Mode) (disk.File, error) {
	switch mode {
	case disk.Read:
		return f.openReader(path)
	case disk.Write, disk.New:
		return &writer{fs: f, path: path, ifAbsent: mode == disk.New}, nil
	}
	return nil, &fs.PathError{Op: "reuse", Path: path, Err: errors.ErrUnsupported}
}

// Mkdir implements disk.FS. A directory comes with its first file.
func (*FS) Mkdir(string) error { return nil }

// SyncDir implements disk.FS. A name is as safe as its object.
func (*FS) SyncDir(string) error { return nil }

// Rename implements disk.FS. An object cannot be renamed.
func (*FS) Rename(from, _ string) error {
	return &fs.PathError{Op: "rename", Path: from, Err: errors.ErrUnsupported}
}

// Remove implements disk.FS.
func (f *FS) Remove(path string) error {
	return f.change("remove", path, func(ctx context.Context) error { return f.bucket.Delete(ctx, f.address.key(path)) })
}

// removers is how many objects are deleted at once.
const removers = 16

// RemoveAll implements disk.FS. It also clears the uploads that were never finished there.
func (f *FS) RemoveAll(dir string) error {
	return f.change("remove", dir, func(ctx context.Context) error {
		found, err := list(ctx, f.bucket, f.address.folder(dir), true)
		if err != nil {
			return err
		}
		group, each := errgroup.WithContext(ctx)
		group.SetLimit(removers)
		for _, o := range found {
			group.Go(func() error {
				if err := f.bucket.Delete(each, o.Key); !errors.Is(err, fs.ErrNotExist) {
					return err
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		// Some servers keep a folder that has been emptied, and list it. Others refuse to be asked.
		_ = f.bucket.Delete(ctx, f.address.folder(dir))
		return f.bucket.Abort(ctx, f.address.folder(dir))
	})
}

// Sweep implements disk.FS.
func (f *FS) Sweep(dir, prefix string) error {
	return f.change("clear the unfinished uploads in", dir, func(ctx context.Context) error {
		return f.bucket.Abort(ctx, f.address.folder(dir)+prefix)
	})
}

// A listing is cut short beyond these, which a server that repeats itself would reach.
const maxListed, maxPages = 1 << 24, 1 << 16

// list reads every page of a listing.
func list(ctx context.Context, b Bucket, prefix string, deep bool) (all []Info, _ error) {
	var token []byte
	for pages := 0; pages < maxPages && len(all) <= maxListed; pages++ {
		page, next, err := b.List(ctx, prefix, deep, token)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(page, func(o Info) bool { return !strings.HasPrefix(o.Key, prefix) })...)
		if len(next) == 0 {
			return all, nil
		}
		if slices.Equal(next, token) {
			return nil, errors.New("the server gives the same page of a listing again and again")
		}
		token = next
	}
	return nil, fmt.Errorf("the listing has more than %d objects or %d pages", maxListed, maxPages)
}

// List implements disk.FS. A directory with no files is empty, and never missing.
func (f *FS) List(dir string) (entries []disk.Entry, _ error) {
	prefix := f.address.folder(dir)
	err := f.ask("list", dir, func(ctx context.Context) error {
		found, err := list(ctx, f.bucket, prefix, false)
		for _, o := range found {
			if name, isDir := strings.CutSuffix(o.Key[len(prefix):], "/"); name != "" {
				entries = append(entries, disk.Entry{Name: name, Dir: isDir})
			}
		}
		return err
	})
	slices.SortFunc(entries, func(a, b disk.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, err
}

// Changed implements disk.FS. The server's clock may be wrong, so it is compared with this
// machine's by writing a file.
func (f *FS) Changed(path string) (at time.Time, _ error) {
	key := f.address.key(path)
	err := f.ask("stat", path, func(ctx context.Context) error {
		file, err := f.bucket.Stat(ctx, key)
		if err != nil {
			return err
		}
		probe := key + ".clock-" + rand.Text()
		if err := f.bucket.Put(ctx, probe, strings.NewReader(""), PutOptions{}); err != nil {
			return err
		}
		now := time.Now()
		clock, err := f.bucket.Stat(ctx, probe)
		at = now.Add(file.Modified.Sub(clock.Modified))
		if clock.Modified.Nanosecond() == 0 { // the server counts in seconds, so this is the earliest that it may be
			at = at.Add(-time.Second)
		}
		_ = f.bucket.Delete(ctx, probe) // it is empty, and means nothing
		return err
	})
	return at, err
}

// Lock implements disk.FS. It waits for the lease of a holder that has died to run out.
func (f *FS) Lock(path string) (io.Closer, error) {
	l := newLease(f.bucket, f.address.key(path), f.address.lease)
	if err := f.ask("lock", path, l.acquire); err != nil {
		return nil, err
	}
	f.lease.Store(l)
	return heldLock{f, l}, nil
}

type heldLock struct {
	fs    *FS
	lease *lease
}

// Close leaves the FS as it was before Lock, so that a tool can go on to what needs no lock.
func (h heldLock) Close() error {
	defer h.fs.lease.CompareAndSwap(h.lease, nil)
	return h.lease.Close()
}

// Unlocked implements disk.FS.
func (f *FS) Unlocked(path string) (free bool) {
	err := f.ask("lock", path, func(ctx context.Context) error {
		_, record, err := newLease(f.bucket, f.address.key(path), f.address.lease).latest(ctx)
		free = len(record) == 0
		return err
	})
	return err == nil && free
}

// Traits implements disk.FS.
func (f *FS) Traits() disk.Traits {
	l := f.lease.Load()
	return disk.Traits{Objects: true, Failing: l != nil && l.failing()}
}

// Watch implements disk.FS.
func (f *FS) Watch(ctx context.Context) (stop func()) { return f.interrupter.watch(ctx) }

// Close implements disk.FS.
func (f *FS) Close() { f.bucket.HangUp() }
