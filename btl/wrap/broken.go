package wrap

import (
	"sync"
	"sync/atomic"
)

// brokenPaths holds the paths on which a frame has been withheld from the stack.
//
// Such a path must be reset before its failure is reported, and the inner module cannot be
// called from inside its own call to the sink. So the next Send on the path does both. One
// always comes, since the peer goes on to probe for the ack that it lacks, and is answered.
// If the probes are withheld too, the peer finds the path silent, and this rank probes as it waits.
type brokenPaths struct {
	some atomic.Bool // it spares Send the lock
	mu   sync.Mutex
	why  map[int]error
}

func (b *brokenPaths) add(rank int, why error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.why == nil {
		b.why = make(map[int]error)
	}
	b.why[rank] = why
	b.some.Store(true)
}

// take returns why a path is broken, or nil. The path then counts as mended.
func (b *brokenPaths) take(rank int) error {
	if !b.some.Load() {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	why := b.why[rank]
	delete(b.why, rank)
	b.some.Store(len(b.why) > 0)
	return why
}

func (b *brokenPaths) forget(rank int) { _ = b.take(rank) }
