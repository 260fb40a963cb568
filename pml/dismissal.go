package pml

import (
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/bml"
)

// A rank that is given up without proof may be alive, and the fault may lie with the rank that
// gives it up. So while it doubts a peer, a rank tries whether long frames pass both ways between
// itself and some others. If they do with one, its verdict is witnessed, and counts everywhere.
// If not, it counts only on this rank's own node.
//
// From then on nothing that the peer says is heeded, and all of it is answered with a dismissal.

// doubt is this rank's search for a witness against one peer.
type doubt struct {
	lasted    time.Duration // for how long the peer has been silent, or has taken nothing
	triedAt   time.Duration // the same, when the last trials were sent
	rounds    int
	witnessed bool
	// forsaken says that the peer, with no witness, has given this rank up. One of them must go.
	forsaken bool
	// accused says that a rank with no witness has given the peer up, so this one checks.
	accused bool
}

// A trial is a frame that tests whether a witness is reached, or its answer.
type trial struct {
	path          *bml.Path
	accused, size int
	answer        bool
}

const (
	// minTrial is the length of a trial, unless the frame that does not arrive is longer. It is
	// more than any packet holds.
	minTrial = 16 << 10
	// maxTrials is the most that wait for one peer's paths to have room.
	maxTrials = 64
)

// tickDoubt follows a peer's silence, or that of a front of the given length. Only the second
// half of the peer timeout counts, and not its very end: a network that heals just then may
// bring a witness's answer before the peer's.
func (e *Engine) tickDoubt(p *peer, step, stalled time.Duration, size int) {
	d, timeout := &p.doubt, e.cfg.Rails.PeerTimeout
	switch {
	case d.forsaken && (d.witnessed || d.lasted > timeout/8*7):
		e.giveUpOn(p, fmt.Errorf("it has given rank %d up, and reaches no other node either", e.cfg.Rails.Rank))
		return
	case d.forsaken:
		stalled = max(d.lasted, timeout/8*5) + step
	case p.route.Silence() > stalled:
		stalled = p.route.Silence()
		size = 0
	}
	if stalled < timeout/2 {
		*d = doubt{accused: d.accused && !p.route.Answered()}
		return
	}
	d.lasted = stalled
	if d.witnessed || stalled < d.triedAt+timeout/16 || stalled > timeout/8*7 || p.route.SilenceExcused() && size == 0 && !d.forsaken && !e.closer.begun {
		return
	}
	d.triedAt = stalled
	for _, w := range e.witnesses(p, d.rounds) {
		for _, path := range w.route.Paths() {
			e.queueTrial(w, trial{path: path, accused: p.rank, size: min(max(size, minTrial), w.limits.Payload)})
		}
	}
	d.rounds++
}

// witnesses returns a rank at about each power of two around the ring of ranks, and others in
// each round. One on this rank's own node would say nothing of the network. Those on the peer's
// may share its fault, so they are asked only in every other round.
func (e *Engine) witnesses(against *peer, round int) (fit []*peer) {
	self, size := e.cfg.Rails.Rank, e.cfg.Rails.Size
	for step := 1; step < size; step *= 2 {
		span := min(step, size-step)
		for i := range span {
			rank := (self + step + (i+round/2)%span) % size
			beside := e.rails.Node(rank) == e.rails.Node(against.rank)
			if rank == against.rank || !e.isNear(against.rank) && (e.isNear(rank) || beside && round%2 == 0) {
				continue
			}
			if w := e.sound(rank); w.gone == nil && w.doubt.lasted == 0 {
				fit = append(fit, w)
				break
			}
		}
	}
	return fit
}

func (e *Engine) isNear(rank int) bool { return e.rails.Node(rank) == e.cfg.Rails.Node }

func (e *Engine) queueTrial(p *peer, t trial) {
	if len(p.trials) < maxTrials && !slices.Contains(p.trials, t) {
		p.trials = append(p.trials, t)
		e.schedule(p)
	}
}

func (e *Engine) sendTrials(p *peer) {
	p.trials = slices.DeleteFunc(p.trials, func(t trial) bool {
		if t.path.Full() {
			return false
		}
		b := e.out.body()
		*b = body{}
		b.putU32(atRank, uint32(t.accused))
		b.putU32(atYes, uint32(bit(t.answer)))
		return e.emit(p, t.path, departure{kind: kindTrial}, 0, make([]byte, t.size), nil) || !t.path.MayAccept()
	})
}

func (e *Engine) trialArrived(p *peer, path *bml.Path, h header, size int) {
	rank := int(h.u32(atRank))
	switch {
	case rank >= e.cfg.Rails.Size:
		e.fault(p, "it doubts a rank that does not exist")
	case h.u32(atYes) == 0:
		e.queueTrial(p, trial{path: path, accused: rank, size: min(size, p.limits.Payload), answer: true})
	case e.peers.byRank[rank] != nil:
		d := &e.peers.byRank[rank].doubt
		d.witnessed = d.witnessed || d.lasted > 0 && d.lasted <= e.cfg.Rails.PeerTimeout/8*7
	}
}

// giveUpOn passes a verdict without proof. A rank that has itself just been stopped for the peer
// timeout, and finds no witness, concludes instead that the job has gone on, and ended, without it.
func (e *Engine) giveUpOn(p *peer, cause error) {
	timeout := e.cfg.Rails.PeerTimeout
	if stalled := e.timers.stalled(e.sched.Now(), 2*timeout); stalled >= timeout && !p.doubt.witnessed && e.watch.on {
		e.expire(fmt.Errorf("%w, it seems: it was stopped for %v, and rank %d no longer answers", ErrGivenUp, stalled.Round(time.Second), p.rank))
		return
	}
	e.verdicts.add(verdict{rank: p.rank, incarnation: e.peers.known[p.rank].incarnation, cause: cause, witnessed: p.doubt.witnessed})
}

// dismiss tells a peer that it has been given up, without waiting for it to speak.
func (e *Engine) dismiss(p *peer) {
	if !p.heard() {
		return
	}
	for _, path := range p.route.Paths() {
		e.answer(p, path)
	}
}

// dismissedSpoke answers a frame from such a peer. If each rank is waiting for the other to
// end, the one with no witness does, or else the higher.
func (e *Engine) dismissedSpoke(p *peer, path *bml.Path, h header) {
	if h.kind() != kindDismissal {
		e.answer(p, path)
		return
	}
	mine, theirs := p.fate.dismissal.witnessed, decodeVerdict(h, nil).witnessed
	if p.gone == nil && (theirs && !mine || theirs == mine && p.rank < e.cfg.Rails.Rank) {
		e.obey(p)
	}
}

func (e *Engine) obey(p *peer) {
	e.expire(fmt.Errorf("%w, says rank %d: it was stopped, cut off or failed to deliver for RAILYARD_PEER_TIMEOUT (%v)",
		ErrGivenUp, p.rank, e.cfg.Rails.PeerTimeout))
}

// sendDismissals takes the place of all other sending to a peer that has been dismissed.
func (e *Engine) sendDismissals(p *peer) {
	v := p.fate.dismissal
	p.answers = slices.DeleteFunc(p.answers, func(path *bml.Path) bool {
		if path.Full() {
			return false
		}
		v.encode(e.out.body())
		return e.emit(p, path, departure{kind: kindDismissal}, 0, nil, nil) || !path.MayAccept()
	})
}

// dismissalArrived ends this rank, unless it may be the peer that has been cut off: the peer is on
// another node and has no witness, and this rank has been running, and watching, all along.
func (e *Engine) dismissalArrived(p *peer, h header) {
	v, timeout := decodeVerdict(h, nil), e.cfg.Rails.PeerTimeout
	stalled := e.timers.stalled(e.sched.Now(), timeout) > timeout/2
	if v.witnessed || e.isNear(p.rank) || stalled || !e.watch.on {
		e.obey(p)
		return
	}
	p.doubt.forsaken, e.timers.restless = true, true
}

// pinned reports whether a peer that is alive could still touch memory which the program would
// take back if the peer were failed now.
func (e *Engine) pinned(p *peer) bool {
	if p.route == nil || !p.route.MemoryExposed() {
		return false
	}
	reads := func(o *op) bool {
		return o.peer == p && o.region != nil && o.region.memory != nil && !o.region.revocable
	}
	leases := func(x *exposure) bool { return slices.Contains(x.holders, p) }
	return slices.ContainsFunc(e.ops.all, reads) || slices.ContainsFunc(e.exposures(), leases)
}
