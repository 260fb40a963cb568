package algorithm

import "slices"

// A Placement says where the ranks of a communicator are.
type Placement struct {
	Rank, Size int
	// Posts says that this rank's node uses its board, and Board that it has one. A node that has
	// come back from a checkpoint posts without one for a while.
	Posts, Board bool
	// Crowded says that the ranks of this node outnumber their cores.
	Crowded bool

	// Graph is nil unless the communicator has neighbours.
	Graph *Graph
	// Divide is the first rank of the second group of an intercommunicator, and otherwise 0.
	Divide int

	labels []int   // the node of each rank; nil if each has its own
	nodes  [][]int // the ranks of each node, in the order of their first ranks
	// interleaved says that some node's ranks are not consecutive.
	interleaved bool
}

// SetNodes says which ranks share a node. The nodes are numbered from 0 in the order of their first
// ranks. Nil stands for a node for each rank, which is called flat.
func (p *Placement) SetNodes(labels []int) {
	p.labels, p.nodes, p.interleaved = labels, nil, !slices.IsSorted(labels)
	for rank, node := range labels {
		if node == len(p.nodes) {
			p.nodes = append(p.nodes, nil)
		}
		p.nodes[node] = append(p.nodes[node], rank)
	}
	if len(p.nodes) == p.Size {
		p.labels, p.nodes = nil, nil
	}
}

// Label numbers the nodes of some ranks as SetNodes takes them.
func Label[T comparable](size int, node func(rank int) T) []int {
	labels, numbers := make([]int, size), make(map[T]int)
	for rank := range labels {
		name := node(rank)
		if _, known := numbers[name]; !known {
			numbers[name] = len(numbers)
		}
		labels[rank] = numbers[name]
	}
	return labels
}

// ValidLabels reports whether SetNodes can take the labels, for so many ranks.
func ValidLabels(labels []int, size int) bool {
	return len(labels) == 0 || len(labels) == size && slices.Equal(labels, Label(size, func(rank int) int { return labels[rank] }))
}

// Labels returns what SetNodes would need to make the same nodes.
func (p *Placement) Labels() []int { return p.labels }

// Node returns the number of a rank's node.
func (p *Placement) Node(rank int) int {
	if p.flat() {
		return rank
	}
	return p.labels[rank]
}

// Neighbours returns the ranks of this rank's node, and its place among them.
func (p *Placement) Neighbours() (ranks []int, place int) {
	if p.flat() {
		return []int{p.Rank}, 0
	}
	ranks = p.nodes[p.labels[p.Rank]]
	place, _ = slices.BinarySearch(ranks, p.Rank)
	return ranks, place
}

func (p *Placement) flat() bool    { return p.labels == nil }
func (p *Placement) oneNode() bool { return len(p.nodes) == 1 }

// Flat returns the same ranks as if each had a node of its own.
func (p *Placement) Flat() *Placement { return &Placement{Rank: p.Rank, Size: p.Size} }

// inOrder returns a placement in which combining each node's operands, and then the nodes', keeps
// the order of the ranks. It takes each run of consecutive ranks for a node.
func (p *Placement) inOrder() *Placement {
	if !p.interleaved {
		return p
	}
	runs := make([]int, p.Size)
	for rank := 1; rank < p.Size; rank++ {
		runs[rank] = runs[rank-1]
		if p.labels[rank] != p.labels[rank-1] {
			runs[rank]++
		}
	}
	q := p.Flat()
	q.SetNodes(runs)
	return q
}

// A team is some ranks that work together, numbered from 0.
type team struct {
	ranks    []int // nil if the members are consecutive from first
	first    int
	size, me int
	// posts says that the team is a node that posts, and crowded that it is a crowded one.
	posts, crowded bool
}

func (t team) rank(member int) int {
	if t.ranks == nil {
		return t.first + member
	}
	return t.ranks[member]
}

// ahead returns the member that is distance places after this one on the ring of all, and behind
// the one as many places before it. The distance is from 0 to the size.
func (t team) ahead(distance int) int  { return (t.me + distance) % t.size }
func (t team) behind(distance int) int { return t.ahead(t.size - distance) }

// everybody returns the team of all the ranks.
func (p *Placement) everybody() team { return team{size: p.Size, me: p.Rank} }

// local returns the team of this rank's node.
func (p *Placement) local() team {
	ranks, place := p.Neighbours()
	return team{ranks: ranks, size: len(ranks), me: place, posts: p.Posts, crowded: p.Crowded}
}

// lane returns the team of the ranks that have the given place on each node.
func (p *Placement) lane(place int) team {
	if p.flat() {
		return p.everybody()
	}
	t := team{ranks: make([]int, len(p.nodes)), size: len(p.nodes), me: p.labels[p.Rank]}
	for i, node := range p.nodes {
		t.ranks[i] = node[place]
	}
	return t
}

// leaders returns the team of each node's first rank, but with root for its own node. It also
// returns the place of the leader on this rank's node.
func (p *Placement) leaders(root int) (t team, place int) {
	t = p.lane(0)
	if p.flat() {
		return t, 0
	}
	t.ranks[p.labels[root]] = root
	return t, slices.Index(p.nodes[t.me], t.ranks[t.me])
}

// smallestNode returns the fewest ranks that any node has.
func (p *Placement) smallestNode() int {
	if p.flat() {
		return 1
	}
	return len(slices.MinFunc(p.nodes, func(a, b []int) int { return len(a) - len(b) }))
}
