package trace

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// MaxBatch is the length of the longest batch.
	MaxBatch = 60 << 10
	// maxWaiting is the most full batches that a rank holds. It drops events rather than
	// wait for the launcher, and says how many.
	maxWaiting = 1024
	// flushEvery bounds what is lost with a rank that is killed.
	flushEvery = 100 * time.Millisecond
)

// A Recorder takes one rank's events, and never makes their source wait.
type Recorder struct {
	send   func(batch []byte)
	origin time.Time
	offset time.Duration // of origin, on the machine's clock

	mu      sync.Mutex
	filling []byte
	full    [][]byte
	lost    uint64

	wake, stop, stopped chan struct{}
	closing             sync.Once
}

// NewRecorder returns a recorder that calls send, from a goroutine of its own, until Close.
func NewRecorder(send func(batch []byte)) *Recorder {
	r := &Recorder{send: send, wake: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{})}
	// Go's clock is cheaper to read than the machine's, and runs at the same rate. The
	// closest pair of readings says best how they differ.
	for best, tries := time.Hour, 0; tries < 16; tries++ {
		before := time.Now()
		now, gap := MachineTime(), time.Since(before)
		if gap < best {
			best, r.origin, r.offset = gap, before, now-gap/2
		}
	}
	go r.run()
	return r
}

// MachineTime returns the time on the machine's monotonic clock, which all its processes share.
func MachineTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every system has this clock
	return time.Duration(now.Nano())
}

// Now returns the time on the machine's monotonic clock.
func (r *Recorder) Now() time.Duration { return r.offset + time.Since(r.origin) }

// Add records an event.
func (r *Recorder) Add(e *Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.filling)+fixedSize+2*maxName > MaxBatch {
		if len(r.full) == maxWaiting {
			r.lost++
			return
		}
		r.full, r.filling = append(r.full, r.filling), make([]byte, 0, MaxBatch)
		select {
		case r.wake <- struct{}{}:
		default:
		}
	}
	r.filling = e.append(r.filling)
}

func (r *Recorder) run() {
	defer close(r.stopped)
	tick := time.NewTicker(flushEvery)
	defer tick.Stop()
	for last := false; !last; r.flush() {
		select {
		case <-r.wake:
		case <-tick.C:
		case <-r.stop:
			last = true
		}
	}
}

func (r *Recorder) flush() {
	r.mu.Lock()
	r.full = append(r.full, r.filling)
	batches := r.full
	if now := r.Now(); r.lost > 0 {
		batches = append(batches, (&Event{Kind: Lost, Start: now, End: now, Peer: -1, Number: r.lost}).append(nil))
	}
	r.full, r.filling, r.lost = nil, nil, 0
	r.mu.Unlock()
	for _, batch := range batches {
		if len(batch) > 0 {
			r.send(batch)
		}
	}
}

// Close returns when what has been recorded is sent, or after a minute. It does nothing
// to a nil recorder.
func (r *Recorder) Close() {
	if r == nil {
		return
	}
	r.closing.Do(func() { close(r.stop) })
	select {
	case <-r.stopped:
	case <-time.After(time.Minute):
	}
}
