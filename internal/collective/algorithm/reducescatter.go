package algorithm

import "slices"

func (at *Placement) chooseReduceScatter(total, unit int) string {
	switch {
	case at.oneNode() && at.local().forElements(unit).posts:
		return shared
	case !long(total, at.Size):
		return viaAllreduce
	case !at.flat() && !at.oneNode():
		return nodes
	}
	return direct
}

func (p *planner) reduceScatter(name string) {
	operands := p.ins()
	own := operands(p.at.Rank)
	result := p.Out
	if name == viaAllreduce {
		all := p.Scratch(p.In.Length)
		p.allreduce(p.chooseAllreduce(p.In.Length, p.Unit), p.In, all)
		result = all.Part(own.Offset-p.In.Offset, own.Length)
	} else if p.Overlaps {
		result = p.Scratch(own.Length) // Out holds operands that are still to be sent
	}
	switch name {
	case direct:
		p.reduceBlocks(p.at.everybody(), operands, p.at.Size, result, cubic)
	case shared:
		p.reduceBlocks(p.at.local(), operands, p.at.Size, result, cubic)
	case nodes:
		p.reduceScatterByAgents(operands, result)
	}
	if p.Overlaps {
		p.WaitAll()
	}
	p.Copy(p.Out, result)
}

// reduceScatterByAgents is for long blocks on several nodes. Each node reduces its operands of a
// block at the block's agent, which sends the outcome on while the node reduces the next.
func (p *planner) reduceScatterByAgents(operands blocks, result span) {
	local, a := p.at.local().forElements(p.Unit), p.at.agents()
	_, longest := operands.measure(p.at.Size)
	lap := whole(min(max(maxLap/p.at.Size*p.at.smallestNode(), longBlock), lapBlock), p.Unit)
	for i := range pieces(longest, lap) {
		mark := p.Mark()
		parts, own := operands.part(i*lap, lap), result.Part(i*lap, lap)
		sums := make([]span, len(a.abroad))
		earlier := p.Last()
		for node, agent := range a.abroad {
			sums[node] = p.Scratch(own.Length)
			if agent != p.at.Rank {
				p.Recv(sums[node], agent)
			}
		}
		for round := range slices.Chunk(a.foreign, local.size) {
			part := func(member int) span { return parts(round[min(member, len(round)-1)]) }
			sum := p.Scratch(part(local.me).Length)
			p.reduceBlocks(local, part, len(round), sum, cubic)
			if local.me < len(round) {
				p.Send(sum, round[local.me])
			}
		}
		p.reduceBlocks(local, func(member int) span { return parts(local.rank(member)) }, local.size, sums[p.at.Node(p.at.Rank)], cubic)
		p.fold(own, sums, cubic)
		p.WaitAfter(earlier)
		p.Rewind(mark)
	}
}
