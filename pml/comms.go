package pml

import (
	"cmp"
	"iter"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/fifo"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
)

const (
	// maxEarlyGroups is the most communicators that peers may use before this
	// rank has added them. It is twice replay's limit on lanes, since a replacement hears of
	// all those early.
	maxEarlyGroups = 1 << 16
	// maxBuried is how many removed communicators are remembered, so that a
	// late frame for one is not taken for an early frame of another.
	maxBuried = 1024
)

// A commTable finds communicators by id.
type commTable struct {
	e             *Engine
	groups        map[CommID]*group
	world, system *Comm
	early         int // the groups that have not been added
	buried        fifo.Ring[*group]
	revocations   int
	reservations  int // see match.go
	wildcards     int // the receives and probes that wait for any source
	polled        int // the health ticks for which a failed Iprobe of any source counts as one
}

func (t *commTable) init(e *Engine) {
	t.e = e
	t.groups = make(map[CommID]*group)
	whole := func(id CommID, name string) *Comm {
		g := t.newGroup(id)
		g.rank, g.size = e.rank(), e.cfg.Rails.Size
		g.name, g.added = name, true
		return g.program()
	}
	t.world = whole(worldID, "world")
	t.system = whole(systemID, "system")
}

func (t *commTable) newGroup(id CommID) *group {
	g := new(group)
	for plane := range planes {
		c := &g.planes[plane]
		*c = Comm{e: t.e, group: g, id: id | plane, exempt: plane == planeRecovery || id == systemID && plane == planeProgram}
		c.named = noneNamed
		c.review()
	}
	t.groups[id] = g
	return g
}

// find returns the communicator of an id, or nil.
func (t *commTable) find(id CommID) *Comm {
	if g := t.groups[id&^planeBits]; g != nil && id&planeBits < planePosts {
		return &g.planes[id&planeBits]
	}
	return nil
}

// findOrAdd returns the communicator that a peer has named, which this rank may not
// have added yet. It returns nil if there cannot be one.
func (t *commTable) findOrAdd(id CommID) *Comm {
	if c := t.find(id); c != nil || id&planeBits >= planePosts || t.early >= maxEarlyGroups {
		return c
	}
	t.early++
	return &t.newGroup(id &^ planeBits).planes[id&planeBits]
}

// awaitsAny reports whether the program waits for a message from any source.
func (t *commTable) awaitsAny() bool { return t.wildcards > 0 || t.polled > 0 }

// bury remembers a removed group, and forgets the oldest that is idle.
func (t *commTable) bury(g *group) {
	*t.buried.Push() = g
	for range min(2, t.buried.Len()-maxBuried) {
		oldest := *t.buried.At(0)
		*t.buried.At(0) = nil
		t.buried.Pop()
		if slices.ContainsFunc(oldest.planes[:], func(c Comm) bool { return !c.posted.Empty() || !c.probes.Empty() || c.reserved > 0 }) {
			*t.buried.Push() = oldest
		} else {
			t.forget(oldest)
		}
	}
}

// forget takes a group out of the table. Its peers keep the counts of its lanes.
func (t *commTable) forget(g *group) {
	g.forgotten = true
	delete(t.groups, g.program().id)
	for i := range g.planes {
		for _, l := range g.planes[i].lanes {
			p := l.peer
			p.sentOnForgotten += l.messagesSent()
			if !t.e.countsArrivals() {
				p.arrived += l.messagesReceived()
			}
			p.lanes.forget(g)
		}
	}
}

// sorted returns every plane of every group, in an order that repeats.
func (t *commTable) sorted() []*Comm {
	var all []*Comm
	for _, g := range t.groups {
		for i := range g.planes {
			all = append(all, &g.planes[i])
		}
	}
	slices.SortFunc(all, func(a, b *Comm) int { return cmp.Compare(a.id, b.id) })
	return all
}

// queued yields the unexpected messages of every communicator, as Comm.queued does.
func (t *commTable) queued() iter.Seq2[*Comm, stored.Ref] {
	return func(yield func(*Comm, stored.Ref) bool) {
		for _, c := range t.sorted() {
			for r := range c.queued() {
				if !yield(c, r) {
					return
				}
			}
		}
	}
}
