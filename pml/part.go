package pml

import (
	"errors"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// This file ends the dealings with a peer that has gone, for whatever reason.

// retireAfter is how long a peer that has said goodbye is still answered,
// in case the first acknowledgement is lost.
const retireAfter = 250 * time.Millisecond

// A fate is what became of a peer that has gone.
type fate struct {
	failed   bool
	proof    bool
	told     bool          // the program has heard of it
	unacked  int           // the frames of messages that it never acknowledged
	retireAt time.Duration // when the rails are to forget it
	// before is why its previous incarnation went.
	before error
	// dismissal is what it is told, if it has been given up and may be alive.
	dismissal *verdict
	// delayed is a verdict to carry out when the running time left has passed.
	delayed *verdict
	left    time.Duration
}

// delay has a verdict wait, unless one waits already.
func (f *fate) delay(v verdict, d time.Duration) {
	if f.delayed == nil {
		f.delayed = &v
		f.left = d
	}
}

func (e *Engine) tickFate(p *peer, step time.Duration) {
	f := &p.fate
	if f.delayed == nil {
		return
	}
	f.left -= step
	if f.left <= 0 {
		e.verdicts.add(*f.delayed)
		f.delayed = nil
	}
	e.timers.restless = true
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

func (e *Engine) goodbyeArrived(p *peer) {
	e.noteUnheeded(p, true)
	e.part(p, closedError(p))
	e.noteClosed(p.rank)
	e.tendWatch()
	p.route.Retire()
	p.fate.retireAt = e.sched.Now() + retireAfter
	e.timers.restless = true
}

// retire has the rails forget a peer that said goodbye, when it is time.
func (e *Engine) retire(p *peer, now time.Duration) {
	switch {
	case p.fate.dismissal != nil:
	case now >= p.fate.retireAt:
		e.disconnect(p)
	default:
		e.timers.restless = true
	}
}

// disconnect has the rails refuse a peer, and hand back what was lent to it.
func (e *Engine) disconnect(p *peer) {
	p.route = nil
	p.lastPath = nil
	p.answers = nil
	p.trials = nil
	e.rails.RemovePeer(p.rank)
}

// part ends every dealing with a peer. Its messages that are whole stay queued.
func (e *Engine) part(p *peer, why error) {
	p.gone, p.unchecked = why, nil
	e.peers.gone++
	e.watch.passOver(p.rank)
	e.timers.restless = true
	if e.comms.revocations > 0 {
		e.spreadAround(p)
	}
	if e.replay != nil && !errors.Is(why, errAwaitsReplacement) {
		defer e.replay.parted(p.rank, why)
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
	p.out.kept = ring[keptFrame]{}
	p.out.lost = 0
	p.control = controlQueue{}
	p.in.early = nil
	p.in.bytes = 0
	p.assembly = assembly{}
	p.account.close(&e.credit)
	e.endReservations(p)
}

// abandon fails an op, committed or not, whose peer will do no more for it.
func (e *Engine) abandon(o *op, why error) {
	switch p := o.peer; o.state {
	case stateQueued, stateStreaming:
		p.backlog.remove(o)
	case stateAnnounced, statePushing:
		p.announced--
		e.dropPush(p, o, false)
	case stateSuspended:
		if o.outlives(why) {
			return
		}
		o.note.place.dig().op = nil
	case statePosted:
		if o.outlives(why) || o.postponed && !e.closer.ended { // a message may be waiting for it
			return
		}
		if o.comm.frozen() {
			e.cut.doomed = append(e.cut.doomed, doomedOp{o.request(), why})
			return
		}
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
