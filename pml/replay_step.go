package pml

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/internal/replay"
)

// A position is how far the job has come.
type position struct {
	epoch  uint32
	resume uint32 // the epoch after replay.Restoring, or 0
	base   uint32 // the epoch after the latest replay.Restoring or replay.Saving
	note   uint64
}

// follows reports whether an epoch comes after Restoring.
func (p position) follows(epoch uint32) bool { return p.resume != 0 && epoch >= p.resume }

type steps struct {
	epoch uint32 // this rank's
	job   position

	entering, inside, past bool
	kind                   replay.StepKind

	logged int    // bytes since the latest replay.Restoring or replay.Saving
	lanes  int    // the most to one peer, when one was last added since then
	sends  uint64 // ever logged

	// A replacement runs again what came before Restoring, which took prologue, and
	// what has come since the time based.
	prologue, based time.Duration
}

// span returns the longest that any rank can have computed at a stretch, in the part of
// the run that a replacement repeats.
func (s *steps) span(now time.Duration) time.Duration { return max(s.prologue, now-s.based) }

func (r *replayer) Deaths() uint64 {
	r.e.lock()
	defer r.e.unlock()
	return r.deaths()
}

func (r *replayer) deaths() uint64 {
	n := uint64(r.rejoin.down)
	for _, known := range r.e.peers.known {
		n += uint64(known.incarnation)
	}
	return n
}

func (r *replayer) Muster(c *Comm) (uint64, error) {
	r.e.enter()
	deaths, err := r.muster(r.name(streamChoice, c, 0, 0))
	r.e.unlock()
	if err != nil {
		return 0, r.e.errorOf("begin a step", err)
	}
	return deaths, nil
}

func (r *replayer) muster(key CommID) (deaths uint64, err error) {
	if deaths, known := r.recall(key); known {
		r.review()
		return deaths, nil
	}
	r.finishEpoch()
	r.review()
	if r.rejoin.catchingUp {
		r.diverge("it calls its checkpoint manager where its first life did not")
	}
	if err := r.awaitReplacements(); err != nil {
		return 0, err
	}
	deaths = r.deaths()
	r.record(key, deaths)
	return deaths, nil
}

func (r *replayer) awaitReplacements() error {
	return r.await(context.Background(), func() bool { return r.rejoin.awaited == 0 })
}

func (r *replayer) Enter(kind replay.StepKind) (replay.Step, error) {
	e, s := r.e, &r.steps
	e.enter()
	var err error
	if s.inside || s.entering || kind > replay.Leaving {
		err = invalid("a step has begun already, or its kind is unknown")
	} else {
		s.entering = true
		s.past = s.epoch < s.job.epoch
		s.kind = kind
		err = r.enter()
		s.entering = false
		s.inside = err == nil
	}
	step := replay.Step{Past: s.past, Note: s.job.note, Deaths: r.deaths()}
	e.sendDue()
	e.unlock()
	if err != nil {
		return replay.Step{}, e.errorOf("enter a step", err)
	}
	return step, nil
}

func (r *replayer) enter() error {
	s := &r.steps
	r.finishEpoch()
	switch {
	case r.failure != nil:
		return r.failure
	case !s.past && !s.kind.Fragile():
		return nil
	case !s.past:
		r.review()
		if err := r.awaitReplacements(); err != nil {
			return err
		}
		// From here no carrier is held back, and a death ends the job.
		s.inside = true
		r.secured(0)
		return r.await(context.Background(), func() bool {
			return !slices.ContainsFunc(r.inUse, func(to *correspondent) bool { return !to.log.Exhausted() && r.e.peer(to.rank).gone == nil })
		})
	case s.kind.Fragile() || (s.kind == replay.Restoring) != (s.epoch+1 == s.job.resume):
		r.diverge(fmt.Sprintf("it is %v where its first life was not", s.kind))
		return r.failure
	case s.kind == replay.Restoring:
		s.epoch = s.job.base
	default:
		s.epoch++
	}
	s.inside = true
	clear(r.outcomes.streams)
	if s.kind == replay.Restoring && s.job.base > s.job.resume {
		r.renameAll()
	}
	return nil
}

// finishEpoch makes sure that a replacement owes nothing more of this epoch.
func (r *replayer) finishEpoch() {
	if !r.rejoin.catchingUp {
		return
	}
	epoch := r.steps.epoch
	maps.DeleteFunc(r.outcomes.past, func(_ CommID, o outcome) bool { return o.epoch <= epoch })
	for _, to := range r.inUse {
		for _, key := range slices.SortedFunc(maps.Keys(to.sent), laneKey.compare) {
			if l := to.sent[key]; len(l.owed) > 0 && key.epoch <= epoch {
				r.diverge(fmt.Sprintf("it has sent rank %d only %d of the %d messages that its first life did on one communicator",
					to.rank, l.count, l.owed[len(l.owed)-1].count))
			}
		}
	}
}

func (r *replayer) Leave(note uint64, failure error) (epoch uint32) {
	e, s := r.e, &r.steps
	e.enter()
	defer e.unlock()
	switch {
	case !s.inside:
	case failure != nil:
		r.forbid(fmt.Errorf("%v failed: %w", s.kind, failure), false)
	default:
		s.inside = false
		if !s.past {
			r.advance(note)
		}
		if s.kind == replay.Restoring {
			r.records.pinned = r.countPinned()
			r.announceReady()
		}
		r.review()
	}
	s.inside = false
	e.sendDue()
	return s.epoch
}

func (r *replayer) advance(note uint64) {
	s := &r.steps
	s.epoch++
	s.job.epoch = s.epoch
	clear(r.outcomes.streams)
	switch now := r.e.sched.Now(); {
	case s.kind == replay.Restoring && s.job.resume == 0:
		s.job.resume = s.epoch
		s.job.base = s.epoch
		s.job.note = note
		s.logged = 0
		s.prologue = s.span(now)
		s.based = now
		s.lanes = 0
	case s.kind == replay.Restoring:
		r.forbid(errors.New("the program has restored twice"), true)
	case s.kind == replay.Saving:
		if s.job.resume == 0 {
			r.forbid(errors.New("the program saves without having called Restore"), true)
		}
		s.job.base = s.epoch
		s.job.note = note
		s.logged = 0
		s.based, s.lanes = now, 0
		r.trim()
		r.renameAll()
	}
}

func (r *replayer) countPinned() (n int) {
	for _, o := range r.records.own {
		n += int(bit(!r.steps.job.follows(o.epoch)))
	}
	return n
}

// trim forgets what a checkpoint has made needless.
func (r *replayer) trim() {
	job := r.steps.job
	needless := func(epoch uint32) bool { return epoch >= job.resume && epoch < job.base }
	stale := func(o outcome) bool { return needless(o.epoch) }
	for _, to := range r.inUse {
		to.finishAll(r.e, nil) // the cut has taken their messages
		to.log.Trim(job.resume, job.base)
		to.asked = 0
		maps.DeleteFunc(to.sent, func(key laneKey, _ *sentLane) bool { return needless(key.epoch) })
		maps.DeleteFunc(to.heard, func(key laneKey, _ *heardLane) bool { return needless(key.epoch) })
		to.ward.outcomes = slices.DeleteFunc(to.ward.outcomes, stale)
	}
	r.records.own = slices.DeleteFunc(r.records.own, stale)
	if r.forbidden != nil && !r.forGood {
		r.forbidden = nil
		r.entrust()
	}
}

func (r *replayer) Activity() uint64 {
	r.e.lock()
	defer r.e.unlock()
	n := r.steps.sends + r.outcomes.named + r.outcomes.news
	for _, o := range r.e.ops.all {
		if o.note != nil && o.note.order != 0 {
			n--
		}
	}
	return n
}

func (r *replayer) Receiving() (memory [][]byte) {
	r.e.lock()
	defer r.e.unlock()
	for _, o := range r.e.ops.all {
		if o.note != nil && o.kind == opRecv {
			memory = append(memory, o.buf, o.note.scattered)
		}
	}
	return slices.DeleteFunc(memory, func(m []byte) bool { return len(m) == 0 })
}
