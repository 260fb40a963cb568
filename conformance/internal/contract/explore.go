package contract

import (
	"context"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

func exploringCases() []Case {
	return []Case{
		{"explore", rule.Unharmed, lengthy, func(r *rig) { r.explore(false, r.subject.Timeout/12) }},
		{"explore-faults", rule.Loans, lengthy, func(r *rig) { r.explore(true, r.subject.Timeout/5) }},
	}
}

// An outcome is what came of playing a script.
type outcome struct {
	check.Outcome
	broken  string // the rule, if the failure has one
	reached int    // the index of the last step that was begun
}

// attempt plays a script as a case of its own, so that its failure is not yet this
// one's. Each step gets the same time. A script that the deadline cuts off is skipped.
func (r *rig) attempt(s script, patience time.Duration, deadline time.Time) outcome {
	bounded, cancel := context.WithDeadline(r.t.Context(), deadline)
	defer cancel()
	ctx, expire := context.WithCancel(bounded)
	defer expire()
	timer := time.AfterFunc(patience, expire)
	defer timer.Stop()

	var (
		played  atomic.Pointer[rig]
		reached atomic.Int64
	)
	o := outcome{Outcome: check.RunUntil(ctx, patience/2, func(t *check.T) {
		job := r.newRig(t)
		played.Store(job)
		job.play(s, func(step int) {
			reached.Store(int64(step))
			timer.Reset(patience)
		})
	})}
	if job := played.Load(); job != nil {
		o.broken, o.reached = job.broken.Load(), int(reached.Load())
	}
	if bounded.Err() != nil {
		o.Status = check.Skip
	}
	return o
}

// explore plays the scripts of one seed after another, for a share of the case's time.
// The rest is for a step that waits in vain, and for shrinking its script.
func (r *rig) explore(faults bool, share time.Duration) {
	const leastScripts, short = 4, 15
	start, timeout := time.Now(), r.subject.Timeout
	deadline := start.Add(timeout * 85 / 100)
	passed := 0
	for seed := r.subject.Seed; time.Since(start) < share || passed < leastScripts && time.Since(start) < timeout/3; seed++ {
		s := newScript(seed, r.Rail, faults, r.subject.Break != nil)
		switch o := r.attempt(s, timeout/4, deadline); o.Status {
		case check.Pass:
			passed++
		case check.Fail:
			s, o = r.shrink(s, o, deadline)
			shrunk := "Shrunk, it is this"
			if len(s.steps) > short {
				shrunk = "It fails only now and then, or needs a longer timeout to shrink further than this"
			}
			r.t.Fatalf("%.3000s\nthe script of seed %d fails (--seed %[2]d or TEST_SEED=%[2]d plays it first). %s, %s", o.Detail, seed, shrunk, s.text(r.Info))
		}
	}
	if passed == 0 {
		r.t.Skipf("no script was played to its end in the time")
	}
}

// shrink returns as short a script as it finds, by the deadline, that breaks the same rule.
func (r *rig) shrink(s script, failure outcome, deadline time.Time) (script, outcome) {
	s.steps = s.steps[:min(len(s.steps), failure.reached+1)]
	fails := func(s script, patience time.Duration) (outcome, bool) {
		o := r.attempt(s, patience, deadline)
		return o, o.Status == check.Fail && o.broken == failure.broken
	}
	// A wait in vain is cut so short that a slow machine could fake it. So the result
	// must fail again with more time, or the search is made afresh with that.
	for brief := r.patience(); time.Until(deadline) > 10*brief; brief *= 4 {
		short := s.shrunk(func(s script) bool {
			if time.Until(deadline) < 10*brief {
				return false
			}
			_, failed := fails(s, brief)
			return failed
		})
		if again, failed := fails(short, 4*brief); failed {
			return short, again
		}
	}
	return s, failure
}
