package plainstore

import (
	"runtime"
	"sync"
	"testing"
)

// InParallel runs two functions on different processors, and returns when both have.
// It skips the test where there is only one processor.
func InParallel(t *testing.T, first, second func()) {
	t.Helper()
	if min(runtime.GOMAXPROCS(0), runtime.NumCPU()) < 2 {
		t.Skip("it needs two processors")
	}
	var both sync.WaitGroup
	for side, f := range []func(){first, second} {
		both.Go(func() {
			// The thread is never unlocked, so it ends with the goroutine.
			runtime.LockOSThread()
			confine(side)
			f()
		})
	}
	both.Wait()
}
