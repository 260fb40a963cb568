package algorithm

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/railyard-mpi/railyard/internal/collective/schedule"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// An element tells its own history, so that a result shows how it was made.
type element struct {
	ranks    uint64 // whose operands are in it
	grouping uint64
	index    uint32
	// disordered is 1 if operands have changed places, and 2 if they did not belong together.
	disordered uint32
}

const unit = 24

func operand(rank, index int) element {
	return element{ranks: 1 << rank, grouping: uint64(rank), index: uint32(index)}
}

func (a element) then(b element) element {
	c := element{a.ranks | b.ranks, bits.RotateLeft64(a.grouping*0x9e3779b97f4a7c15+1, 23) ^ b.grouping*31, a.index, a.disordered | b.disordered}
	if a.ranks > b.ranks&-b.ranks {
		c.disordered |= 1
	}
	if a.index != b.index || a.ranks&b.ranks != 0 {
		c.disordered |= 2
	}
	return c
}

func elements(b []byte) []element { return layout.Slice[element](b, len(b)/unit) }

// A machine runs the schedules of all the ranks as harshly as they must bear: no send is
// buffered, and a message moves only when one of its ends waits for it.
type machine struct {
	ranks   []*process
	sends   map[[2]int][]*transfer
	posts   map[[2]int][]*post
	between int // the bytes that have crossed between nodes
}

type process struct {
	at       Placement
	call     Call
	spaces   [][]byte
	name     string
	schedule schedule.Schedule
	next     int
	messages []*transfer
	posted   []*post
	heard    uint64 // the ranks that must have begun for it to get this far
}

// A transfer is a message, of which either end may have been started first.
type transfer struct {
	from, to         []byte
	sent, asked      bool
	moved            bool
	heard            uint64
	source, receiver int
}

type post struct {
	data    []byte
	readers int
	heard   uint64
}

func (m *machine) run(choice Choice, random *rand.Rand) error {
	m.sends, m.posts = make(map[[2]int][]*transfer), make(map[[2]int][]*post)
	var b schedule.Builder
	for rank, p := range m.ranks {
		b.Reset(&p.schedule, len(p.spaces)-int(schedule.FirstBlock))
		p.name = p.at.Plan(&b, &p.call, choice)
		b.Finish()
		p.spaces = append(p.spaces, make([][]byte, p.schedule.Spaces-len(p.spaces))...)
		p.spaces[schedule.Scratch] = make([]byte, p.schedule.Scratch)
		p.messages, p.heard = make([]*transfer, p.schedule.Messages), 1<<rank
	}
	for moved := true; moved; {
		moved = false
		for _, rank := range random.Perm(len(m.ranks)) {
			for p := m.ranks[rank]; p.next < len(p.schedule.Steps); p.next++ {
				if done, err := m.step(rank, &p.schedule.Steps[p.next]); err != nil {
					return fmt.Errorf("rank %d, by %s: %w", rank, p.name, err)
				} else if !done {
					break
				}
				moved = true
			}
		}
	}
	return m.finished()
}

func (m *machine) finished() error {
	for rank, p := range m.ranks {
		if p.next < len(p.schedule.Steps) {
			return fmt.Errorf("rank %d, by %s, is stuck at step %d: %+v", rank, p.name, p.next, p.schedule.Steps[p.next])
		}
		if slices.ContainsFunc(p.posted, func(o *post) bool { return o.readers > 0 }) {
			return fmt.Errorf("rank %d, by %s, has left a post unread", rank, p.name)
		}
	}
	return nil
}

func (p *process) memory(s span) []byte { return p.spaces[s.Space][s.Offset:][:s.Length] }

func (m *machine) step(rank int, s *schedule.Step) (done bool, err error) {
	p, peer := m.ranks[rank], int(s.Peer)
	switch s.Action {
	case schedule.Send:
		t := m.pair(rank, peer, func(t *transfer) bool { return !t.sent })
		t.from, t.sent, t.heard, p.messages[s.Index] = p.memory(s.A), true, p.heard, t
	case schedule.Recv, schedule.RecvPost:
		t := m.pair(peer, rank, func(t *transfer) bool { return !t.asked })
		t.to, t.asked, p.messages[s.Index] = p.memory(s.Dst), true, t
	case schedule.Wait:
		return m.wait(rank, p.messages[s.Index])
	case schedule.Copy:
		copy(p.memory(s.Dst), p.memory(s.A))
	case schedule.Reduce:
		if s.Dst != s.A && s.Dst.Overlaps(s.A) || s.Dst != s.B && s.Dst.Overlaps(s.B) || s.A.Length != s.Dst.Length || s.B.Length != s.Dst.Length {
			return false, fmt.Errorf("a bad reduction: %+v", s)
		}
		dst, a, b := elements(p.memory(s.Dst)), elements(p.memory(s.A)), elements(p.memory(s.B))
		for i := range dst {
			dst[i] = a[i].then(b[i])
		}
	default:
		return m.useBoard(rank, s)
	}
	return true, nil
}

func (m *machine) pair(source, receiver int, open func(*transfer) bool) *transfer {
	link := [2]int{source, receiver}
	if i := slices.IndexFunc(m.sends[link], open); i >= 0 {
		return m.sends[link][i]
	}
	t := &transfer{source: source, receiver: receiver}
	m.sends[link] = append(m.sends[link], t)
	return t
}

func (m *machine) wait(rank int, t *transfer) (bool, error) {
	switch {
	case !t.sent || !t.asked:
		return false, nil
	case len(t.from) != len(t.to):
		return false, fmt.Errorf("rank %d sent %d bytes, and rank %d expected %d", t.source, len(t.from), t.receiver, len(t.to))
	case !t.moved:
		t.moved = true
		copy(t.to, t.from)
		if at := &m.ranks[0].at; at.Node(t.source) != at.Node(t.receiver) {
			m.between += len(t.to)
		}
	}
	if rank == t.receiver {
		m.ranks[rank].heard |= t.heard
	}
	return true, nil
}

func (m *machine) useBoard(rank int, s *schedule.Step) (bool, error) {
	p, link := m.ranks[rank], [2]int{int(s.Peer), rank}
	switch s.Action {
	case schedule.Reserve:
		if s.Dst.Length > schedule.MaxPost {
			return false, fmt.Errorf("a post of %d bytes", s.Dst.Length)
		}
		if n := len(p.posted); n >= schedule.Lead && p.posted[n-schedule.Lead].readers > 0 {
			return false, nil
		}
		p.spaces[schedule.Slot] = make([]byte, s.Dst.Length)
	case schedule.Publish:
		o := &post{data: p.spaces[schedule.Slot], heard: p.heard}
		p.posted = append(p.posted, o)
		ranks, own := p.at.Neighbours()
		for place, reader := range ranks {
			if place == int(s.Index) || s.Index == schedule.Everybody && place != own {
				m.posts[[2]int{rank, reader}] = append(m.posts[[2]int{rank, reader}], o)
				o.readers++
			}
		}
	case schedule.Take:
		if len(m.posts[link]) == 0 {
			return false, nil
		}
		o := m.posts[link][0]
		if len(o.data) != s.Dst.Length {
			return false, fmt.Errorf("rank %d posted %d bytes, and %d were expected", s.Peer, len(o.data), s.Dst.Length)
		}
		p.spaces[s.Dst.Space] = o.data
		p.heard |= o.heard
	default:
		m.posts[link][0].readers--
		m.posts[link] = m.posts[link][1:]
	}
	return true, nil
}
