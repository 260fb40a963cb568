package algorithm

import (
	"slices"

	"github.com/railyard-mpi/railyard/internal/collective/schedule"
)

// This file has the collectives of one team, of which those of two levels are made. Each posts if
// the team does, and otherwise sends.

// spread copies the root's buf to the other members'.
func (p *planner) spread(t team, buf span, root int) {
	switch {
	case t.size == 1:
	case t.posts:
		p.postStream(t, buf, root)
	case !t.crowded || buf.Length > hubVector:
		p.descend(t, t.tree(root, binomial), func(branch) span { return buf })
	case t.me == root:
		p.fanOut(t, func(int) span { return buf })
	default:
		p.Wait(p.Recv(buf, t.rank(root)))
	}
}

// collect fills the root's blocks of the first owners, other than its own, with their own.
func (p *planner) collect(t team, own span, all blocks, owners, root int) {
	switch {
	case t.posts:
		p.postAll(t, own, all, owners, root)
	case t.me == root:
		earlier := p.Last()
		p.inPairs(t, func(member int) (in, _ schedule.Message) {
			if member < owners {
				in = p.Recv(all(member), t.rank(member))
			}
			return in, 0
		})
		p.WaitAfter(earlier)
	case t.me < owners:
		p.Send(own, t.rank(root))
	}
}

// share fills the blocks of the first owners, given that each has its own.
func (p *planner) share(t team, all blocks, owners int) {
	if t.posts {
		p.postAll(t, all(t.me), all, owners, schedule.Everybody)
	} else {
		p.startShare(t, all, owners)
	}
}

// reduceBlocks reduces each of the first owners' blocks into its result. That is its own block of
// operands, or overlaps none.
func (p *planner) reduceBlocks(t team, operands blocks, owners int, result span, split grouping) {
	if t.posts {
		p.deal(t, operands, owners, p.Unit, func(at int, pieces []span) { p.fold(result.Part(at, pieces[t.me].Length), pieces, split) })
		return
	}
	defer p.Rewind(p.Mark())
	_, longest := operands.measure(owners)
	piece := whole(max(maxLap/t.size, longBlock), p.Unit)
	inbox := p.Scratch(t.size * min(piece, result.Length))
	for i := range pieces(longest, piece) {
		earlier := p.Last()
		if received := p.startScatter(t, operands.part(i*piece, piece), owners, inbox); t.me < owners {
			p.fold(result.Part(i*piece, piece), received, split)
		}
		p.WaitAfter(earlier)
	}
}

// reduceTo reduces the members' operands at the root. It returns where the result is there: in
// home, or in operand if it is the only one. The others may use their homes meanwhile.
func (p *planner) reduceTo(t team, operand, home span, root int, split grouping) span {
	defer p.Rewind(p.Mark())
	switch {
	case t.size == 1:
		return operand
	case t.posts && (t.crowded || t.size <= 3 || operand.Length*t.size <= allPostsCrowded):
		p.foldPosts(t, operand, home, root, split)
	case t.posts || t.size > fewMembers && long(operand.Length, t.size):
		p.reduceInBlocks(t, operand, home, root, split)
	case t.crowded && operand.Length <= hubVector:
		p.reduceAtHub(t, operand, home, root, split)
	default:
		return p.ascend(t, t.tree(root, split), operand, home)
	}
	return home
}

// reduceInBlocks has each member reduce one block, and give the result to the root.
func (p *planner) reduceInBlocks(t team, operand, home span, root int, split grouping) span {
	results := divide(home, p.Unit, t.size)
	p.reduceBlocks(t, divide(operand, p.Unit, t.size), t.size, results(t.me), split)
	p.collect(t, results(t.me), results, t.size, root)
	return home
}

// reduceAtHub has every member send straight to the root. Where ranks take turns on the cores,
// waiting costs far more than a message, and this way each runs once.
func (p *planner) reduceAtHub(t team, operand, home span, root int, split grouping) {
	if t.me != root {
		p.Send(operand, t.rank(root))
		return
	}
	operands := make([]span, t.size)
	for member := range operands {
		operands[member] = p.Scratch(operand.Length)
	}
	operands[root] = operand
	p.collect(t, operand, func(member int) span { return operands[member] }, t.size, root)
	p.fold(home, operands, split)
}

// ascend reduces up a tree, and returns where this member's partial result is.
func (p *planner) ascend(t team, view tree, operand, home span) span {
	inbox := p.Scratch(min(len(view.children), 1) * operand.Length)
	for _, child := range slices.Backward(view.children) {
		p.Wait(p.Recv(inbox, t.rank(child.head)))
		operand = p.join(home, operand, inbox, child.head < t.me)
	}
	if view.parent >= 0 {
		p.Send(operand, t.rank(view.parent))
	}
	return operand
}
