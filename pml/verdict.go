package pml

import (
	"errors"
	"fmt"
	"slices"
)

const (
	// Before a verdict is carried out, the rails are polled until drainIdle
	// rounds in a row find nothing, or for drainRounds, so that the peer's
	// last messages are not lost.
	drainIdle, drainRounds = 64, 1 << 14
)

// A verdict is the news that a peer has failed or left.
type verdict struct {
	rank        int
	incarnation uint32
	cause       error // nil if it left in good order
	proof       bool
	hearsay     bool // another rank's conclusion
}

// explain returns the error for operations with the peer.
func (v *verdict) explain(p *peer) error {
	switch {
	case v.cause == nil:
		return closedError(p)
	case !p.contacted && !v.proof && !v.hearsay:
		return fmt.Errorf("%w, %w: %w", ErrPeerFailed, ErrUnreachable, v.cause)
	}
	return fmt.Errorf("%w: rank %d: %w", ErrPeerFailed, p.rank, v.cause)
}

type verdicts struct {
	pending []verdict
	failed  []*peer
}

func (v *verdicts) add(news verdict) { v.pending = append(v.pending, news) }

// PeerFailed gives proof that an incarnation of a rank has died. The verdict is
// final, and spreads to the other ranks.
func (e *Engine) PeerFailed(rank int, incarnation uint32, cause error) {
	if cause == nil {
		cause = errors.New("it died")
	}
	e.hear(verdict{rank: rank, incarnation: incarnation, cause: cause, proof: true})
}

// PeerLeft says that an incarnation of a rank has closed its engine. A rank says
// goodbye itself, but only to those that it has been in contact with.
func (e *Engine) PeerLeft(rank int, incarnation uint32) {
	e.hear(verdict{rank: rank, incarnation: incarnation})
}

func (e *Engine) hear(v verdict) {
	e.enter()
	defer e.unlock()
	if uint(v.rank) < uint(e.cfg.Rails.Size) && !e.closer.ended {
		e.verdicts.add(v)
		e.background.handOver()
	}
}

// fault gives up a peer that has broken the protocol.
func (e *Engine) fault(p *peer, what string) {
	if !p.faulted {
		p.faulted, p.unchecked = true, nil
		cause := errors.New("it broke the protocol: " + what)
		e.verdicts.add(verdict{rank: p.rank, incarnation: e.peers.known[p.rank].incarnation, cause: cause})
	}
}

func (e *Engine) deathArrived(from *peer, h header) {
	rank := h.u32(atRank)
	if rank >= uint32(e.cfg.Rails.Size) {
		e.fault(from, "it reported the death of a rank that does not exist")
		return
	}
	cause := fmt.Errorf("so says rank %d", from.rank)
	if int(rank) == from.rank {
		cause = errors.New("it aborted")
	}
	e.verdicts.add(verdict{int(rank), h.u32(atIncarnation), cause, h.u32(atProof) != 0, true})
}

func (e *Engine) tellDeath(to *peer, rank int, incarnation uint32, proof bool) {
	b := e.tell(to, kindDeath)
	b.putU32(atRank, uint32(rank))
	b.putU32(atIncarnation, incarnation)
	if proof {
		b.putU32(atProof, 1)
	}
}

// contact notes that a frame has passed. A new acquaintance is told of every
// death, so verdicts reach even a rank that was talking to nobody at the time.
func (e *Engine) contact(p *peer) {
	if p.contacted {
		return
	}
	p.contacted = true
	for _, dead := range e.verdicts.failed {
		e.tellDeath(p, dead.rank, dead.fate.incarnation, dead.fate.proof)
	}
}

func (e *Engine) carryOutVerdicts() {
	batch := e.verdicts.pending
	e.verdicts.pending = nil
	if slices.ContainsFunc(batch, e.isNews) {
		for idle, rounds := 0, 0; idle < drainIdle && rounds < drainRounds; rounds++ {
			if idle++; e.rails.Poll() {
				idle = 0
			}
		}
	}
	for _, v := range batch {
		e.carryOut(v)
	}
}

// isNews reports whether a verdict is on a peer that may still have frames on
// their way. One that left in good order has had all of its own acknowledged.
func (e *Engine) isNews(v verdict) bool {
	p := e.peers.byRank[v.rank]
	return p == nil && v.cause != nil || p != nil && p.gone == nil
}

func (e *Engine) carryOut(v verdict) {
	if v.rank == e.cfg.Rails.Rank || v.incarnation != e.peers.known[v.rank].incarnation {
		return
	}
	p := e.peers.byRank[v.rank]
	if p == nil {
		p = &peer{rank: v.rank}
		e.peers.byRank[v.rank] = p
	}
	switch {
	case p.gone != nil:
		p.fate.proof = p.fate.proof || v.proof
	case v.cause == nil, p.goodbyeAt != 0: // one that has had our goodbye owes us none
		e.part(p, closedError(p))
		e.disconnect(p)
	case v.hearsay && !v.proof && p.route != nil && p.route.Exposed():
	case e.replay != nil && !e.closer.begun:
		e.replay.died(p, v)
	default:
		e.condemn(p, v)
	}
}

func (e *Engine) condemn(p *peer, v verdict) {
	err := v.explain(p)
	p.fate.incarnation, p.fate.failed, p.fate.proof = v.incarnation, true, v.proof
	e.part(p, err)
	e.disconnect(p)
	e.rails.PeerFailed(p.rank, v.cause)

	e.verdicts.failed = append(e.verdicts.failed, p)
	for _, g := range e.comms.groups {
		if g.added {
			g.noteFailure(p)
		}
	}
	for _, o := range e.ops.all {
		if o.state == stateFree || o.comm == nil || o.comm.exempt || o.comm.rankOf(p.rank) == Undefined {
			continue
		}
		if o.rank == AnySource || o.comm.id&planeBits == planeCollective {
			e.withdraw(o, err)
		}
	}
	for _, other := range e.peers.used {
		if other.contacted {
			e.tellDeath(other, p.rank, v.incarnation, v.proof)
		}
	}
}
