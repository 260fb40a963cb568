package replay

import (
	"fmt"
	"math"

	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A rank's outcomes are kept by itself and by one other rank, its holder. No message leaves a
// rank until the holder has every outcome from before it.

// maxOutcomes is the most that a rank records, and the most tags that it uses, with no
// checkpoint. One is due long before.
const maxOutcomes = 1 << 22

// records is this rank's own outcomes.
type records struct {
	own    []outcome
	pinned int // how many of them are from before Restore
	holder *peer
	// holderDied says that the holder has died at some time.
	holderDied bool
	// made counts what the holder has been told, and safe what it has acknowledged.
	made, safe uint64
}

// A holding is what this rank holds for another.
type holding struct {
	outcomes []outcome
	whole    bool   // they are all that a replacement needs
	owed     uint64 // an ack, unless it is 0
}

// chooseHolder prefers a rank on another node, and spreads a node's ranks over the ranks of the next.
func (r *Replayer) chooseHolder() {
	self, size := r.cfg.Rank, r.cfg.Size
	node, neighbours := r.host.Node(self), 0
	for rank := range size {
		if r.host.Node(rank) == node {
			neighbours++
		}
	}
	holder := (self + 1) % size
	for i := range size {
		if rank := (self + neighbours + i) % size; r.host.Node(rank) != node && r.host.Reachable(rank) {
			holder = rank
			break
		}
	}
	if holder != self {
		r.records.holder = r.peer(holder)
	}
}

func (r *Replayer) record(k key, value uint64) {
	own := &r.records
	if r.forbidden == nil && len(own.own) >= maxOutcomes {
		r.Forbid(fmt.Errorf("rank %d has had %d outcomes to record, with no checkpoint", r.cfg.Rank, maxOutcomes), false)
	}
	if r.forbidden != nil || own.holder == nil {
		return
	}
	o := outcome{k, value, r.steps.epoch}
	own.own = append(own.own, o)
	own.made++
	r.tellOutcome(o, own.made)
}

func (r *Replayer) tellOutcome(o outcome, count uint64) {
	r.host.Tell(r.records.holder.rank, wire.Outcome{Key: uint64(o.key), Value: o.value, Epoch: o.epoch, Count: count}.Encode())
}

// tellWholeness tells the holder whether what it has so far is enough.
func (r *Replayer) tellWholeness() {
	if own := &r.records; own.holder != nil {
		own.made++
		r.host.Tell(own.holder.rank, wire.OutcomesWhole{Whole: r.forbidden == nil, Count: own.made}.Encode())
	}
}

// tellAllOutcomes is for a holder that has nothing.
func (r *Replayer) tellAllOutcomes() {
	if r.records.holder == nil {
		return
	}
	for _, o := range r.records.own {
		r.tellOutcome(o, 0)
	}
	r.tellWholeness()
}

func (r *Replayer) outcomeArrived(from *peer, m wire.Outcome) {
	h := &from.holding
	if len(h.outcomes) >= 2*maxOutcomes { // it may be a checkpoint ahead of this rank
		r.host.Fault(from.rank, "it sent too many outcomes to hold")
		return
	}
	h.outcomes = append(h.outcomes, outcome{key(m.Key), m.Value, m.Epoch})
	r.oweAck(from, m.Count)
}

func (r *Replayer) wholenessArrived(from *peer, m wire.OutcomesWhole) {
	from.holding.whole = m.Whole
	r.oweAck(from, m.Count)
}

func (r *Replayer) oweAck(to *peer, count uint64) {
	to.holding.owed = max(to.holding.owed, count)
	r.host.Schedule(to.rank)
}

func (r *Replayer) outcomesAckArrived(from *peer, m wire.OutcomesAck) {
	if from != r.records.holder || m.Count > r.records.made {
		r.host.Fault(from.rank, "it acknowledged outcomes that it was never given")
		return
	}
	r.records.safe = max(r.records.safe, m.Count)
	r.scheduleLogs()
}

// scheduleLogs has every log looked at that has records to carry.
func (r *Replayer) scheduleLogs() {
	for _, to := range r.inUse {
		if !to.log.Exhausted() {
			r.host.Schedule(to.rank)
		}
	}
}

// Gone hears that a rank has gone, and will not be replaced.
func (r *Replayer) Gone(rank int, why error) {
	p := r.peer(rank)
	p.finishAll(why)
	r.Forbid(why, true)
	if p == r.records.holder {
		r.records.safe = math.MaxUint64
		r.scheduleLogs()
	}
}
