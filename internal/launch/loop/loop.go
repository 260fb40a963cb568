// Package loop runs a launcher's events one at a time, so that the state which they share needs no lock.
package loop

import (
	"sync"
	"time"
)

// A Loop is a queue of events. Adding to it never waits, so two loops can call each other.
type Loop struct {
	mu    sync.Mutex
	queue []func()
	wake  chan struct{}
}

// New returns an empty Loop.
func New() *Loop { return &Loop{wake: make(chan struct{}, 1)} }

// Do queues an event. Any goroutine may call it.
func (l *Loop) Do(event func()) {
	l.mu.Lock()
	l.queue = append(l.queue, event)
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// After queues an event later. The loop's own goroutine may call stop, and the event then never runs.
func (l *Loop) After(d time.Duration, event func()) (stop func()) {
	stopped := false
	timer := time.AfterFunc(d, func() {
		l.Do(func() {
			if !stopped {
				event()
			}
		})
	})
	return func() {
		stopped = true
		timer.Stop()
	}
}

// Until runs events, in their order, until done reports true.
func (l *Loop) Until(done func() bool) {
	for !done() {
		l.next()()
	}
}

// Within is Until for a limited time. It reports whether done came true.
func (l *Loop) Within(limit time.Duration, done func() bool) bool {
	late := false
	defer l.After(limit, func() { late = true })()
	l.Until(func() bool { return late || done() })
	return done()
}

func (l *Loop) next() func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.queue) == 0 {
		l.mu.Unlock()
		<-l.wake
		l.mu.Lock()
	}
	event := l.queue[0]
	l.queue[0], l.queue = nil, l.queue[1:]
	return event
}
