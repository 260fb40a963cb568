package pml

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/internal/slab"
)

const (
	// Before a verdict is carried out, the rails are polled until drainIdle
	// rounds in a row find nothing, or for drainRounds, so that the peer's
	// last messages are not lost.
	drainIdle, drainRounds = 64, 1 << 14
	// retireAfter is how long a peer that has said goodbye is still answered,
	// in case the first acknowledgement is lost.
	retireAfter = 250 * time.Millisecond
)

// A verdict is the news that a peer has failed or left.
type verdict struct {
	rank        int
	incarnation uint32
	cause       error // nil if it left in good order
	proof       bool
	hearsay     bool // another rank's conclusion
}

type verdicts struct {
	pending []verdict
	failed  []*peer
}

func (v *verdicts) add(news verdict) { v.pending = append(v.pending, news) }

// A fate is what became of a peer that has gone.
type fate struct {
	incarnation uint32
	failed      bool
	proof       bool
	told        bool          // the program has heard of it
	unacked     int           // the frames of messages that it never acknowledged
	retireAt    time.Duration // when the rails are to forget it
	// before is why its previous incarnation went.
	before error
}

// orphanCause returns why a message from the peer will never be whole.
func (p *peer) orphanCause() error {
	if p.gone != nil {
		return p.gone
	}
	return p.fate.before
}

func closedError(p *peer) error {
	return fmt.Errorf("%w: rank %d has left the job", ErrPeerClosed, p.rank)
}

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
	default:
		e.condemn(p, v)
	}
}

func (e *Engine) condemn(p *peer, v verdict) {
	err := fmt.Errorf("%w: rank %d: %w", ErrPeerFailed, p.rank, v.cause)
	if !p.contacted && !v.proof && !v.hearsay {
		err = fmt.Errorf("%w, %w: %w", ErrPeerFailed, ErrUnreachable, v.cause)
	}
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

func (g *group) noteFailure(p *peer) {
	if rank := g.rankOf(p.rank); rank != Undefined {
		g.failed.Set(uint(rank))
		if c := &g.planes[planeCollective]; c.broken == nil {
			c.broken = p.gone
		}
	}
}

func (e *Engine) goodbyeArrived(p *peer) {
	e.part(p, closedError(p))
	p.route.Retire()
	p.fate.retireAt = e.sched.Now() + retireAfter
	e.timers.restless = true
}

// retire has the rails forget a peer that said goodbye, when it is time.
func (e *Engine) retire(p *peer, now time.Duration) {
	if now >= p.fate.retireAt {
		e.disconnect(p)
	} else {
		e.timers.restless = true
	}
}

// disconnect has the rails refuse a peer, and hand back what was lent to it.
func (e *Engine) disconnect(p *peer) {
	p.route, p.lastPath, p.answers = nil, nil, nil
	e.rails.RemovePeer(p.rank)
}

// part ends every dealing with a peer. Its messages that are whole stay queued.
func (e *Engine) part(p *peer, why error) {
	p.gone, p.unchecked = why, nil
	if e.comms.revocations > 0 {
		e.spreadAround(p)
	}
	if p.route == nil {
		return // it was never used
	}
	for _, o := range e.ops.all {
		if o.peer == p {
			e.abandon(o, why)
		}
	}
	if p.remote != nil {
		e.partRemote(p)
	}
	if p.account.held > 0 {
		for _, c := range e.comms.sorted() {
			for r := range c.unexpected.All(&e.entries) {
				e.orphan(p, r)
			}
		}
	}
	for p.out.kept.len > 0 {
		f := p.out.kept.at(0)
		if f.message && !f.arrived {
			p.fate.unacked++
		}
		e.ground(p, &f.flight)
		e.dropOldestKept(p)
	}
	p.out.kept, p.out.lost, p.control = ring[keptFrame]{}, 0, controlQueue{}
	p.in.early, p.in.bytes, p.assembly = nil, 0, assembly{}
	p.account.close(&e.credit)
}

// abandon fails an op, committed or not, whose peer will do no more for it.
func (e *Engine) abandon(o *op, why error) {
	switch p := o.peer; o.state {
	case stateQueued, stateStreaming:
		p.backlog.remove(o)
	case stateAnnounced, statePushing:
		p.announced--
		e.dropPush(p, o, false)
	case statePosted:
		e.unpost(o)
	case stateAssembling:
		p.assembly.op = nil
	case stateMatched:
		p.matched.remove(o)
	case statePulling:
		e.dropPull(p, o)
	case stateRemote:
		e.dropAccess(o)
	default:
		if o.holdsMessage() {
			e.orphan(p, o.entry)
		}
		return
	}
	e.fail(o, why)
}

// holdsMessage reports whether the op is a matched probe that has a message.
func (o *op) holdsMessage() bool {
	return o.kind == opClaim && o.err == nil && o.entry != 0 && (o.state == stateClaimed || o.state == stateDone)
}

// orphan marks a message if it is from a peer that has gone, and is not whole.
// It stays queued, so that no later message overtakes it unnoticed.
func (e *Engine) orphan(p *peer, r slab.Ref) {
	entry := e.entries.At(r)
	if int(entry.Key.Source()) == p.rank && entry.Flags&(entryAnnounced|entryPartial) != 0 {
		entry.Flags |= entryOrphaned
	}
}

// replace gives up a rank's incarnation, to make way for the next.
func (e *Engine) replace(rank int) {
	e.verdicts.add(verdict{rank: rank, incarnation: e.peers.known[rank].incarnation, cause: errors.New("it was replaced"), proof: true})
	e.carryOutVerdicts()
	old := e.peers.byRank[rank]
	e.disconnect(old)
	e.peers.used = slices.DeleteFunc(e.peers.used, func(p *peer) bool { return p == old })
	for _, c := range e.comms.sorted() {
		delete(c.lanes, rank)
	}
}

// succeed lets a rank's new incarnation take over what the last has left queued.
func (e *Engine) succeed(rank int) {
	old := e.peers.byRank[rank]
	e.peers.byRank[rank] = nil
	p := e.peer(rank)
	p.fate.before, p.account.held, p.account.borrowed = old.gone, old.account.held, old.account.borrowed
	e.peers.byRank[rank] = p
}

// Failed returns the members that are known to have failed, in order.
func (c *Comm) Failed() []int {
	return c.failures(func(p *peer) bool {
		p.fate.told = true
		return true
	}, false)
}

// Suspected returns those of Failed that were given up without proof of death.
func (c *Comm) Suspected() []int {
	return c.failures(func(p *peer) bool { return !p.fate.proof && p.fate.before == nil }, false)
}

// AcknowledgeFailed returns what Failed does. Receives from AnySource, which
// fail while the communicator has a death that is not acknowledged, then work
// again.
func (c *Comm) AcknowledgeFailed() []int {
	return c.failures(func(p *peer) bool {
		p.fate.told = true
		return true
	}, true)
}

func (c *Comm) failures(keep func(*peer) bool, acknowledge bool) (ranks []int) {
	c.e.lock()
	defer c.e.unlock()
	for rank := range c.failed.EachSet() {
		if keep(c.e.peers.byRank[c.member(int(rank))]) {
			ranks = append(ranks, int(rank))
		}
	}
	if acknowledge {
		c.acknowledged = c.failed.Count()
	}
	return ranks
}

// unacknowledgedFailure returns the error for a wildcard, which might be waiting
// for a member that has died.
func (c *Comm) unacknowledgedFailure() error {
	if c.exempt || c.acknowledged == c.failed.Count() {
		return nil
	}
	return fmt.Errorf("%w: of the members %v; acknowledge that to go on receiving from any source", ErrPeerFailed, &c.failed)
}
