package check

import (
	"fmt"
	"os"
	"runtime"
	"time"
)

// Queued calls f, and returns for how long of that its thread was ready to run
// and had no processor. It returns 0 where the system does not say.
func Queued(f func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, errBefore := threadQueued()
	f()
	after, errAfter := threadQueued()
	if errBefore != nil || errAfter != nil {
		return 0
	}
	return after - before
}

func threadQueued() (queued time.Duration, err error) {
	text, err := os.ReadFile("/proc/thread-self/schedstat")
	if err != nil {
		return 0, err
	}
	var running time.Duration
	_, err = fmt.Sscan(string(text), &running, &queued)
	return queued, err
}
