package pml

import (
	"cmp"
	"maps"
	"slices"
)

const (
	// maxEarlyGroups is the most communicators that peers may use before this
	// rank has added them.
	maxEarlyGroups = 1 << 16
	// maxBuried is how many removed communicators are remembered, so that a
	// late frame for one is not taken for an early frame of another.
	maxBuried = 1024
)

// A commTable finds communicators by id.
type commTable struct {
	groups        map[CommID]*group
	world, system *Comm
	early         int // the groups that have not been added
	buried        ring[*group]
	revocations   int
	reservations  int // see withdrawal.go
	wildcards     int // the receives and probes that wait for any source
	polled        int // the health ticks for which a failed Iprobe of any source counts as one
}

func (t *commTable) init(e *Engine) {
	t.groups = make(map[CommID]*group)
	whole := func(id CommID, name string) *Comm {
		g := t.newGroup(e, id)
		g.rank = e.cfg.Rails.Rank
		g.size = e.cfg.Rails.Size
		g.name = name
		g.added = true
		return &g.planes[planeProgram]
	}
	t.world, t.system = whole(worldID, "world"), whole(systemID, "system")
}

func (t *commTable) newGroup(e *Engine, id CommID) *group {
	g := new(group)
	for plane := range planes {
		g.planes[plane] = Comm{e: e, group: g, id: id | plane, exempt: plane == planeRecovery || id == systemID && plane == planeProgram}
	}
	t.groups[id] = g
	return g
}

// named returns the communicator that a peer has named, which this rank may not
// have added yet. It returns nil if there cannot be one.
func (t *commTable) named(e *Engine, id CommID) *Comm {
	if id&planeBits >= planes {
		return nil
	}
	g := t.groups[id&^planeBits]
	if g == nil {
		if t.early >= maxEarlyGroups {
			return nil
		}
		t.early++
		g = t.newGroup(e, id&^planeBits)
	}
	return &g.planes[id&planeBits]
}

// bury remembers a removed group, and forgets the oldest that is idle.
func (t *commTable) bury(g *group) {
	*t.buried.push() = g
	for range min(2, t.buried.len-maxBuried) {
		oldest := *t.buried.at(0)
		*t.buried.at(0) = nil
		t.buried.pop()
		if slices.ContainsFunc(oldest.planes[:], func(c Comm) bool { return !c.posted.Empty() || len(c.probes)+c.reserved > 0 }) {
			*t.buried.push() = oldest
		} else {
			oldest.retireLanes()
			delete(t.groups, oldest.planes[planeProgram].id)
		}
	}
}

// sorted returns every plane of every group, in an order that repeats.
func (t *commTable) sorted() []*Comm {
	var all []*Comm
	for g := range maps.Values(t.groups) {
		for i := range g.planes {
			all = append(all, &g.planes[i])
		}
	}
	slices.SortFunc(all, func(a, b *Comm) int { return cmp.Compare(a.id, b.id) })
	return all
}

// lane returns the lane between this rank and a peer.
func (c *Comm) lane(p *peer) *lane {
	l := c.lanes[p.rank]
	if l == nil {
		if c.lanes == nil {
			c.lanes = make(map[int]*lane)
		}
		l = &lane{comm: c, peer: p, sent: uint64(c.e.first)}
		c.lanes[p.rank] = l
	}
	return l
}

// laneTo returns the lane to a member, whose peer is p, and remembers it.
func (c *Comm) laneTo(rank int, p *peer) *lane {
	l := &c.recent[uint(rank)%uint(len(c.recent))]
	if *l == nil || (*l).peer != p {
		if c.frozen() || c.logged() || c.e.recorder != nil { // the inline protocol knows of none
			return c.lane(p)
		}
		*l = c.lane(p)
		(*l).rank = rank
	}
	return *l
}
