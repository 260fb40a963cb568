package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	contract "github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
)

// A position is how far the job has come.
type position struct {
	epoch  uint32
	resume uint32 // the epoch after Restoring, or 0
	base   uint32 // the epoch after the latest Restoring or Saving
	note   uint64 // what that step left
}

// follows reports whether an epoch comes after Restoring.
func (p position) follows(epoch uint32) bool { return p.resume != 0 && epoch >= p.resume }

type steps struct {
	epoch uint32 // this rank's
	job   position

	entering, inside bool
	past             bool // the job did this step before this rank was replaced
	kind             contract.StepKind

	logged int    // bytes since the latest Restoring or Saving
	lanes  int    // the most to one peer, when one was last added since then
	sends  uint64 // ever logged

	// A replacement runs again what came before Restoring, which took prologue, and what has come
	// since the time based.
	prologue, based time.Duration
}

// span returns the longest that any rank can have computed at a stretch, in the part of the run
// that a replacement repeats.
func (s *steps) span(now time.Duration) time.Duration { return max(s.prologue, now-s.based) }

// Deaths counts the ranks that this one knows to have died, whether or not they have been replaced yet.
func (r *Replayer) Deaths() uint64 {
	n := uint64(r.rejoin.down)
	for rank := range r.cfg.Size {
		n += uint64(r.host.Peer(rank).Incarnation)
	}
	return n
}

// AwaitReplacements waits for any replacement that is on its way, and returns Deaths. That is an
// outcome on c: a replacement gets what its first incarnation did, or else has caught up.
func (r *Replayer) AwaitReplacements(c Comm) (deaths uint64, err error) {
	k := r.name(streamChoice, c, 0, 0)
	if deaths, known := r.recall(k); known {
		r.review()
		return deaths, nil
	}
	r.finishEpoch()
	r.review()
	if r.rejoin.catchingUp {
		r.diverge("it calls its checkpoint manager where its first incarnation did not")
	}
	if err := r.awaitWelcomes(); err != nil {
		return 0, err
	}
	deaths = r.Deaths()
	r.record(k, deaths)
	return deaths, nil
}

func (r *Replayer) awaitWelcomes() error {
	return r.await(context.Background(), func() bool { return r.rejoin.awaited == 0 })
}

// Enter begins a step. After an error none has begun.
func (r *Replayer) Enter(kind contract.StepKind) (contract.Step, error) {
	s := &r.steps
	if s.inside || s.entering || kind > contract.Leaving {
		return contract.Step{}, errs.Invalid("a step has begun already, or its kind is unknown")
	}
	s.entering = true
	s.past = s.epoch < s.job.epoch
	s.kind = kind
	err := r.enter()
	s.entering = false
	s.inside = err == nil
	if err != nil {
		return contract.Step{}, err
	}
	return contract.Step{Past: s.past, Note: s.job.note, Deaths: r.Deaths()}, nil
}

func (r *Replayer) enter() error {
	r.finishEpoch()
	switch s := &r.steps; {
	case r.failure != nil:
		return r.failure
	case s.past:
		return r.enterPast()
	case s.kind.Fragile():
		return r.enterFragile()
	}
	return nil
}

// enterFragile waits until every log has been carried.
func (r *Replayer) enterFragile() error {
	r.review()
	if err := r.awaitWelcomes(); err != nil {
		return err
	}
	// From here no carrier is held back, and a death ends the job.
	r.steps.inside = true
	r.scheduleLogs()
	behind := func(p *peer) bool { return !p.log.Exhausted() && r.host.Reachable(p.rank) }
	return r.await(context.Background(), func() bool { return !slices.ContainsFunc(r.inUse, behind) })
}

// enterPast skips to the epoch in which the job went on after the same step.
func (r *Replayer) enterPast() error {
	s := &r.steps
	restoring := s.kind == contract.Restoring
	if s.kind.Fragile() || restoring != (s.epoch+1 == s.job.resume) {
		r.diverge(fmt.Sprintf("it is %v where its first incarnation was not", s.kind))
		return r.failure
	}
	s.epoch++
	if restoring {
		s.epoch = s.job.base
	}
	s.inside = true
	clear(r.outcomes.streams)
	if restoring && s.job.base > s.job.resume {
		r.renameAll()
	}
	return nil
}

// finishEpoch makes sure that a replacement owes nothing more of this epoch.
func (r *Replayer) finishEpoch() {
	if !r.rejoin.catchingUp {
		return
	}
	epoch := r.steps.epoch
	maps.DeleteFunc(r.outcomes.past, func(_ key, o outcome) bool { return o.epoch <= epoch })
	for _, to := range r.inUse {
		for _, k := range slices.SortedFunc(maps.Keys(to.sent), laneKey.compare) {
			if l := to.sent[k]; len(l.owed) > 0 && k.epoch <= epoch {
				r.diverge(fmt.Sprintf("it has sent rank %d only %d of the %d messages that its first incarnation did on one communicator",
					to.rank, l.count, l.owed[len(l.owed)-1].count))
			}
		}
	}
}

// Leave ends the step, and returns the number of the epoch that follows.
func (r *Replayer) Leave(note uint64, failure error) (epoch uint32) {
	s := &r.steps
	switch {
	case !s.inside:
	case failure != nil:
		r.Forbid(fmt.Errorf("%v failed: %w", s.kind, failure), false)
	default:
		s.inside = false
		if !s.past {
			r.advance(note)
		}
		if s.kind == contract.Restoring {
			r.records.pinned = r.countPinned()
			r.announceReady()
		}
		r.review()
	}
	s.inside = false
	return s.epoch
}

// advance begins an epoch that is new to the whole job.
func (r *Replayer) advance(note uint64) {
	s := &r.steps
	s.epoch++
	s.job.epoch = s.epoch
	clear(r.outcomes.streams)
	switch now := r.host.Now(); {
	case s.kind == contract.Restoring && s.job.resume == 0:
		s.job.resume = s.epoch
		s.prologue = s.span(now)
		s.rebase(note, now)
	case s.kind == contract.Restoring:
		r.Forbid(errors.New("the program has restored twice"), true)
	case s.kind == contract.Saving:
		if s.job.resume == 0 {
			r.Forbid(errors.New("the program saves without having called Restore"), true)
		}
		s.rebase(note, now)
		r.dropSaved()
		r.renameAll()
	}
}

// rebase makes this epoch the one from which a replacement goes on after Restoring.
func (s *steps) rebase(note uint64, now time.Duration) {
	s.job.base, s.job.note = s.epoch, note
	s.logged, s.lanes = 0, 0
	s.based = now
}

func (r *Replayer) countPinned() (n int) {
	for _, o := range r.records.own {
		if !r.steps.job.follows(o.epoch) {
			n++
		}
	}
	return n
}

// dropSaved forgets what a checkpoint has made needless.
func (r *Replayer) dropSaved() {
	job := r.steps.job
	needless := func(epoch uint32) bool { return epoch >= job.resume && epoch < job.base }
	stale := func(o outcome) bool { return needless(o.epoch) }
	for _, p := range r.inUse {
		p.finishAll(nil) // the cut has taken their messages
		p.log.Trim(job.resume, job.base)
		p.asked = 0
		maps.DeleteFunc(p.sent, func(k laneKey, _ *sentLane) bool { return needless(k.epoch) })
		maps.DeleteFunc(p.heard, func(k laneKey, _ *heardLane) bool { return needless(k.epoch) })
		p.holding.outcomes = slices.DeleteFunc(p.holding.outcomes, stale)
	}
	r.records.own = slices.DeleteFunc(r.records.own, stale)
	if r.forbidden != nil && !r.forGood {
		r.forbidden = nil
		r.tellWholeness()
	}
}
