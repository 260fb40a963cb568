package algorithm

import "math/bits"

// A grouping is a binary tree over a run of members. It returns how many of n, which is at least
// 2, are in the lower subtree. Every algorithm of a reduction uses the same one, so that all give
// the same bits.
type grouping func(n int) (lower int)

// binomial puts a power of two on the left. It is that of Reduce, and of the trees that only move data.
func binomial(n int) int { return 1 << (bits.Len(uint(n-1)) - 1) }

// cubic is the grouping of recursive doubling, and so of Allreduce and ReduceScatter.
func cubic(n int) int {
	q := newCube(n)
	return q.member(q.corners / 2)
}

// A cube fits any number of members on a hypercube. Each of its first corners
// stands for a pair of neighbouring members, of which the even one takes part.
type cube struct{ corners, pairs int }

func newCube(members int) cube {
	corners := 1 << (bits.Len(uint(members)) - 1)
	return cube{corners, members - corners}
}

func (q cube) member(corner int) int { return corner + min(corner, q.pairs) }
func (q cube) corner(member int) int { return member - min(member/2, q.pairs) }

// A branch is a run of members, from lo up to hi, and its head.
type branch struct{ head, lo, hi int }

func (b branch) size() int { return b.hi - b.lo }

// A tree is one member's view of a grouping as a way for messages. A subtree is headed by the root
// if it holds it, and else by its first member. Where two subtrees join, the head that is not the
// head of both is the other's child. So partial results combine in order, and gathered blocks need
// no rotating.
type tree struct {
	own      branch // the members that this one heads
	parent   int    // or -1 at the root
	children []branch
}

// tree lists the largest child first.
func (t team) tree(root int, split grouping) tree {
	run := func(lo, hi int) branch {
		if lo <= root && root < hi {
			return branch{root, lo, hi}
		}
		return branch{lo, lo, hi}
	}
	b := run(0, t.size)
	view := tree{own: b, parent: -1}
	for b.size() > 1 {
		mid := b.lo + split(b.size())
		mine, other := run(b.lo, mid), run(mid, b.hi)
		if t.me >= mid {
			mine, other = other, mine
		}
		switch t.me {
		case b.head:
			view.children = append(view.children, other)
		case mine.head:
			view.own, view.parent = mine, b.head
		}
		b = mine
	}
	return view
}

// fold sets dst to the reduction of the operands. It may be one of them.
func (p *planner) fold(dst span, operands []span, split grouping) {
	if len(operands) == 1 {
		p.Copy(dst, operands[0])
		return
	}
	defer p.Rewind(p.Mark())
	half := func(operands []span) span {
		if len(operands) == 1 {
			return operands[0]
		}
		sum := p.Scratch(dst.Length)
		p.fold(sum, operands, split)
		return sum
	}
	mid := split(len(operands))
	lower := half(operands[:mid])
	p.Reduce(dst, lower, half(operands[mid:]))
}

// join sets dst to the reduction of two operands, of which theirs comes first if it is lower.
func (p *planner) join(dst, own, theirs span, lower bool) span {
	if lower {
		own, theirs = theirs, own
	}
	p.Reduce(dst, own, theirs)
	return dst
}
