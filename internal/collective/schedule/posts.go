package schedule

// A post is a message that its sender writes into memory which its node shares, and that one rank
// or all the others read where it lies. The posts from one rank to another keep their order.

// posts is a builder's state for them.
type posts struct {
	node  []int // the ranks, by their places
	place int   // this rank's
	taken Space // that of the post from place 0, which the others follow

	// Without a board, these stand for it.
	outboxes, inboxes Span
	reserved          int
	slot              Span
}

// UseNode lets the schedule post among the given ranks, of which this one has the given place. It
// comes before any scratch is given out. Without a board, each post is sent as a message to each
// of its readers. That is how a collective goes on which a checkpoint has caught halfway.
func (b *Builder) UseNode(ranks []int, place int, board bool) {
	b.posts = posts{node: ranks, place: place, taken: Space(b.s.Spaces)}
	if board {
		b.s.Spaces += len(ranks)
	} else {
		b.outboxes, b.inboxes = b.Scratch(Lead*MaxPost), b.Scratch(len(ranks)*MaxPost)
	}
}

func (p *posts) hasBoard() bool { return p.outboxes.Length == 0 }

// Reserve returns the memory of this rank's next post. It may be written until Publish, and read
// until the next Reserve. No message may use it.
func (b *Builder) Reserve(n int) Span {
	if b.hasBoard() {
		b.slot = Span{Slot, 0, n}
		b.add(Step{Action: Reserve, Dst: b.slot})
	} else {
		b.slot = b.outboxes.Part(b.reserved%Lead*MaxPost, n)
		b.reserved++
	}
	return b.slot
}

// Publish shows the post that has been reserved to the rank at a place, or to Everybody.
func (b *Builder) Publish(place int) {
	if b.hasBoard() {
		b.add(Step{Action: Publish, Index: int32(place)})
		return
	}
	for i, rank := range b.node {
		if i == place || place == Everybody && i != b.place {
			b.Send(b.slot, rank)
		}
	}
}

// Post publishes a copy of a span.
func (b *Builder) Post(s Span, place int) {
	b.read(s)
	b.Copy(b.Reserve(s.Length), s)
	b.Publish(place)
}

// Take returns the next post from a place, which must have n bytes. It may be read until Release.
// No message may use it.
func (b *Builder) Take(place, n int) Span {
	step := Step{Action: Take, Peer: int32(b.node[place]), Index: int32(place), Dst: Span{b.taken + Space(place), 0, n}}
	if b.hasBoard() {
		b.add(step)
		return step.Dst
	}
	step.Action, step.Dst = RecvPost, b.inboxes.Part(place*MaxPost, n)
	b.Wait(b.start(step, step.Dst))
	return step.Dst
}

// Release gives back the post that has been taken from a place.
func (b *Builder) Release(place int) {
	if b.hasBoard() {
		b.add(Step{Action: Release, Peer: int32(b.node[place]), Index: int32(place)})
	}
}
