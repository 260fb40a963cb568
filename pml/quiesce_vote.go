package pml

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/internal/encoding/cause"
	"github.com/railyard-mpi/railyard/internal/sched"
)

const (
	// voteFan is the most children that a member has in the tree of a vote.
	voteFan = 32
	// lateGrace is how long a member that is out of time waits to be told who
	// was late.
	lateGrace = 250 * time.Millisecond
	// maxBallot is the longest message of a vote: the counts of 8,192 ranks that
	// have all sent to each other.
	maxBallot = 1<<30 + 1
	// staleAttempts is how far back the leftovers of failed attempts are recognized.
	staleAttempts = 1 << 16
)

// The first byte of a ballot.
const (
	ballotCounts  = iota // counts follow
	ballotDrained        // going up: all below have their messages; going down: all have
	ballotLate           // going up: I am out of time, and wait only for you
	ballotFailed         // the reason follows, as package cause packs it
)

// A vote is one attempt's two trips up and down a tree of the members: one for
// the counts, and one to say that all have drained. A failure goes at once to
// every neighbour. Each attempt has a tag of its own, so that one which some have
// given up cannot disturb the next.
type vote struct {
	cut      *Cut
	e        *Engine
	among    *Comm
	plane    *Comm
	tag      int
	deadline time.Duration
	// bound is set once this rank has said that it has drained. The attempt may
	// then have succeeded, so only the parent, or its death, can end it.
	bound bool
	// hurried says that a child is out of time. The ballots that are here are
	// read all the same, or the wrong members might be blamed.
	hurried bool

	links    []*link // the children, and then the parent
	children []*link
	parent   *link // nil at the root
}

// A link is a neighbour in the tree.
type link struct {
	member  int
	claim   *op // of its next ballot
	counts  []count
	counted bool
	drained bool
}

// A failedVote is the reason why an attempt failed, as every member tells it.
type failedVote struct {
	reason string
	cause  error
}

func (f *failedVote) Error() string { return f.reason }
func (f *failedVote) Unwrap() error { return f.cause }

func (c *Cut) newVote(among *Comm, timeout time.Duration) *vote {
	e := c.k.e
	// The world's tags start where the other counters do, and any other's at a place of its own.
	start := (uint64(among.id.Child(0)) >> 2) - (uint64(e.World().id.Child(0)) >> 2) + uint64(e.first)
	v := &vote{
		cut: c, e: e, among: among, plane: e.comms.system.Recovery(), deadline: sched.Forever,
		tag: int((start + c.attempt) & MaxTag),
	}
	if now := e.sched.Now(); timeout > 0 && timeout < sched.Forever-now {
		v.deadline = now + timeout
	}
	for r := range v.plane.unexpected.All(&e.entries) {
		if age := (v.tag - int(e.entries.At(r).Key.Tag())) & MaxTag; age > 0 && age <= staleAttempts {
			v.plane.unexpected.Remove(&e.entries, r)
			e.discardMessage(v.plane, r, refusedRemoved)
		}
	}
	for child := among.rank*voteFan + 1; child <= (among.rank+1)*voteFan && child < among.size; child++ {
		v.links = append(v.links, &link{member: child})
	}
	v.children = v.links
	if among.rank > 0 {
		v.parent = &link{member: (among.rank - 1) / voteFan}
		v.links = append(v.links, v.parent)
	}
	for _, l := range v.links {
		v.listen(l)
	}
	return v
}

func (v *vote) listen(l *link) {
	l.claim = v.e.post(v.plane, opClaim, nil, Layout{}, v.among.member(l.member), v.tag)
	l.claim.blocking = true
	l.claim.extras().then = func(Status, error) { v.e.waiters.wake(v.cut.sleeper) }
}

func (v *vote) send(l *link, ballot []byte) {
	// A neighbour that has gone is noticed by listening to it.
	o := v.e.startSend(v.plane, ballot, Layout{}, v.among.member(l.member), v.tag, Standard, true)
	o.detached, o.plain = true, false
	if o.state == stateDone {
		v.e.forget(o)
	}
}

// own makes a failure of the attempt out of one of this rank's, which may be nil.
func (v *vote) own(err error) error {
	if err == nil {
		return nil
	}
	return v.failure(err, fmt.Sprintf("rank %d cannot take part: %v", v.e.cfg.Rails.Rank, err))
}

func (v *vote) failure(why error, reason string) error {
	return &failedVote{fmt.Sprintf("attempt %d: %s", v.cut.attempt, reason), why}
}

// heard returns a neighbour whose ballot, or end, is yet to be read.
func (v *vote) heard() *link {
	for _, l := range v.links {
		if l.claim != nil && l.claim.state == stateDone {
			return l
		}
	}
	return nil
}

// errLate is a child's word that it is out of time.
var errLate = errors.New("a member is out of time")

// wait reads ballots until ready reports true or the attempt has failed. If time
// runs out, late says what this rank is held up by. It is nil if that is the parent.
func (v *vote) wait(ctx context.Context, ready func() bool, late func() string) error {
	err := v.waitUntil(ctx, v.deadline, ready)
	if !errors.Is(err, errLate) {
		return err
	}
	why := ctx.Err()
	if why == nil {
		why = context.DeadlineExceeded
	}
	rank := v.e.cfg.Rails.Rank
	if late != nil {
		return v.failure(why, fmt.Sprintf("the cut was not reached in time: rank %d %s: %v", rank, late(), why))
	}
	end := v.e.sched.Now() + lateGrace
	if v.bound {
		end = sched.Forever
	} else if errors.Is(why, context.Canceled) {
		return v.own(why)
	}
	for v.send(v.parent, []byte{ballotLate}); v.e.sched.Now() < end; {
		if err := v.waitUntil(context.WithoutCancel(ctx), end, ready); !errors.Is(err, errLate) {
			return err
		}
	}
	return v.failure(why, fmt.Sprintf("the cut was not reached in time: rank %d waits for rank %d: %v",
		rank, v.among.member(v.parent.member), why))
}

func (v *vote) waitUntil(ctx context.Context, deadline time.Duration, ready func() bool) error {
	for {
		timely := v.cut.await(ctx, deadline, func() bool { return ready() || v.heard() != nil || v.hurried })
		switch {
		case v.cut.over:
			return v.own(v.e.closer.closed())
		case ready():
			return nil
		case !timely || v.heard() == nil:
			v.hurried = false
			return errLate
		}
		if err := v.read(ctx, v.heard()); errors.Is(err, errLate) {
			v.hurried = true
		} else if err != nil {
			return err
		}
	}
}

// read takes a neighbour's ballot.
func (v *vote) read(ctx context.Context, l *link) error {
	e, o := v.e, l.claim
	l.claim = nil
	var ballot []byte
	o.extras().then = nil
	if o.holdsMessage() {
		ballot = make([]byte, min(o.status.Count, maxBallot))
		o.buf = ballot
		e.receiveClaimed(o)
	}
	if _, err := e.finish(ctx, o); err != nil {
		return v.failure(errors.Unwrap(err), errors.Unwrap(err).Error())
	}
	if v.cut.over {
		return v.own(v.e.closer.closed())
	}
	v.listen(l)
	err := l.take(ballot, v.among.size)
	if errors.Is(err, errBadBallot) {
		return v.failure(err, fmt.Sprintf("rank %d: %v", v.among.member(l.member), err))
	}
	return err
}

var errBadBallot = errors.New("its message about the cut makes no sense")

// take notes what a ballot says, or returns the failure that it tells of.
func (l *link) take(ballot []byte, members int) error {
	switch {
	case len(ballot) == 0:
	case ballot[0] == ballotCounts:
		l.counts, l.counted = parseCounts(ballot[1:], members)
		if l.counted {
			return nil
		}
	case ballot[0] == ballotDrained:
		l.drained = true
		return nil
	case ballot[0] == ballotLate:
		return errLate
	case ballot[0] == ballotFailed && len(ballot) > 1:
		return cause.Packed(ballot[1:]).Unpack()
	}
	return errBadBallot
}

// waitForChildren waits until has reports true of each.
func (v *vote) waitForChildren(ctx context.Context, has func(*link) bool) error {
	return v.wait(ctx, func() bool {
		return !slices.ContainsFunc(v.children, func(l *link) bool { return !has(l) })
	}, func() string {
		var names []string
		for _, l := range v.children {
			if name := fmt.Sprint("rank ", v.among.member(l.member)); !has(l) {
				if l.member*voteFan+1 < v.among.size {
					name += " (or one that reports to it)"
				}
				names = append(names, name)
			}
		}
		return "waits for " + strings.Join(names, ", ")
	})
}

// exchange gives out this rank's counts, and returns those that are for it.
func (v *vote) exchange(ctx context.Context) ([]count, error) {
	counts := v.e.sentCounts(v.among)
	if err := v.waitForChildren(ctx, func(l *link) bool { return l.counted }); err != nil {
		return nil, err
	}
	for _, l := range v.children {
		counts = append(counts, l.counts...)
	}
	if p := v.parent; p != nil {
		v.send(p, appendCounts([]byte{ballotCounts}, counts))
		if err := v.wait(ctx, func() bool { return p.counted }, nil); err != nil {
			return nil, err
		}
		counts = p.counts
	}
	via := make(map[int][]count)
	for _, n := range counts {
		next := int(n.to)
		for next > v.among.rank && (next-1)/voteFan != v.among.rank {
			next = (next - 1) / voteFan
		}
		via[next] = append(via[next], n)
	}
	for _, l := range v.children {
		v.send(l, appendCounts([]byte{ballotCounts}, via[l.member]))
	}
	return via[v.among.rank], nil
}

// conclude ends the attempt with its outcome so far, and returns that of all.
func (v *vote) conclude(ctx context.Context, err error) error {
	if err == nil {
		err = v.waitForChildren(ctx, func(l *link) bool { return l.drained })
	}
	if p := v.parent; err == nil && p != nil {
		v.send(p, []byte{ballotDrained})
		v.bound = true
		err = v.wait(ctx, func() bool { return p.drained }, nil)
	}
	ballot, audience := []byte{ballotDrained}, v.children
	if err != nil {
		ballot = append([]byte{ballotFailed}, cause.Pack(err)...)
		audience = v.links
	}
	for _, l := range audience {
		v.send(l, ballot)
	}
	for _, l := range v.links {
		if o := l.claim; o != nil {
			v.e.withdraw(o, ErrCancelled)
			if o.holdsMessage() {
				v.e.discardMessage(v.plane, o.entry, refusedRemoved)
			}
			v.e.release(o)
		}
	}
	v.e.sendDue()
	v.e.flush()
	return err
}
