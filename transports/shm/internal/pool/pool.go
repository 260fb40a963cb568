// Package pool shares out the blocks in which one writer puts the payloads that
// are too long for its rings. It only keeps the books, in private memory.
package pool

import "math/bits"

const (
	// Blocks is the number of blocks in a pool.
	Blocks = 64
	// Quota is the most blocks that one reader holds.
	Quota = 16
)

// A Pool knows which blocks are taken. Its zero value has them all free.
type Pool struct{ taken uint64 }

// An Account lists the blocks that one reader holds, oldest first. Its zero
// value holds none.
type Account struct {
	loans        [Quota]loan
	first, count int
	blocks       int
}

type loan struct {
	blocks uint64 // a bit for each
	until  uint64 // the reader's position that ends the loan
}

// Empty reports whether the account holds no block.
func (a *Account) Empty() bool { return a.count == 0 }

// Find returns the first of n adjacent free blocks that a may borrow. An account gets no
// more once it holds as many blocks as are still free. So a reader that stalls leaves at
// least about half of the free blocks to the others.
func (p *Pool) Find(a *Account, n int) (first int, ok bool) {
	free := ^p.taken
	if a.blocks+n > Quota || a.blocks >= bits.OnesCount64(free) {
		return 0, false
	}
	for range n - 1 {
		free &= free >> 1
	}
	return bits.TrailingZeros64(free), free != 0
}

// Lend gives a the blocks that Find has just returned, until its reader has
// reached a position.
func (p *Pool) Lend(a *Account, first, n int, until uint64) {
	blocks := (uint64(1)<<n - 1) << first
	p.taken |= blocks
	a.loans[(a.first+a.count)%Quota] = loan{blocks, until}
	a.count++
	a.blocks += n
}

// Reclaim takes back what a reader at position has finished with.
func (p *Pool) Reclaim(a *Account, position uint64) {
	for a.count > 0 && a.loans[a.first].until <= position {
		blocks := a.loans[a.first].blocks
		p.taken &^= blocks
		a.blocks -= bits.OnesCount64(blocks)
		a.first = (a.first + 1) % Quota
		a.count--
	}
}
