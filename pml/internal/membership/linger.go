package membership

import (
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// linger is the state of a rank that closes, and waits for its peers to have what it sent.
type linger struct {
	// ran is the running time of the lingering. It is the clock of leftAt, and of each
	// member's goodbyeAt.
	ran time.Duration
	// patience is the running time left for something to be acknowledged. It is renewed
	// whenever mark changes.
	patience time.Duration
	mark     uint64
	judged   bool          // patience has run out, and the peers that hold this rank up have been given up
	leftAt   time.Duration // when it began to look for a keeper, or 0
}

// BeginClose records that this rank is closing.
func (j *Job) BeginClose() {
	j.closing = true
	j.patience = j.cfg.PeerTimeout
}

// TickLinger is called once in each health tick while the rank lingers.
func (j *Job) TickLinger(step time.Duration) {
	j.ran += step
	j.patience -= step
}

// Linger says goodbye to each peer with which nothing is left to do. It reports whether all
// have acknowledged that, or patience has run out. steps is any count that grows while
// messages move.
//
// Under the watch the goodbyes come last, since a rank that has had one can be no keeper.
func (j *Job) Linger(steps uint64) (finished bool) {
	idle, mark := true, steps+uint64(j.gone)
	for m := range j.host.Members() {
		mark += uint64(m.conn.Acked())
		idle = m.isIdle() && idle
	}
	if mark != j.mark && (j.leftAt == 0 || !j.watching) {
		j.mark = mark
		j.patience = j.cfg.PeerTimeout
		j.judged = false
	}
	if j.patience <= 0 && !j.judged {
		j.judged = true
		j.giveUpOnDebtors()
	}
	if j.judged && j.Pending() {
		return false // those verdicts are passed while the others still listen to this rank
	}
	if j.leftAt == 0 && (idle || j.patience <= 0 || !j.watching) {
		j.leftAt = max(j.ran, 1)
		j.beginLeave()
	}
	if j.leftAt == 0 || !j.released && j.ran-j.leftAt < leaveTime {
		return false
	}
	j.released = true
	return j.sayGoodbyes()
}

func (j *Job) sayGoodbyes() (finished bool) {
	finished = true
	for m := range j.host.Members() {
		if m.Is(Gone) {
			continue
		}
		if !m.isIdle() {
			finished = finished && j.patience <= 0
			continue
		}
		if m.conn.Contacted() || m.link.linked {
			m.sayGoodbye()
		}
		finished = finished && (!m.HadGoodbye() || m.saidGoodbye())
	}
	return finished
}

// giveUpOnDebtors gives up the peers that have not taken their messages for the peer timeout. Those
// will be lost, and a peer that woke could otherwise wait for them for ever, from any source.
func (j *Job) giveUpOnDebtors() {
	for m := range j.host.Members() {
		if !m.isIdle() && m.doubt.lasted > 0 && (m.route().MemoryExposed() || !m.route().SilenceExcused()) {
			m.peer.Unheeded(false)
			m.GiveUp(fmt.Errorf("it has taken nothing for %v from a rank that is closing", j.cfg.PeerTimeout))
		}
	}
}

// LingerAgain reports whether it is worth lingering once more, because a rank has spoken for
// the first time since the lingering finished.
func (j *Job) LingerAgain() bool {
	for m := range j.host.Members() {
		if m.owedGoodbye() && !j.judged {
			return true
		}
	}
	return false
}

// HurryGoodbyes says the goodbyes that the lingering has not. A peer with which something is
// unfinished would otherwise take this rank's going for a death.
func (j *Job) HurryGoodbyes() {
	for m := range j.host.Members() {
		if m.owedGoodbye() {
			m.sayGoodbye()
		}
	}
}

func (m *Member) owedGoodbye() bool {
	return m.conn.Contacted() && !m.Is(Gone) && !m.HadGoodbye() && !m.isSelf()
}

// isIdle reports whether all that a program could care about is over with a peer.
func (m *Member) isIdle() bool {
	switch {
	case m.Is(Gone):
		return true
	case m.peer.Occupied():
		return false
	case m.isSelf() || !m.conn.OwesAck():
		return true
	}
	// Frames on a trusted path are not acknowledged unless that is asked for. It must come
	// before the goodbye, after which the peer may go without a word.
	if !m.askedAck {
		m.askedAck = true
		m.route().RequestProbe()
	}
	return false
}

func (m *Member) sayGoodbye() {
	if !m.HadGoodbye() && !m.isSelf() {
		m.conn.Queue(wire.Bare(wire.KindGoodbye))
		m.conn.Shut()
		m.goodbyeAt = max(m.job.ran, 1)
	}
}

// saidGoodbye reports whether the goodbye that has been queued needs no more time.
func (m *Member) saidGoodbye() bool {
	j, c := m.job, m.conn
	// Under the watch, a peer that has had only news learns of this rank's end from the keeper,
	// unless it sees the process go first.
	informed := j.watching && !m.peer.Messaged() && !m.route().CanShareMemory()
	left := m.route().Best() == nil && (!c.Heard() || j.hasClosed(m.rank) || informed)
	return left || c.Queued() == 0 && c.Unacked() == 0 || j.ran-m.goodbyeAt > m.goodbyeTime()
}

// goodbyeTime returns how long a goodbye, and nothing else, is waited for. The last ack of any
// exchange can be lost. A peer that has never been heard, and has had only news, may have left already.
func (m *Member) goodbyeTime() time.Duration {
	if m.conn.Heard() || m.conn.OwesAck() {
		return 2 * time.Second
	}
	return 100 * time.Millisecond
}
