package membership

import (
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"github.com/railyard-mpi/railyard/pml/internal/overlay"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// Where no launcher tells how each rank ends, the ranks tell each other. Each keeps a link to
// its neighbours in a tree, and so notices their deaths, which spread as all verdicts do. The
// ranks that have closed are passed along the links, and leave.go sees to it that such news
// is never lost with the ranks that hold it.

// maxLinkPatience is how long a neighbour that has news due may be silent, before the tree
// is mended around it.
const maxLinkPatience = time.Second

// watch is a rank's part in that.
type watch struct {
	watching bool
	tree     overlay.Tree
	links    []*Member
	// first is the first of the tree's neighbours, or nil if there is none. stale says that the
	// tree has changed since.
	first *Member
	stale bool

	closed  bitset.BitSet
	leavers []uint32 // the same ranks, in the order in which they became known
	// passed says that news has gone out since the last tick. More waits for the next, since
	// ranks tend to leave together.
	passed bool
}

// A link is a peer's part in the watch.
type link struct {
	linked, bypassed bool
	told             int // how many of the leavers it has been given
}

// Watch turns the watch on, and reports whether it was off.
func (j *Job) Watch() bool {
	if j.watching || j.closing {
		return false
	}
	j.watching, j.stale = true, true
	j.tree = overlay.New(j.cfg.Rank, j.cfg.Size)
	for rank := range j.closed.EachSet() { // a neighbour may have started first
		j.tree.Remove(int(rank))
	}
	if j.leaving {
		j.cfg.Leaving()
	}
	j.tend()
	return true
}

// HasLinks reports whether this rank watches any other.
func (j *Job) HasLinks() bool { return len(j.links) > 0 }

func (j *Job) hasClosed(rank int) bool { return j.closed.Test(uint(rank)) }

// passOver takes a rank out of the tree. A link to it stays for as long as it is there.
func (j *Job) passOver(rank int) {
	if j.watching && j.tree.Remove(rank) {
		j.stale = true
	}
}

// noteClosed records that a rank has left in good order.
func (j *Job) noteClosed(rank int) {
	if j.hasClosed(rank) {
		return
	}
	j.closed.Set(uint(rank))
	j.leavers = append(j.leavers, uint32(rank))
	j.passOver(rank)
	v := Verdict{Rank: rank, Incarnation: j.host.Incarnation(rank)}
	switch m := j.host.Find(rank); {
	case m != nil && m.Is(Gone):
	case m == nil || !m.conn.Contacted():
		j.Add(v)
	default: // its goodbye may be on its way, and wants an answer
		m.delayed = nil
		m.delay(v, m.goodbyeTime())
	}
}

func (m *Member) leaversArrived(runs []byte) {
	j := m.job
	m.addLink()
	current := m.link.told == len(j.leavers)
	for run := range slices.Chunk(runs, wire.RunSize) {
		if !m.runArrived(run) {
			m.Fault("it told of ranks that do not exist")
			return
		}
	}
	if current {
		m.link.told = len(j.leavers)
	}
	j.tend()
}

// runArrived takes a run of ranks that have closed, and reports whether it is valid.
func (m *Member) runArrived(run []byte) bool {
	j := m.job
	if len(run) < wire.RunSize {
		return false
	}
	first, count := wire.DecodeRun(run)
	if uint64(first)+uint64(count) > uint64(j.cfg.Size) {
		return false
	}
	for i := range count {
		switch rank := int(first + i); {
		case rank != j.cfg.Rank:
			j.noteClosed(rank)
		case m != j.keeper && j.leaving: // a keeper has passed it on, and the release may be lost
			j.released = true
		}
	}
	return true
}

// addLink has news passed to a peer from now on. It reports whether that is new.
func (m *Member) addLink() bool {
	if m.link.linked {
		return false
	}
	m.link.linked = true
	m.job.links = append(m.job.links, m)
	m.job.host.WantTick()
	return true
}

// Acked hears that a peer's ack has moved on, which may mean that it has this rank's news.
func (j *Job) Acked() {
	if j.AwaitsAcks() {
		j.tend()
	}
}

// AwaitsAcks reports whether Acked has anything to do.
func (j *Job) AwaitsAcks() bool { return len(j.held) > 0 }

// tend mends the tree, passes news on, and takes the next step in leaving. It only queues
// frames, so it may be called at any time.
func (j *Job) tend() {
	if !j.watching || j.released {
		return
	}
	j.serveLeavers()
	for j.stale {
		j.mendTree()
	}
	if !j.passed || j.leaving || len(j.held) > 0 {
		for _, m := range j.links {
			if m.link.told < len(j.leavers) {
				m.tellLeavers()
				j.passed = true
			}
		}
	}
	j.releaseLeavers()
	j.askToLeave()
}

func (j *Job) mendTree() {
	j.stale, j.first = false, nil
	for _, rank := range j.tree.Neighbours() {
		m := j.approach(rank)
		if m.Is(Gone) {
			j.passOver(rank)
			continue
		}
		if j.first == nil {
			j.first = m
		}
		if m.addLink() {
			m.tellLeavers()
		}
	}
}

// tellLeavers sends a peer what is new, in at least one frame.
func (m *Member) tellLeavers() {
	ranks := slices.Sorted(slices.Values(m.job.leavers[m.link.told:]))
	m.link.told = len(m.job.leavers)
	var runs []byte
	for len(ranks) > 0 {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+uint32(n) {
			n++
		}
		if len(runs)+wire.RunSize > m.conn.Limits().Payload {
			m.conn.QueueWith(wire.Bare(wire.KindLeavers), runs)
			runs = nil
		}
		runs = wire.AppendRun(runs, ranks[0], uint32(n))
		ranks = ranks[n:]
	}
	m.conn.QueueWith(wire.Bare(wire.KindLeavers), runs)
}

// TickWatch is called once in each health tick. It has news go round the neighbours that do not
// answer, for as long as they do not. They may be slow or dead, which the peer timeout will tell.
func (j *Job) TickWatch(step time.Duration) {
	if !j.watching {
		return
	}
	j.passed = false
	j.links = slices.DeleteFunc(j.links, func(m *Member) bool { return m.Is(Gone) })
	news := j.leaving || len(j.leavers)+len(j.spread) > 0
	for _, m := range j.links {
		route := m.route()
		refused := !m.conn.Heard() && route.Best() == nil
		switch {
		case m.link.bypassed && route.Answered() && !j.hasClosed(m.rank):
			m.link.bypassed = false
			j.stale = true
			j.tree.Restore(m.rank)
		case news && (m.conn.OwesNews() || m == j.keeper) && (refused || route.Silence() >= j.linkPatience()),
			news && route.Silence() >= j.cfg.PeerTimeout/2: // it may have taken news, and not passed it on
			m.link.bypassed = true
			j.passOver(m.rank)
			j.forgetKeeper(m)
		}
	}
	if len(j.held) > 0 {
		j.heldFor += step
	}
	j.declined = false
	j.tend()
}

func (j *Job) linkPatience() time.Duration { return min(maxLinkPatience, j.cfg.PeerTimeout/16) }
