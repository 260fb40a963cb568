package sched

import (
	"context"
	"runtime"
	"time"
)

// Host returns the scheduler of the Go runtime and the real clock.
func Host() Scheduler { return host{} }

// OrHost returns s, or the host's scheduler if s is nil.
func OrHost(s Scheduler) Scheduler {
	if s == nil {
		return host{}
	}
	return s
}

// host is the Go runtime and the real clock.
type host struct{}

var epoch = time.Now()

func (host) Now() time.Duration { return time.Since(epoch) }
func (host) Go(f func())        { go f() }
func (host) NewBell() Bell      { return &hostBell{rung: make(chan struct{}, 1)} }
func (host) Spins() bool        { return true }
func (host) YieldGoroutine()    { runtime.Gosched() }
func (host) YieldProcess()      { yieldProcess() }

type hostBell struct {
	rung  chan struct{}
	timer *time.Timer // kept, so that waiting allocates nothing
}

func (b *hostBell) Ring() {
	select {
	case b.rung <- struct{}{}:
	default:
	}
}

func (b *hostBell) Wait(ctx context.Context, timeout time.Duration) bool {
	var expired <-chan time.Time
	if timeout != Forever {
		if b.timer == nil {
			b.timer = time.NewTimer(timeout)
		} else {
			b.timer.Reset(timeout)
		}
		defer b.timer.Stop()
		expired = b.timer.C
	}
	select {
	case <-b.rung:
		return true
	case <-ctx.Done():
	case <-expired:
	}
	return false
}
