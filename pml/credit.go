package pml

import "github.com/railyard-mpi/railyard/pml/internal/slab"

const (
	// entryCost is the memory for one unexpected message besides its payload:
	// its entry, and its share of the indexes.
	entryCost = 96
	// maxFloor is the most credit that a peer has without asking.
	maxFloor = 256 << 10
	// maxGrant is the most unspent credit that a peer is given.
	maxGrant = 4 << 20
	// maxHeld is the most that one peer may make this rank hold, counting what
	// needs no credit: announcements, and the library's own messages.
	maxHeld = 8 << 30
)

// costOf returns the credit that an eager message of a given size takes.
func costOf(size int) int { return entryCost + slab.Footprint(size) }

// A creditPool is the memory for unexpected messages. Each rank is promised a
// floor, and the floors take at most half. Busy peers borrow from the rest.
//
// Invariant: for every peer, the unexpected bytes held and the credit unspent
// come to no more than the floor and what its account has borrowed.
type creditPool struct {
	floor int
	free  int // negative while announcements overdraw it
	held  int // by all peers

	limitLogged bool
}

func (c *creditPool) init(limit, ranks int) {
	c.floor = min(maxFloor, limit/2/ranks)
	c.free = limit - c.floor*ranks
}

// An account is the receiver's side of one peer's credit. Its counters only
// grow, and wrap, so a grant that is lost is made good by the next.
type account struct {
	granted, spent uint32
	low            int // the unspent credit at which to grant more
	target         int // the unspent credit to aim for; it grows with use
	held, borrowed int
}

func (a *account) init(first uint32, pool *creditPool) {
	*a = account{granted: first + uint32(pool.floor), spent: first, low: maxFloor / 2, target: maxFloor}
}

func (a *account) unspent() int { return int(int32(a.granted - a.spent)) }

// spend takes the cost of a message that has arrived, and reports whether the
// account should be reviewed, which it also should if it is overdrawn.
func (a *account) spend(cost int) (review bool) {
	a.spent += uint32(cost)
	return a.unspent() < a.low
}

// hold records that the peer's unexpected messages have grown or shrunk.
func (a *account) hold(pool *creditPool, cost int) {
	a.held += cost
	pool.held += cost
}

// review settles with the pool, and grants more credit if that is worth a frame.
// A peer may borrow half of what is free, so none can starve the others.
func (a *account) review(pool *creditPool) (granted bool) {
	pool.free += a.borrowed
	ceiling := pool.floor + max(pool.free, 0)/2
	if more := min(a.target, ceiling-a.held) - a.unspent(); more > min(a.target, ceiling)/4 {
		a.granted += uint32(more)
		a.low = min(a.target, ceiling) / 2
		a.target = min(2*a.target, maxGrant)
		granted = true
	}
	a.borrowed = max(0, a.held+a.unspent()-pool.floor)
	pool.free -= a.borrowed
	return granted
}

// full reports whether the peer's messages take most of what it may have. It follows a review.
func (a *account) full(pool *creditPool) bool {
	return a.held+a.unspent() >= (pool.floor+max(pool.free+a.borrowed, 0)/2)/4*3 && a.held > a.unspent()
}

// close gives back what a peer that has gone will never spend.
func (a *account) close(pool *creditPool) {
	a.granted, a.target = a.spent, 0
	a.review(pool)
}

// An allowance is the sender's side of the credit.
type allowance struct{ granted, spent uint32 }

func (a *allowance) init(first, floor uint32) {
	a.granted = first + floor
	a.spent = first
}

func (a *allowance) covers(cost int) bool { return int(a.granted-a.spent) >= cost }

func (a *allowance) spend(cost int) { a.spent += uint32(cost) }

// update takes the grant from a frame, which may be an old one.
func (a *allowance) update(granted uint32) {
	if after(granted, a.granted) {
		a.granted = granted
	}
}
