package cdk

import (
	"context"
	"fmt"
	"io"
	"time"

	"go.uber.org/atomic"
)

// A Watchdog ends a context when nothing has moved for too long.
type Watchdog struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
	resting  atomic.Bool
}

// A Stall is the cause with which a watchdog ends its context.
type Stall struct{ patience time.Duration }

func (s Stall) Error() string { return fmt.Sprintf("the server has not answered for %v", s.patience) }

// Timeout marks the error as one that is worth another try.
func (Stall) Timeout() bool { return true }

// Watch starts a watchdog, which must be stopped.
func Watch(ctx context.Context, patience time.Duration) (context.Context, *Watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &Watchdog{ctx: ctx, cancel: cancel, patience: patience}
	w.timer = time.AfterFunc(patience, func() {
		if !w.resting.Load() {
			cancel(Stall{patience})
		}
	})
	return ctx, w
}

// Moved starts the wait anew.
func (w *Watchdog) Moved() { w.timer.Reset(w.patience) }

// Rest suspends the wait, for a time when the server is not to blame.
func (w *Watchdog) Rest() { w.resting.Store(true) }

// Resume ends a rest, and starts the wait anew.
func (w *Watchdog) Resume() {
	w.Moved()
	w.resting.Store(false)
}

// Stop ends the context.
func (w *Watchdog) Stop() {
	w.timer.Stop()
	w.cancel(nil)
}

// Blame returns the reason for which the context has ended, if that is why err came about.
func (w *Watchdog) Blame(err error) error {
	if err != nil && w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	return err
}

// Download returns a body whose reads the watchdog times, and whose Close stops it.
func (w *Watchdog) Download(body io.ReadCloser, explain func(error) error) io.ReadCloser {
	w.Rest()
	return download{body, w, explain}
}

type download struct {
	io.ReadCloser
	dog     *Watchdog
	explain func(error) error
}

func (d download) Read(p []byte) (int, error) {
	d.dog.Resume()
	defer d.dog.Rest()
	n, err := d.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a reader returns io.EOF itself
		err = d.explain(err)
	}
	return n, err
}

func (d download) Close() error {
	defer d.dog.Stop()
	return d.ReadCloser.Close()
}

type watchdogKey struct{}

// Progress returns the function by which an HTTP client tells the operation of a request that
// bytes are moving. The request's context is all that leads from the one to the other.
func Progress(request context.Context) (moved func()) {
	if dog, ok := request.Value(watchdogKey{}).(*Watchdog); ok {
		return dog.Moved
	}
	return func() {}
}
