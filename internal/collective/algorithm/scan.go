package algorithm

func (at *Placement) chooseScan(length int) string {
	if long(length, at.Size) {
		return chain
	}
	return doubling
}

func (p *planner) scan(name string) {
	switch {
	case name == chain:
		p.scanInChain()
	case p.Kind == Scan:
		p.Copy(p.Out, p.scanInRounds(p.Out))
	default:
		p.shift(p.scanInRounds(p.Scratch(p.In.Length)), p.Out, 1)
	}
}

// shift sends out to the rank distance above and receives in from the one as far below, where
// there are such ranks.
func (p *planner) shift(out, in span, distance int) {
	if dest := p.at.Rank + distance; dest < p.at.Size {
		p.Send(out, dest)
	}
	if source := p.at.Rank - distance; source >= 0 {
		p.Wait(p.Recv(in, source))
	}
}

// scanInRounds doubles, in each round, the run of ranks that a sum covers. It returns where the
// inclusive result is.
func (p *planner) scanInRounds(home span) span {
	sum, inbox := p.In, p.Scratch(p.In.Length)
	for distance := 1; distance < p.at.Size; distance *= 2 {
		p.shift(sum, inbox, distance)
		if p.at.Rank >= distance {
			sum = p.join(home, sum, inbox, true)
		}
	}
	return sum
}

// scanInChain passes the running result from each rank to the next, in at least as many pieces as
// there are ranks so that they all work at once.
func (p *planner) scanInChain() {
	const maxPiece = 1 << 20
	rank, piece := p.at.Rank, whole(min(p.In.Length/p.at.Size, maxPiece), p.Unit)
	inbox := p.Scratch(piece)
	outboxes := [...]span{p.Scratch(piece), p.Scratch(piece)}
	for i := range pieces(p.In.Length, piece) {
		own, result := p.In.Part(i*piece, piece), p.Out.Part(i*piece, piece)
		inclusive, lower := own, inbox.Part(0, own.Length)
		if rank > 0 {
			p.Wait(p.Recv(lower, rank-1))
		}
		switch {
		case rank == 0 && p.Kind == Scan:
			p.Copy(result, own)
		case p.Kind == Scan:
			inclusive = p.join(result, own, lower, true)
		case rank > 0:
			inclusive = p.join(outboxes[i%2].Part(0, own.Length), own, lower, true)
			p.Copy(result, lower)
		}
		if rank+1 < p.at.Size {
			p.Send(inclusive, rank+1)
		}
		p.Limit(window)
	}
}
