package stream

import (
	"sync"

	"go.uber.org/atomic"
)

// A mailbox is how a module's goroutines tell its next Poll which paths have
// news. It wakes the stack whenever it stops being empty.
type mailbox struct {
	full atomic.Bool
	wake func()

	mu           sync.Mutex
	ranks, taken []int
}

func (b *mailbox) post(rank int) {
	b.mu.Lock()
	b.ranks = append(b.ranks, rank)
	first := !b.full.Swap(true)
	b.mu.Unlock()
	if first {
		b.wake()
	}
}

// take empties the box. The slice is good until the next call.
func (b *mailbox) take() []int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ranks, b.taken = b.taken[:0], b.ranks
	b.full.Store(false)
	return b.taken
}
