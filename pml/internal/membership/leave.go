package membership

import (
	"errors"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A rank that watches leaves only when another that is staying, its keeper, has taken over
// all that it knows, and the news of its own end:
//
//	leaver                              keeper: its parent, or the next root
//	leavers, and deaths              →
//	leave                            →
//	                                    tells its other neighbours, and one acknowledges
//	                                 ←  release
//	goodbye, to all that it has met  →
//
// A rank that has asked to leave is nobody's keeper. Those who ask it get its goodbye instead,
// and turn to their next parent. Only a lower rank, which it may itself be waiting for, is
// declined at once.

const (
	// leaveTime bounds the wait for a keeper.
	leaveTime = 5 * time.Second
	// holdTime bounds a keeper's wait for a second rank to have the news. It is less than the
	// time for which the leaver's goodbye is awaited.
	holdTime = 1750 * time.Millisecond
)

// leave is the state of that exchange.
//
// Invariant: held is empty while there is a keeper.
type leave struct {
	leaving, released bool
	// failure is how this rank ends, unless it closes.
	failure *Verdict
	keeper  *Member // whom it has asked
	// declined says that the last rank that was asked has refused. The next is asked only after a tick.
	declined bool
	// reported says that a keeper has gone silent or died, and may have told others that this rank
	// has gone. They would no longer listen to it, so it can be nobody's keeper.
	reported bool

	askers []asker
	// held are those whose leaving this rank has recorded. They are released when a second
	// rank has the news too, so that no single death can lose it.
	held    []*Member
	heldFor time.Duration
}

type asker struct {
	*Member
	failure *Verdict
}

// Expire records that this rank is ending by itself, for the given cause. From now on it
// judges nobody.
func (j *Job) Expire(cause error) {
	j.expired = true
	j.dismissed = errors.Is(cause, errs.ErrGivenUp)
}

// Resign begins to tell the job that this rank has failed. It reports false if there is no
// need. Otherwise the caller makes progress until Released, and then calls TellOwnEnd.
func (j *Job) Resign(code int, cause error) bool {
	if j.resigned || j.dismissed {
		return false
	}
	j.resigned = true
	if !j.aborted { // or else the ends of the other ranks are no news
		j.failure = j.ownFailure(code, cause)
	}
	j.beginLeave()
	return true
}

// Abort is Resign for a rank that does not wait. It reports whether TellOwnEnd is to follow.
func (j *Job) Abort(cause error) bool {
	if j.resigned {
		return false
	}
	j.resigned = true
	j.failure = j.ownFailure(0, cause)
	return true
}

func (j *Job) ownFailure(code int, cause error) *Verdict {
	return &Verdict{Rank: j.cfg.Rank, Incarnation: j.cfg.Incarnation, Cause: cause, Code: code, Proved: true}
}

// Released reports whether a rank that is leaving may go.
func (j *Job) Released() bool { return j.released }

// TellOwnEnd tells the ranks that this one has met, and does not wait for them.
func (j *Job) TellOwnEnd() {
	for m := range j.host.Members() {
		switch {
		case !m.conn.Contacted() || m.isSelf():
		case j.failure != nil:
			m.tellDeath(j.failure)
		default:
			m.sayGoodbye()
		}
	}
}

// beginLeave has this rank look for a keeper. Without the watch it needs none.
func (j *Job) beginLeave() {
	j.leaving = true
	if !j.watching {
		j.released = true
		return
	}
	j.cfg.Leaving()
	j.tend()
}

func (j *Job) askToLeave() {
	if !j.leaving || j.keeper != nil || j.declined || len(j.held) > 0 {
		return
	}
	if j.first == nil {
		j.released = !slices.ContainsFunc(j.links, (*Member).stays)
		return
	}
	j.keeper = j.first
	if j.failure == nil {
		j.keeper.conn.Queue(wire.Verdict{}.Encode(wire.KindLeave))
		return
	}
	// The keeper learns of the failure from this frame. Told sooner, it would not answer.
	j.keeper.tell(wire.KindLeave, j.failure)
}

func (m *Member) stays() bool { return !m.Is(Gone) && !m.job.hasClosed(m.rank) }

func (j *Job) forgetKeeper(m *Member) {
	if j.keeper == m {
		j.keeper, j.reported = nil, true
	}
}

func (m *Member) leaveArrived(v Verdict) {
	j, a := m.job, asker{Member: m}
	if v.Proved {
		v.Rank, v.Incarnation = m.rank, m.incarnation()
		a.failure = &v
	}
	if j.keeper != nil && m.rank < j.cfg.Rank {
		m.conn.Queue(wire.Release{Granted: false}.Encode())
		return
	}
	j.askers = slices.DeleteFunc(j.askers, func(other asker) bool { return other.Member == m })
	j.askers = append(j.askers, a)
	j.tend()
}

// serveLeavers becomes the keeper of those who have asked, if it may.
func (j *Job) serveLeavers() {
	switch k := j.keeper; {
	case k == nil:
	case k.failed:
		j.forgetKeeper(k)
	case !k.stays():
		j.keeper = nil
	default:
		return
	}
	for _, a := range j.askers {
		j.declined = false
		switch {
		case j.reported && j.failure != nil:
			a.tellDeath(j.failure)
		case j.reported:
			a.conn.QueueWith(wire.Bare(wire.KindLeavers), wire.AppendRun(nil, uint32(j.cfg.Rank), 1))
		case a.failure == nil:
			j.noteClosed(a.rank)
			j.held = append(j.held, a.Member)
		default:
			a.conn.Queue(wire.Release{Granted: true}.Encode())
			j.Add(*a.failure)
			j.passOver(a.rank)
		}
	}
	j.askers = nil
}

func (j *Job) releaseLeavers() {
	if len(j.held) == 0 {
		return
	}
	informed := func(m *Member) bool { return m.stays() && !m.conn.OwesNews() }
	if slices.ContainsFunc(j.links, (*Member).stays) && j.heldFor < holdTime && !slices.ContainsFunc(j.links, informed) {
		return
	}
	for _, m := range j.held {
		m.conn.Queue(wire.Release{Granted: true}.Encode())
	}
	j.held, j.heldFor = nil, 0
}

func (m *Member) releaseArrived(r wire.Release) {
	switch j := m.job; {
	case !j.leaving:
		m.Fault("it released a rank that had not asked to leave")
	case r.Granted:
		j.released = true
	case j.keeper == m:
		j.keeper = nil
		j.declined = len(j.askers) == 0
		j.tend()
	}
}
