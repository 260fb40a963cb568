package ckpt

import (
	"fmt"
	"hash/fnv"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/internal/replay/replayer"
	"github.com/railyard-mpi/railyard/mpi"
)

// A loop that saves at its top comes back after Restore to the Due and the Save that it was
// restored from. The other ranks have made those calls, so a replacement must pass over
// them. A loop that saves at its bottom does a round first, and its next call is a real one.
// A mistake either way would leave the rank one round out of step, and nothing in the call
// says which it is. Nor does a change in the variables: that may be an elapsed time.
//
// So the first life leaves evidence of what a round does, and a replacement has to match it:
//
//   - It has done a round if it has changed just what its first life had by that call, to the
//     same counts. Where the first life died before the call, it must have changed all that
//     changed between the last two checkpoints, and a counter among that.
//   - It is back at the checkpoint if it has sent nothing and changed nothing, and a round
//     would have shown. For Save it is enough to be at the same line, since at a Save the
//     state is all that the program needs to go on.
//
// Whatever is neither makes the job fall back. Until then no checkpoint can be committed,
// and the first message to leave must be one that the first life sent: see Replayer.Doubt.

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
	// Whole says that the loop is known to have gone round since then.
	Whole bool
	// Site stands for the program's stack at Save.
	Site uint64
	// Prompted says that Due had asked for the save when the counters were as they are in State.
	Prompted bool
}

// A history is what a rank remembers for its next landmark.
type history struct {
	lastState   reading // at the last save, or else at Restore
	lastWasSave bool
	dues        int     // since then
	prompt      reading // the counters at the last Due, if that asked for a save
	site        uint64  // of the Save that is under way
}

// A trail follows a rank from a checkpoint to the first call by which it has done something.
// A first life records what that was, and a replacement is held to it.
type trail struct {
	landmark
	replacement bool
	// activity is the engine's count when the manager last returned, and spoke says whether
	// the program has communicated.
	activity uint64
	spoke    bool

	// idled says that a Due has come with nothing done, and was real: the loop has Due
	// right after Save. passedDue says that one has been passed over.
	idled, passedDue bool
	// evidence is the first life's, for the next real call, or 0 if it did not get so far.
	evidence uint64
}

// A stride is what a rank has done since the checkpoint.
type stride struct {
	state   reading
	changed []string
	spoke   bool
}

func (s stride) nothing() bool { return len(s.changed) == 0 && !s.spoke }

// evidence sums up a stride and the call that ends it, and is never 0. If it has counters,
// the values of its other parts are left out: they may hold times.
func (s stride) evidence(c call) uint64 {
	h := fnv.New64a()
	fmt.Fprintf(h, "%s %v %q", c, s.spoke, s.changed)
	exact := s.state.only(partCounter, s.changed)
	if len(exact) == 0 {
		exact = s.changed
	}
	for _, name := range exact {
		fmt.Fprint(h, s.state[name])
	}
	return h.Sum64() | 1
}

// A verdict says what a replacement's call is.
type verdict uint8

const (
	unproven verdict = iota
	inStep           // a real one, after a round
	idle             // a real Due, before any
	back             // one that the job has made already
)

func (t *trail) judge(c call, s stride, site uint64) verdict {
	matches := t.evidence == s.evidence(c)
	if !s.nothing() {
		if t.didRound(s, matches) {
			return inStep
		}
		return unproven
	}
	// A round would have shown if it changes something that can be seen.
	visible := len(t.Moved) > len(s.state.only(partHidden, t.Moved))
	switch {
	case t.idled:
	case c == callSave && site == t.Site && (visible || !s.state.hides() && !t.State.hides()):
		return back
	case c != callDue || t.passedDue:
	case matches:
		return idle
	case t.evidence != 0, t.Prompted && visible:
		return back
	}
	return unproven
}

func (t *trail) didRound(s stride, matches bool) bool {
	switch {
	case len(s.changed) == 0:
		// Messages alone might be those that lead up to the checkpoint, sent once more. That
		// cannot matter to a rank that has no state, nor be so after a Due passed over.
		return len(t.State) == 0 && (matches || t.evidence == 0) || t.passedDue && matches
	case t.evidence != 0:
		return matches
	}
	expected := t.Moved
	if !t.Whole { // any of the counters may be the one that a round advances
		expected = append(t.State.only(partCounter, slices.Collect(maps.Keys(t.State))), expected...)
	}
	unchanged := func(name string) bool {
		_, changed := slices.BinarySearch(s.changed, name)
		return !changed && s.state[name].Kind != partHidden
	}
	return len(s.state.only(partCounter, expected)) > 0 && !slices.ContainsFunc(expected, unchanged)
}

// arrive begins a call, and reports whether it is one to pass over.
func (m *Manager) arrive(c call) (pass bool, _ error) {
	if m.replay == nil || m.replay.trail == nil {
		return false, nil
	}
	r, t := m.replay, m.replay.trail
	t.spoke = t.spoke || r.Activity() != t.activity
	state := m.variables.read(r.Receiving(), true)
	s := stride{state, state.changedSince(t.State), t.spoke}
	if t.replacement && c == callSave && t.judge(c, s, r.site) == back {
		// From here on it is as its first life was.
		t.replacement = false
		r.Unask()
		r.Doubt(false)
		return true, nil
	}
	m.exchangeEvidence(c, s)
	if t.replacement {
		switch t.judge(c, s, r.site) {
		case unproven:
			return false, m.outOfStep(c, s)
		case back:
			t.passedDue = true
			r.Unask()
			return true, nil
		}
	}
	if t.idled || c != callDue || !s.nothing() {
		r.endTrail()
	}
	t.idled, t.passedDue = true, false
	return false, nil
}

// exchangeEvidence records that of the next real call, or in a replacement recalls it. Every
// life does so once for each such call, if need be ahead of one that it passes over.
func (m *Manager) exchangeEvidence(c call, s stride) {
	t := m.replay.trail
	pace, _ := door.Comm(m.pace)
	switch {
	case t.passedDue:
	case t.replacement:
		t.evidence = replayer.Choose(pace.P, 0)
	default:
		replayer.Choose(pace.P, s.evidence(c))
	}
}

func (r *replaying) endTrail() {
	if r != nil && r.trail != nil {
		r.trail = nil
		r.Doubt(false)
	}
}

func (m *Manager) outOfStep(c call, s stride) error {
	did := "changed nothing that is protected"
	if len(s.changed) > 0 {
		did = fmt.Sprintf("changed %.200s", strings.Join(s.changed, ", "))
	}
	if s.spoke {
		did += ", and communicated"
	}
	return fmt.Errorf("%w: the replacement of rank %d may be out of step: between Restore and %s it has %s, "+
		"which shows neither that it is back at the checkpoint nor that it has done the round after", mpi.ErrNoReplay, m.root.Rank(), c, did)
}

// asked ends a real Due, with its answer.
func (m *Manager) asked(save bool) error {
	r := m.replay
	if r == nil {
		return nil
	}
	r.dues++
	r.prompt = nil
	if save {
		r.prompt = m.variables.counters(r.Receiving())
	}
	t := r.trail
	if t == nil {
		return nil
	}
	t.activity = r.Activity()
	if t.replacement && save {
		// An idle call is in step only if the next one bears that out.
		return m.outOfStep(callDue, stride{})
	}
	return nil
}

// landmark describes the place of a save whose variables have been written.
func (m *Manager) landmark() landmark {
	r := m.replay
	l := landmark{State: m.variables.read(r.Receiving(), false), Site: r.site, Whole: r.lastWasSave || r.dues > 1}
	l.Moved = l.State.changedSince(r.lastState)
	l.Prompted = len(l.State.only(partCounter, l.Moved)) > 0 && r.prompt != nil &&
		len(l.State.only(partCounter, l.State.changedSince(r.prompt))) == 0
	return l
}

// setOut starts a trail at a checkpoint that this rank has just saved, or restored alone.
func (r *replaying) setOut(from landmark, replacement bool) {
	r.history = history{lastState: from.State, lastWasSave: true}
	r.trail = &trail{landmark: from, replacement: replacement, activity: r.Activity()}
	r.Doubt(replacement)
}

// callSite stands for the stack of the caller's caller, alike in every process of a program.
func callSite() uint64 {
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
