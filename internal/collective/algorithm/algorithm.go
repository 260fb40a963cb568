// Package algorithm has the algorithms of the collectives, and chooses among them. Each writes one
// rank's part of a call as a schedule. Nothing here communicates, or touches a program's memory.
//
// Most work at two levels: within each node, and among one rank of each. A job on one node and a
// job with a node for each rank are the cases in which one of the levels is empty.
//
// Invariant: how a reduction groups its operands depends on the ranks, the collective, the length
// and the nodes, and on nothing else. Whether a node has a board, or is crowded, changes only what
// passes within it, and never the bits of a result.
//
// A checkpoint may catch a collective that some ranks have finished and others have not begun. So
// for the kinds that do not meet, the messages of each algorithm and the choice among them are
// part of the checkpoint's format.
package algorithm

import (
	"slices"

	"github.com/railyard-mpi/railyard/internal/collective/schedule"
)

type span = schedule.Span

// A Shape is the arguments of a call that its schedule depends on, apart from uneven blocks.
type Shape struct {
	Kind Kind
	// Overlaps says that In and Out share memory in a way that their spaces do not show.
	Overlaps bool
	// Commutes says that every rank has given an operation whose operands may change places.
	Commutes bool
	Root     int
	// Unit is the length of an element of a reduction.
	Unit    int
	In, Out span
}

// A Call is one rank's arguments.
type Call struct {
	Shape
	// Ins and Outs have a block for each peer, unless In and Out are cut into equal ones.
	Ins, Outs []span
}

// Equal reports whether two calls have the same schedule.
func (c *Call) Equal(d *Call) bool {
	return c.Shape == d.Shape && slices.Equal(c.Ins, d.Ins) && slices.Equal(c.Outs, d.Outs)
}

// blocks gives the span that belongs to each member of a team.
type blocks func(member int) span

// blocksOf returns the uneven blocks if there are any, and otherwise n equal ones of the whole.
func blocksOf(uneven []span, whole span, n int) blocks {
	if len(uneven) > 0 {
		return func(i int) span { return uneven[i] }
	}
	each := whole.Length / max(n, 1)
	return func(i int) span { return whole.Part(i*each, each) }
}

// divide shares a span's elements out among n members as evenly as can be. Any more get none.
func divide(s span, unit, n int) blocks {
	each, extra := s.Length/unit/n, s.Length/unit%n
	offset := func(i int) int { return (i*each + min(i, extra)) * unit }
	return func(i int) span { return s.Part(offset(i), offset(i+1)-offset(i)) }
}

// measure returns the total length of the first n blocks, and that of the longest.
func (b blocks) measure(n int) (total, longest int) {
	for i := range n {
		total += b(i).Length
		longest = max(longest, b(i).Length)
	}
	return total, longest
}

// part returns the same part of each block.
func (b blocks) part(offset, length int) blocks {
	return func(i int) span { return b(i).Part(offset, length) }
}

// pieces returns how many pieces a length is cut into. Even nothing takes one, so that ranks which
// disagree about a length find out.
func pieces(length, piece int) int { return max((length+piece-1)/piece, 1) }

// whole rounds length down to whole elements, but not below one.
func whole(length, unit int) int { return max(length/unit, 1) * unit }

// A planner writes one schedule.
type planner struct {
	*schedule.Builder
	*Call
	at    *Placement
	early bool // as in Choice
}

func (p *planner) ins() blocks  { return blocksOf(p.Ins, p.In, p.at.Size) }
func (p *planner) outs() blocks { return blocksOf(p.Outs, p.Out, p.at.Size) }
