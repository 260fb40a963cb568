package algorithm

import "github.com/railyard-mpi/railyard/internal/collective/schedule"

// This file has the ways in which a team passes blocks about by messages.

// inPairs visits the other members, each in the step that it visits this one. All take the steps
// in order, so they cannot deadlock however many each has under way. visit returns the messages
// that it has started, and no more than window visits are left unfinished.
func (p *planner) inPairs(t team, visit func(member int) (in, out schedule.Message)) {
	var recent [window][2]schedule.Message
	for k := range t.size {
		member := (k - t.me + t.size) % t.size
		if member == t.me {
			continue
		}
		oldest := &recent[k%window]
		if k >= window {
			p.Wait(oldest[0])
			p.Wait(oldest[1])
		}
		oldest[0], oldest[1] = visit(member)
	}
}

// startScatter starts to send each of the first owners its block of operands, and if this member
// is among them, to receive its own blocks. It returns those, which lie in inbox.
func (p *planner) startScatter(t team, operands blocks, owners int, inbox span) (received []span) {
	own := operands(t.me)
	if t.me < owners {
		received = make([]span, t.size)
		received[t.me] = own
	}
	p.inPairs(t, func(member int) (in, out schedule.Message) {
		if member < owners {
			out = p.Send(operands(member), t.rank(member))
		}
		if t.me < owners {
			received[member] = inbox.Part(member*own.Length, own.Length)
			in = p.Recv(received[member], t.rank(member))
		}
		return in, out
	})
	return received
}

// startShare starts to fill the blocks of the first owners, given that each has its own.
func (p *planner) startShare(t team, all blocks, owners int) {
	p.inPairs(t, func(member int) (in, out schedule.Message) {
		if t.me < owners {
			out = p.Send(all(t.me), t.rank(member))
		}
		if member < owners {
			in = p.Recv(all(member), t.rank(member))
		}
		return in, out
	})
}

// circulate fills all the blocks by passing them round a ring.
func (p *planner) circulate(t team, all blocks) {
	var sent schedule.Message
	for k := range t.size - 1 {
		earlier := sent
		sent = p.Send(all(t.behind(k)), t.rank(t.ahead(1)))
		p.Wait(p.Recv(all(t.behind(k+1)), t.rank(t.behind(1))))
		p.Wait(earlier)
	}
}

// bruck fills all the blocks in logarithmic rounds. A member holds, packed, its own block and
// those of the members ahead of it, and doubles their number in each round.
func (p *planner) bruck(t team, all blocks) {
	total, _ := all.measure(t.size)
	packed, held := p.Scratch(total), all(t.me).Length
	p.Copy(packed.Part(0, held), all(t.me))
	for distance := 1; distance < t.size; distance *= 2 {
		out, in := 0, 0
		for k := range min(distance, t.size-distance) {
			out += all(t.ahead(k)).Length
			in += all(t.ahead(distance + k)).Length
		}
		p.Exchange(packed.Part(0, out), t.rank(t.behind(distance)), packed.Part(held, in), t.rank(t.ahead(distance)))
		held += in
	}
	at := all(t.me).Length
	for k := 1; k < t.size; k++ {
		block := all(t.ahead(k))
		p.Copy(block, packed.Part(at, block.Length))
		at += block.Length
	}
}

// descend receives this member's share from its parent, and sends each child its own.
func (p *planner) descend(t team, view tree, share func(branch) span) {
	if view.parent >= 0 {
		p.Wait(p.Recv(share(view.own), t.rank(view.parent)))
	}
	for _, child := range view.children {
		p.Send(share(child), t.rank(child.head))
	}
}

// fanOut sends each other member its block.
func (p *planner) fanOut(t team, all blocks) {
	p.inPairs(t, func(member int) (_, out schedule.Message) { return 0, p.Send(all(member), t.rank(member)) })
}

// lapMessages holds the messages that are to be waited for in each lap to come.
type lapMessages map[int][]schedule.Message

func (m *lapMessages) add(lap int, message schedule.Message) {
	if *m == nil {
		*m = make(lapMessages)
	}
	(*m)[lap] = append((*m)[lap], message)
}

func (m lapMessages) wait(p *planner, lap int) {
	for _, message := range m[lap] {
		p.Wait(message)
	}
	delete(m, lap)
}
