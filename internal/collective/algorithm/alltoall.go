package algorithm

import "github.com/railyard-mpi/railyard/internal/collective/schedule"

func (at *Placement) chooseAlltoall(block int) string {
	switch {
	case at.oneNode() && at.Posts && (at.Size <= manyReaders || block <= postedBlock):
		return shared
	case forwarded(block, at.Size):
		return bruck
	}
	return direct
}

func (p *planner) alltoall(name string) {
	ins, outs := p.ins(), p.outs()
	switch all := p.at.everybody(); name {
	case shared:
		p.deal(p.at.local(), ins, all.size, 1, func(at int, pieces []span) {
			for member, piece := range pieces {
				p.Copy(outs(member).Part(at, piece.Length), piece)
			}
		})
	case bruck:
		p.alltoallInRounds(all, ins, outs)
	case direct:
		p.alltoallInPairs(all, ins, outs)
	}
}

// alltoallInPairs sends a copy of a block whose memory is to be received into.
func (p *planner) alltoallInPairs(t team, ins, outs blocks) {
	mark := p.Mark()
	p.inPairs(t, func(member int) (in, out schedule.Message) {
		block := ins(member)
		if block.Overlaps(outs(member)) {
			if p.Mark()-mark > maxLap {
				p.Rewind(mark)
			}
			staged := p.Scratch(block.Length)
			p.Copy(staged, block)
			block = staged
		}
		out = p.Send(block, t.rank(member))
		return p.Recv(outs(member), t.rank(member)), out
	})
	p.Copy(outs(t.me), ins(t.me))
}

// alltoallInRounds is Bruck's algorithm. The block in place k has k members to go, and travels by
// each power of two that is in k.
func (p *planner) alltoallInRounds(t team, ins, outs blocks) {
	n := ins(0).Length
	places, out, in := p.Scratch(t.size*n), p.Scratch(t.size/2*n), p.Scratch(t.size/2*n)
	for k := range t.size {
		p.Copy(places.Part(k*n, n), ins(t.ahead(k)))
	}
	for distance := 1; distance < t.size; distance *= 2 {
		// The places that travel come in runs of distance.
		eachRun := func(visit func(run span, at int)) (length int) {
			for k := distance; k < t.size; k += 2 * distance {
				run := places.Part(k*n, distance*n)
				visit(run, length)
				length += run.Length
			}
			return length
		}
		length := eachRun(func(run span, at int) { p.Copy(out.Part(at, run.Length), run) })
		p.Exchange(out.Part(0, length), t.rank(t.ahead(distance)), in.Part(0, length), t.rank(t.behind(distance)))
		eachRun(func(run span, at int) { p.Copy(run, in.Part(at, run.Length)) })
	}
	for k := range t.size {
		p.Copy(outs(t.behind(k)), places.Part(k*n, n))
	}
}
