package algorithm

func (at *Placement) chooseBcast(length int) string {
	switch {
	case at.oneNode() && at.Posts:
		return shared
	case !at.flat() && !at.oneNode():
		return nodes
	case at.Size > 2 && length >= longBcastBlock*at.Size:
		return ring
	}
	return binomialTree
}

func (p *planner) bcast(name string) {
	switch all := p.at.everybody(); name {
	case binomialTree:
		p.spread(all, p.Out, p.Root)
	case ring:
		p.bcastInRing(all, p.Out, p.Root)
	case shared, nodes:
		p.bcastByLeaders()
	}
}

// bcastInRing has the root deal one block to each other member, and those pass the blocks round a
// ring of their own. So no member sends or receives more than the length of buf.
func (p *planner) bcastInRing(t team, buf span, root int) {
	if t.size == 1 {
		return
	}
	others := team{ranks: make([]int, t.size-1), size: t.size - 1, me: (t.me - root - 1 + t.size) % t.size}
	for i := range others.ranks {
		others.ranks[i] = t.rank((root + 1 + i) % t.size)
	}
	parts := divide(buf, 1, others.size)
	if t.me == root {
		p.fanOut(t, func(member int) span { return parts((member - root - 1 + t.size) % t.size) })
		return
	}
	p.Wait(p.Recv(parts(others.me), t.rank(root)))
	p.circulate(others, parts)
}

// bcastByLeaders takes each lap to one rank of each node, which spreads it there while the next
// is on its way. Between nodes a stream of many laps goes along a chain, so that each sends it once.
func (p *planner) bcastByLeaders() {
	local := p.at.local()
	leaders, leader := p.at.leaders(p.Root)
	if leaders.size == 1 {
		p.spread(local, p.Out, leader)
		return
	}
	root := p.at.Node(p.Root)
	laps := pieces(p.Out.Length, lapBlock)
	lap := func(i int) span { return p.Out.Part(i*lapBlock, lapBlock) }
	view := leaders.tree(root, binomial)
	if laps >= leaders.size {
		view = leaders.chain(root)
	}
	const ahead = 4
	var messages lapMessages
	for i := -ahead; i < laps; i++ {
		if local.me == leader && view.parent >= 0 && i+ahead < laps {
			messages.add(i+ahead, p.Recv(lap(i+ahead), leaders.rank(view.parent)))
		}
		if i < 0 {
			continue
		}
		messages.wait(p, i)
		for _, child := range view.children {
			if local.me == leader {
				messages.add(i+ahead, p.Send(lap(i), leaders.rank(child.head)))
			}
		}
		p.spread(local, lap(i), leader)
		p.Limit(4 * window)
	}
}

// chain returns the tree in which each member has the next as its only child.
func (t team) chain(root int) tree {
	view := tree{parent: -1}
	if t.me != root {
		view.parent = t.behind(1)
	}
	if next := t.ahead(1); next != root {
		view.children = []branch{{head: next}}
	}
	return view
}
