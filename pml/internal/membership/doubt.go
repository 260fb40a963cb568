package membership

import (
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A rank that is given up without proof may be alive, and the fault may lie with the rank that
// gives it up. So while it doubts a peer, a rank tries whether long frames pass both ways between
// itself and some others. If they do with one, its verdict is witnessed, and counts everywhere.
// If not, it counts only on this rank's own node.
//
// From then on nothing that the peer says is heeded, and all of it is answered with a dismissal.

// doubt is this rank's search for a witness against one peer.
type doubt struct {
	lasted    time.Duration // for how long the peer has been silent, or has taken nothing
	triedAt   time.Duration // the same, when the last trials were sent
	rounds    int
	witnessed bool
	// dismissedThisRank says that the peer, with no witness, has given this rank up. One of them must go.
	dismissedThisRank bool
	// accused says that a rank with no witness has given the peer up, so this one checks.
	accused bool
}

// A trial is a frame that tests whether a witness is reached, or its answer.
type trial struct {
	wire.Trial
	path *bml.Path
	size int
}

const (
	// minTrial is the length of a trial, unless the frame that does not arrive is longer. It is
	// more than any packet holds.
	minTrial = 16 << 10
	// maxTrials is the most that wait for one peer's paths to have room.
	maxTrials = 64
)

// lastTrial is how far into a silence a witness still counts. It is short of the peer timeout,
// since a network that heals just then may bring a witness's answer before the peer's.
func (j *Job) lastTrial() time.Duration { return j.cfg.PeerTimeout / 8 * 7 }

// TickDoubt is called once in each health tick, for a member in good standing. stalled is for
// how long a frame of the given size has not been delivered.
//
// Trials go out from half the peer timeout until lastTrial, once in each sixteenth of it. A peer
// that has dismissed this rank is doubted at once, as if it had been silent for five eighths.
func (m *Member) TickDoubt(step, stalled time.Duration, size int) {
	j, d, timeout := m.job, &m.doubt, m.job.cfg.PeerTimeout
	switch {
	case d.dismissedThisRank && (d.witnessed || d.lasted > j.lastTrial()):
		m.GiveUp(fmt.Errorf("it has given rank %d up, and reaches no other node either", j.cfg.Rank))
		return
	case d.dismissedThisRank:
		stalled = max(d.lasted, timeout/8*5) + step
	case m.route().Silence() > stalled:
		stalled, size = m.route().Silence(), 0
	}
	if stalled < timeout/2 {
		*d = doubt{accused: d.accused && !m.route().Answered()}
		return
	}
	d.lasted = stalled
	excused := m.route().SilenceExcused() && size == 0 && !d.dismissedThisRank && !j.closing
	if d.witnessed || stalled < d.triedAt+timeout/16 || stalled > j.lastTrial() || excused {
		return
	}
	d.triedAt = stalled
	for _, w := range m.witnesses(d.rounds) {
		for _, path := range w.route().Paths() {
			w.queueTrial(trial{wire.Trial{Accused: uint32(m.rank)}, path, max(size, minTrial)})
		}
	}
	d.rounds++
}

// witnesses returns a rank at about each power of two around the ring of ranks, and others in
// each round. One on this rank's own node would say nothing of the network. Those on the peer's
// may share its fault, so they are asked only in every other round.
func (m *Member) witnesses(round int) (fit []*Member) {
	j := m.job
	for step := 1; step < j.cfg.Size; step *= 2 {
		span := min(step, j.cfg.Size-step)
		for i := range span {
			rank := (j.cfg.Rank + step + (i+round/2)%span) % j.cfg.Size
			beside := j.host.Node(rank) == j.host.Node(m.rank)
			if rank == m.rank || !j.isNear(m.rank) && (j.isNear(rank) || beside && round%2 == 0) {
				continue
			}
			if w := j.approach(rank); !w.Is(Gone) && w.doubt.lasted == 0 {
				fit = append(fit, w)
				break
			}
		}
	}
	return fit
}

func (m *Member) queueTrial(t trial) {
	t.size = min(t.size, t.path.MaxPayload())
	if len(m.trials) < maxTrials && !slices.Contains(m.trials, t) {
		m.trials = append(m.trials, t)
		m.conn.Schedule()
	}
}

// SendTrials sends the trials that are due to the peer.
func (m *Member) SendTrials() {
	if len(m.trials) == 0 {
		return
	}
	m.trials = slices.DeleteFunc(m.trials, func(t trial) bool {
		return !t.path.Full() && m.conn.Offer(t.path, &reliable.Outgoing{Frame: t.Encode(), Payload: make([]byte, t.size)})
	})
}

func (m *Member) trialArrived(path *bml.Path, t wire.Trial, size int) {
	j := m.job
	switch {
	case int(t.Accused) >= j.cfg.Size:
		m.Fault("it doubts a rank that does not exist")
	case !t.Answer:
		m.queueTrial(trial{wire.Trial{Accused: t.Accused, Answer: true}, path, size})
	case j.host.Find(int(t.Accused)) != nil:
		d := &j.host.Find(int(t.Accused)).doubt
		d.witnessed = d.witnessed || d.lasted > 0 && d.lasted <= j.lastTrial()
	}
}

// GiveUp passes a verdict without proof. A rank that has itself just been stopped for the peer
// timeout, and finds no witness, concludes instead that the job has gone on, and ended, without it.
func (m *Member) GiveUp(cause error) {
	j := m.job
	if paused := j.host.Paused(2 * j.cfg.PeerTimeout); paused >= j.cfg.PeerTimeout && !m.doubt.witnessed && j.watching {
		j.host.Expire(fmt.Errorf("%w, it seems: it was stopped for %v, and rank %d no longer answers",
			errs.ErrGivenUp, paused.Round(time.Second), m.rank))
		return
	}
	v := m.verdict(cause)
	v.witnessed = m.doubt.witnessed
	j.Add(v)
}

// HandleDismissed takes the place of all other handling for a frame from a peer that has been
// Dismissed. If each rank is waiting for the other to end, the one with no witness does, or
// else the higher.
func (m *Member) HandleDismissed(k wire.Kind, path *bml.Path, h wire.Header) {
	if k != wire.KindDismissal {
		m.conn.Answer(path)
		return
	}
	mine, theirs := m.dismissal.witnessed, wire.DecodeVerdict(h).Witnessed
	if !m.Is(Gone) && (theirs && !mine || theirs == mine && m.rank < m.job.cfg.Rank) {
		m.obey()
	}
}

// SendDismissals takes the place of all other sending to a peer that has been Dismissed.
func (m *Member) SendDismissals() { m.conn.AnswerWith(m.dismissal.encode(wire.KindDismissal)) }

// dismissalArrived ends this rank, unless it may be the peer that has been cut off: the peer is on
// another node and has no witness, and this rank has been running, and watching, all along.
func (m *Member) dismissalArrived(v wire.Verdict) {
	j := m.job
	paused := j.host.Paused(j.cfg.PeerTimeout) > j.cfg.PeerTimeout/2
	if v.Witnessed || j.isNear(m.rank) || paused || !j.watching {
		m.obey()
		return
	}
	m.doubt.dismissedThisRank = true
	j.host.WantTick()
}

func (m *Member) obey() {
	m.job.host.Expire(fmt.Errorf("%w, says rank %d: it was stopped, cut off or failed to deliver for RAILYARD_PEER_TIMEOUT (%v)",
		errs.ErrGivenUp, m.rank, m.job.cfg.PeerTimeout))
}
