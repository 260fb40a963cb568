package algorithm

import (
	"slices"

	"github.com/railyard-mpi/railyard/internal/collective/schedule"
)

func (at *Placement) chooseAllgather(total int) string {
	switch {
	case at.oneNode() && at.Posts:
		return shared
	case !at.flat() && !at.oneNode():
		return nodes
	case at.Size <= 3 || at.Size <= fewMembers && long(total, at.Size):
		return direct
	case long(total, at.Size):
		return ring
	}
	return bruck
}

func (p *planner) allgather(name string) {
	all, everybody := p.outs(), p.at.everybody()
	own := all(p.at.Rank)
	if name == shared && !p.Overlaps {
		// The others need not wait for this rank's own copy.
		p.postAll(p.at.local(), p.In, all, p.at.Size, schedule.Everybody)
		p.Copy(own, p.In)
		return
	}
	p.Copy(own, p.In)
	switch total, _ := all.measure(p.at.Size); {
	case name == direct:
		p.startShare(everybody, all, p.at.Size)
	case name == ring:
		p.circulate(everybody, all)
	case name == bruck:
		p.bruck(everybody, all)
	case name == shared:
		p.share(p.at.local(), all, p.at.Size)
	case long(total, p.at.Size):
		p.allgatherByAgents(all)
	default:
		p.allgatherByLeaders(all, total)
	}
}

// allgatherByLeaders is for short blocks on several nodes. It packs them in the order of the nodes.
func (p *planner) allgatherByLeaders(all blocks, total int) {
	packed, local := p.Scratch(total), p.at.local()
	ofRank, ofNode := make([]span, p.at.Size), make([]span, len(p.at.nodes))
	at := 0
	for node, ranks := range p.at.nodes {
		start := at
		for _, rank := range ranks {
			ofRank[rank] = packed.Part(at, all(rank).Length)
			at += all(rank).Length
		}
		ofNode[node] = packed.Part(start, at-start)
	}
	p.collect(local, all(p.at.Rank), func(member int) span { return ofRank[local.rank(member)] }, local.size, 0)
	if local.me == 0 {
		p.Copy(ofRank[p.at.Rank], all(p.at.Rank))
		p.bruck(p.at.lane(0), func(node int) span { return ofNode[node] })
	}
	p.spread(local, packed, 0)
	for rank, block := range ofRank {
		p.Copy(all(rank), block)
	}
}

// agents gives each rank an agent on every other node, through which its block enters or leaves
// that node. A node's ranks take those of the others in turn.
type agents struct {
	at      *Placement
	foreign []int // the ranks of the other nodes. This node's rank i is the agent of every ith
	// abroad has this rank's agent on each node, and the rank itself for its own.
	abroad []int
}

func (at *Placement) agents() agents {
	own := at.labels[at.Rank]
	a := agents{at: at, abroad: make([]int, len(at.nodes))}
	for k := 1; k < len(at.nodes); k++ {
		a.foreign = append(a.foreign, at.nodes[(own+k)%len(at.nodes)]...)
	}
	// Each node lists the others from the one after it. So the nearer it lies behind this one, the
	// sooner it lists this rank.
	before := slices.Index(at.nodes[own], at.Rank)
	a.abroad[own] = at.Rank
	for k := 1; k < len(at.nodes); k++ {
		node := (own - k + len(at.nodes)) % len(at.nodes)
		a.abroad[node] = at.nodes[node][before%len(at.nodes[node])]
		before += len(at.nodes[node])
	}
	return a
}

// allgatherByAgents is for long blocks on several nodes. Each block enters each other node once.
// Its agent shares one lap of it there, while the next is on its way.
func (p *planner) allgatherByAgents(all blocks) {
	local, a := p.at.local(), p.at.agents()
	_, longest := all.measure(p.at.Size)
	const lap = 2 * lapBlock
	laps := pieces(longest, lap)
	var messages lapMessages
	for i := range laps + 1 {
		if parts := all.part(i*lap, lap); i < laps {
			for k := local.me; k < len(a.foreign); k += local.size {
				messages.add(i+1, p.Recv(parts(a.foreign[k]), a.foreign[k]))
			}
			for k := 1; k < len(a.abroad); k++ {
				messages.add(i+2, p.Send(parts(p.at.Rank), a.abroad[(p.at.Node(p.at.Rank)+k)%len(a.abroad)]))
			}
			p.shareAndWait(local, func(member int) span { return parts(local.rank(member)) }, local.size)
		}
		if i == 0 {
			continue
		}
		messages.wait(p, i)
		parts := all.part((i-1)*lap, lap)
		for round := range slices.Chunk(a.foreign, local.size) {
			p.shareAndWait(local, func(member int) span { return parts(round[min(member, len(round)-1)]) }, len(round))
		}
	}
}

func (p *planner) shareAndWait(t team, all blocks, owners int) {
	earlier := p.Last()
	p.share(t, all, owners)
	p.WaitAfter(earlier)
}
