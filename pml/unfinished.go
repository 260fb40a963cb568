package pml

import (
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file keeps account of what a program has left undone, for Close to report.

// leftovers is that account.
type leftovers struct {
	unwaited, unreceived, undelivered tally
	strays                            []stray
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

// A stray is a message of a collective that its receiver never called.
//
// A receiver that is closing cannot tell whether that is a mismatch. The sender's call may
// be about to fail for want of it, and the program to go on without it. So it tells the
// sender, and reports the stray itself only if the sender is the first to go.
type stray struct {
	comm       *Comm // nil if it has been removed
	peer       *peer
	sent, told bool
}

func (l *leftovers) addStray(s stray) (added bool) {
	// One for each peer would do, but for the communicators that turn out to be excused.
	const most = 1024
	added = len(l.strays) < most && !slices.Contains(l.strays, s)
	if added {
		l.strays = append(l.strays, s)
	}
	return added
}

func (c *closer) strayArrived(p *peer, id CommID) {
	c.addStray(stray{comm: c.e.comms.find(id&^planeBits | planeCollective), peer: p, sent: true})
}

// mismatch returns what the stray shows, or nil if it is not this rank's to report.
func (s stray) mismatch() error {
	name := "a communicator that has been freed"
	if s.comm != nil {
		name = s.comm.program().label()
	}
	switch {
	case s.comm != nil && s.comm.excused(), s.told && s.peer.member.HadGoodbye():
		return nil
	case s.sent:
		return fmt.Errorf("rank %d has left without a call that this rank made on %s, or not with the same root", s.peer.rank, name)
	}
	return fmt.Errorf("rank %d has made a call on %s that this rank has not, or not with the same root", s.peer.rank, name)
}

type unheededLane struct {
	*lane
	// certain is false if only the acknowledgement may have been lost.
	certain bool
}

// excused reports whether messages on c are left over as a matter of course, as they
// are after a failure or a revocation.
func (c *Comm) excused() bool { return c.exempt || c.revoked || c.isCollective() && c.failed.Any() }

// noteUnreceived notes a stored message that is being dropped. One of a collective is a stray,
// unless a checkpoint has it: the program may mean to make that call after a restart.
func (c *closer) noteUnreceived(on *Comm, from *peer, r stored.Ref) {
	switch entry := c.e.store.At(r); {
	case on.excused():
	case on.isCollective() && !c.e.isSaved(r):
		c.noteStray(on.Collective(), from)
	default:
		c.unreceived.note(func() error {
			return fmt.Errorf("%d bytes from rank %d with tag %d on %s", entry.Size, from.rank, entry.Key.Tag(), on.label())
		})
	}
}

func (c *closer) noteStray(on *Comm, from *peer) {
	// A call that is still among this rank's requests is no mismatch, and is reported here.
	tell := c.begun && c.unwaited.count == 0
	if c.addStray(stray{comm: on, peer: from, told: tell}) && tell {
		from.conn.Queue(wire.Stray{Comm: uint64(on.id)}.Encode())
	}
}

// noteUnheeded notes the messages that a peer which has left did not stay for. Its
// goodbye acknowledges all that it had, so after one there is no doubt.
func (c *closer) noteUnheeded(p *peer, saidGoodbye bool) {
	if p.conn.Unacked() == 0 {
		return
	}
	for _, comm := range c.e.comms.sorted() {
		if l := comm.lanes[p.rank]; l != nil && l.messagesSent() != 0 && p.conn.IsUnacked(l.lastFrame) {
			c.unheeded = append(c.unheeded, unheededLane{l, saidGoodbye || !p.conn.Heard()})
		}
	}
}

// unacknowledged says what the lingering has left undone.
func (c *closer) unacknowledged(cause error) (all []error) {
	e := c.e
	if cause == nil {
		cause = fmt.Errorf("nothing moved for %v", e.cfg.Rails.PeerTimeout)
	}
	for _, p := range e.peers.used {
		if p.gone() != nil || p.rank == e.rank() {
			continue
		}
		sends := p.transfers.Announced()
		for range p.backlog.All() {
			sends++
		}
		if sends > 0 || p.conn.OwesAck() {
			all = append(all, fmt.Errorf("rank %d has not acknowledged %d frames, and %d sends to it are unfinished: %w",
				p.rank, p.conn.Unacked()+p.conn.Queued(), sends, cause))
		}
	}
	return all
}

// unfinished returns Close's errors for what the program has left undone.
func (c *closer) unfinished() (all []error) {
	l := &c.leftovers
	for _, u := range slices.DeleteFunc(l.unheeded, func(u unheededLane) bool { return u.comm.excused() }) {
		switch {
		case u.comm.isCollective() && u.certain:
			l.addStray(stray{comm: u.comm, peer: u.peer, sent: true})
		case u.peer.gone() != nil && !u.peer.told:
			all = append(all, fmt.Errorf("%w: a message on %s was never acknowledged: %w", ErrUnfinished, u.comm.label(), u.peer.gone()))
		}
	}
	for _, s := range l.strays {
		err := s.mismatch()
		if err == nil {
			continue
		}
		if l.unwaited.count == 0 { // or else the call may be among the requests
			err = fmt.Errorf("%w: %w", ErrMismatch, err)
		}
		all = append(all, fmt.Errorf("%w: %w", ErrUnfinished, err))
		break
	}
	for _, t := range []struct {
		*tally
		what string
	}{{&l.unwaited, "requests never waited on"}, {&l.unreceived, "messages never received"}, {&l.undelivered, "detached sends that failed"}} {
		if t.count > 0 {
			all = append(all, fmt.Errorf("%w: %s: %d, such as %w", ErrUnfinished, t.what, t.count, t.first))
		}
	}
	for _, p := range c.e.peers.used {
		if p.member.Failed() && p.unacked > 0 && !p.told {
			all = append(all, fmt.Errorf("%w: %d frames of messages were never acknowledged: %w", ErrUnfinished, p.unacked, p.gone()))
		}
	}
	return all
}
