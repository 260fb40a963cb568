package check

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestQueuedCountsTheWaitForAProcessor(t *testing.T) {
	if _, err := threadQueued(); err != nil {
		t.Skipf("this kernel does not count it: %v", err)
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	var allowed, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	one.Set(cpu)

	// Two threads share one processor for as long, so each waits about half of it.
	const long = 200 * time.Millisecond
	var (
		both   sync.WaitGroup
		queued [2]time.Duration
	)
	for i := range queued {
		both.Go(func() {
			runtime.LockOSThread() // so the thread ends with the goroutine
			if err := unix.SchedSetaffinity(0, &one); err != nil {
				t.Error(err)
			}
			queued[i] = Queued(func() {
				for start := time.Now(); time.Since(start) < long; {
					continue
				}
			})
		})
	}
	both.Wait()
	if queued[0]+queued[1] < long/10 {
		t.Errorf("the threads waited for %v", queued)
	}
}
