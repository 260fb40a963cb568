// Package check runs one case of the suite: it is what the suite has in place
// of package testing. A case cannot take the run down by panicking or hanging.
package check

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-cmp/cmp"
)

// A Status says how a case ended.
type Status string

// The ways in which a case ends.
const (
	Pass Status = "pass"
	Fail Status = "fail"
	Skip Status = "skip"
)

// An Outcome is what came of a case. Detail is empty only for a pass.
type Outcome struct {
	Status  Status
	Detail  string
	Elapsed time.Duration
}

// maxFailures bounds a report: what follows the first failure is mostly its echo.
const maxFailures = 4

// A T is a running case. Errorf may be called from any goroutine, and the
// methods that end the case only from those that Run or Together started.
type T struct {
	ctx    context.Context
	cancel context.CancelFunc

	mu       sync.Mutex
	failures []string
	skipped  string
	cleanups []func()
}

// Run runs a case. Its context ends after timeout, and if the case has not
// returned after half as long again, it is abandoned.
func Run(ctx context.Context, timeout time.Duration, body func(*T)) Outcome {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return RunUntil(ctx, timeout/2, body)
}

// RunUntil runs a case, and abandons it if it has not returned a grace after ctx has ended.
func RunUntil(ctx context.Context, grace time.Duration, body func(*T)) Outcome {
	start := time.Now()
	t := new(T)
	t.ctx, t.cancel = context.WithCancel(ctx)
	defer t.cancel()

	family := NewFamily()
	done := make(chan struct{})
	go family.Do(func() {
		defer close(done)
		t.Scope(func() { body(t) })
	})
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(grace):
			t.Errorf("watchdog: a call is still blocked after %v:\n%s", time.Since(start).Round(time.Millisecond), family.Stacks())
		}
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case len(t.failures) > 0:
		return Outcome{Fail, strings.Join(t.failures, "\n"), time.Since(start)}
	case t.skipped != "":
		return Outcome{Skip, t.skipped, time.Since(start)}
	}
	return Outcome{Status: Pass, Elapsed: time.Since(start)}
}

// Context ends when the case has failed, been skipped or run out of time.
func (t *T) Context() context.Context { return t.ctx }

// Errorf fails the case, and returns.
func (t *T) Errorf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	t.mu.Lock()
	if len(t.failures) < maxFailures && !slices.Contains(t.failures, text) {
		t.failures = append(t.failures, text)
	}
	t.mu.Unlock()
	t.cancel()
}

// Fatalf fails the case and ends the goroutine. If the case has already
// failed, that is taken to be the cause, and nothing is added.
func (t *T) Fatalf(format string, args ...any) {
	if !t.Failed() {
		t.Errorf(format, args...)
	}
	runtime.Goexit()
}

// Skipf says why the case proves nothing here, and ends the goroutine.
func (t *T) Skipf(format string, args ...any) {
	t.mu.Lock()
	t.skipped = fmt.Sprintf(format, args...)
	t.mu.Unlock()
	runtime.Goexit()
}

// Failed reports whether the case has failed.
func (t *T) Failed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.failures) > 0
}

// Must ends the case if err is not nil.
func (t *T) Must(what string, err error) {
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

// Equal ends the case, showing the difference, unless got is want.
func Equal[V any](t *T, what string, want, got V) {
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// Cleanup has f called when the enclosing Scope ends, the last first.
func (t *T) Cleanup(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, f)
}

// Scope runs f, and then the cleanups that it asked for. It returns however f
// ends, and gives the reason if f skipped.
func (t *T) Scope(f func()) (skipped string) {
	t.mu.Lock()
	outer := t.cleanups
	t.cleanups, t.skipped = nil, ""
	t.mu.Unlock()

	t.guard(f)

	t.mu.Lock()
	inner := t.cleanups
	t.cleanups, skipped = outer, t.skipped
	t.mu.Unlock()
	for _, cleanup := range slices.Backward(inner) {
		t.guard(cleanup)
	}
	return skipped
}

// Unskip takes back a skip, for a case that proved something in another Scope.
func (t *T) Unskip() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.skipped = ""
}

// Together runs the functions at once, and waits for them. If the case has
// failed by then, it ends the calling goroutine too.
func (t *T) Together(fs ...func()) {
	t.guard(fs...)
	if t.Failed() {
		runtime.Goexit()
	}
}

func (t *T) guard(fs ...func()) {
	var wg sync.WaitGroup
	for _, f := range fs {
		wg.Add(1)
		go func() {
			defer wg.Done()
			defer func() {
				if v := recover(); v != nil {
					t.Errorf("panic: %v\n%s", v, debug.Stack())
				}
			}()
			debug.SetPanicOnFault(true)
			f()
		}()
	}
	wg.Wait()
}
