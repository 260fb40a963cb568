package membership

import (
	"errors"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
)

// retireAfter is how long a peer that has said goodbye is still answered, in case the first
// ack is lost.
const retireAfter = 250 * time.Millisecond

// A Peer is what a Member needs of the engine's dealings with the same rank.
type Peer interface {
	// Occupied reports whether an operation that has started needs more of the peer.
	Occupied() bool
	// Awaited reports whether a receive or a probe names the peer.
	Awaited() bool
	// Messaged reports whether a message has come from the peer.
	Messaged() bool
	// Pinned reports whether the peer, were it alive, could still touch memory that the program
	// would take back if the peer failed now.
	Pinned() bool
	// Unheeded says that the peer will acknowledge nothing more. If certain is true, it never took
	// the frames that are unacknowledged. Otherwise it may have, and only its last ack was lost.
	Unheeded(certain bool)
	// Left ends the dealings with a peer that has closed. It must call Member.MarkGone.
	Left(why error)
	// Failed ends the dealings with a peer that has failed. It must call Member.MarkGone and then
	// Member.ShutOut, and Member.Fail first unless the peer is to be replaced.
	Failed(v *Verdict)
	// Disconnect has the rails forget the peer, and hand back what was lent to it.
	Disconnect()
}

// A Standing says why a member is no longer dealt with as usual. It is 0 if it is.
type Standing uint8

// The bits of a Standing. None is ever cleared.
const (
	// Gone says that no operation with the peer can start.
	Gone Standing = 1 << iota
	// Faulted says that it has broken the protocol, and is no longer listened to.
	Faulted
	// Dismissed says that it has been given up though it may be alive. It is told so whenever it speaks.
	Dismissed
)

// A Member is one incarnation of a peer, or this rank itself.
type Member struct {
	standing Standing
	why      error // why it has gone

	job  *Job
	peer Peer
	conn *reliable.Conn
	rank int

	failed, proved bool
	retireAt       time.Duration // when the rails are to forget it, after its goodbye
	// dismissal is what it is told, if it has been Dismissed.
	dismissal *Verdict
	// delayed is a verdict to carry out once this rank has run for delayLeft more.
	delayed   *Verdict
	delayLeft time.Duration

	doubt  doubt
	trials []trial // to be sent to it
	link   link

	askedAck  bool          // this rank is closing, and waits for its acks
	goodbyeAt time.Duration // when this rank's goodbye to it was queued, or 0
}

// NewMember returns a member in good standing.
func (j *Job) NewMember(rank int, peer Peer, conn *reliable.Conn) Member {
	return Member{job: j, peer: peer, conn: conn, rank: rank}
}

// Unreachable marks a new member that no rail reaches. If a verdict on it is pending, that is
// given as the reason.
func (m *Member) Unreachable(err error) {
	m.standing |= Gone
	m.why = fmt.Errorf("%w: %w", errs.ErrUnreachable, err)
	for _, v := range m.job.pending {
		if v.Rank == m.rank && v.Incarnation == m.incarnation() {
			m.why = m.Explain(&v)
		}
	}
}

func (m *Member) route() *bml.Route   { return m.conn.Route() }
func (m *Member) incarnation() uint32 { return m.job.host.Incarnation(m.rank) }
func (m *Member) isSelf() bool        { return m.rank == m.job.cfg.Rank }

// Standing returns the member's standing.
func (m *Member) Standing() Standing { return m.standing }

// Is reports whether the member's standing has any of the bits.
func (m *Member) Is(s Standing) bool { return m.standing&s != 0 }

// Gone returns why no operation with the peer can start, or nil. It never changes once it is set.
func (m *Member) Gone() error { return m.why }

// Failed reports whether the peer has failed, and will not be replaced.
func (m *Member) Failed() bool { return m.failed }

// Proved reports whether there is proof that the peer has failed.
func (m *Member) Proved() bool { return m.proved }

// HadGoodbye reports whether this rank's goodbye to the peer has been queued.
func (m *Member) HadGoodbye() bool { return m.goodbyeAt != 0 }

// Fail records that a peer which is about to go has failed, and will not be replaced.
func (m *Member) Fail(v *Verdict) { m.failed, m.proved = true, v.Proved }

// MarkGone records that the peer has gone.
func (m *Member) MarkGone(why error) {
	m.standing |= Gone
	m.why = why
	m.trials = nil
	m.conn.Shut()
	m.job.gone++
	m.job.passOver(m.rank)
	m.job.host.WantTick()
}

// Fault gives up a peer that has broken the protocol.
func (m *Member) Fault(what string) {
	if !m.Is(Faulted) {
		m.standing |= Faulted
		v := m.verdict(errors.New("it broke the protocol: " + what))
		v.witnessed = true // a frame has come from it, so this rank is not the one that is cut off
		m.job.Add(v)
	}
}

// Interest returns how much the job's membership depends on hearing from the peer.
func (m *Member) Interest() bml.Interest {
	switch {
	case m.askedAck && m.conn.Unacked() > 0 || m == m.job.keeper || m.link.linked && m.conn.OwesNews():
		return bml.Sending
	case m.link.linked || m.doubt.accused || m.doubt.dismissedThisRank:
		return bml.Waiting
	}
	return bml.Idle
}

// delay has a verdict wait, unless one waits already.
func (m *Member) delay(v Verdict, d time.Duration) {
	if m.delayed == nil {
		m.delayed, m.delayLeft = &v, d
	}
	m.job.host.WantTick()
}

// TickDelay is called once in each health tick, for a member that has a route and has not
// gone. It passes on a verdict whose delay is over.
func (m *Member) TickDelay(step time.Duration) {
	if m.delayed == nil {
		return
	}
	m.delayLeft -= step
	if m.delayLeft <= 0 {
		m.job.Add(*m.delayed)
		m.delayed = nil
	}
	m.job.host.WantTick()
}

// TickGone is called instead for one that has gone. It has the rails forget a peer that said
// goodbye, when it is time.
func (m *Member) TickGone(now time.Duration) {
	switch {
	case m.Is(Dismissed):
	case now >= m.retireAt:
		m.peer.Disconnect()
	default:
		m.job.host.WantTick()
	}
}

func (m *Member) goodbyeArrived() {
	j := m.job
	m.peer.Unheeded(true)
	m.peer.Left(errs.Left(m.rank))
	j.noteClosed(m.rank)
	j.tend()
	m.route().Retire()
	m.retireAt = j.cfg.Now() + retireAfter
}
