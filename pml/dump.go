package pml

import (
	"fmt"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/bml"
)

// maxListed is the most entries in each list of a Snapshot.
const maxListed = 64

// A Snapshot shows what a rank is waiting for.
type Snapshot struct {
	// Rank is the rank in the job.
	Rank int
	// Pending lists operations that are not complete, and Unexpected lists
	// messages that no receive has taken: at most 64 of each.
	Pending, Unexpected []Pending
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
	// Size is the length of the buffer or the message, in bytes.
	Size int
	// Waited is how long a goroutine has slept for the operation.
	Waited time.Duration
}

// Stats holds a rank's counters. Later releases may add more.
type Stats struct {
	// MessagesSent and MessagesReceived count messages as they are numbered
	// and as they arrive, the library's own among them.
	MessagesSent, MessagesReceived uint64
	// RemoteReads counts the messages that remote memory has moved here.
	RemoteReads uint64
	// AccessesDirect and AccessesFramed count this rank's one-sided accesses that
	// remote memory has carried out, and that frames have. PutsFenced counts the
	// puts that remote memory failed, and that waited for their key to be void.
	AccessesDirect, AccessesFramed, PutsFenced uint64
	// FramesResent and ChunksResent count what was sent again.
	FramesResent, ChunksResent uint64
	// FramesDuplicate and FramesCorrupt count what was dropped on arrival.
	FramesDuplicate, FramesCorrupt uint64

	// The rest tell how things stand now.
	PendingOperations, UnexpectedMessages int
	// UnexpectedBytes is the memory of unexpected messages, with bookkeeping.
	UnexpectedBytes int
	// KeptBytes is the payload of frames kept for resending, and EarlyBytes
	// the size of those that arrived ahead of their turn.
	KeptBytes, EarlyBytes int
}

// Dump returns a snapshot of the engine.
func (e *Engine) Dump() Snapshot {
	e.lock()
	defer e.unlock()
	s := Snapshot{Rank: e.cfg.Rails.Rank, Stats: e.stats}
	s.Stats.UnexpectedBytes, s.Stats.KeptBytes = e.credit.held, e.sent.keptBytes
	for _, p := range e.peers.used {
		s.Stats.EarlyBytes += p.in.bytes
	}
	if !e.closer.ended {
		s.Rails = e.rails.Dump()
	}
	now := e.sched.Now()
	for _, o := range e.ops.all {
		if o.state == stateFree || o.state == stateDone || o.kind == opTask && o.detached {
			continue
		}
		if s.Stats.PendingOperations++; len(s.Pending) < maxListed {
			s.Pending = append(s.Pending, o.pending(now))
		}
	}
	for _, c := range e.comms.sorted() {
		s.Stats.UnexpectedMessages += c.unexpected.Len()
		for r := range c.unexpected.All(&e.entries) {
			if len(s.Unexpected) == maxListed {
				break
			}
			entry := e.entries.At(r)
			s.Unexpected = append(s.Unexpected, Pending{
				Op: "message", Comm: c.label(), Peer: c.rankOf(int(entry.Key.Source())), Tag: int(entry.Key.Tag()), Size: int(entry.Size),
			})
		}
	}
	return s
}

func (o *op) pending(now time.Duration) Pending {
	p := Pending{Op: o.kind.String(), Peer: o.rank, Tag: o.tag, Size: len(o.buf)}
	if o.comm != nil {
		p.Comm = o.comm.label()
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
		if p.Op == opSend.String() || p.Op == opPut.String() || p.Op == opAtomic.String() {
			direction = "to"
		}
		if p.Peer != Undefined {
			s += fmt.Sprintf(" %s rank %s,", direction, number(p.Peer))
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
	for _, p := range s.Pending {
		fmt.Fprintf(&b, "\n  pending: %v", p)
	}
	for _, p := range s.Unexpected {
		fmt.Fprintf(&b, "\n  unexpected: %v", p)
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
	if uint(rank) >= uint(e.cfg.Rails.Size) {
		return nil
	}
	e.lock()
	defer e.unlock()
	return e.rails.Paths(rank)
}

// Node returns the node of a rank of the job, or "" if it has not been added.
func (e *Engine) Node(rank int) string {
	if uint(rank) >= uint(e.cfg.Rails.Size) {
		return ""
	}
	e.lock()
	defer e.unlock()
	return e.rails.Node(rank)
}
