package ckpt

import (
	"cmp"
	"context"
	"math"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/mpi"
)

// haltTick is the least time between two looks for a request to halt.
const haltTick = 250 * time.Millisecond

// A schedule knows when a save or a stop is due. Any rank can ask for one. What
// depends on time is judged by rank 0's clock alone.
type schedule struct {
	saveWanted, stopWanted atomic.Bool

	clock          sched.Scheduler
	interval, mtbf time.Duration
	deadline       time.Duration // or sched.Forever

	savedAt time.Duration // when the last attempt ended
	cost    time.Duration // how long the last that succeeded held up the program; 0 before
	writing time.Duration // how long the last in the background took
	asked   int           // how often Due has been called
	askedAt time.Duration // when Due was last called, or 0
	round   time.Duration // the longest time between two of its calls

	lookAt time.Duration // when next to look for a request to halt
	halted bool
}

// init starts the schedule. spent is how much of the time limit has passed already.
func (s *schedule) init(cfg *Config, clock sched.Scheduler, spent time.Duration) {
	now := clock.Now()
	s.clock = clock
	s.interval = cfg.Interval
	s.mtbf = cfg.MTBF
	s.savedAt = now
	left := sched.Forever - now
	if cfg.TimeLimit > 0 {
		left = min(left, max(cfg.TimeLimit-spent, 0))
	}
	if !cfg.Deadline.IsZero() {
		left = min(left, max(time.Until(cfg.Deadline), 0))
	}
	s.deadline = now + left
}

// attempted notes a save that began at the given time. One that has failed is not
// due again at once, or a full disk would hold up every round.
func (s *schedule) attempted(began time.Duration, succeeded bool) {
	s.savedAt = s.clock.Now()
	if s.askedAt != 0 {
		s.askedAt += s.savedAt - began
	}
	if succeeded || s.cost == 0 {
		s.cost = max(s.savedAt-began, 1)
	}
}

// written notes how long a save has taken in the background.
func (s *schedule) written(took time.Duration) { s.writing = took }

// restored notes a restore that began at the given time. Until there has been a save,
// the restore's duration stands for the cost of one. So no save is due at once, which would
// only store the same state again.
func (s *schedule) restored(began time.Duration) {
	s.savedAt = s.clock.Now()
	s.cost = cmp.Or(s.cost, s.savedAt-began)
}

// due returns what the time calls for.
func (s *schedule) due(now time.Duration) (save, stop bool) {
	if s.askedAt != 0 {
		s.round = max(s.round, now-s.askedAt)
	}
	s.askedAt = now
	since := now - s.savedAt
	save = s.interval > 0 && since >= s.interval || s.mtbf > 0 && since >= optimum(s.cost, s.mtbf)
	// One more round must leave time for a save, and as much again for its flush. That save is not
	// in the background, and may have to wait for one that is.
	return save, s.deadline-now <= s.round+2*max(s.cost, s.writing)+s.writing
}

// optimum is Daly's refinement of Young's interval, the square root of twice the
// cost times the mean time between failures.
func optimum(cost, mtbf time.Duration) time.Duration {
	x := float64(cost) / (2 * float64(mtbf))
	if x >= 1 {
		return mtbf
	}
	return time.Duration(math.Sqrt(2*float64(cost)*float64(mtbf))*(1+math.Sqrt(x)/3+x/9)) - cost
}

// Due is collective, and costs one small Allreduce. It gives every rank the same
// answers: whether to call Save now, and whether to call Stop. A save is due by
// [Config.Interval] or [Config.MTBF], or on SIGUSR1; under replay also when a log has
// grown, or a rank has been replaced. A stop is due before the deadline, on SIGTERM,
// or after `railyard ckpt halt`, and then save is true too.
//
// No other save is due while one is under way in the background. The first Due after that has
// ended returns its error, unless a stop is due.
//
// Under replay it may read what is protected, so other goroutines must leave that alone.
func (m *Manager) Due(ctx context.Context) (save, stop bool, err error) {
	site := m.callSite(callDue)
	err = m.call("Due", func() error {
		if pass, err := m.arrive(callDue, site); pass || err != nil {
			return err
		}
		s := &m.schedule
		if s.asked == 0 {
			m.warnIfNeverDue()
			m.prepare(ctx) // a program that starts afresh may have made its state only after Restore
		}
		s.asked++
		wantSave := s.saveWanted.Load() || m.replay.wantsSave()
		wantStop := s.stopWanted.Load()
		if m.root.Rank() == 0 {
			now := s.clock.Now()
			if now >= s.lookAt && !s.halted {
				s.halted = m.halt.Poll()
				s.lookAt = now + haltTick
			}
			timeToSave, timeToStop := s.due(now)
			wantSave = wantSave || timeToSave
			wantStop = wantStop || timeToStop || s.halted
		}
		mine := wish(wantSave, wishSave) | wish(wantStop, wishStop) | wish(m.background.running(), wishLater)
		all := [1]uint64{private.Choose(m.pace.Internal().P, mine)}
		if err := mpi.Allreduce(ctx, m.pace, all[:], all[:], mpi.BitOr); err != nil {
			return m.explainMismatch(err)
		}
		stopDue, saveDue := all[0]&wishStop != 0, all[0]&(wishSave|wishLater) == wishSave
		if err := m.endDue(saveDue || stopDue); err != nil {
			return err
		}
		if all[0]&(wishStop|wishLater) == 0 {
			if err := m.collectSave(context.WithoutCancel(ctx)); err != nil {
				return err
			}
		}
		save, stop = saveDue || stopDue, stopDue
		return nil
	})
	return save, stop, err
}

// warnIfNeverDue is for a program that asks when to save, in a job that counts on its saving.
func (m *Manager) warnIfNeverDue() {
	mode := mpi.Recovery(m.rt.Settings().Text(settings.Recover))
	if (mode == mpi.RecoverRestart || mode == mpi.RecoverReplay) && m.cfg.Interval == 0 && m.cfg.MTBF == 0 && !m.saved {
		m.warnOnce("nothing makes saves due at intervals, so a failure may lose all the work since the start: set "+
			settings.Variable(settings.CkptInterval)+" or "+settings.Variable(settings.CkptMTBF), "recover", mode)
	}
}

// What a rank may ask for in Due.
const (
	wishSave = 1 << iota
	wishStop
	wishLater // it is still writing the last save
)

func wish(wanted bool, what uint64) uint64 {
	if wanted {
		return what
	}
	return 0
}

// RequestSave makes a save due on every rank, as SIGUSR1 does under mpi.Main. Any
// goroutine of any one rank may call it, at any time.
func (m *Manager) RequestSave() {
	if m != nil {
		m.schedule.saveWanted.Store(true)
	}
}

// RequestStop is like RequestSave, but makes a stop due, as SIGTERM does.
func (m *Manager) RequestStop() {
	if m != nil {
		m.schedule.stopWanted.Store(true)
	}
}
