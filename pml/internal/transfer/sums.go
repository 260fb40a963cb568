package transfer

import (
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file has the checksum of a long chunk taken while the chunk is on its way. The sender sums it
// after the path has taken it, and sends the sum in a frame of its own. The receiver sums it between reads.
//
// That frame shares a write with the next chunk. The last chunk has its sum in its header, since a write
// of its own would cost more, and the link is still busy with those before it.
//
// The sum takes the chunk's own path, which is sound. So it arrives unless both are taken for lost,
// and a chunk that is sent again has its sum in its header.

// leastFollowed is the shortest chunk whose sum takes longer than a frame of its own does.
const leastFollowed = 128 << 10

// sumFollows reports whether the first copy of a chunk is to go ahead of its sum.
func (p *Peer) sumFollows(path *bml.Path, size int) bool {
	return size >= leastFollowed && path.Delivery() != btl.BestEffort && p.conn.Checks(path)
}

// An owedSum is that of a chunk which a path has taken.
type owedSum struct {
	index uint64
	sum   uint32
}

// sendSums sends those that are owed, as far as their paths have room.
func (p *Peer) sendSums(t *push) {
	t.owed = slices.DeleteFunc(t.owed, func(o owedSum) bool {
		f := t.flight(o.index)
		if o.index < t.acked.base || f.Path() == nil || f.IsRetransmission() {
			return true
		}
		m := wire.ChunkSum{Chunk: t.name(o.index), Sum: o.sum}
		return !f.Path().Full() && p.conn.SendOn(f.Path(), &reliable.Outgoing{Frame: m.Encode(), Flags: p.ackFlag(f.Path()), More: true})
	})
}

// An unpairedSum is the sender's sum of a chunk or the receiver's, whichever was there first.
type unpairedSum struct {
	index   uint64
	sum     uint32
	senders bool
}

// pair takes one of the two sums of a wanted chunk, and judges the chunk once it has both.
func (c Placement) pair(path *bml.Path, flags wire.Flags, sum uint32, senders bool) {
	r := c.pull
	i := slices.IndexFunc(r.unpaired, func(u unpairedSum) bool { return u.index == c.index })
	switch {
	case i < 0:
		r.unpaired = append(r.unpaired, unpairedSum{c.index, sum, senders})
	case r.unpaired[i].senders == senders:
		r.peer.conn.Fault("it sent a chunk or its sum twice, as if for the first time")
	case r.unpaired[i].sum == sum:
		c.arrived(flags)
	default:
		r.unpaired = slices.Delete(r.unpaired, i, i+1)
		r.peer.conn.PayloadDamaged(path)
	}
}

func (p *Peer) sumArrived(m wire.ChunkSum, path *bml.Path, flags wire.Flags) {
	if c := p.find(m.Chunk); c.Dst != nil {
		c.pair(path, flags, m.Sum, true)
	}
}

// A partialSum is the checksum of the first bytes of a chunk that is being placed. Of chunks that
// arrive side by side, only one is summed in this way.
type partialSum struct {
	index uint64
	begun bool
	wire.RunningSum
}

// sumSoFar sums the first bytes of a wanted chunk, which are in place and will not change.
func (c Placement) sumSoFar(stored int) {
	s := &c.pull.partial
	if !s.begun || c.pull.verified.has(s.index) {
		*s = partialSum{index: c.index, begun: true}
	}
	if s.index == c.index {
		s.Take(c.Dst[:stored])
	}
}

// sum returns the checksum of a wanted chunk that is all in place.
func (c Placement) sum() uint32 {
	s := c.pull.partial
	if s.index != c.index {
		return wire.Sum(c.Dst)
	}
	c.pull.partial = partialSum{}
	return s.End(c.Dst)
}
