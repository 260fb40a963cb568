package collective

import (
	"maps"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
)

// State is what the members of a group must have in common to go on working together. A checkpoint
// holds it, and a rank that replaces another takes it over.
type State struct {
	Collectives, Children, Agreements uint64
	Digest                            uint32 // of the collectives so far
	Basis                             Basis
	Series                            map[uint64]uint64 `msgpack:",omitempty"`
}

// A Basis is all that the choice of algorithms rests on, beyond their arguments. The names of its
// fields are stored. The zero Basis is flat, with no settings.
//
// A checkpoint may catch some ranks past a broadcast that others have yet to begin. Those must go on
// as the first did, although the new job may have other nodes and settings. So a group keeps the
// basis that it is restored to until its next meeting, which is a call that no rank can finish
// alone. Every rank has then caught up.
type Basis struct {
	// Nodes is as algorithm.Placement.SetNodes takes it.
	Nodes []int `msgpack:",omitempty"`
	// Posts and Crowded are those of this rank's node.
	Posts, Crowded bool   `msgpack:",omitempty"`
	Forced         string `msgpack:",omitempty"`
	Reproducible   bool   `msgpack:",omitempty"`
	// Meetings counts those on this basis. At the first, a group takes that of the present job.
	Meetings uint64 `msgpack:",omitempty"`
}

// Valid reports whether a group of so many ranks can be restored to it.
func (b *Basis) Valid(size int) bool {
	_, err := algorithm.ParseForced(b.Forced)
	return err == nil && algorithm.ValidLabels(b.Nodes, size)
}

// firstState returns the state in which a job starts every group, given its
// bml.Config.FirstSequence. The numbers are ordinary ones, so a checkpoint may hold them
// and any job may restore them.
func firstState(firstSequence uint32) State {
	if firstSequence == 0 {
		return State{}
	}
	// A program makes few agreements, so one of the first four has to reach the wrap.
	return State{Collectives: uint64(firstSequence), Agreements: ballotTags - 1 - uint64(firstSequence%4)}
}

// State returns the group's state. No collective may be open.
func (g *Group) State() State {
	g.port.Lock()
	defer g.port.Unlock()
	if !g.placed {
		_ = g.place() // if some node is unknown, no collective can have begun
	}
	at := &g.placement
	return State{
		Collectives: g.history.issued,
		Digest:      g.history.digest,
		Children:    g.children.Load(),
		Agreements:  g.agreements.started.Load(),
		Series:      maps.Clone(g.series),
		Basis: Basis{
			Nodes: at.Labels(), Posts: at.Posts, Crowded: at.Crowded,
			Forced: g.tuning.forced.String(), Reproducible: g.tuning.reproducible, Meetings: g.meetings,
		},
	}
}

// Restore sets the group's state, whose basis must be valid. No collective may be open.
func (g *Group) Restore(s State) {
	g.port.Lock()
	defer g.port.Unlock()
	g.history = history{issued: s.Collectives, digest: s.Digest}
	g.children.Store(s.Children)
	g.series = maps.Clone(s.Series)
	g.agreements.started.Store(s.Agreements)

	g.leaveBoard()
	forced, _ := algorithm.ParseForced(s.Basis.Forced)
	g.tuning = g.cfg.newTuning(forced, s.Basis.Reproducible)
	g.meetings = s.Basis.Meetings
	g.setNodes(s.Basis.Nodes)
	g.placement.Posts, g.placement.Crowded = s.Basis.Posts, s.Basis.Crowded
	g.restored, g.stored = true, true
}

// remembered is how many collectives back a rank can tell what it called.
const remembered = 64

// A history numbers a group's calls from 0.
type history struct {
	issued uint64
	digest uint32             // of the newest
	recent [remembered]record // of those that have begun to move
}

// A record describes one call.
type record struct {
	number uint64
	header header
	digest uint32 // of its header and all earlier ones
}

func (h *history) issue(unnumbered header) record {
	numbered := unnumbered.numbered(h.issued)
	h.digest = (h.digest ^ uint32(numbered)) * 16777619 // FNV-1a
	h.issued++
	return record{h.issued - 1, numbered, h.digest}
}

func (h *history) remember(r record) { h.recent[r.number%remembered] = r }

func (h *history) recall(number uint64) (record, bool) {
	r := h.recent[number%remembered]
	return r, r.number == number && r.header != 0
}
