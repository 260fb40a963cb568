package pml

import (
	"slices"
	"time"
)

// A rank that watches leaves only when another that is staying, its keeper, has taken over
// all that it knows, and the news of its own end:
//
//	leaver                              keeper: its parent, or the next root
//	leavers, and deaths              →
//	leave                            →
//	                                    tells its other neighbours, and one acknowledges
//	                                 ←  release
//	goodbye, to all that it has met  →
//
// A rank that has asked to leave is nobody's keeper. Those who ask it get its goodbye instead,
// and turn to their next parent. If the root and the next root ask each other, the root stays.

// leaveTime bounds the wait for a keeper.
const leaveTime = 5 * time.Second

// leave is the state of that exchange.
//
// Invariant: noted is empty while there is a keeper.
type leave struct {
	leaving, released bool
	// failure is how this rank ends, unless it closes.
	failure *verdict
	keeper  *peer // whom it has asked
	// unfit says that a keeper has been given up. That one may yet tell the others that this
	// rank has gone, after which they would not listen to it.
	unfit bool

	askers []asker
	// noted are those whose leaving this rank has recorded. They are let go when a second
	// rank has the news too, so that no single death can lose it.
	noted    []*peer
	notedFor time.Duration
}

type asker struct {
	*peer
	failure *verdict
}

// beginLeave has this rank look for a keeper. Without the watch it needs none.
func (e *Engine) beginLeave() {
	w := &e.watch
	w.leaving, w.released = true, w.released || !w.on
	e.tendWatch()
}

func (e *Engine) askToLeave() {
	w := &e.watch
	if !w.leaving || w.keeper != nil || len(w.noted) > 0 {
		return
	}
	if w.first == nil {
		w.released = true
		return
	}
	w.keeper, w.first.link.waited = w.first, 0
	if w.failure == nil {
		e.tell(w.keeper, kindLeave)
		return
	}
	// The keeper learns of the failure from this frame. Told sooner, it would not answer.
	w.failure.encode(e.tellWith(w.keeper, kindLeave, w.failure.reason(w.keeper)))
}

func (w *watch) giveUpKeeper(p *peer) {
	if w.keeper == p {
		w.keeper, w.unfit = nil, true
	}
}

func (e *Engine) leaveArrived(p *peer, h header, reason []byte) {
	w, a := &e.watch, asker{peer: p}
	if v := decodeVerdict(h, reason); v.proof {
		v.rank, v.incarnation = p.rank, e.peers.known[p.rank].incarnation
		a.failure = &v
	}
	w.askers = append(slices.DeleteFunc(w.askers, func(other asker) bool { return other.peer == p }), a)
	if w.keeper == p && p.rank > e.cfg.Rails.Rank {
		w.keeper = nil
	}
	e.tendWatch()
}

// serveLeavers becomes the keeper of those who have asked, if it may.
func (e *Engine) serveLeavers() {
	w := &e.watch
	if w.keeper != nil && w.keeper.gone != nil {
		w.keeper = nil
	}
	if w.keeper != nil || w.unfit {
		return
	}
	for _, a := range w.askers {
		if a.failure == nil {
			e.noteClosed(a.rank)
			w.noted = append(w.noted, a.peer)
		} else {
			e.tell(a.peer, kindRelease)
			e.verdicts.add(*a.failure)
			w.passOver(a.rank)
		}
	}
	w.askers = nil
}

func (e *Engine) releaseLeavers() {
	w := &e.watch
	if len(w.noted) == 0 {
		return
	}
	informed := func(p *peer) bool { return p.gone == nil && !w.closed.Test(uint(p.rank)) && !p.owesNews() }
	if w.first != nil && w.notedFor < min(linkPatience, e.cfg.Rails.PeerTimeout/4)/2 && !slices.ContainsFunc(w.links, informed) {
		return
	}
	for _, p := range w.noted {
		e.tell(p, kindRelease)
	}
	w.noted, w.notedFor = nil, 0
}

func (e *Engine) releaseArrived(p *peer) {
	w := &e.watch
	if !w.leaving {
		e.fault(p, "it released a rank that had not asked to leave")
		return
	}
	w.released = true
}
