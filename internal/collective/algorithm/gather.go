package algorithm

import "slices"

// A gather or a scatter moves each block between nodes only once as it is, unless the blocks are
// so short that the number of messages matters more.

func (at *Placement) chooseGather(block int) string {
	if forwarded(block, at.Size) {
		return binomialTree
	}
	return direct
}

func (p *planner) gather(name string) {
	all, outs, n := p.at.everybody(), p.outs(), p.In.Length
	if all.me == p.Root {
		p.Copy(outs(p.Root), p.In)
	}
	if name == direct {
		p.collect(all, p.In, outs, all.size, p.Root)
		return
	}
	view, held := all.tree(p.Root, binomial), p.Out
	if all.me != p.Root {
		held = p.Scratch(view.own.size() * n)
		p.Copy(held.Part((all.me-view.own.lo)*n, n), p.In)
	}
	for _, child := range slices.Backward(view.children) {
		p.Recv(held.Part((child.lo-view.own.lo)*n, child.size()*n), child.head)
	}
	p.WaitAll()
	if view.parent >= 0 {
		p.Send(held, view.parent)
	}
}

func (p *planner) scatter(name string) {
	all, n := p.at.everybody(), p.Out.Length
	var own span
	switch {
	case name == binomialTree:
		view, held := all.tree(p.Root, binomial), p.In
		if all.me != p.Root {
			held = p.Scratch(view.own.size() * n)
		}
		p.descend(all, view, func(b branch) span { return held.Part((b.lo-view.own.lo)*n, b.size()*n) })
		own = held.Part((all.me-view.own.lo)*n, n)
	case all.me == p.Root:
		p.fanOut(all, p.ins())
		own = p.ins()(p.Root)
	default:
		p.Recv(p.Out, p.Root)
		return
	}
	if p.Overlaps {
		p.WaitAll()
	}
	p.Copy(p.Out, own)
}
