package collective

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/collective/schedule"
	"github.com/railyard-mpi/railyard/internal/memory"
	"github.com/railyard-mpi/railyard/internal/plumbing/drive"
	"github.com/railyard-mpi/railyard/pml"
)

// A run is one call, from its start until it is over. It follows the schedules of any questions that
// the ranks must settle first (survey.go), and then that of the call itself.
//
// Invariant: it is not over while a message or a function of the program's may touch its buffers.
type run struct {
	g       *Group
	name    string
	request pml.Request // zero while a blocking call steps it alone
	record  record
	tuning  *tuning
	meeting uint64 // its number among the group's meetings, from 1, or 0 if it is none
	began   time.Duration

	call       algorithm.Call
	element    Element
	staging    Staging
	signatures []uint32

	stage stage
	// asked is the question whose schedule it follows, if any.
	asked *question
	plan  *plan
	next  int // the step
	// spaces and messages are the schedule's tables.
	spaces   [][]byte
	messages []message
	scratch  []byte
	// awaited is the place on the node of the rank that holds up its next post, if it is at one.
	awaited int
	// atGap is true once the sender of the message that it waits for has withdrawn one. The run goes
	// no further, and fails when this rank too hears of the death or the revocation behind that.
	atGap bool

	// tag is the header with op in it. op is the built-in reduction that this rank
	// gave, or else the first that it has heard of, and opFrom is whose it was.
	tag    int
	op     reduction.Op
	opFrom int

	calls
	withdrawn, err error
	over           bool
}

// A message is one that is under way. The zero message is none.
type message struct {
	request   pml.Request
	open      bool
	peer      int
	want      int // the length to be received, or outgoing
	signature uint32
}

const outgoing = -1

// keptScratch is the most scratch memory that a run keeps for the next.
const keptScratch = 8 << 20

func newRun(g *Group) *run {
	r := &run{g: g, spaces: make([][]byte, schedule.FirstBlock)}
	r.combineStep, r.resume = r.combine, r.afterCall
	return r
}

// begin gives the run its place in the order of calls.
func (r *run) begin(c *Call) {
	g := r.g
	r.name, r.element, r.staging = c.Name, c.Element, c.Staging
	r.load(c)
	r.meeting = 0
	if c.Kind.Meets() && g.placement.Divide == 0 {
		g.meetings++
		r.meeting, g.tuning = g.meetings, g.cfg.tuning
	}
	r.tuning = g.tuning
	r.record = g.history.issue(g.headerOf(&r.call, c.Whole, r.tuning.salts[c.Kind]))
	r.reduceWith(c.Op, g.placement.Rank)
	r.began = g.port.Now()
	r.request, r.stage, r.over = pml.Request{}, unbegun, false
	r.withdrawn, r.err = nil, nil
}

// advance takes the run as far as it can go for now, and reports whether it has moved. earlier has
// the open runs that were started before it.
func (r *run) advance(earlier []*run) (worked bool) {
	frozen, broken := r.g.port.State()
	for going := true; going && r.err == nil && !r.calling; {
		switch {
		case r.stage == unbegun && broken != nil:
			r.fail(broken)
		case frozen, r.plan == nil && len(earlier) > 0 && !earlier[len(earlier)-1].settled():
			going = false
		case r.plan == nil:
			going = r.prepare()
			worked = worked || going
		default:
			before := r.next
			going = r.step(earlier)
			worked = worked || going || r.next != before
			if going && r.asked == nil {
				r.g.flush(r)
				return r.end()
			} else if going {
				r.answered()
			}
		}
		if !going && r.err == nil && !r.calling {
			r.heldUp(broken)
		}
	}
	r.g.flush(r)
	return r.err != nil && r.drained() && r.end() || worked
}

// settled reports whether the run has its own schedule, so that a later one can tell which links
// it needs.
func (r *run) settled() bool { return r.plan != nil && r.asked == nil }

// heldUp ends a run that waits in vain. If it waits for a message, that finds out for itself.
func (r *run) heldUp(broken error) {
	m, peer := r.waitsFor()
	switch {
	case m != nil && r.withdrawn != nil:
		r.g.port.Withdraw(m.request, r.withdrawn)
	case m != nil:
	case r.withdrawn != nil:
		r.fail(r.withdrawn)
	case broken != nil:
		r.fail(broken)
	case peer >= 0:
		// What it posted before it went has been seen by now, or is after one more look.
		if _, why := r.g.port.Gone(peer); why != nil && (r.atGap || !r.g.canGoOn(r)) {
			r.fail(&pml.Error{Peer: peer, Err: why})
		}
	}
}

// waitsFor returns the message that the run is to wait for next, if so, and the rank at the other end
// of that or of a post. The rank is negative if there is none.
func (r *run) waitsFor() (m *message, peer int) {
	if r.plan == nil || r.next == len(r.plan.Steps) {
		return nil, pml.Undefined
	}
	switch s := &r.plan.Steps[r.next]; {
	case r.atGap:
		return nil, r.messages[s.Index].peer
	case s.Action == schedule.Wait:
		return &r.messages[s.Index], r.messages[s.Index].peer
	case s.Action == schedule.Take:
		return nil, int(s.Peer)
	case s.Action == schedule.Reserve && r.awaited >= 0:
		return nil, r.g.neighbours[r.awaited]
	}
	return nil, pml.Undefined
}

// follow has the run follow a plan from its first step.
func (r *run) follow(p *plan) {
	if len(r.scratch) < p.Scratch {
		scratch, err := memory.Make[byte](max(p.Scratch, min(2*len(r.scratch), keptScratch)))
		if err != nil {
			r.fail(fmt.Errorf("making scratch space: %w", err))
			return
		}
		r.scratch = scratch
	}
	p.users++
	r.plan, r.next, r.awaited = p, 0, -1
	if cap(r.spaces) < p.Spaces {
		r.spaces = slices.Grow(r.spaces, p.Spaces)
	}
	r.spaces = r.spaces[:p.Spaces]
	r.spaces[schedule.Scratch] = r.scratch
	if len(r.messages) < p.Messages {
		r.messages = make([]message, p.Messages)
	}
}

// refuse is for a blocking call whose context had ended before it began. A replacement may have
// to repeat it all the same, and its messages know that.
func (r *run) refuse(why error) {
	r.withdrawn = why
	if !r.g.port.Replays() {
		r.fail(why)
	}
}

// fail gives the run up, and frees whoever waits for this rank's part in it. A death does that by itself.
func (r *run) fail(err error) {
	if r.err != nil {
		return
	}
	g := r.g
	switch revoked := errors.Is(err, pml.ErrRevoked); {
	case revoked && g.mismatch != nil:
		err = fmt.Errorf("%w: %w", pml.ErrRevoked, g.mismatch)
	case revoked && r.withdrawn != nil:
		err = r.withdrawn
	}
	r.err = g.describe(r.name, err)
	if !errors.Is(err, pml.ErrPeerFailed) {
		g.port.Revoke()
	}
	for _, m := range r.messages {
		if m.open {
			g.port.Withdraw(m.request, errors.Unwrap(r.err))
		}
	}
	// The later ones must not take the messages that this one leaves behind.
	if _, broken := g.port.State(); broken != nil {
		if i := slices.Index(g.active, r); i >= 0 && i+1 < len(g.active) {
			g.active[i+1].fail(broken)
		}
	}
}

// drained reports whether nothing is left of a run that has failed.
func (r *run) drained() bool {
	for i := range r.messages {
		if m := &r.messages[i]; m.open {
			if _, over, _ := r.g.port.Outcome(m.request); !over {
				return false
			}
			*m = message{}
		}
	}
	return !r.calling
}

// end makes the run over, and lets go of the program's memory. It reports true.
func (r *run) end() bool {
	if r.staging != nil {
		r.staging.Finish(r.err == nil)
	}
	if r.began != 0 {
		name := r.name
		if r.settled() {
			name += " (" + r.plan.algorithm + ")"
		}
		r.g.port.Trace(r.began, name, max(r.call.In.Length, r.call.Out.Length), r.err)
	}
	if r.plan != nil {
		r.plan.users--
	}
	if len(r.scratch) > keptScratch {
		r.scratch = nil
	}
	clear(r.spaces)
	r.plan, r.asked, r.staging, r.element.Combiner = nil, nil, nil, nil
	r.over, r.atGap = true, false
	return true
}

// Withdraw makes the run a [drive.Operation].
func (r *run) Withdraw(why error) {
	if r.withdrawn == nil {
		r.withdrawn = why
	}
	if !slices.Contains(r.g.active, r) {
		r.g.port.Revoke() // so that those ahead of it end
	}
}

// Describe tells of a run that waits for an earlier one what holds up the first of all.
func (r *run) Describe() drive.Description[pml.Request] {
	what := drive.Description[pml.Request]{Name: r.name, Peer: pml.Undefined}
	if r.over {
		return what
	}
	if r.settled() {
		what.Algorithm = r.plan.algorithm
	}
	m, peer := r.waitsFor()
	if peer < 0 && !r.calling {
		m, peer = r.g.active[0].waitsFor()
	}
	if m != nil {
		what.Message = m.request
	}
	what.Peer = peer
	return what
}
