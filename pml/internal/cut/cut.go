// Package cut takes consistent cuts of the messages of a job, for a checkpoint.
//
// Invariant: every message that was started before its sender's cut has either been reported
// to the receiving program before that one's cut, or is in the receiver's [Cut]: never both,
// and never neither.
//
// The engine freezes first: it holds new operations, and stops matching and reporting. The
// files follow the steps from there, which Cut.drain lists:
//
//	vote.go     exchange the counts of messages sent, or the reason to give up
//	counts.go   wait for as many messages as were counted
//	collect.go  list them, in the order in which they arrived
//	absorb.go   pull the announced ones, without matching them
//	capture.go  hand them to the checkpointer
//
// Between cuts a [Tracker] notes the order in which messages arrive. Unless it says otherwise,
// every function is called with the engine locked.
package cut

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A Host is what a Cut needs of an engine that is frozen. Its ranks are the job's.
type Host interface {
	// Lock and Unlock let the engine go while the checkpointer's own functions run.
	Lock()
	Unlock()
	// Now reads a clock that never goes back.
	Now() time.Duration
	// Await makes progress until ready reports true, or ctx has ended.
	Await(ctx context.Context, ready func() bool)
	// Thawed returns nil until the engine goes on, and then says why: it may be closing.
	Thawed() error

	// AllLeft reports whether every send from before the cut has its number, and every one-sided
	// access has taken effect. If not, WhatIsLeaving describes one that has not.
	AllLeft() bool
	WhatIsLeaving() string
	// Sent yields how many messages have ever been numbered for each rank.
	Sent() iter.Seq2[int, uint64]
	// Received returns how many have ever arrived from a rank.
	Received(rank int) uint64
	// Reservations counts the messages here whose senders may yet retract them.
	Reservations() int

	// Receives returns the receives that had matched at the freeze, and had not been reported.
	Receives() []Receive
	// Stored yields the stored messages of the communicators that are in the cut.
	Stored() iter.Seq[Stored]
	// Pull has an announced message moved into buf, and calls done when that is over.
	Pull(r stored.Ref, buf []byte, offer wire.Keys, done func(error))
	// OrphanCause returns why a rank will never finish a message.
	OrphanCause(rank int) error

	Mail
}

// A Comm is a communicator.
type Comm interface {
	// Member and RankOf turn a member into a rank of the job, and back. RankOf is negative for
	// a rank that is no member.
	Member(member int) int
	RankOf(rank int) int
	Label() string
	// Broken returns why nothing new can start on it, or nil.
	Broken() error
}

// An Attempt describes one try at a cut.
type Attempt struct {
	// Among has the ranks that take the cut together. This one is member Rank of Size.
	Among      Comm
	Rank, Size int
	// Number counts the attempts among them, and Tag is this one's on the Mail.
	Number uint64
	Tag    int
	// Timeout, unless it is 0, bounds the attempt.
	Timeout time.Duration
	// Objection, unless it is nil, is why this rank cannot take part.
	Objection error
	// Saves reports whether the checkpointer can save a communicator's messages.
	Saves func(Comm) bool
	// Allocator holds the long messages that are pulled without being matched.
	Allocator Allocator
}

// A Cut is the messages of an engine that stands still.
type Cut struct {
	tracker  *Tracker
	host     Host
	messages []message
}

// Take is collective. It returns once all the ranks have every message from before their cuts,
// or else fails on all of them. Only a death can make it fail on some alone. Either way the
// engine is left frozen.
func (t *Tracker) Take(ctx context.Context, host Host, a Attempt) (*Cut, error) {
	c := &Cut{tracker: t, host: host}
	v := c.newVote(a)
	err := v.own(cmp.Or(a.Objection, ctx.Err()))
	if err == nil {
		err = c.drain(ctx, v)
	}
	if err := v.conclude(ctx, err); err != nil {
		return nil, err
	}
	return c, nil
}

// drain returns when this rank has every message of the cut, whole.
func (c *Cut) drain(ctx context.Context, v *vote) error {
	if err := v.wait(ctx, c.host.AllLeft, func() string { return "is held up by its " + c.host.WhatIsLeaving() }); err != nil {
		return err
	}
	counts, err := v.exchange(ctx)
	if err != nil {
		return err
	}
	expected := c.expect(v.Among, counts)
	if err := v.wait(ctx, expected.allArrived, expected.whatIsMissing); err != nil {
		return err
	}
	decided := func() bool { return c.host.Reservations() == 0 }
	if err := v.wait(ctx, decided, func() string { return "has yet to hear whether a send is withdrawn" }); err != nil {
		return err
	}
	if err := c.collect(expected, v.Saves); err != nil {
		return v.own(err)
	}
	if err := c.absorb(v.Allocator); err != nil {
		return v.own(err)
	}
	rest := c.messages
	whole := func() bool {
		for len(rest) > 0 && c.settled(&rest[0]) {
			rest = rest[1:]
		}
		return len(rest) == 0
	}
	if err := v.wait(ctx, whole, func() string { return "has yet to get all of " + rest[0].String() }); err != nil {
		return err
	}
	return v.own(c.intact())
}

func (c *Cut) over() bool { return c.host.Thawed() != nil }

// await makes progress until ready reports true or the cut is over. It returns false if ctx
// ends, or the deadline passes, before that.
func (c *Cut) await(ctx context.Context, deadline time.Duration, ready func() bool) bool {
	c.host.Await(ctx, func() bool {
		return c.over() || ready() || deadline != sched.Forever && c.host.Now() >= deadline
	})
	return c.over() || ready()
}
