// Package schedule is the form in which a collective's algorithm is written down for one rank: a
// list of sends, receives, copies and reductions. A [Builder] makes one. It names memory by spans
// and holds none, so one schedule serves every call of the same shape.
//
// Invariant: the steps run in order. Only a message goes on by itself, from its Send or Recv until
// its Wait, and no step in between writes its memory, or reads that of a receive.
package schedule

// A Space is a buffer that spans lie in. Whoever runs a schedule has a table of them.
type Space int32

// The spaces of every schedule. A call's own blocks follow them, and then the posts that are taken.
const (
	In Space = iota
	Out
	Scratch
	// Slot is the post that this rank has last reserved.
	Slot
	FirstBlock
)

// A Span is some bytes of a space.
type Span struct {
	Space          Space
	Offset, Length int
}

// Part returns up to length bytes from offset on, which may lie past the end.
func (s Span) Part(offset, length int) Span {
	offset = min(offset, s.Length)
	return Span{s.Space, s.Offset + offset, min(length, s.Length-offset)}
}

// Overlaps reports whether two spans share a byte.
func (s Span) Overlaps(t Span) bool {
	return s.Space == t.Space && max(s.Offset, t.Offset) < min(s.Offset+s.Length, t.Offset+t.Length)
}

func (s Span) follows(t Span) bool { return s.Space == t.Space && s.Offset == t.Offset+t.Length }

// An Action is what a step does.
type Action uint8

// The actions. The last four use the node's board, where Index is a place on the node.
const (
	// Send starts to send A to Peer, as message Index.
	Send Action = iota
	// Recv starts to receive Dst from Peer, as message Index.
	Recv
	// RecvPost is Recv for what would be a post if the board were there. A checkpoint may have kept
	// it as one.
	RecvPost
	// Wait waits for message Index.
	Wait
	// Copy copies A to Dst.
	Copy
	// Reduce sets Dst to A∘B. It is one of the two, or overlaps neither.
	Reduce
	// Reserve waits for room to post Dst, which is then the space Slot.
	Reserve
	// Publish shows that post to place Index, or to [Everybody].
	Publish
	// Take waits for the next post from Peer at place Index, which is then the space of Dst.
	Take
	// Release gives that post back.
	Release
)

// Everybody stands for all the other ranks of the node.
const Everybody = -1

// The limits of posts that an algorithm may count on.
const (
	// MaxPost is the length of the longest.
	MaxPost = 64 << 10
	// Lead is how many a rank can make before the first has been released.
	Lead = 8
)

// A Step is one action. Its spans are equally long.
type Step struct {
	Action      Action
	Peer, Index int32
	Dst, A, B   Span
}

// A Schedule is one rank's part in a collective.
type Schedule struct {
	Steps []Step
	// Spaces and Messages are the lengths of the tables that it needs, and Scratch is that of its
	// scratch space.
	Spaces, Messages, Scratch int

	lastUse map[Link]int
}

// A Link is a way between ranks that keeps its order, such as the messages to one peer. The
// collectives of a communicator take turns on each link, and that is all the order they need.
type Link struct {
	by   Action
	peer int32
}

// Link returns the link that a step needs its turn on, if there is one.
func (s *Step) Link() (l Link, ok bool) {
	switch s.Action {
	case Send:
		return Link{Send, s.Peer}, true
	case Recv, RecvPost:
		return Link{Recv, s.Peer}, true
	case Take, Release:
		return Link{Take, s.Peer}, true
	}
	posts := s.Action == Publish || s.Dst.Space == Slot || s.A.Space == Slot || s.B.Space == Slot
	return Link{by: Publish}, posts
}

// Needs reports whether any step from next on uses a link.
func (s *Schedule) Needs(l Link, next int) bool {
	if s.lastUse == nil {
		s.lastUse = make(map[Link]int)
		for i := range s.Steps {
			if l, ok := s.Steps[i].Link(); ok {
				s.lastUse[l] = i
			}
		}
	}
	last, used := s.lastUse[l]
	return used && last >= next
}
