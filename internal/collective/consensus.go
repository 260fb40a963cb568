package collective

import (
	"context"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/pml"
)

// A wire is what the consensus needs of a communicator. Messages from one rank
// arrive in order, but the last ones that it sent are lost if it dies. Once
// those that arrived have been received, recv fails for good with
// ErrPeerFailed or ErrPeerClosed. send never waits for the receiver.
type wire interface {
	send(ctx context.Context, b ballot, dest int) error
	recv(ctx context.Context, source int) (ballot, error)
	// suspected returns the ranks that have failed without proof.
	suspected() []int
}

// A consensus is one rank's part in deciding one verdict.
//
// The ranks coordinate in turn, from 0 up. A rank follows one coordinator and
// listens to nobody else until that one is gone, and then follows the next; it
// never goes back. The coordinator waits, at each arrow, for every higher rank
// that is not gone:
//
//	report → propose, ack → commit, ack → done
//
// A rank knows the decision from the commit on, but stays until done. If the
// coordinator goes before that, the rank sends the decision to everybody and
// returns. So does any rank that is sent the decision in this way.
//
// Every rank that returns has the same verdict, even if it then dies. The first
// commit of v comes after every living rank has accepted v. All of them follow
// only later coordinators from then on, and a coordinator proposes the latest
// proposal that is reported to it. So, by induction, every later proposal is v.
//
// Nobody waits for ever, though a rank that has returned answers nothing. A
// rank waits only for its coordinator or, being that, for its followers. If the
// awaited rank dies, the wait ends. If it returned on done, every living rank
// had acknowledged the commit, and such ranks wait for nobody but the sender
// of done. If it returned otherwise, it first sent the decision, which arrives
// unless it dies; closing is not dying, and delivers what was sent. Otherwise
// it is still at work with this coordinator or an earlier one. Each death costs
// at most one more turn.
//
// All that takes the ranks that are gone to be dead. Those that were given up
// for silence may instead be deciding among themselves. The coordinator marks
// the decision as a minority's unless more ranks accepted it than are suspected.
// Any two majorities share a rank, which reports the earlier proposal to the
// later coordinator, so all decisions without that mark are the same.
type consensus struct {
	wire       wire
	rank, size int
	gone       []mark // markFailed or markClosed, for the ranks found so
	held       ballot // this rank's view, until it accepts a proposal
}

func decide(ctx context.Context, w wire, rank int, view verdict) (verdict, error) {
	c := consensus{wire: w, rank: rank, size: len(view.marks), gone: make([]mark, len(view.marks)), held: ballot{verdict: view}}
	for coordinator := range rank {
		if decided, err := c.follow(ctx, coordinator); decided || err != nil {
			return c.held.verdict, err
		}
	}
	err := c.coordinate(ctx)
	return c.held.verdict, err
}

// follow returns when this rank may leave with the decision, or when the
// coordinator has gone without giving it.
func (c *consensus) follow(ctx context.Context, coordinator int) (decided bool, err error) {
	for answer := stepReport; ; answer = stepAck {
		if err := c.send(ctx, answer, coordinator); err != nil {
			return false, err
		}
		b, ok, err := c.recv(ctx, coordinator)
		switch {
		case err != nil:
			return false, err
		case !ok && !decided:
			return false, nil
		case !ok:
			return true, c.announce(ctx, stepDecided, 0)
		}
		c.held = b
		switch b.step {
		case stepPropose:
		case stepCommit:
			decided = true
		case stepDone:
			return true, nil
		case stepDecided:
			return true, c.announce(ctx, stepDecided, 0)
		default:
			return false, outOfStep(coordinator)
		}
	}
}

func (c *consensus) coordinate(ctx context.Context) error {
	for _, s := range []struct{ await, next step }{{stepReport, stepPropose}, {stepAck, stepCommit}, {stepAck, stepDone}} {
		answers := 0
		for rank := c.rank + 1; rank < c.size; rank++ {
			b, ok, err := c.recv(ctx, rank)
			switch {
			case err != nil:
				return err
			case !ok:
				continue
			case b.step == stepDecided:
				c.held = b
				return c.announce(ctx, stepDecided, 0)
			case b.step != s.await:
				return outOfStep(rank)
			case b.step == stepReport:
				c.consider(b)
			}
			answers++
		}
		switch s.next {
		case stepPropose:
			c.propose()
		case stepCommit:
			c.held.verdict.minority = 1+answers <= len(c.wire.suspected())
		}
		if err := c.announce(ctx, s.next, c.rank+1); err != nil {
			return err
		}
	}
	return nil
}

// consider takes a report into account: the latest proposal beats earlier
// ones, and any beats the views.
func (c *consensus) consider(report ballot) {
	if report.proposer > c.held.proposer {
		c.held = report
	} else if c.held.proposer == 0 {
		c.held.verdict.merge(report.verdict)
	}
}

// propose makes what the coordinator holds its proposal.
func (c *consensus) propose() {
	if c.held.proposer == 0 {
		for rank, m := range c.gone {
			c.held.verdict.marks[rank] |= m
		}
		for _, rank := range c.wire.suspected() {
			c.held.verdict.marks[rank] |= markFailed | markSuspected
		}
	}
	c.held.proposer = uint32(c.rank + 1)
}

// announce sends what this rank holds to the ranks from first up.
func (c *consensus) announce(ctx context.Context, s step, first int) error {
	for rank := first; rank < c.size; rank++ {
		if err := c.send(ctx, s, rank); err != nil {
			return err
		}
	}
	return nil
}

// send does not mind that dest is gone, and does not note it either: what dest
// sent before going may be the decision, and must be received.
func (c *consensus) send(ctx context.Context, s step, dest int) error {
	if dest == c.rank || c.gone[dest] != 0 {
		return nil
	}
	c.held.step = s
	if err := c.wire.send(ctx, c.held, dest); departure(err) == 0 {
		return err
	}
	return nil
}

// recv reports false if source is gone.
func (c *consensus) recv(ctx context.Context, source int) (ballot, bool, error) {
	if c.gone[source] != 0 {
		return ballot{}, false, nil
	}
	b, err := c.wire.recv(ctx, source)
	c.gone[source] = departure(err)
	if c.gone[source] != 0 {
		return ballot{}, false, nil
	}
	return b, err == nil, err
}

// departure returns how a peer has gone, if that is what err says.
func departure(err error) mark {
	switch {
	case errors.Is(err, pml.ErrPeerFailed):
		return markFailed
	case errors.Is(err, pml.ErrPeerClosed):
		return markClosed
	}
	return 0
}

func outOfStep(rank int) error { return fmt.Errorf("%w: rank %d is out of step", errBallot, rank) }
