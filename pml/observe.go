package pml

import (
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
)

// This file has the cheap ways to observe a rank: counters, activity and events. dump.go has the thorough one.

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

	// PendingOperations counts the operations that have started and that no wait or test
	// has reported, the library's own among them. A Snapshot leaves out those that are
	// complete, which takes a visit to each.
	PendingOperations int
	// UnexpectedMessages counts the messages that no receive has taken.
	UnexpectedMessages int
	// UnexpectedBytes is the memory of unexpected messages, with bookkeeping.
	UnexpectedBytes int
	// KeptBytes is the payload of frames kept for retransmission, and EarlyBytes
	// the size of those that arrived ahead of their turn.
	KeptBytes, EarlyBytes int
	// LogBytes is the heap that the log for replay takes, and SpilledBytes its files.
	LogBytes, SpilledBytes int
}

// Stats returns the engine's counters. Its cost does not grow with the operations or the messages.
func (e *Engine) Stats() Stats {
	e.lock()
	defer e.unlock()
	return e.currentStats()
}

// counters holds what no part counts.
type counters struct {
	sent, received uint64 // messages
	completions    uint64 // of ops
	steps          uint64 // of long messages that are pipelined, or are being placed
	movement       movement
	limitLogged    bool // see peer.logLimit
}

func (e *Engine) currentStats() Stats {
	frames, transfers, accesses := e.reliable.Stats(), e.transfers.Stats(), e.windows.Stats()
	s := Stats{
		MessagesSent: e.counters.sent, MessagesReceived: e.counters.received,
		RemoteReads: transfers.RemoteReads, ChunksResent: transfers.Retransmitted,
		AccessesDirect: accesses.Direct, AccessesFramed: accesses.Framed, PutsFenced: accesses.Fenced,
		FramesResent: frames.Retransmitted, FramesDuplicate: frames.Duplicate, FramesCorrupt: frames.Corrupt,
		PendingOperations: e.ops.InUse() - e.carriers() - e.tasks.detached,
		UnexpectedBytes:   e.credit.Held(), KeptBytes: e.reliable.KeptBytes(),
	}
	s.LogBytes, s.SpilledBytes = e.logBytes()
	for _, p := range e.peers.used {
		s.EarlyBytes += p.conn.EarlyBytes()
	}
	for _, g := range e.comms.groups {
		for i := range g.planes {
			s.UnexpectedMessages += g.planes[i].unexpected.Len()
		}
	}
	return s
}

// underWay reports whether the op is one that somebody may be waiting for.
func (o *op) underWay() bool {
	return !o.is(opstate.Idle) && !o.is(opstate.Done) && (o.kind != opTask || !o.detached) && !o.isCarrier()
}

// An Activity tells whether a rank is getting anywhere, when it is compared with an
// earlier one.
type Activity struct {
	// Waiting is true if a Snapshot would list a Wait.
	Waiting bool
	// Moves has grown if a message of the program's has been sent, has arrived or has
	// moved on, or if one of its operations has completed.
	Moves uint64
	// FailedTests counts the tests and probes that found nothing. BetweenTests is the
	// time that has passed between them, other than in loops that only test.
	FailedTests  uint64
	BetweenTests time.Duration
}

// Activity returns the rank's activity. It costs much less than Dump.
func (e *Engine) Activity() Activity {
	e.lock()
	defer e.unlock()
	log := &e.waiters.log
	a := Activity{Waiting: len(log.Find(e.sched.Now())) > 0, Moves: e.counters.movement.observe(readOdometer(e))}
	a.FailedTests, a.BetweenTests = log.FailedTests()
	return a
}

// An odometer is sums of counters that the engine keeps anyway. Only their changes matter.
type odometer struct {
	program uint64
	// library covers the library's own messages. Those pass in a job that is stuck too,
	// since ranks that wait long in a collective compare their calls.
	library uint64
	// completions are those of both.
	completions uint64
}

func readOdometer(e *Engine) odometer {
	var messages, untaken uint64
	for _, g := range e.comms.groups {
		for i := range g.planes {
			if c := &g.planes[i]; c.exempt {
				untaken += uint64(c.unexpected.Len())
				for _, l := range c.lanes {
					messages += l.messagesSent() + l.messagesReceived()
				}
			}
		}
	}
	return odometer{
		program:     e.counters.sent + e.counters.received - messages + e.windows.Stats().Framed + e.steps() + e.tasks.started,
		library:     2*messages - untaken,
		completions: e.counters.completions,
	}
}

// A movement counts the readings of the odometer that show the program to have moved.
type movement struct {
	last  odometer
	moves uint64
}

func (m *movement) observe(now odometer) (moves uint64) {
	if now.program != m.last.program || now.completions != m.last.completions && now.library == m.last.library {
		m.moves++
	}
	m.last = now
	return m.moves
}

// eventBacklog is how many events wait for a subscriber.
const eventBacklog = 1024

type subscribers []chan bml.Event

// Subscribe returns a channel of the changes in the health of paths, rails and
// peers from now on. A subscriber that falls 1024 events behind loses the
// oldest. stop, or closing the engine, closes the channel.
func (e *Engine) Subscribe() (events <-chan bml.Event, stop func()) {
	e.lock()
	defer e.unlock()
	ch := make(chan bml.Event, eventBacklog)
	if e.closer.ended {
		close(ch)
	} else {
		e.subscribers = append(e.subscribers, ch)
	}
	return ch, func() {
		e.lock()
		defer e.unlock()
		if i := slices.Index(e.subscribers, ch); i >= 0 {
			e.subscribers = slices.Delete(e.subscribers, i, i+1)
			close(ch)
		}
	}
}

func (s subscribers) publish(event bml.Event) {
	for _, ch := range s {
		if len(ch) == cap(ch) {
			select {
			case <-ch:
			default:
			}
		}
		ch <- event // there is room, since only this goroutine sends
	}
}

func (s *subscribers) close() {
	for _, ch := range *s {
		close(ch)
	}
	*s = nil
}
