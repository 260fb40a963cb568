package contract

import (
	"slices"
	"sync"
	"time"

	"go.uber.org/atomic"
)

// A bench is what the rigs on one rail share.
type bench struct {
	subject Subject
	cites   string // the sentence of the case that is running
	rail    int    // which of each rank's modules is under test
	Rail

	warm        sync.Once
	heapProbe   sync.Once
	heapRefused error

	doubtsMu sync.Mutex
	doubts   []doubt
	retrying atomic.Bool // the run is being made again because of a doubt
}

// A doubt is something that took too long, and the rule that forbids it.
type doubt struct{ rule, what string }

// patience is how long something that should be immediate may take before it
// raises a doubt. A user who allows each case more time has a slower machine.
func (b *bench) patience() time.Duration { return max(200*time.Millisecond, b.subject.Timeout/150) }

func (b *bench) doubt(rule, what string) {
	b.doubtsMu.Lock()
	defer b.doubtsMu.Unlock()
	if d := (doubt{rule, what}); !slices.Contains(b.doubts, d) {
		b.doubts = append(b.doubts, d)
	}
}

// inDoubt reports whether the run has raised a doubt, and so will be made again.
func (b *bench) inDoubt() bool {
	b.doubtsMu.Lock()
	defer b.doubtsMu.Unlock()
	return len(b.doubts) > 0
}

func (b *bench) takeDoubts() []doubt {
	b.doubtsMu.Lock()
	defer b.doubtsMu.Unlock()
	doubts := b.doubts
	b.doubts = nil
	return doubts
}

// cite adds the broken rule to the text of a failure, unless it is the case's own.
func (b *bench) cite(rule, text string) string {
	if rule == b.cites {
		return text
	}
	return text + "\nthat breaks: " + rule
}
