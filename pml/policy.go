package pml

import (
	"context"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// A policy has a second in which to answer. That is counted in steps, so that a pause of the
// whole process uses up only one.
const (
	policyStep  = 100 * time.Millisecond
	policySteps = 10
)

// A boundedPolicy keeps a program's rail policy from holding up the engine. The rail manager asks
// it with the engine locked, so one that calls the engine would otherwise wait for ever.
type boundedPolicy struct {
	e       *Engine
	policy  bml.Policy
	dropped bool // it has once been late, and is not asked again
}

// boundPolicy returns the policy to give to the rail manager.
func (e *Engine) boundPolicy(policy bml.Policy) bml.Policy {
	// In the simulator nothing may wait with the engine locked.
	if policy == nil || !e.sched.Spins() {
		return policy
	}
	return (&boundedPolicy{e: e, policy: policy}).ask
}

func (b *boundedPolicy) ask(pair bml.Pair, rails []bml.RailState) []int {
	if b.dropped {
		return nil
	}
	var (
		priorities []int
		panicked   any
	)
	answered := b.e.sched.NewBell()
	b.e.sched.Go(func() {
		defer answered.Ring()
		defer func() { panicked = recover() }()
		priorities = b.policy(pair, rails)
	})
	if !waitForPolicy(answered) {
		b.dropped = true
		b.e.cfg.Rails.Logger.Error("the rail policy did not return within a second, and is not asked again: it must not block, or call the engine", "peer", pair.Peer)
		return nil
	}
	if panicked != nil {
		panic(panicked) // the rail manager recovers it, and logs it
	}
	return priorities
}

func waitForPolicy(answered sched.Bell) bool {
	for range policySteps {
		if answered.Wait(context.Background(), policyStep) {
			return true
		}
	}
	return false
}
