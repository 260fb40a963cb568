package bml

import (
	"errors"

	"github.com/bits-and-blooms/bitset"
)

// ReachablePeers returns a new bitmap of the ranks that a rail reaches. rail is an index
// into [Manager.Rails].
//
// Reachability is what the rail's module answered in AddPeers, and lasts until RemovePeer. A
// failure does not change it: [Manager.PathStates] says which paths are up.
func (m *Manager) ReachablePeers(rail int) *bitset.BitSet {
	ranks := bitset.New(uint(m.cfg.Size))
	ranks.InPlaceUnion(&m.rails[rail].reach.reached)
	return ranks
}

// ReachingRails returns a new bitmap of the rails that reach a rank, by their index in
// [Manager.Rails]. It is the transpose of [Manager.ReachablePeers].
func (m *Manager) ReachingRails(rank int) *bitset.BitSet {
	rails := bitset.New(uint(len(m.rails)))
	for i, r := range m.rails {
		rails.SetTo(uint(i), r.reach.has(rank))
	}
	return rails
}

var (
	errNotAtPeer    = errors.New("the peer does not use this transport")
	errFailedAtPeer = errors.New("the peer could not open this transport, and railyard info on its node says why")
	errNotReached   = errors.New("it does not reach the peer")
	errNotAdded     = errors.New("the peer has not been added")
	errRemoved      = errors.New("the peer has failed or left, and has been removed")
)

// whyNotReached returns why a rail has no path to a rank of the job.
func (m *Manager) whyNotReached(r *rail, rank int) error {
	switch known := m.known[rank]; {
	case known.removed:
		return errRemoved
	case !known.added:
		return errNotAdded
	}
	return r.reach.whyNot(rank)
}

// reach records which ranks one rail reaches, and why it does not reach the others.
type reach struct {
	size      int           // of the job
	offered   bitset.BitSet // the ranks that have tried to open the transport
	reached   bitset.BitSet // those of them that it reaches
	notIntact bitset.BitSet // those of them for which it takes back the promise of btl.Info.Intact

	// Most ranks of a large job are out of reach for one of a few reasons, so each
	// reason is kept once, under a number that starts from 1.
	reasons      []error
	numberByText map[string]uint32
	numberByRank []uint32 // 0 for no reason; nil until there is one
}

// add records the module's answer for a rank. why may be nil even if it is not reached.
func (r *reach) add(rank int, reached bool, why error) {
	r.offered.Set(uint(rank))
	r.reached.SetTo(uint(rank), reached)
	if why == nil {
		if r.numberByRank != nil {
			r.numberByRank[rank] = 0
		}
		return
	}
	if r.numberByRank == nil {
		r.numberByRank = make([]uint32, r.size)
		r.numberByText = make(map[string]uint32)
	}
	text := why.Error()
	if r.numberByText[text] == 0 {
		r.reasons = append(r.reasons, why)
		r.numberByText[text] = uint32(len(r.reasons))
	}
	r.numberByRank[rank] = r.numberByText[text]
}

func (r *reach) remove(rank int) {
	r.offered.Clear(uint(rank))
	r.reached.Clear(uint(rank))
}

// has reports whether the rail reaches a rank, which may be any number.
func (r *reach) has(rank int) bool { return rank >= 0 && r.reached.Test(uint(rank)) }

// whyNot returns why the rail does not reach a rank.
func (r *reach) whyNot(rank int) error {
	switch {
	case !r.offered.Test(uint(rank)):
		return errNotAtPeer
	case r.numberByRank == nil || r.numberByRank[rank] == 0:
		return errNotReached
	}
	return r.reasons[r.numberByRank[rank]-1]
}
