package algorithm

// A Graph lists the ranks that one receives from and sends to in an exchange with its neighbours.
// A rank may be listed more than once, and a negative one stands for none.
type Graph struct {
	Sources, Dests []int
	// Opposite says that the lists come in pairs of directions, as on a grid. Where one rank lies in
	// both, what it sends in the first comes from the second.
	Opposite bool
}

// neighbors takes blocks for both sides.
func (p *planner) neighbors() {
	g := p.at.Graph
	for i, dest := range g.Dests {
		if dest >= 0 {
			p.Send(p.Ins[i], dest)
		}
	}
	for i := range g.Sources {
		if g.Opposite {
			i ^= 1
		}
		if source := g.Sources[i]; source >= 0 {
			p.Recv(p.Outs[i], source)
		}
	}
}
