package cut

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
	// voteFan is the most children that a member has in the tree of a vote. All ranks must
	// agree on it, so a change needs a new wire.Version.
	voteFan = 32
	// lateGrace is how long a member that is out of time waits to be told who was late.
	lateGrace = 250 * time.Millisecond
	// maxBallot is the longest message of a vote: the counts of 8,192 ranks that have all sent
	// to each other.
	maxBallot = 1<<30 + 1
	// staleAttempts is how far back the leftovers of failed attempts are recognized.
	staleAttempts = 1 << 16
	// maxTag is where the tags of attempts wrap.
	maxTag = 1<<31 - 1
)

// Mail carries the ballots of a vote, on a communicator that is never frozen. Its ranks are the job's.
type Mail interface {
	// Post sends a ballot, and does not wait. A rank that has gone is noticed by listening to it.
	Post(rank, tag int, ballot []byte)
	// Listen waits in the background for a rank's next ballot. Await is woken when it is Ready.
	Listen(rank, tag int) Listener
	// DropStale drops the waiting ballots whose tags are stale.
	DropStale(stale func(tag int) bool)
}

// A Listener waits for one ballot. One of Read and Cancel ends it.
type Listener interface {
	// Ready reports whether the ballot has begun to arrive, or its sender has gone.
	Ready() bool
	// Read returns at most limit bytes of it, or why it cannot.
	Read(ctx context.Context, limit int) ([]byte, error)
	Cancel()
}

// The first byte of a ballot.
const (
	ballotCounts  = iota // counts follow
	ballotDrained        // going up: all below have their messages; going down: all have
	ballotLate           // going up: this member is out of time, and waits only for its parent
	ballotFailed         // the reason follows, as package cause packs it
)

// A vote is one attempt's two trips up and down a tree of the members: one for the counts, and
// one to say that all have drained. A failure goes at once to every neighbour. Each attempt has
// a tag of its own, so that one which some have given up cannot disturb the next.
type vote struct {
	Attempt
	cut      *Cut
	host     Host
	deadline time.Duration
	// bound is set once this rank has said that it has drained. The attempt may then have
	// succeeded, so only the parent, or its death, can end it.
	bound bool
	// hurried says that a child is out of time. The ballots that are here are read all the same,
	// or the wrong members might be blamed.
	hurried bool

	links    []*link // the children, and then the parent
	children []*link
	parent   *link // nil at the root
}

// A link is a neighbour in the tree.
type link struct {
	member  int
	next    Listener // of its next ballot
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

func (c *Cut) newVote(a Attempt) *vote {
	v := &vote{Attempt: a, cut: c, host: c.host, deadline: sched.Forever}
	if now := v.host.Now(); a.Timeout > 0 && a.Timeout < sched.Forever-now {
		v.deadline = now + a.Timeout
	}
	v.host.DropStale(func(tag int) bool {
		age := (a.Tag - tag) & maxTag
		return age > 0 && age <= staleAttempts
	})
	for child := a.Rank*voteFan + 1; child <= (a.Rank+1)*voteFan && child < a.Size; child++ {
		v.links = append(v.links, &link{member: child})
	}
	v.children = v.links
	if a.Rank > 0 {
		v.parent = &link{member: (a.Rank - 1) / voteFan}
		v.links = append(v.links, v.parent)
	}
	for _, l := range v.links {
		v.listen(l)
	}
	return v
}

// self and rankOf return ranks in the job, which is how errors name members.
func (v *vote) self() int          { return v.Among.Member(v.Rank) }
func (v *vote) rankOf(l *link) int { return v.Among.Member(l.member) }

func (v *vote) listen(l *link) { l.next = v.host.Listen(v.rankOf(l), v.Tag) }

func (v *vote) send(l *link, ballot []byte) { v.host.Post(v.rankOf(l), v.Tag, ballot) }

// own makes a failure of the attempt out of one of this rank's, which may be nil.
func (v *vote) own(err error) error {
	if err == nil {
		return nil
	}
	return v.failure(err, fmt.Sprintf("rank %d cannot take part: %v", v.self(), err))
}

func (v *vote) failure(why error, reason string) error {
	return &failedVote{fmt.Sprintf("attempt %d: %s", v.Number, reason), why}
}

// heard returns a neighbour whose ballot, or end, is yet to be read.
func (v *vote) heard() *link {
	for _, l := range v.links {
		if l.next != nil && l.next.Ready() {
			return l
		}
	}
	return nil
}

// errLate is a child's word that it is out of time.
var errLate = errors.New("a member is out of time")

// wait reads ballots until ready reports true or the attempt has failed. If time runs out, late
// says what this rank is held up by. It is nil if that is the parent.
func (v *vote) wait(ctx context.Context, ready func() bool, late func() string) error {
	err := v.waitUntil(ctx, v.deadline, ready)
	if !errors.Is(err, errLate) {
		return err
	}
	why := ctx.Err()
	if why == nil {
		why = context.DeadlineExceeded
	}
	if late != nil {
		return v.failure(why, fmt.Sprintf("the cut was not reached in time: rank %d %s: %v", v.self(), late(), why))
	}
	end := v.host.Now() + lateGrace
	if v.bound {
		end = sched.Forever
	} else if errors.Is(why, context.Canceled) {
		return v.own(why)
	}
	v.send(v.parent, []byte{ballotLate})
	for v.host.Now() < end {
		if err := v.waitUntil(context.WithoutCancel(ctx), end, ready); !errors.Is(err, errLate) {
			return err
		}
	}
	return v.failure(why, fmt.Sprintf("the cut was not reached in time: rank %d waits for rank %d: %v", v.self(), v.rankOf(v.parent), why))
}

func (v *vote) waitUntil(ctx context.Context, deadline time.Duration, ready func() bool) error {
	for {
		timely := v.cut.await(ctx, deadline, func() bool { return ready() || v.heard() != nil || v.hurried })
		switch {
		case v.cut.over():
			return v.own(v.host.Thawed())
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
	next := l.next
	l.next = nil
	ballot, err := next.Read(ctx, maxBallot)
	if err != nil {
		return v.failure(err, err.Error())
	}
	if v.cut.over() {
		return v.own(v.host.Thawed())
	}
	v.listen(l)
	err = l.take(ballot, v.Size)
	if errors.Is(err, errBadBallot) {
		return v.failure(err, fmt.Sprintf("rank %d: %v", v.rankOf(l), err))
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
	all := func() bool { return !slices.ContainsFunc(v.children, func(l *link) bool { return !has(l) }) }
	return v.wait(ctx, all, func() string {
		var names []string
		for _, l := range v.children {
			if name := fmt.Sprint("rank ", v.rankOf(l)); !has(l) {
				if l.member*voteFan+1 < v.Size {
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
	counts := v.sentCounts()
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
	// Each count goes down by the child under which its receiver is.
	via := make(map[int][]count)
	for _, n := range counts {
		next := int(n.to)
		for next > v.Rank && (next-1)/voteFan != v.Rank {
			next = (next - 1) / voteFan
		}
		via[next] = append(via[next], n)
	}
	for _, l := range v.children {
		v.send(l, appendCounts([]byte{ballotCounts}, via[l.member]))
	}
	return via[v.Rank], nil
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
		if l.next != nil {
			l.next.Cancel()
		}
	}
	return err
}
