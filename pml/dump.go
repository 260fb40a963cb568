package pml

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
)

// maxListed is the most entries in each list of a Snapshot.
const maxListed = 64

// A Snapshot shows what a rank is waiting for.
type Snapshot struct {
	// Rank is the rank in the job.
	Rank int
	// Waits lists the places at which the program waits: the 64 longest at most.
	Waits []Wait
	// Pending lists operations that are not complete, and Unexpected lists
	// messages that no receive has taken: at most 64 of each. The program's own
	// come first, and of those the ones that it waits for.
	Pending, Unexpected []Pending
	// NearMisses pairs entries of those two lists.
	NearMisses []NearMiss
	// Traffic has each rail's state and counters.
	Traffic []bml.Traffic
	// Rails holds what the transports have to tell, such as XPMEM's attachments.
	Rails []string
	Stats Stats
}

// A Pending is an operation or a message that waits.
type Pending struct {
	// Op is "send", "receive" and so on, or "message".
	Op string
	// Comm is the communicator's name, and Peer is a rank in it.
	Comm      string
	Peer, Tag int
	// WorldRank is Peer's rank in the job, or the same wildcard.
	WorldRank int
	// Size is the length of the buffer or the message, in bytes.
	Size int
	// Waited is how long the program has waited for the operation, in any of the ways
	// that a Wait describes.
	Waited time.Duration
	// Unmatched is true if the operation cannot go on until its peer makes a call.
	Unmatched bool
	// Internal is true for the library's own traffic about checkpoints and failures.
	Internal bool
}

// Dump returns a snapshot of the engine.
func (e *Engine) Dump() Snapshot {
	e.lock()
	defer e.unlock()
	s := Snapshot{Rank: e.rank(), Stats: e.currentStats()}
	if !e.closer.ended {
		s.Rails, s.Traffic = e.rails.Dump(), e.rails.Traffic()
	}
	now := e.sched.Now()
	found := e.waiters.log.Find(now)
	for _, w := range found[:min(len(found), maxListed)] {
		s.Waits = append(s.Waits, describeWait(e, w, now))
	}
	ops, underWay := listOps(e.ops.All(), now, awaitedSince(found))
	messages := listMessages(e.comms.sorted())
	s.Stats.PendingOperations = underWay
	for _, o := range ops {
		s.Pending = append(s.Pending, o.Pending)
	}
	for _, m := range messages {
		s.Unexpected = append(s.Unexpected, m.Pending)
	}
	s.NearMisses = nearMisses(ops, messages)
	return s
}

// listOps lists the most telling of the operations that are not complete, and counts them all.
func listOps(ops []*op, now time.Duration, since map[btl.Token]time.Duration) (telling []listed, underWay int) {
	var awaited, others, internal []listed
	for _, o := range ops {
		if !o.underWay() {
			continue
		}
		underWay++
		list := &others
		began, waited := since[o.token()]
		if o.comm != nil && o.comm.exempt {
			list = &internal
		} else if waited || o.since != 0 {
			list = &awaited
		}
		if len(*list) < maxListed {
			p := o.pending(now)
			if waited {
				p.Waited = max(p.Waited, now-began)
			}
			*list = append(*list, listed{p, o.comm, o.is(opstate.Posted) && o.comm.ofProgram()})
		}
	}
	all := slices.Concat(awaited, others, internal)
	return all[:min(len(all), maxListed)], underWay
}

// listMessages does the same for the messages that no receive has taken.
func listMessages(comms []*Comm) []listed {
	var own, internal []listed
	for _, c := range comms {
		list := &own
		if c.exempt {
			list = &internal
		}
		for r := range c.queued() {
			if len(*list) == maxListed {
				break
			}
			entry := c.e.store.At(r)
			source := int(entry.Key.Source())
			*list = append(*list, listed{Pending{
				Op: "message", Comm: c.label(), Peer: c.rankOf(source), WorldRank: source,
				Tag: int(entry.Key.Tag()), Size: int(entry.Size), Internal: c.exempt,
			}, c, c.ofProgram()})
		}
	}
	all := slices.Concat(own, internal)
	return all[:min(len(all), maxListed)]
}

// ofProgram reports whether the program itself chooses the sources and tags on c.
func (c *Comm) ofProgram() bool { return c.id&planeBits == planeProgram && !c.exempt }

// unmatched reports whether the op cannot go on until its peer makes a call.
func (o *op) unmatched() bool {
	o = o.sending()
	switch o.state.State() {
	case opstate.Posted:
		return true
	case opstate.Announced:
		return !o.send.Accepted()
	case opstate.Queued:
		return o.peer.transfers.AskedRoom()
	}
	return false
}

// String describes the op in one line.
func (o *op) String() string { return o.pending(0).String() }

func (o *op) pending(now time.Duration) Pending {
	p := Pending{Op: o.kind.String(), Peer: o.rank, WorldRank: o.rank, Tag: o.tag, Size: len(o.buf), Unmatched: o.unmatched()}
	if o.comm != nil {
		p.Comm = o.comm.label()
		p.Internal = o.comm.exempt
		if o.rank >= 0 {
			p.WorldRank = o.comm.Peer(o.rank)
		}
	}
	if o.kind == opCollective {
		what := o.describeCollective()
		p.Op, p.Comm = what.Name, o.comm.program().label()
		if what.Algorithm != "" {
			p.Op += " (" + printable(what.Algorithm) + ")"
		}
	}
	if o.since != 0 && now > o.since {
		p.Waited = now - o.since
	}
	return p
}

// String describes the operation or the message in one line.
func (p Pending) String() string {
	s := p.Op
	if p.Comm != "" {
		direction := "from"
		if p.Op == opSend.String() || p.Op == opPut.String() || p.Op == opUpdate.String() {
			direction = "to"
		}
		if p.Peer != Undefined {
			s += fmt.Sprintf(" %s rank %s", direction, number(p.Peer))
			if p.WorldRank != p.Peer {
				s += fmt.Sprintf(" (%s of the world)", number(p.WorldRank))
			}
			s += ","
			if p.Tag != Undefined {
				s += fmt.Sprintf(" tag %s,", number(p.Tag))
			}
			s += fmt.Sprintf(" %d bytes,", p.Size)
		}
		s += " on " + p.Comm
	}
	if p.Waited > 0 {
		s += fmt.Sprintf(", for %v", p.Waited.Round(time.Millisecond))
	}
	return s
}

// String describes the snapshot, with a line for each entry.
func (s Snapshot) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "rank %d: %d pending, %d unexpected", s.Rank, s.Stats.PendingOperations, s.Stats.UnexpectedMessages)
	if s.Stats.UnexpectedBytes > 0 {
		fmt.Fprintf(&b, " in %d bytes", s.Stats.UnexpectedBytes)
	}
	list := func(kind string, entries []Pending) {
		for _, p := range entries {
			fmt.Fprintf(&b, "\n  %s: %v", kind, p)
			if p.Internal {
				b.WriteString(" (the library's own)")
			}
		}
	}
	for _, w := range s.Waits {
		fmt.Fprintf(&b, "\n  waiting: %v", w)
	}
	list("pending", s.Pending)
	list("unexpected", s.Unexpected)
	for _, m := range s.NearMisses {
		fmt.Fprintf(&b, "\n  near miss: %v", m)
	}
	for _, t := range s.Traffic {
		fmt.Fprintf(&b, "\n  rail %v", t)
	}
	for _, line := range s.Rails {
		fmt.Fprintf(&b, "\n  %s", line)
	}
	return b.String()
}

// Transports says which transports work here, and why the others do not.
func (e *Engine) Transports() []bml.TransportState {
	e.lock()
	defer e.unlock()
	return e.rails.Transports()
}

// Paths says what each rail does for a rank of the job, or returns nil if there
// is no such rank. It opens no connection.
func (e *Engine) Paths(rank int) []bml.PathState {
	e.lock()
	defer e.unlock()
	return e.rails.PathStates(rank)
}

// Node returns the node of a rank of the job, or "" if it has not been added.
func (e *Engine) Node(rank int) string {
	e.lock()
	defer e.unlock()
	return e.rails.Node(rank)
}

// A NearMiss is a receive or a probe that waits, and a waiting message that it would
// take but for one thing. It may be a mistake, or the message's turn may be yet to come.
type NearMiss struct {
	Receive, Message Pending
	// Differs is "tag", "communicator" or "source".
	Differs string
}

// String describes the near miss in one line.
func (m NearMiss) String() string {
	m.Receive.Waited = 0
	return fmt.Sprintf("the %v would take the %v but for its %s", m.Receive, m.Message, m.Differs)
}

// A listed is an entry of a snapshot with its communicator, whose name may be
// another's too.
type listed struct {
	Pending
	comm *Comm
	// matching is true for a message or a posted receive of the program's own.
	matching bool
}

// differences are in the order of how likely each is to be a mistake: messages from
// other sources wait in many a sound program.
var differences = [...]string{"tag", "communicator", "source"}

// nearMisses finds at most one for each receive.
func nearMisses(receives, messages []listed) (misses []NearMiss) {
	for _, r := range receives {
		best, nearest := len(differences), Pending{}
		for _, m := range messages {
			if d := r.difference(&m); d < best {
				best, nearest = d, m.Pending
			}
		}
		if best < len(differences) {
			misses = append(misses, NearMiss{r.Pending, nearest, differences[best]})
		}
	}
	return misses
}

// difference returns the index in differences of all that keeps a receive from a
// message, or their number if that is not one thing.
func (r *listed) difference(m *listed) int {
	tag, comm, source := r.Tag == AnyTag || r.Tag == m.Tag, r.comm == m.comm, r.Peer == AnySource || r.WorldRank == m.WorldRank
	switch {
	case !r.matching || !m.matching:
	case !tag && comm && source:
		return 0
	case tag && !comm && source:
		return 1
	case tag && comm && !source:
		return 2
	}
	return len(differences)
}
