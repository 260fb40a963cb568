package algorithm

func (at *Placement) chooseReduce(length, unit int) string {
	switch {
	case at.oneNode() && at.local().forElements(unit).posts:
		return shared
	case !at.flat() && !at.oneNode():
		return nodes
	case at.Size > fewMembers && long(length, at.Size):
		return direct
	}
	return binomialTree
}

// reduce works lap by lap, which bounds its scratch memory. A short vector is one lap. A rank that
// has sent its part of one lap starts on the next.
func (p *planner) reduce(name string) {
	lap := max(p.In.Length, 1)
	if long(p.In.Length, p.at.Size) {
		lap = whole(2*lapBlock, p.Unit)
		if name == direct {
			lap = whole(max(maxLap, p.at.Size*longBlock), p.Unit)
		}
	}
	laps := pieces(p.In.Length, lap)
	var homes [2]span
	for i := range min(laps, len(homes)) {
		if p.at.Rank != p.Root {
			homes[i] = p.Scratch(min(lap, p.In.Length))
		}
	}
	for i := range laps {
		operand, home := p.In.Part(i*lap, lap), p.Out.Part(i*lap, lap)
		if p.at.Rank != p.Root {
			home = homes[i%2].Part(0, operand.Length)
		}
		mark := p.Mark()
		if sum := p.reduceLap(name, operand, home); p.at.Rank == p.Root {
			p.Copy(home, sum)
		}
		p.Rewind(mark)
		p.Limit(2 * window)
	}
}

// reduceLap returns where the root has the result.
func (p *planner) reduceLap(name string, operand, home span) span {
	switch all := p.at.everybody(); name {
	case binomialTree:
		return p.ascend(all, all.tree(p.Root, binomial), operand, home)
	case direct:
		return p.reduceInBlocks(all, operand, home, p.Root, binomial)
	}
	local := p.at.local().forElements(p.Unit)
	leaders, leader := p.at.leaders(p.Root)
	sum := p.reduceTo(local, operand, home, leader, binomial)
	if local.me != leader {
		return sum
	}
	return p.reduceTo(leaders, sum, home, p.at.Node(p.Root), binomial)
}
