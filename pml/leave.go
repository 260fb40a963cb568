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
// and turn to their next parent. Only a lower rank, which it may itself be waiting for, is
// declined at once.

const (
	// leaveTime bounds the wait for a keeper.
	leaveTime = 5 * time.Second
	// holdTime bounds a keeper's wait for a second rank to have the news. It is less than the
	// time for which the leaver's goodbye is awaited.
	holdTime = 1750 * time.Millisecond
)

// leave is the state of that exchange.
//
// Invariant: noted is empty while there is a keeper.
type leave struct {
	leaving, released bool
	// failure is how this rank ends, unless it closes.
	failure *verdict
	keeper  *peer // whom it has asked
	// declined says that the last one would not, so that the next is asked only after a tick.
	declined bool
	// reported says that one has gone silent or died, and may have told others that this rank
	// has gone. They would no longer listen to it, so it can be nobody's keeper.
	reported bool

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
	w.leaving = true
	w.released = w.released || !w.on
	e.tendWatch()
}

func (e *Engine) askToLeave() {
	w := &e.watch
	if !w.leaving || w.keeper != nil || w.declined || len(w.noted) > 0 {
		return
	}
	if w.first == nil {
		w.released = !slices.ContainsFunc(w.links, w.stays)
		return
	}
	w.keeper = w.first
	if w.failure == nil {
		e.tell(w.keeper, kindLeave)
		return
	}
	// The keeper learns of the failure from this frame. Told sooner, it would not answer.
	w.failure.encode(e.tellWith(w.keeper, kindLeave, w.failure.reason(w.keeper)))
}

func (w *watch) stays(p *peer) bool { return p.gone == nil && !w.closed.Test(uint(p.rank)) }

func (w *watch) forgetKeeper(p *peer) {
	if w.keeper == p {
		w.keeper, w.reported = nil, true
	}
}

func (e *Engine) leaveArrived(p *peer, h header, reason []byte) {
	w, a := &e.watch, asker{peer: p}
	if v := decodeVerdict(h, reason); v.proof {
		v.rank, v.incarnation = p.rank, e.peers.known[p.rank].incarnation
		a.failure = &v
	}
	if w.keeper != nil && p.rank < e.cfg.Rails.Rank {
		e.tell(p, kindRelease)
		return
	}
	w.askers = append(slices.DeleteFunc(w.askers, func(other asker) bool { return other.peer == p }), a)
	e.tendWatch()
}

// serveLeavers becomes the keeper of those who have asked, if it may.
func (e *Engine) serveLeavers() {
	w := &e.watch
	switch k := w.keeper; {
	case k == nil:
	case k.fate.failed:
		w.forgetKeeper(k)
	case k.gone != nil || w.closed.Test(uint(k.rank)):
		w.keeper = nil
	default:
		return
	}
	for _, a := range w.askers {
		w.declined = false
		switch {
		case w.reported && w.failure != nil:
			e.tellDeath(a.peer, w.failure)
		case w.reported:
			e.tellWith(a.peer, kindLeavers, appendRun(nil, uint32(e.cfg.Rails.Rank), 1))
		case a.failure == nil:
			e.noteClosed(a.rank)
			w.noted = append(w.noted, a.peer)
		default:
			e.tell(a.peer, kindRelease).putU32(atYes, 1)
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
	informed := func(p *peer) bool { return w.stays(p) && !p.owesNews() }
	if slices.ContainsFunc(w.links, w.stays) && w.notedFor < holdTime && !slices.ContainsFunc(w.links, informed) {
		return
	}
	for _, p := range w.noted {
		e.tell(p, kindRelease).putU32(atYes, 1)
	}
	w.noted, w.notedFor = nil, 0
}

func (e *Engine) releaseArrived(p *peer, h header) {
	switch w := &e.watch; {
	case !w.leaving:
		e.fault(p, "it released a rank that had not asked to leave")
	case h.u32(atYes) != 0:
		w.released = true
	case w.keeper == p:
		w.keeper = nil
		w.declined = len(w.askers) == 0
		e.tendWatch()
	}
}
