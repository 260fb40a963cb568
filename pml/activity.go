package pml

import "time"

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
	w := &e.waiters
	return Activity{
		Waiting:     len(e.findWaits(e.sched.Now())) > 0,
		Moves:       w.movement.observe(e.odometer()),
		FailedTests: w.polls.failed, BetweenTests: w.polls.between,
	}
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

func (e *Engine) odometer() odometer {
	var messages, untaken uint64
	for _, g := range e.comms.groups {
		for i := range g.planes {
			if c := &g.planes[i]; c.exempt {
				untaken += uint64(c.unexpected.Len())
				for _, l := range c.lanes {
					messages += l.sent - uint64(e.first) + l.received - l.firstHeard
				}
			}
		}
	}
	s := &e.stats
	return odometer{
		program:     s.MessagesSent + s.MessagesReceived - messages + s.AccessesFramed + e.waiters.bulk + e.tasks.started,
		library:     2*messages - untaken,
		completions: e.ops.completions,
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
