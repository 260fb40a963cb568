package collective

import "math/bits"

// A tree is one rank's view of a binomial tree in which every subtree is a run
// of consecutive ranks, wherever the root is. So partial results combine in
// rank order, and gathered blocks need no rotating.
//
// At level l the ranks fall into aligned runs of 1<<l. A run is headed by the
// root if it holds it, and else by its first rank. Going up a level joins two
// runs, and the head that is not the head of both becomes the other's child.
type tree struct {
	rank, size, root int
	// height is the level of the largest run that the rank heads. It may have
	// a child at each level below.
	height int
}

// A branch is a run of ranks, from lo up to hi, and its head.
type branch struct{ head, lo, hi int }

func (b branch) ranks() int { return b.hi - b.lo }

func (c *call) tree(root int) tree {
	t := tree{rank: c.rank, size: c.size, root: root}
	for top := bits.Len(uint(c.size - 1)); t.height < top && t.run(c.rank, t.height+1).head == c.rank; {
		t.height++
	}
	return t
}

// run returns the run at the given level that holds rank.
func (t tree) run(rank, level int) branch {
	lo := rank >> level << level
	b := branch{lo, lo, min(lo+1<<level, t.size)}
	if b.lo <= t.root && t.root < b.hi {
		b.head = t.root
	}
	return b
}

// subtree returns the ranks that this one heads.
func (t tree) subtree() branch { return t.run(t.rank, t.height) }

// parent returns the rank above this one, which must not be the root.
func (t tree) parent() int { return t.run(t.rank, t.height+1).head }

// child returns the branch that joins this rank at a level below its height,
// if there is one.
func (t tree) child(level int) (branch, bool) {
	b := t.run(t.rank^1<<level, level)
	return b, b.lo < t.size
}
