package datatype

// The bounds of a type are offsets from the address of an element.
type bounds struct {
	lb, ub         int
	trueLB, trueUB int
	// A marked bound comes from MPI_LB, MPI_UB or resizing. It stays the bound of a
	// struct whatever data lies beyond it.
	markedLB, markedUB bool
	hasData            bool // if not, the true bounds and the unmarked ones are 0
}

// moved returns the bounds of copies whose offsets are from lo to hi.
func (b bounds) moved(a *arithmetic, lo, hi int) bounds {
	if b.hasData {
		b.trueLB, b.trueUB = a.add(b.trueLB, lo), a.add(b.trueUB, hi)
	}
	if b.hasData || b.markedLB {
		b.lb = a.add(b.lb, lo)
	}
	if b.hasData || b.markedUB {
		b.ub = a.add(b.ub, hi)
	}
	return b
}

// include widens the bounds to those of both.
func (b *bounds) include(other bounds) {
	switch mine, theirs := priority(b.markedLB, b.hasData), priority(other.markedLB, other.hasData); {
	case theirs > mine:
		b.lb = other.lb
	case theirs == mine:
		b.lb = min(b.lb, other.lb)
	}
	switch mine, theirs := priority(b.markedUB, b.hasData), priority(other.markedUB, other.hasData); {
	case theirs > mine:
		b.ub = other.ub
	case theirs == mine:
		b.ub = max(b.ub, other.ub)
	}
	switch {
	case !b.hasData:
		b.trueLB, b.trueUB = other.trueLB, other.trueUB
	case other.hasData:
		b.trueLB, b.trueUB = min(b.trueLB, other.trueLB), max(b.trueUB, other.trueUB)
	}
	b.markedLB = b.markedLB || other.markedLB
	b.markedUB = b.markedUB || other.markedUB
	b.hasData = b.hasData || other.hasData
}

// priority ranks a bound: a marker overrides data, and data overrides nothing at all.
func priority(marked, hasData bool) int {
	switch {
	case marked:
		return 2
	case hasData:
		return 1
	}
	return 0
}

// pad makes the extent a multiple of align, as C does for a struct, unless a marker has set it.
func (b *bounds) pad(a *arithmetic, align int) {
	if !b.hasData || b.markedUB {
		return
	}
	if excess := a.sub(b.ub, b.lb) % align; excess > 0 {
		b.ub = a.add(b.ub, align-excess)
	}
}
