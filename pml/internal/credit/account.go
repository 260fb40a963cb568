// Package credit bounds the memory that a rank spends on unexpected messages.
//
// The receiver has a [Pool], and an [Account] for each peer. The sender has an [Allowance].
// An eager message costs credit, and a sender that can get none announces its
// message instead. Announcements take a little memory too, which [Room] bounds.
//
// Invariant: for every peer, the unexpected bytes held and the credit unspent come to no
// more than the pool's floor and what the peer's account has borrowed.
//
// The package only does the sums. It sends nothing, and needs nothing of the engine: a
// grant is a cumulative counter, which rides on every frame.
package credit

import (
	"github.com/railyard-mpi/railyard/pml/internal/slab"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

const (
	// EntryCost is the memory for one unexpected message besides its payload:
	// its entry, and its share of the indexes.
	EntryCost = 96
	// MaxFloor is the most credit that a peer has without asking.
	MaxFloor = 256 << 10
	// MaxPool is the size of the largest pool.
	MaxPool = 1 << 30
	// MaxHeld is the most that one peer may make this rank hold, counting what
	// needs no credit: announcements, and the library's own messages.
	MaxHeld = 8 << 30
	// maxGrant is the most unspent credit that a peer is given, unless it runs out all the same.
	maxGrant = 4 << 20
)

// Cost returns the credit that an eager message of a given size takes.
func Cost(size int) int { return EntryCost + slab.Footprint(size) }

// A Pool is the memory for unexpected messages. Each rank is promised a floor, and the
// floors take at most half. Busy peers borrow from the rest.
type Pool struct {
	floor int
	free  int // negative while announcements overdraw it
	held  int // by all peers
}

// NewPool returns a pool of limit bytes for a job of so many ranks.
func NewPool(limit, ranks int) Pool {
	floor := min(MaxFloor, limit/2/ranks)
	return Pool{floor: floor, free: limit - floor*ranks}
}

// share returns how much of the free memory one peer may take. It is half, so that none can
// starve the others.
func share(free int) int { return max(free, 0) / 2 }

// ceiling returns the most that a peer may hold and have unspent, if so much is free without it.
func (p *Pool) ceiling(free int) int { return p.floor + share(free) }

// Floor returns the credit that each peer has from the start.
func (p *Pool) Floor() int { return p.floor }

// Held returns the memory that the unexpected messages of all peers take.
func (p *Pool) Held() int { return p.held }

// Open returns the account of a new peer, whose counters start at first.
func (p *Pool) Open(first uint32) Account {
	return Account{pool: p, granted: first + uint32(p.floor), spent: first, low: MaxFloor / 2, target: MaxFloor}
}

// An Account is the receiver's side of one peer's credit. Its counters only grow, and
// wrap, so a grant that is lost is made good by the next.
type Account struct {
	granted, spent uint32
	low            int // the unspent credit at which to grant more
	target         int // the unspent credit to aim for; it grows with use
	held, borrowed int
	pool           *Pool
}

// Granted returns all that has ever been granted, for the header of the next frame.
func (a *Account) Granted() uint32 { return a.granted }

// Unspent returns the credit that the peer has left. It is negative if the peer has overdrawn it.
func (a *Account) Unspent() int { return int(int32(a.granted - a.spent)) }

// Held returns the memory that the peer's unexpected messages take.
func (a *Account) Held() int { return a.held }

// Spend takes the cost of a message that has arrived.
func (a *Account) Spend(cost int) { a.spent += uint32(cost) }

// LowAfter reports whether the account would need a Review after spending cost. That
// includes the case in which it would be overdrawn.
func (a *Account) LowAfter(cost int) bool { return a.Unspent()-cost < a.low }

// Hold records that the peer's unexpected messages have grown or shrunk.
func (a *Account) Hold(change int) {
	a.held += change
	a.pool.held += change
}

// Unsettled reports whether the account needs a Review now that a message has been freed:
// it is low, or it holds nothing and has borrowed more than it needs.
func (a *Account) Unsettled() bool {
	return a.LowAfter(0) || a.held == 0 && a.borrowed > a.Unspent()
}

// Review settles with the pool, and grants more credit if that is worth a frame.
func (a *Account) Review() (granted bool) {
	pool := a.pool
	pool.free += a.borrowed
	ceiling := pool.ceiling(pool.free)
	aim := min(a.target, ceiling)
	// Less than a quarter of that is not worth a frame.
	if more := min(a.target, ceiling-a.held) - a.Unspent(); more > aim/4 {
		a.granted += uint32(more)
		a.low = aim / 2
		a.target = max(a.target, min(2*a.target, maxGrant))
		granted = true
	}
	a.borrowed = max(0, a.held+a.Unspent()-pool.floor)
	pool.free -= a.borrowed
	return granted
}

// Starved hears that the peer has run out of credit. If its messages are not piling up here, they
// are on their way, so it needs more to fill its path. A Review must follow.
func (a *Account) Starved() {
	if a.held < a.target {
		a.target = min(2*a.target, MaxPool)
	}
}

// Full reports whether the peer's messages take most of what it may have. It follows a Review.
func (a *Account) Full() bool {
	ceiling := a.pool.ceiling(a.pool.free + a.borrowed)
	return a.held+a.Unspent() >= ceiling/4*3 && a.held > a.Unspent()
}

// Close gives back what a peer that has gone will never spend. Its messages are still held.
func (a *Account) Close() {
	a.granted, a.target = a.spent, 0
	a.Review()
}

// Inherit takes over the messages that are held for the peer's previous incarnation.
func (a *Account) Inherit(closed *Account) { a.held, a.borrowed = closed.held, closed.borrowed }

// An Allowance is the sender's side of the credit.
type Allowance struct {
	granted, spent uint32
	asking         bool // an answer is due
	// dry says that nothing has been granted since the sender last asked.
	dry bool
}

// NewAllowance returns the allowance from a peer whose pool has the given floor.
func NewAllowance(first, floor uint32) Allowance {
	return Allowance{granted: first + floor, spent: first}
}

// Covers reports whether a message of the given cost may go eagerly.
func (a *Allowance) Covers(cost int) bool { return int(a.granted-a.spent) >= cost }

// Spend takes the cost of a message that has gone.
func (a *Allowance) Spend(cost int) { a.spent += uint32(cost) }

// Update takes the grant from a frame, which may be an old one. It reports whether there is more credit.
func (a *Allowance) Update(granted uint32) (more bool) {
	more = wire.After(granted, a.granted)
	if more {
		a.granted, a.dry = granted, false
	}
	return more
}

// Ask reports whether a sender that lacks credit is to ask for it now. It asks once for each answer.
func (a *Allowance) Ask() bool {
	if a.asking {
		return false
	}
	a.asking, a.dry = true, true
	return true
}

// Answered follows the Update for the frame that answers.
func (a *Allowance) Answered() { a.asking = false }

// Refused reports whether the sender has asked in vain, and nothing has been granted since.
func (a *Allowance) Refused() bool { return a.dry && !a.asking }
