package collective

import (
	"cmp"
	"slices"

	"github.com/railyard-mpi/railyard/internal/bulk"
	"github.com/railyard-mpi/railyard/internal/collective/board"
	"github.com/railyard-mpi/railyard/internal/collective/schedule"
	"github.com/railyard-mpi/railyard/pml"
)

// This file is a group's use of its node's board.
//
// A cut must hold the posts that this rank has yet to read, and they must not hold up a writer that
// has yet to come to the cut. So during one they are moved into the engine's store. A run takes from
// there first.

// node is a group's state for it.
type node struct {
	board      *board.Board // nil if there is none
	neighbours []int        // the ranks, by their places
	copier     bulk.Copier
	// stored says that the engine's store may have posts, and fetched that the one last taken from a
	// place was one of those.
	stored  bool
	fetched []bool
}

func (g *Group) useBoard(memory []byte) {
	ranks, place := g.placement.Neighbours()
	g.board, g.neighbours, g.fetched = board.New(memory, len(ranks), place), ranks, make([]bool, len(ranks))
}

// take carries out such a step, and reports whether the post was there.
func (r *run) take(s *schedule.Step) bool {
	g, place := r.g, int(s.Index)
	if g.stored {
		if payload, ok := r.fetch(s); ok {
			r.spaces[s.Dst.Space], g.fetched[place] = payload, true
			return true
		}
	}
	if !g.board.Ready(place) && !r.linger(func(looks int) bool { return g.board.Await(place, looks) }) {
		return false
	}
	post := g.board.Take(place)
	r.spaces[s.Dst.Space] = post.Bytes
	r.checkPost(int(post.Tag), post.Signature, len(post.Bytes), int(s.Peer), s.Dst.Length)
	return true
}

// linger waits a moment for the board to change, if the run is being stepped by a goroutine that waits
// for it. A round of the engine's polling takes longer than a post does to arrive. It reports whether
// ready has come true.
func (r *run) linger(ready func(looks int) bool) bool {
	const looks, yields = 512, 16
	g := r.g
	switch {
	case r.place != callHere && !g.port.Attended():
		return false
	case !g.placement.Crowded && !g.port.Crowded():
		return ready(looks)
	}
	g.flush(r)
	for i := 0; i < yields && g.port.Yield(); i++ {
		if ready(0) {
			return true
		}
	}
	return false
}

// reserve carries out such a step, and reports whether there was room.
func (r *run) reserve(s *schedule.Step) bool {
	try := func(int) bool {
		r.spaces[schedule.Slot], r.awaited = r.g.board.Reserve(s.Dst.Length)
		return r.awaited < 0
	}
	return try(0) || r.linger(try)
}

func (g *Group) release(place int) {
	if g.fetched[place] {
		g.fetched[place] = false
	} else {
		g.board.Release(place)
	}
}

// fetch takes a step's post from the store, if it is there.
func (r *run) fetch(s *schedule.Step) ([]byte, bool) {
	tag, signature, payload, ok := r.g.port.Fetch(int(s.Peer))
	if ok {
		r.checkPost(tag, signature, len(payload), int(s.Peer), s.Dst.Length)
	}
	r.g.stored = r.g.port.Any()
	return payload, ok
}

// fetchInto is fetch for a step that would otherwise receive a message.
func (r *run) fetchInto(s *schedule.Step) bool {
	if !r.g.stored {
		return false
	}
	payload, ok := r.fetch(s)
	copy(r.memory(s.Dst), payload)
	r.messages[s.Index] = message{want: outgoing}
	return ok
}

// canGoOn reports whether the board has what a run waits for.
func (g *Group) canGoOn(r *run) bool {
	s := &r.plan.Steps[r.next]
	if s.Action == schedule.Take {
		return g.board.Ready(int(s.Index)) || g.stored && g.port.Any()
	}
	_, awaited := g.board.Reserve(s.Dst.Length)
	return awaited != r.awaited
}

// flush wakes the ranks that wait for what this one has done on the board. r, which may be nil, is
// the run that did it.
func (g *Group) flush(r *run) {
	if g.board != nil && g.board.Changed() {
		g.flushChanges(r)
	}
}

func (g *Group) flushChanges(r *run) {
	g.port.Moved()
	if g.board.Flush() {
		g.alert(r)
	}
}

func (g *Group) alert(r *run) {
	g.board.Alerts(func(place int) { g.port.Wake(g.neighbours[place]) }, func(place int) {
		rank := g.neighbours[place]
		if _, why := g.port.Gone(rank); why != nil && r != nil {
			r.fail(&pml.Error{Peer: rank, Err: why})
		} else {
			g.port.Stray(rank)
		}
	})
}

// Arm is that of a [drive.Driver].
func (d *driver) Arm() {
	g := (*Group)(d)
	awaited := board.Nobody
	for _, r := range g.active {
		m, peer := r.waitsFor()
		if place, found := slices.BinarySearch(g.neighbours, peer); m == nil && found && awaited == board.Nobody {
			awaited = place
		} else if m == nil && found {
			awaited = board.Anybody
		}
	}
	if frozen, _ := g.port.State(); frozen {
		awaited = board.Anybody
	}
	if awaited != board.Nobody && g.board != nil {
		g.board.Sleep(awaited)
	}
}

// Spill is that of a [drive.Driver].
func (d *driver) Spill() {
	if frozen, _ := d.port.State(); frozen {
		(*Group)(d).spill()
	}
}

// spill moves the posts that wait for this rank into the store, and reports whether there were any.
// It does not while a run may be reading one, but then the cut fails anyway.
func (g *Group) spill() (worked bool) {
	if g.board == nil || slices.ContainsFunc(g.active, func(r *run) bool { return r.plan != nil }) {
		return false
	}
	worked = g.drainBoard()
	g.flush(nil)
	return worked
}

func (g *Group) drainBoard() (worked bool) {
	for place, rank := range g.neighbours {
		for rank != g.placement.Rank && g.board.Ready(place) {
			post := g.board.Take(place)
			if err := g.port.Store(rank, int(post.Tag), post.Signature, post.Bytes); err != nil {
				g.port.Revoke() // the call that it belongs to cannot be finished
			}
			g.board.Release(place)
			g.stored, worked = true, true
		}
	}
	return worked
}

// Leave is that of a [drive.Driver].
func (d *driver) Leave() {
	g := (*Group)(d)
	for _, r := range g.active {
		r.fail(cmp.Or(r.withdrawn, pml.ErrClosed))
	}
	g.leaveBoard()
	g.left = true
	g.trim()
}

// leaveBoard gives the board up. Close reports the posts that this rank has not read.
func (g *Group) leaveBoard() {
	b, neighbours := g.board, g.neighbours
	if b == nil {
		return
	}
	b.Leave()
	g.drainBoard()
	g.flush(nil)
	if !slices.ContainsFunc(g.active, func(r *run) bool { return r.calling }) {
		b.Finish()
	}
	g.board, g.placement.Board = nil, false
	g.forgetPlans()
	g.port.Unshare(func() bool {
		for place, rank := range neighbours {
			if dead, _ := g.port.Gone(rank); !dead && !b.Finished(place) {
				return false
			}
		}
		return true
	})
}
