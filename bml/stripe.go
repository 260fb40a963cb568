package bml

import (
	"math"
	"time"
)

const (
	// speedMemory is roughly the busy time over which a speed is averaged.
	speedMemory = 200 * time.Millisecond
	// guessWeight is the busy time that a first guess counts for.
	guessWeight = 100 * time.Microsecond
	// remeasureAfter is how long a path is passed over for being slow before
	// it gets a chunk to prove itself with.
	remeasureAfter = time.Second
)

// load is the bulk data in flight on a path, and how fast it has been landing.
type load struct {
	bytes int
	since time.Duration // when the path last became busy or landed a chunk
	// landed bytes took busy seconds. Both fade together.
	landed, busy float64
	// copies counts the Gets and Puts among it, and copyWaited the time since one ended.
	copies     int
	copyWaited time.Duration
}

func (l *load) init(speed float64) {
	l.busy = guessWeight.Seconds()
	l.landed = speed * l.busy
}

// finish returns the seconds in which the path would land n more bytes.
func (l *load) finish(n int) float64 { return float64(l.bytes+n) * l.busy / l.landed }

// Striped reports whether bulk data has more than one path to take. Its chunks
// must then be acknowledged promptly, which is how speeds are measured.
func (r *Route) Striped() bool { return len(r.active) > 1 }

// BulkPath returns the path for a chunk of the given size, or nil if it is better
// to wait for Owner.Ready or for a chunk to land. backlog counts all the bytes
// that wait to be sent, the chunk's among them.
//
// Whichever path has room pulls the chunk, unless it is so slow that the others
// would be done with the whole backlog first.
func (r *Route) BulkPath(size, backlog int, now time.Duration) *Path {
	var choice *Path
	soonest, others := math.Inf(1), math.Inf(1)
	for _, p := range r.active {
		l := &p.load
		switch {
		case p.full:
			if l.bytes > 0 {
				others = min(others, l.finish(backlog))
			}
		case l.bytes == 0 && now-l.since > remeasureAfter:
			l.init(l.landed / l.busy)
			return p
		case l.finish(size) < soonest:
			choice, soonest = p, l.finish(size)
		}
	}
	if soonest > others {
		return nil
	}
	return choice
}

// ChunkSent records that size bytes of bulk data are in flight on the path. It
// is then probed until they have landed or been written off.
func (p *Path) ChunkSent(size int, now time.Duration) {
	if p.load.bytes == 0 {
		p.load.since = now
	}
	p.load.bytes += size
}

// ChunkAcked records that bulk data has been acknowledged.
func (p *Path) ChunkAcked(size int, now time.Duration) {
	l := &p.load
	l.bytes -= size
	l.landed += float64(size)
	l.busy += (now - l.since).Seconds()
	l.since = now
	if excess := l.busy / speedMemory.Seconds(); excess > 1 {
		l.landed = l.landed / excess
		l.busy = l.busy / excess
	}
}

// ChunkAbandoned records that bulk data is no longer in flight, and says nothing of
// the path's speed.
func (p *Path) ChunkAbandoned(size int) { p.load.bytes -= size }

// CopyStarted is ChunkSent for a Get or a Put.
func (p *Path) CopyStarted(size int, now time.Duration) {
	p.ChunkSent(size, now)
	p.load.copies++
}

// CopyEnded records that it is over, whatever came of it.
func (p *Path) CopyEnded(size int) {
	p.ChunkAbandoned(size)
	p.load.copies = p.load.copies - 1
	p.load.copyWaited = 0
}
