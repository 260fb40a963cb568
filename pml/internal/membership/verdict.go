package membership

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

const (
	// maxReason is the most bytes of a cause that are passed on. They fit any packet, since
	// the news may be of a link that loses what is long.
	maxReason = 512
	// noticeTime is how long a launcher may take to tell that a rank has left.
	noticeTime = 500 * time.Millisecond
)

// A Verdict is the news that an incarnation of a rank has failed or left.
type Verdict struct {
	Rank        int
	Incarnation uint32
	// Cause is nil if it left in good order.
	Cause error
	// Code is not 0 if it has aborted the job.
	Code   int
	Proved bool

	witnessed bool // see doubt.go
	hearsay   bool // it is another rank's conclusion
}

// verdict returns a verdict on the member's present incarnation.
func (m *Member) verdict(cause error) Verdict {
	return Verdict{Rank: m.rank, Incarnation: m.incarnation(), Cause: cause}
}

func (v *Verdict) encode(k wire.Kind) wire.Frame {
	return wire.Verdict{
		Rank: uint32(v.Rank), Incarnation: v.Incarnation, Code: int32(v.Code), Proved: v.Proved, Witnessed: v.witnessed,
	}.Encode(k)
}

// tell queues a frame with a verdict, and as much of its cause as the frame can hold.
func (m *Member) tell(k wire.Kind, v *Verdict) {
	text := v.Cause.Error()
	m.conn.QueueWith(v.encode(k), []byte(text[:min(len(text), maxReason, m.conn.Limits().Payload)]))
}

func decodeVerdict(h wire.Header, reason []byte) Verdict {
	v := wire.DecodeVerdict(h)
	return Verdict{
		Rank: int(v.Rank), Incarnation: v.Incarnation, Code: int(v.Code), Proved: v.Proved, witnessed: v.Witnessed, hearsay: true,
		Cause: errors.New(strings.ToValidUTF8(string(reason[:min(len(reason), maxReason)]), "")),
	}
}

// Explain returns the error for operations with a peer on which a verdict has been passed.
func (m *Member) Explain(v *Verdict) error {
	switch {
	case v.Cause == nil:
		return errs.Left(m.rank)
	case !m.conn.Contacted() && !v.Proved && !v.hearsay:
		return fmt.Errorf("%w, %w: %w", errs.ErrPeerFailed, errs.ErrUnreachable, v.Cause)
	}
	return fmt.Errorf("%w: rank %d: %w", errs.ErrPeerFailed, m.rank, v.Cause)
}

// Add leaves a verdict to CarryOut. It may be called inside a module.
func (j *Job) Add(v Verdict) { j.pending = append(j.pending, v) }

// Pending reports whether CarryOut has anything to do.
func (j *Job) Pending() bool { return len(j.pending) > 0 }

// GivenUp returns the verdicts without proof that have been carried out.
func (j *Job) GivenUp() []Verdict { return slices.Clone(j.givenUp) }

// Exited takes a rail's proof that the peer's process has gone. It may have left with no
// goodbye, if it had never heard this rank or had tired of waiting for it. So the news that it
// had closed is given time to come. A launcher's comes at once, and so does its word of a death.
func (m *Member) Exited(cause error) {
	j, v := m.job, m.verdict(cause)
	v.Proved = true
	switch {
	case m.Is(Dismissed):
		j.Add(v)
	case !j.watching || j.host.Paused(noticeTime) > time.Second && m.conn.Heard():
		m.delay(v, min(noticeTime, j.cfg.PeerTimeout/2))
	case m.peer.Messaged() || m.conn.EverAcked():
		j.Add(v)
	default:
		m.delay(v, j.cfg.PeerTimeout/4*3)
	}
	j.host.WantTick()
}

func (m *Member) deathArrived(v Verdict) {
	switch j := m.job; {
	case v.Rank >= j.cfg.Size:
		m.Fault("it reported the death of a rank that does not exist")
	case v.Proved || v.witnessed || j.isNear(m.rank):
		j.Add(v)
	case v.Rank != j.cfg.Rank && v.Incarnation == j.host.Incarnation(v.Rank):
		j.approach(v.Rank).doubt.accused = true
		j.host.WantTick()
	}
}

func (m *Member) tellDeath(v *Verdict) {
	if m.rank != v.Rank && !m.isSelf() {
		m.tell(wire.KindDeath, v)
	}
}

// FirstContact tells a peer of every death, when the first frame has passed. So verdicts reach
// even a rank that was talking to nobody at the time.
func (m *Member) FirstContact() {
	for i := range m.job.spread {
		m.tellDeath(&m.job.spread[i])
	}
}

// CarryOut acts on the verdicts that are pending. It must not be called inside a module.
func (j *Job) CarryOut() {
	batch := j.pending
	j.pending = nil
	if slices.ContainsFunc(batch, j.mayHaveFrames) {
		j.host.Drain() // so that the peer's last messages are not lost
	}
	for _, v := range batch {
		if v.Rank != j.cfg.Rank && v.Incarnation == j.host.Incarnation(v.Rank) {
			j.host.Record(v.Rank).carryOut(v)
		}
	}
	j.tend()
}

// mayHaveFrames reports whether a verdict is on a peer that may still have frames on their
// way. One that left in good order has had all of its own acknowledged.
func (j *Job) mayHaveFrames(v Verdict) bool {
	m := j.host.Find(v.Rank)
	return m == nil && v.Cause != nil || m != nil && !m.Is(Gone)
}

func (m *Member) carryOut(v Verdict) {
	j := m.job
	if v.Code != 0 && !j.aborted && !j.dismissed {
		j.aborted = true
		j.host.Aborted(v.Code, fmt.Errorf("rank %d has ended the job: %w", v.Rank, v.Cause))
		if m.Is(Gone) {
			j.spreadVerdict(v) // it was known to have gone, but not how
		}
	}
	// A rank that is on its way out spreads no verdict of its own. The peer may know that it is
	// going, and be ignoring it for that reason alone.
	voiceless := !v.hearsay && (j.watching && j.leaving || j.resigned || j.expired)
	switch {
	case m.Is(Gone):
		if v.Proved && m.Is(Dismissed) {
			m.peer.Disconnect()
		}
		m.proved = m.proved || v.Proved
	case v.Cause == nil,
		m.HadGoodbye(), // it owes this rank none in return
		j.hasClosed(m.rank) && v.Code == 0,
		voiceless && !m.peer.Occupied() && !m.conn.OwesAck() && !m.peer.Awaited():
		m.peer.Unheeded(false)
		m.peer.Left(errs.Left(m.rank))
		m.peer.Disconnect()
	case voiceless:
		m.peer.Failed(&v)
	case v.Proved:
		j.spreadVerdict(v)
		m.peer.Failed(&v)
	default:
		m.carryOutUnproved(v)
	}
}

func (m *Member) carryOutUnproved(v Verdict) {
	j := m.job
	if !m.Is(Dismissed) {
		told := v
		if !v.hearsay {
			told.Cause = fmt.Errorf("rank %d gave it up: %w", j.cfg.Rank, v.Cause)
			j.host.GaveUp(v.Rank, v.Incarnation, told.Cause)
		}
		if m.route() != nil {
			m.standing |= Dismissed
			m.dismissal = &told
		}
		j.givenUp = append(j.givenUp, told)
		j.spreadVerdict(told)
	}
	if m.conn.Heard() { // it is told without waiting for it to speak
		for _, path := range m.route().Paths() {
			m.conn.Answer(path)
		}
	}
	if !m.Is(Faulted) && m.route() != nil && m.route().MemoryExposed() && m.peer.Pinned() {
		m.delay(v, j.linkPatience()) // until it has ended, as it was told to
		return
	}
	m.peer.Failed(&v)
}

func (j *Job) spreadVerdict(v Verdict) {
	if j.host.Replaces() {
		return
	}
	j.spread = append(j.spread, v)
	for m := range j.host.Members() {
		if m.conn.Contacted() {
			m.tellDeath(&v)
		}
	}
}

// ShutOut has the rails hand back what was lent to a peer that has failed. They go on listening
// to one that may be alive, so that it can be dismissed, unless that would leave it a way into
// this rank's memory.
func (m *Member) ShutOut(v *Verdict) {
	alive := m.Is(Dismissed) && !v.Proved
	if alive {
		// A stopped peer finds this when it wakes, even if every other rank has ended by then.
		m.SendDismissals()
		m.job.host.Flush()
	}
	if alive && !m.route().CanShareMemory() {
		m.route().Abandon()
	} else {
		m.peer.Disconnect()
	}
}
