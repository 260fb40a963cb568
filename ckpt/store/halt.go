package store

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/internal/location"
)

// Halt leaves in a durable directory a request that its job save and stop. The
// request stays until ClearHalt; obeying it is up to the job.
func Halt(dir string) error {
	return visit(dir, func(at site.Site) error {
		if err := checkDurable(at); err != nil {
			return err
		}
		// The file is made anew, since its time says whom it is meant for.
		return cmp.Or(at.Unmark(site.Halt), at.Mark(site.Halt))
	})
}

// HaltTime returns when the request was made, or the zero time if there is none.
func HaltTime(dir string) (when time.Time) {
	_ = visit(dir, func(at site.Site) error { when = haltTime(at); return nil }) // no directory has no request
	return when
}

func haltTime(at site.Site) time.Time {
	when, err := at.FS.Changed(location.Join(at.Root, site.Halt))
	if err != nil {
		return time.Time{}
	}
	return when
}

// Idle reports whether it is certain that no job has a durable directory open.
func Idle(dir string) (idle bool) {
	return visit(dir, func(at site.Site) error { idle = at.FS.Unlocked(at.LockFile()); return nil }) == nil && idle
}

// HaltRequested reports whether there is a request. It costs one look at the directory. A job
// that asks again and again uses a [HaltWatch].
func HaltRequested(dir string) (requested bool) {
	return visit(dir, func(at site.Site) error { requested = at.Marked(site.Halt); return nil }) == nil && requested
}

// ClearHalt withdraws the request, if there is one.
func ClearHalt(dir string) error {
	return visit(dir, func(at site.Site) error { return at.Unmark(site.Halt) })
}

// visit calls f with the site of a directory.
func visit(dir string, f func(site.Site) error) error {
	at, err := medium{}.locate(context.Background(), dir)
	if err != nil {
		return err
	}
	defer at.FS.Close()
	return f(at)
}

// A HaltWatch is how one rank of a running job hears of a request to halt. Its calls must not overlap.
type HaltWatch struct {
	at        site.Site
	requested atomic.Bool
	stop      context.CancelFunc // nil until object storage is being polled
	stopped   chan struct{}
}

// haltPause is the time between two looks at object storage.
const haltPause = 2 * time.Second

// WatchHalt returns a watch on a durable directory, which must be closed.
func WatchHalt(ctx context.Context, dir string) (*HaltWatch, error) {
	at, err := medium{}.locate(ctx, dir)
	if err != nil {
		return nil, err
	}
	return &HaltWatch{at: at}, nil
}

// Poll reports whether there is a request. It looks at a file system, but never waits for
// object storage, which it has looked at every two seconds in the background.
func (w *HaltWatch) Poll() bool {
	if !w.at.FS.Traits().Objects {
		return w.at.Marked(site.Halt)
	}
	if w.stop == nil {
		var ctx context.Context
		ctx, w.stop = context.WithCancel(context.Background())
		w.stopped = make(chan struct{})
		go w.poll(ctx)
	}
	return w.requested.Load()
}

func (w *HaltWatch) poll(ctx context.Context) {
	defer close(w.stopped)
	for ctx.Err() == nil {
		w.requested.Store(!w.Time(ctx).IsZero())
		select {
		case <-time.After(haltPause):
		case <-ctx.Done():
		}
	}
}

// Time is HaltTime.
func (w *HaltWatch) Time(ctx context.Context) time.Time {
	defer w.at.FS.Watch(ctx)()
	return haltTime(w.at)
}

// Clear is ClearHalt.
func (w *HaltWatch) Clear(ctx context.Context) error {
	defer w.at.FS.Watch(ctx)()
	return w.at.Unmark(site.Halt)
}

// Close ends the watch.
func (w *HaltWatch) Close() {
	if w.stop != nil {
		w.stop()
		<-w.stopped
	}
	w.at.FS.Close()
}
