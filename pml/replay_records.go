package pml

import (
	"fmt"
	"math"
)

// A rank's outcomes are kept by itself and by one other rank, its holder, whose ward
// it is. No message leaves a rank until the holder has every outcome from before it.

// maxOutcomes is the most that a rank records, and the most tags that it uses, with no
// checkpoint. One is due long before.
const maxOutcomes = 1 << 22

type records struct {
	own    []outcome
	pinned int // how many of them are from before Restore
	holder *correspondent
	// orphaned says that the holder has died at some time.
	orphaned bool
	// made counts what the holder has been told, and safe what it has acknowledged.
	made, safe uint64
}

// A ward is what this rank holds for another.
type ward struct {
	outcomes []outcome
	whole    bool   // they are all that a replacement needs
	owed     uint64 // an acknowledgement, unless it is 0
}

// chooseHolder prefers a rank on another node, and spreads a node's ranks over the
// ranks of the next.
func (r *replayer) chooseHolder() {
	e := r.e
	self, size, node := e.cfg.Rails.Rank, e.cfg.Rails.Size, e.cfg.Rails.Node
	neighbours := 0
	for rank := range size {
		if e.rails.Node(rank) == node {
			neighbours++
		}
	}
	holder := (self + 1) % size
	for i := range size {
		if rank := (self + neighbours + i) % size; e.rails.Node(rank) != node && e.peer(rank).gone == nil {
			holder = rank
			break
		}
	}
	if holder != self {
		r.records.holder = r.with(holder)
	}
}

func (r *replayer) record(key CommID, value uint64) {
	k := &r.records
	if r.forbidden == nil && len(k.own) >= maxOutcomes {
		r.forbid(fmt.Errorf("rank %d has had %d outcomes to record, with no checkpoint", r.e.cfg.Rails.Rank, maxOutcomes), false)
	}
	if r.forbidden != nil || k.holder == nil {
		return
	}
	o := outcome{key, value, r.steps.epoch}
	k.own = append(k.own, o)
	k.made++
	r.tell(k.holder, notice{noticeOutcome, o.epoch, uint64(o.key), o.value, k.made})
}

// entrust tells the holder whether what it has so far is enough.
func (r *replayer) entrust() {
	if k := &r.records; k.holder != nil {
		k.made++
		r.tell(k.holder, notice{kind: noticeEntrust, a: bit(r.forbidden == nil), c: k.made})
	}
}

// entrustAll is for a holder that has nothing.
func (r *replayer) entrustAll() {
	if k := &r.records; k.holder != nil {
		for _, o := range k.own {
			r.tell(k.holder, notice{noticeOutcome, o.epoch, uint64(o.key), o.value, 0})
		}
		r.entrust()
	}
}

func (r *replayer) recordsArrived(p *peer, from *correspondent, n notice) {
	w := &from.ward
	switch {
	case n.kind == noticeEntrust:
		w.whole = n.a != 0
	case len(w.outcomes) >= 2*maxOutcomes: // it may be a checkpoint ahead of this rank
		r.e.fault(p, "it sent too many outcomes to hold")
	default:
		w.outcomes = append(w.outcomes, outcome{CommID(n.a), n.b, n.epoch})
	}
	w.owed = max(w.owed, n.c)
	r.e.schedule(p)
}

// secured takes the holder's acknowledgement, which lets messages go.
func (r *replayer) secured(count uint64) {
	r.records.safe = max(r.records.safe, count)
	for _, to := range r.inUse {
		if !to.log.Exhausted() {
			r.e.schedule(r.e.peer(to.rank))
		}
	}
}

// parted hears that a peer has gone, and will not be replaced.
func (r *replayer) parted(rank int, why error) {
	to := r.with(rank)
	to.finishAll(r.e, why)
	r.forbid(why, true)
	if to == r.records.holder {
		r.secured(math.MaxUint64)
	}
}

// tend queues what is due to a living peer.
func (r *replayer) tend(p *peer) {
	to := r.correspondents[p.rank]
	if to == nil {
		return
	}
	if to.ward.owed != 0 {
		r.tell(to, notice{kind: noticeSecured, c: to.ward.owed})
		to.ward.owed = 0
	}
	r.carry(p, to)
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
