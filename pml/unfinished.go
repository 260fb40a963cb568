package pml

import (
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/internal/slab"
)

// This file keeps account of what a program has left undone, for Close to report.

// leftovers is that account.
type leftovers struct {
	unwaited, unreceived, undelivered tally
	// strays counts the messages of collectives that this rank never called.
	strays tally
	// unheeded lists the lanes whose peer left before their last message had arrived.
	unheeded []unheededLane
}

// A tally counts things that went wrong, and describes the first.
type tally struct {
	count int
	first error
}

func (t *tally) note(describe func() error) {
	t.count++
	if t.count == 1 {
		t.first = describe()
	}
}

type unheededLane struct {
	*lane
	// certain is false if only the acknowledgement may have been lost.
	certain bool
}

// excused reports whether messages on c are left over as a matter of course, as they
// are after a failure or a revocation.
func (c *Comm) excused() bool { return c.exempt || c.revoked || c.isCollective() && c.failed.Any() }

func (c *Comm) isCollective() bool { return c.id&planeBits == planeCollective }

// noteUnreceived notes a stored message that is being dropped. One of a collective is a stray,
// unless a checkpoint has it: the program may mean to make that call after a restart.
func (e *Engine) noteUnreceived(c *Comm, r slab.Ref) {
	l, k, from, entry := &e.closer.leftovers, e.checkpointer, e.senderOf(r), e.entries.At(r)
	switch {
	case c.excused():
	case c.isCollective() && (k == nil || k.arrivals[r].order > k.saved):
		l.strays.note(func() error {
			return fmt.Errorf("rank %d has made a call on %s that this rank has not, or not with the same root",
				from.rank, c.planes[planeProgram].label())
		})
	default:
		l.unreceived.note(func() error {
			return fmt.Errorf("%d bytes from rank %d with tag %d on %s", entry.Size, from.rank, entry.Key.Tag(), c.label())
		})
	}
}

// noteUnheeded notes the messages that a peer which has left did not stay for. Its
// goodbye acknowledges all that it had, so after one there is no doubt.
func (e *Engine) noteUnheeded(p *peer, saidGoodbye bool) {
	if p.out.acked == p.out.next {
		return
	}
	for _, c := range e.comms.sorted() {
		if l := c.lanes[p.rank]; l != nil && l.sent != uint64(e.first) && p.out.unacked(l.lastFrame) {
			e.closer.unheeded = append(e.closer.unheeded, unheededLane{l, saidGoodbye || !p.heard()})
		}
	}
}

// unfinished returns Close's errors for what the program has left undone.
func (e *Engine) unfinished() (errs []error) {
	l := &e.closer.leftovers
	for _, u := range slices.DeleteFunc(l.unheeded, func(u unheededLane) bool { return u.comm.excused() }) {
		switch name := u.comm.planes[planeProgram].label(); {
		case u.comm.isCollective() && u.certain:
			l.strays.note(func() error {
				return fmt.Errorf("rank %d has left without a call that this rank made on %s", u.peer.rank, name)
			})
		case !u.peer.fate.told:
			errs = append(errs, fmt.Errorf("%w: a message on %s was never acknowledged: %w", ErrUnfinished, u.comm.label(), u.peer.gone))
		}
	}
	switch {
	case l.strays.count > 0 && l.unwaited.count > 0: // the call may be among the requests
		errs = append(errs, fmt.Errorf("%w: %w", ErrUnfinished, l.strays.first))
	case l.strays.count > 0:
		errs = append(errs, fmt.Errorf("%w: %w: %w", ErrUnfinished, ErrMismatch, l.strays.first))
	}
	for _, t := range []struct {
		*tally
		what string
	}{{&l.unwaited, "requests never waited on"}, {&l.unreceived, "messages never received"}, {&l.undelivered, "detached sends that failed"}} {
		if t.count > 0 {
			errs = append(errs, fmt.Errorf("%w: %s: %d, such as %w", ErrUnfinished, t.what, t.count, t.first))
		}
	}
	for _, p := range e.peers.used {
		if p.fate.failed && p.fate.unacked > 0 && !p.fate.told {
			errs = append(errs, fmt.Errorf("%w: %d frames of messages were never acknowledged: %w", ErrUnfinished, p.fate.unacked, p.gone))
		}
	}
	return errs
}
