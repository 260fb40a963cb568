package pml

import (
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"github.com/railyard-mpi/railyard/pml/internal/overlay"
)

// Where no launcher tells how each rank ends, the ranks tell each other. Each keeps a link to
// its neighbours in a tree, and so notices their deaths, which spread as all verdicts do. The
// ranks that have closed are passed along the links, and leave.go sees to it that such news
// is never lost with the ranks that hold it.

const (
	// maxLinkPatience is how long a neighbour that has news due may be silent, before the tree
	// is mended around it.
	maxLinkPatience = time.Second
	// runSize is a run of ranks on the wire: the first (4) and their number (4).
	runSize = 8
)

// watch is a rank's part in that.
type watch struct {
	on    bool
	tree  overlay.Tree
	links []*peer
	// first is the first of the tree's neighbours, or nil if there is none. stale says that the
	// tree has changed since.
	first *peer
	stale bool

	closed  bitset.BitSet
	leavers []uint32 // the same ranks, in the order in which they became known
	// passed says that news has gone out since the last tick. More waits for the next, since
	// ranks tend to leave together.
	passed bool

	leave
}

// A watchLink is a peer's part in the watch.
type watchLink struct {
	linked, bypassed bool
	told             int // how many of the leavers it has been given
}

// Watch makes the ranks keep each other informed of how they end. Without it, a rank learns
// that only of peers that it has dealt with, and through [Engine.PeerFailed] and
// [Engine.PeerLeft]. Every rank of the job calls it or none does, once all have been added. It
// opens a connection to at most log2(size) of them. It is not for jobs that replace ranks.
func (e *Engine) Watch() {
	e.enter()
	defer e.unlock()
	w := &e.watch
	if w.on || e.closer.begun {
		return
	}
	w.on, w.stale, w.tree = true, true, overlay.New(e.cfg.Rails.Rank, e.cfg.Rails.Size)
	e.rails.SetUnsupervised()
	for rank := range w.closed.EachSet() { // a neighbour may have started first
		w.tree.Remove(int(rank))
	}
	e.tendWatch()
	e.tickHealth(e.sched.Now()) // so that a stall is noticed from now on
	e.sendDue()
}

// passOver takes a rank out of the tree. A link to it stays for as long as it is there.
func (w *watch) passOver(rank int) {
	if w.on && w.tree.Remove(rank) {
		w.stale = true
	}
}

// noteClosed records that a rank has left in good order.
func (e *Engine) noteClosed(rank int) {
	w := &e.watch
	if w.closed.Test(uint(rank)) {
		return
	}
	w.closed.Set(uint(rank))
	w.leavers = append(w.leavers, uint32(rank))
	w.passOver(rank)
	v := verdict{rank: rank, incarnation: e.peers.known[rank].incarnation}
	switch p := e.peers.byRank[rank]; {
	case p != nil && p.gone != nil:
	case p == nil || !p.contacted:
		e.verdicts.add(v)
	default: // its goodbye may be on its way, and wants an answer
		p.fate.delayed, e.timers.restless = nil, true
		p.fate.delay(v, p.goodbyeTime())
	}
}

func (e *Engine) leaversArrived(p *peer, runs []byte) {
	w := &e.watch
	e.link(p)
	current := p.link.told == len(w.leavers)
	for run := range slices.Chunk(runs, runSize) {
		if len(run) < runSize || uint64(le.Uint32(run))+uint64(le.Uint32(run[4:])) > uint64(e.cfg.Rails.Size) {
			e.fault(p, "it told of ranks that do not exist")
			return
		}
		for i := range le.Uint32(run[4:]) {
			switch rank := int(le.Uint32(run) + i); {
			case rank != e.cfg.Rails.Rank:
				e.noteClosed(rank)
			case p != w.keeper && w.leaving: // a keeper has passed it on, and the release may be lost
				w.released = true
			}
		}
	}
	if current {
		p.link.told = len(w.leavers)
	}
	e.tendWatch()
}

// link has news passed to a peer from now on. It reports whether that is new.
func (e *Engine) link(p *peer) bool {
	if p.link.linked {
		return false
	}
	p.link.linked = true
	e.watch.links = append(e.watch.links, p)
	e.timers.restless = true
	return true
}

// tendWatch mends the tree, passes news on, and takes the next step in leaving. It only
// queues frames, so it may be called at any time.
func (e *Engine) tendWatch() {
	w := &e.watch
	if !w.on || w.released {
		return
	}
	e.serveLeavers()
	for w.stale {
		e.mendTree()
	}
	if !w.passed || w.leaving || len(w.noted) > 0 {
		for _, p := range w.links {
			if p.link.told < len(w.leavers) {
				e.tellLeavers(p)
				w.passed = true
			}
		}
	}
	e.releaseLeavers()
	e.askToLeave()
}

func (e *Engine) mendTree() {
	w := &e.watch
	w.stale, w.first = false, nil
	for _, rank := range w.tree.Neighbours() {
		p := e.sound(rank)
		if p.gone != nil {
			w.passOver(rank)
			continue
		}
		if w.first == nil {
			w.first = p
		}
		if e.link(p) {
			e.tellLeavers(p)
		}
	}
}

// tellLeavers sends a peer what is new, in at least one frame.
func (e *Engine) tellLeavers(p *peer) {
	ranks := slices.Sorted(slices.Values(e.watch.leavers[p.link.told:]))
	p.link.told = len(e.watch.leavers)
	var runs []byte
	for len(ranks) > 0 {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+uint32(n) {
			n++
		}
		if len(runs)+runSize > p.limits.Payload {
			e.tellWith(p, kindLeavers, runs)
			runs = nil
		}
		runs = appendRun(runs, ranks[0], n)
		ranks = ranks[n:]
	}
	e.tellWith(p, kindLeavers, runs)
}

func appendRun(runs []byte, first uint32, n int) []byte {
	return le.AppendUint32(le.AppendUint32(runs, first), uint32(n))
}

// tickWatch has news go round the neighbours that do not answer, for as long as they do not.
// They may be slow or dead, which the peer timeout will tell.
func (e *Engine) tickWatch(step time.Duration) {
	w := &e.watch
	if !w.on {
		return
	}
	w.passed = false
	w.links = slices.DeleteFunc(w.links, func(p *peer) bool { return p.gone != nil })
	news := w.leaving || len(w.leavers)+len(e.verdicts.spread) > 0
	for _, p := range w.links {
		refused := !p.heard() && p.route.Best() == nil
		switch l := &p.link; {
		case l.bypassed && p.route.Answered() && !w.closed.Test(uint(p.rank)):
			l.bypassed, w.stale = false, true
			w.tree.Restore(p.rank)
		case news && (p.owesNews() || p == w.keeper) && (refused || p.route.Silence() >= e.linkPatience()),
			news && p.route.Silence() >= e.cfg.Rails.PeerTimeout/2: // it may have taken news, and not passed it on
			l.bypassed = true
			w.passOver(p.rank)
			w.forgetKeeper(p)
		}
	}
	if len(w.noted) > 0 {
		w.notedFor += step
	}
	w.declined = false
	e.tendWatch()
}

func (e *Engine) linkPatience() time.Duration {
	return min(maxLinkPatience, e.cfg.Rails.PeerTimeout/16)
}
