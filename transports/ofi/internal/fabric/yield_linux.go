package fabric

import (
	"runtime"
	"sync/atomic"
	"time"
)

// To the runtime a call of C is a system call. When its monitor finds a goroutine in one that has
// not been scheduled for 10 ms, it takes the processor away, and then wakes some 1,500 times a
// second to look for more. That made a polling rank a tenth slower. So one that polls without a
// break yields before the monitor has cause to.
const (
	yieldEvery = 4 * time.Millisecond
	// pollsPerLook is how many polls share one reading of the clock.
	pollsPerLook = 64
	// longestLook is the time between two looks beyond which the rank has had a break.
	longestLook = time.Millisecond
)

var (
	started = time.Now()
	// yieldedAt is for the whole process, so that a rank with many rails yields no more often.
	yieldedAt atomic.Int64
)

// A yielder counts one endpoint's polls.
type yielder struct {
	polls    int
	lookedAt time.Duration
}

func (y *yielder) polled() {
	y.polls++
	if y.polls < pollsPerLook {
		return
	}
	now := time.Since(started)
	unbroken := now-y.lookedAt < longestLook
	y.polls, y.lookedAt = 0, now
	if unbroken && now-time.Duration(yieldedAt.Load()) > yieldEvery {
		yieldedAt.Store(int64(now))
		runtime.Gosched()
	}
}
