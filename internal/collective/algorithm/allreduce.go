package algorithm

import (
	"slices"

	"github.com/railyard-mpi/railyard/internal/collective/schedule"
)

// A barrier is an allreduce of nothing, unless it is flat.

// disseminate is a barrier: after the round with distance d, a member has heard from the 2d-1
// behind it.
func (p *planner) disseminate(t team) {
	for distance := 1; distance < t.size; distance *= 2 {
		p.Exchange(span{}, t.rank(t.ahead(distance)), span{}, t.rank(t.behind(distance)))
	}
}

// onCube runs rounds among the corners of the team's cube. Those reduce operand into result.
func (p *planner) onCube(t team, operand, result span, rounds func(q cube, operand, inbox span)) {
	q := newCube(t.size)
	paired := t.me < 2*q.pairs
	if paired && t.me%2 == 1 {
		p.Send(operand, t.rank(t.me-1))
		p.Wait(p.Recv(result, t.rank(t.me-1)))
		return
	}
	inbox := p.Scratch(operand.Length)
	if paired {
		p.Wait(p.Recv(inbox, t.rank(t.me+1)))
		operand = p.join(result, operand, inbox, false)
	}
	if q.corners == 1 {
		p.Copy(result, operand)
	}
	rounds(q, operand, inbox)
	if paired {
		p.Send(result, t.rank(t.me+1))
	}
}

// doubling is recursive doubling. The two members of an exchange combine the same operands in the
// same order, so they get the same bits.
func (p *planner) doubling(t team, operand, result span) {
	p.onCube(t, operand, result, func(q cube, operand, inbox span) {
		for distance := 1; distance < q.corners; distance *= 2 {
			peer := q.member(q.corner(t.me) ^ distance)
			p.Exchange(operand, t.rank(peer), inbox, t.rank(peer))
			operand = p.join(result, operand, inbox, peer < t.me)
		}
	})
}

// halving is Rabenseifner's algorithm. In each round a member gives half of its stretch away, and
// then the results go back the same way.
func (p *planner) halving(t team, operand, result span) {
	type round struct {
		peer        int
		kept, given span // of the result
	}
	p.onCube(t, operand, result, func(q cube, operand, inbox span) {
		var rounds []round
		own := result
		for distance := 1; distance < q.corners; distance *= 2 {
			peer := q.member(q.corner(t.me) ^ distance)
			keep := 0
			if peer < t.me {
				keep = 1
			}
			operands, results := divide(operand, p.Unit, 2), divide(own, p.Unit, 2)
			theirs := inbox.Part(0, results(keep).Length)
			p.Exchange(operands(1-keep), t.rank(peer), theirs, t.rank(peer))
			own = p.join(results(keep), operands(keep), theirs, peer < t.me)
			operand = own
			rounds = append(rounds, round{t.rank(peer), own, results(1 - keep)})
		}
		for _, r := range slices.Backward(rounds) {
			p.Exchange(r.kept, r.peer, r.given, r.peer)
		}
	})
}

// inBlocks has each member reduce one block, and share the result. A member sends and receives less
// than twice the vector, and each element is computed once.
func (p *planner) inBlocks(t team, operand, result span) {
	lap := whole(min(t.size*lapBlock, max(maxLap, t.size*longBlock)), p.Unit)
	if t.posts {
		lap = whole(postLap, p.Unit)
	}
	for i := range pieces(operand.Length, lap) {
		results := divide(result.Part(i*lap, lap), p.Unit, t.size)
		p.reduceBlocks(t, divide(operand.Part(i*lap, lap), p.Unit, t.size), t.size, results(t.me), cubic)
		p.share(t, results, t.size)
	}
}

// throughHub reduces at the team's first member, and spreads the result from there.
func (p *planner) throughHub(t team, operand, result span) {
	sum := p.reduceTo(t, operand, result, 0, cubic)
	if t.me == 0 {
		p.Copy(result, sum)
	}
	p.spread(t, result, 0)
}

// allreduceOnBoard is for a node that has all the ranks, and posts.
func (p *planner) allreduceOnBoard(t team, operand, result span) {
	limit := allPosts
	if t.crowded {
		limit = allPostsCrowded
	}
	switch short := operand.Length*t.size <= limit; {
	case t.size == 2, short && t.size <= manyReaders:
		p.foldPosts(t, operand, result, schedule.Everybody, cubic)
	case short:
		p.throughHub(t, operand, result)
	default:
		p.inBlocks(t, operand, result)
	}
}

// allreduceByLeaders is for short vectors on several nodes.
func (p *planner) allreduceByLeaders(operand, result span) {
	local := p.at.local().forElements(p.Unit)
	sum := p.reduceTo(local, operand, result, 0, cubic)
	if local.me == 0 {
		p.doubling(p.at.lane(0), sum, result)
	}
	p.spread(local, result, 0)
}

// allreduceInLanes is for long vectors on several nodes. The first ranks of each node take a block
// each, and reduce that with their counterparts on the others. So no byte leaves a node unreduced,
// and several cores drive its network. While one lap crosses that, the nodes work on others.
func (p *planner) allreduceInLanes(operand, result span) {
	local := p.at.local().forElements(p.Unit)
	nodes := p.at.lane(0).size
	lanes := min(p.at.smallestNode(), max(operand.Length/(nodes*directBlock), operand.Length/lapBlock, 1))
	lap := whole(min(lanes*nodes*lapBlock, lanes*maxLap), p.Unit)
	laps := pieces(operand.Length, lap)
	results := func(i int) blocks { return divide(result.Part(i*lap, lap), p.Unit, lanes) }

	var lane team
	var inboxes [2]span
	var received [2][]span
	inLane := local.me < lanes
	direct := nodes <= fewMembers || min(lap, operand.Length) >= lanes*nodes*directBlock
	if inLane {
		lane = p.at.lane(local.me)
		for i := range min(laps, 2) {
			inboxes[i] = p.Scratch(nodes * divide(results(0)(0), p.Unit, nodes)(0).Length)
		}
	}
	for i := range laps + 2 {
		if i < laps {
			own := results(i)(local.me)
			p.reduceBlocks(local, divide(operand.Part(i*lap, lap), p.Unit, lanes), lanes, own, cubic)
			if inLane && direct {
				received[i%2] = p.startScatter(lane, divide(own, p.Unit, nodes), nodes, inboxes[i%2])
			} else if inLane {
				mark := p.Mark()
				p.halving(lane, own, own)
				p.Rewind(mark)
			}
		}
		if i := i - 1; 0 <= i && i < laps && inLane && direct {
			parts := divide(results(i)(local.me), p.Unit, nodes)
			p.fold(parts(lane.me), received[i%2], cubic)
			p.startShare(lane, parts, nodes)
		}
		if i := i - 2; 0 <= i {
			p.share(local, results(i), lanes)
		}
	}
}

// chooseAllreduce returns the name of the algorithm for a vector of so many bytes.
func (p *planner) chooseAllreduce(length, unit int) string {
	switch at := p.at; {
	case at.oneNode() && at.local().forElements(unit).posts:
		return shared
	case !at.flat() && !at.oneNode():
		return nodes
	case (at.Crowded || p.early && at.oneNode()) && at.Size > 2 && length <= hubVector:
		return hub
	case !long(length, at.Size):
		return doubling
	case at.Size > fewMembers && length < at.Size*directBlock:
		return halving
	}
	return direct
}

func (p *planner) allreduce(name string, operand, result span) {
	switch all := p.at.everybody(); name {
	case doubling:
		p.doubling(all, operand, result)
	case halving:
		p.halving(all, operand, result)
	case direct:
		p.inBlocks(all, operand, result)
	case hub:
		all.crowded = true
		p.throughHub(all, operand, result)
	case dissemination:
		p.disseminate(all)
	case shared:
		p.allreduceOnBoard(p.at.local(), operand, result)
	case nodes:
		if operand.Length < laneVector {
			p.allreduceByLeaders(operand, result)
		} else {
			p.allreduceInLanes(operand, result)
		}
	}
}
