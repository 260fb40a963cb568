package ckpt

import (
	"fmt"
	"hash/fnv"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/mpi"
)

// This file decides what a replacement's first Due or Save after Restore means.
//
// A loop that saves at its top comes back, after Restore, to the Due and the Save at which
// the checkpoint was taken. The other ranks have made those calls already, so the replacement
// must pass over them. A loop that saves at its bottom does a round of work first, and its
// next call is a real one. Nothing in the call says which kind of loop it is, and a wrong guess
// leaves the rank one round out of step. A changed variable does not settle it either, since
// that may be an elapsed time.
//
// So the first incarnation records evidence of what a round does, and a replacement is
// compared with it:
//
//   - The replacement has done a round if it has changed the same parts of the state as the
//     first incarnation had by that call, to the same values apart from clocks. If the first
//     incarnation died before the call, there is no evidence. The replacement must then have
//     changed all that changed between the last two checkpoints, and advanced a counter at
//     the same rate.
//   - The replacement is back at the checkpoint if it has sent nothing and changed nothing,
//     and a round would have shown. For Save it is enough to be at the same line, since at a
//     Save the state is all that the program needs to go on. For Due it may have changed its
//     clocks, provided that the first incarnation had changed a counter. Its next call must
//     then show the round.
//
// In any other case the job starts again from its checkpoint. While the question is open no
// checkpoint can be committed, and the first message to leave must be one that the first
// incarnation sent: see Replayer.Doubt.

// A call is one of a manager's collective calls that may come first after Restore.
type call string

const (
	callDue  call = "Due"
	callSave call = "Save"
	callStop call = "Stop"
)

// A landmark is what a checkpoint tells a replacement about the place where it was saved.
type landmark struct {
	State reading
	// Moved names the parts that had changed since the checkpoint before, or Restore.
	Moved []string
	// Advanced says how far each counter among those had gone, and Calls how many calls of
	// each kind that took.
	Advanced map[string]uint64
	Calls    map[call]uint64
	// Whole says that the loop is known to have gone round since then, and Spoke that the
	// program has communicated.
	Whole, Spoke bool
	// Site stands for the program's stack at Save.
	Site uint64
	// Prompted says that Due asked for the save, and that no single number changed between
	// that Due and the save.
	Prompted bool
}

// A history is what a rank remembers for its next landmark.
type history struct {
	lastState reading // at the last save, or else at Restore

	// The other fields tell of the time since lastState. The loop has gone round once two
	// calls have come from one site.
	calls     map[call]uint64
	sites     map[uint64]bool
	wentRound bool
	site      uint64  // of the latest call
	prompt    reading // the single numbers at the latest Due, if that asked for a save
	// spoke says whether the program has communicated. Until it has, activity is the
	// engine's count when the manager last returned.
	spoke    bool
	activity uint64
}

func newHistory(state reading, activity uint64) history {
	return history{lastState: state, calls: make(map[call]uint64), sites: make(map[uint64]bool), activity: activity}
}

// note records a call that was not passed over.
func (h *history) note(c call, site uint64) {
	h.calls[c]++
	h.wentRound = h.wentRound || h.sites[site]
	h.site = site
	h.sites[site] = true
}

// A trail follows a rank from a checkpoint to the first call by which it has done something.
// A first incarnation records what it did, and a replacement must do the same.
type trail struct {
	landmark
	replacement bool
	// idled says that a Due has come with nothing done, and was real: the loop has Due
	// right after Save. passedDue says that one has been passed over.
	idled, passedDue bool
	// evidence is what the first incarnation recorded for the next real call, or 0 if it
	// did not get so far.
	evidence uint64
}

// A stride is what a rank has done from the checkpoint to a call.
type stride struct {
	call    call
	site    uint64
	state   reading
	changed []string
	spoke   bool
}

func (s stride) nothing() bool { return len(s.changed) == 0 && !s.spoke }

// evidence sums up a stride and the call that ends it, and is never 0. The values of times
// and floating-point numbers may come from a clock, so they count only if nothing else has changed.
func (s stride) evidence() uint64 {
	h := fnv.New64a()
	fmt.Fprintf(h, "%s %d %v %q", s.call, s.site, s.spoke, s.changed)
	exact := s.state.only(partCounter, s.changed)
	flags := uint64(evidenceGiven)
	if len(exact) > 0 {
		flags |= evidenceCounts
	}
	exact = append(exact, s.state.only(partBulk, s.changed)...)
	if len(exact) == 0 {
		exact = s.changed
	}
	for _, name := range exact {
		fmt.Fprint(h, s.state[name])
	}
	return h.Sum64()<<2 | flags
}

// The low bits of evidence.
const (
	evidenceGiven = 1 << iota
	evidenceCounts
)

// A verdict says what a replacement's call is.
type verdict uint8

const (
	unproven verdict = iota
	inStep           // a real one, after a round
	idle             // a real Due, before any
	back             // one that the job has made already
)

// judge applies the rules at the top of this file.
func (t *trail) judge(s stride) verdict {
	c := s.call
	matches := t.evidence == s.evidence()
	if !s.nothing() {
		onlyClocks := !s.spoke && len(s.state.only(partClock, s.changed)) == len(s.changed)
		switch {
		case t.didRound(s, matches):
			return inStep
		case onlyClocks && c == callDue && !t.passedDue && !t.idled && t.evidence&evidenceCounts != 0:
			return back
		}
		return unproven
	}
	// A round would have shown if it changes something that can be seen.
	visible := len(t.Moved) > len(s.state.only(partHidden, t.Moved))
	switch {
	case t.idled:
	case c == callSave && s.site == t.Site && (visible || !s.state.hides() && !t.State.hides()):
		return back
	case c != callDue || t.passedDue:
	case matches:
		return idle
	case t.evidence != 0, t.Prompted && len(s.state.only(partCounter, t.Moved)) > 0:
		return back
	}
	return unproven
}

// didRound reports whether a stride that has done something is a whole round. matches says
// that its evidence equals the first incarnation's.
func (t *trail) didRound(s stride, matches bool) bool {
	// unchanged returns those of the named parts that the stride is known not to have changed.
	unchanged := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			_, changed := slices.BinarySearch(s.changed, name)
			return changed || s.state[name].Kind == partHidden
		})
	}
	expected := t.Moved
	if !t.Whole { // any part may be the one that a round changes
		expected = slices.Collect(maps.Keys(t.State))
	}
	switch {
	case len(s.changed) == 0:
		// Messages alone might be those that lead up to the checkpoint, sent once more. That
		// does not matter to a rank that has no state, and cannot happen once a Due has been passed over.
		return len(t.State) == 0 && (matches || t.evidence == 0) || t.passedDue && matches
	case t.evidence != 0:
		// What has not changed may be the real state, if that is protected only on the way to
		// Save. A few numbers that have changed may then be mere statistics.
		rest := unchanged(expected)
		current := len(rest) == 0 || t.Whole && t.Prompted && len(t.State.only(partBulk, rest)) == 0
		return matches && (current || len(s.state.only(partBulk, s.changed)) > 0)
	}
	// Bulk that has changed may hold both the loop's place and a clock, and so proves nothing.
	// The proof must then be a message that the other ranks have recognized. A Due can wait
	// for better evidence.
	opaque := len(s.state.only(partBulk, s.changed)) > 0
	if opaque && s.call == callDue || (opaque || t.Spoke) && !s.spoke {
		return false
	}
	keepsPace := func(name string) bool {
		return (s.state[name].Sum-t.State[name].Sum)*t.Calls[s.call] == t.Advanced[name]
	}
	return len(unchanged(expected)) == 0 && slices.ContainsFunc(s.state.only(partCounter, t.Moved), keepsPace)
}

// arrive begins a call, and reports whether it is one to pass over.
func (m *Manager) arrive(c call, site uint64) (pass bool, _ error) {
	r := m.replay
	if r == nil {
		return false, nil
	}
	r.spoke = r.spoke || r.Activity() != r.activity
	defer func() {
		if !pass {
			r.note(c, site)
		}
	}()
	t := r.trail
	if t == nil {
		return false, nil
	}
	state := m.variables.read(r.Receiving(), true)
	s := stride{call: c, site: site, state: state, changed: state.changedSince(t.State), spoke: r.spoke}
	if t.replacement && c == callSave && t.judge(s) == back {
		// From here on the replacement acts as the first incarnation did.
		t.replacement = false
		r.Unask()
		r.Doubt(false)
		return true, nil
	}
	m.exchangeEvidence(s)
	if t.replacement {
		switch t.judge(s) {
		case unproven:
			return false, m.outOfStep(s)
		case back:
			t.passedDue = true
			r.Unask()
			return true, nil
		}
	}
	if t.idled || c != callDue || !s.nothing() {
		r.endTrail()
	}
	t.idled = true
	t.passedDue = false
	return false, nil
}

// exchangeEvidence records the evidence for the next real call. In a replacement it recalls
// the evidence instead. Every incarnation does so once for each real call. A replacement that
// passes over a call does it there, ahead of the real one.
func (m *Manager) exchangeEvidence(s stride) {
	t := m.replay.trail
	on := m.pace.Internal().P.Collective() // the manager's other choices are counted apart
	switch {
	case t.passedDue:
	case t.replacement:
		t.evidence = private.Choose(on, 0)
	default:
		private.Choose(on, s.evidence())
	}
}

func (r *replaying) endTrail() {
	if r != nil && r.trail != nil {
		r.trail = nil
		r.Doubt(false)
	}
}

func (m *Manager) outOfStep(s stride) error {
	did := "changed nothing that is protected"
	if len(s.changed) > 0 {
		did = fmt.Sprintf("changed %.200s", strings.Join(s.changed, ", "))
	}
	if s.spoke {
		did += ", and communicated"
	}
	return fmt.Errorf("%w: the replacement of rank %d may be out of step: between Restore and %s it has %s, "+
		"which shows neither that it is back at the checkpoint nor that it has done the round after", mpi.ErrNoReplay, m.root.Rank(), s.call, did)
}

// endDue ends a real Due, whose answer says whether to save.
func (m *Manager) endDue(save bool) error {
	r := m.replay
	if r == nil {
		return nil
	}
	r.prompt = nil
	if save {
		r.prompt = m.variables.numbers(r.Receiving())
	}
	if !r.spoke {
		r.activity = r.Activity()
	}
	if r.trail != nil && r.trail.replacement && save {
		// An idle call is in step only if the next one bears that out.
		return m.outOfStep(stride{call: callDue})
	}
	return nil
}

// landmark describes the place of a save whose variables have been written.
func (m *Manager) landmark() landmark {
	r := m.replay
	l := landmark{State: m.variables.read(r.Receiving(), false), Site: r.site, Calls: r.calls, Whole: r.wentRound, Spoke: r.spoke}
	l.Moved = l.State.changedSince(r.lastState)
	l.Advanced = make(map[string]uint64)
	for _, name := range l.State.only(partCounter, l.Moved) {
		l.Advanced[name] = l.State[name].Sum - r.lastState[name].Sum
	}
	late := l.State.changedSince(r.prompt)
	l.Prompted = r.prompt != nil && len(l.State.only(partBulk, late)) == len(late)
	return l
}

// startTrail starts a trail at a checkpoint that this rank has just saved, or restored alone.
func (r *replaying) startTrail(from landmark, replacement bool) {
	r.history = newHistory(from.State, r.Activity())
	r.sites[from.Site] = true
	r.trail = &trail{landmark: from, replacement: replacement}
	r.Doubt(replacement)
}

// callSite returns a hash of the stack from which a method was called, which is the same in
// every process of a program. It is 0 where nothing depends on it, as for most calls of Due.
func (m *Manager) callSite(c call) uint64 {
	if m == nil || m.replay == nil || c == callDue && m.replay.wentRound && m.replay.trail == nil {
		return 0
	}
	h := fnv.New64a()
	var stack [64]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(3, stack[:])])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		fmt.Fprintln(h, f.Function, f.Line)
	}
	return h.Sum64()
}
