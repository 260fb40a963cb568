package algorithm

// This file has the collectives of an intercommunicator, in which each of two groups gets what the
// other gives. The placement has the ranks of both. Blocks are by member of the other group.

// Bystander is the root that a rank gives which is in the root's group, and is not the root.
const Bystander = -1

// groups returns this rank's group and the other. It is no member of that.
func (at *Placement) groups() (own, other team) {
	own, other = team{size: at.Divide}, team{first: at.Divide, size: at.Size - at.Divide}
	if at.Rank >= at.Divide {
		own, other = other, own
	}
	own.me = at.Rank - own.first
	return own, other
}

func (p *planner) between() {
	own, other := p.at.groups()
	ins, outs := blocksOf(p.Ins, p.In, other.size), blocksOf(p.Outs, p.Out, other.size)
	isRoot := p.Root == p.at.Rank
	switch p.Kind {
	case Bcast:
		if isRoot {
			p.Send(p.Out, other.first)
		} else {
			p.spreadFrom(own, p.Out, p.Root)
		}
	case Reduce:
		if isRoot {
			p.Recv(p.Out, other.first)
		} else {
			p.reduceFor(own, p.Root)
		}
	case Allreduce:
		p.reduceFor(own, other.first)
		p.spreadFrom(own, p.Out, other.first)
	case ReduceScatter:
		p.reduceFor(own, other.first)
		all := p.Scratch(p.In.Length)
		p.spreadFrom(own, all, other.first)
		block := blocksOf(p.Ins, p.In, own.size)(own.me)
		p.Copy(p.Out, all.Part(block.Offset-p.In.Offset, block.Length))
	case Gather, Gatherv:
		if isRoot {
			p.exchangeWith(own, other, nil, outs)
		} else {
			p.Send(p.In, p.Root)
		}
	case Scatter, Scatterv:
		if isRoot {
			p.exchangeWith(own, other, ins, nil)
		} else {
			p.Recv(p.Out, p.Root)
		}
	case Allgather, Allgatherv:
		p.exchangeWith(own, other, func(int) span { return p.In }, outs)
	default:
		p.exchangeWith(own, other, ins, outs)
	}
}

// spreadFrom gives a group what its first member receives from a rank.
func (p *planner) spreadFrom(own team, buf span, source int) {
	if own.me == 0 {
		p.Wait(p.Recv(buf, source))
	}
	p.spread(own, buf, 0)
}

// reduceFor reduces a group's operands, and sends the result to a rank.
func (p *planner) reduceFor(own team, dest int) {
	sum := p.reduceTo(own, p.In, p.Scratch(p.In.Length), 0, binomial)
	if own.me == 0 {
		p.Send(sum, dest)
	}
}

// exchangeWith sends blocks to the other group, and receives blocks from it. Either may be nil. Two
// ranks deal with each other in the step that their numbers add up to.
func (p *planner) exchangeWith(own, other team, ins, outs blocks) {
	steps := max(own.size, other.size)
	for k := range steps {
		member := (k - own.me + steps) % steps
		if member >= other.size {
			continue
		}
		if ins != nil {
			p.Send(ins(member), other.rank(member))
		}
		if outs != nil {
			p.Recv(outs(member), other.rank(member))
		}
		p.Limit(2 * window)
	}
}
