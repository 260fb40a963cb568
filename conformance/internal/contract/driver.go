package contract

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// A driver makes the calls that keep some ends going while a case waits. The
// rig's own drives them all.
type driver struct {
	t    *check.T
	r    *rig
	solo *end // if not nil, the only end that it drives

	// sleepy polls a module only when it has said that there is work.
	sleepy bool
	// fullFor, if not zero, takes the place of a moment as the time for which fill wants a path to stay full.
	fullFor time.Duration
}

// only returns a driver for one end, so that each can have its own goroutine.
func (r *rig) only(e *end) *driver { return &driver{t: r.t, r: r, solo: e, sleepy: r.sleepy} }

// driven returns the ends that the driver polls.
func (d *driver) driven() []*end {
	d.r.mu.Lock()
	defer d.r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.r.ends), func(e *end) bool {
		return e.closed || d.solo != e && (d.solo != nil || e.gate != nil) || len(e.polled) == 0
	})
}

func (d *driver) step() (worked bool) {
	for _, e := range d.driven() {
		if d.sleepy {
			worked = e.doze() || worked
		} else {
			worked = e.poll(idlePolls) || worked
		}
	}
	return worked
}

func (d *driver) expired() bool { return d.t.Context().Err() != nil }

// drive steps until cond, which it calls under r.mu, or the case's end.
func (d *driver) drive(cond func() bool) bool {
	const eagerSteps, nap = 8, 500 * time.Microsecond
	for steps, idle := 1, 0; ; steps++ {
		d.r.mu.Lock()
		met := cond()
		d.r.mu.Unlock()
		switch {
		case met:
			return true
		case d.expired():
			return false
		case steps%1024 == 0: // a module that is always busy must not starve the rest
			time.Sleep(nap)
		case d.step():
			idle = 0
		case idle < eagerSteps:
			idle++
			runtime.Gosched()
		default:
			select {
			case <-d.r.news:
			case <-time.After(nap):
			}
		}
	}
}

// until is drive, and fails the case if what the rule promises never happens.
func (d *driver) until(rule, what string, cond func() bool) {
	if !d.drive(cond) {
		d.giveUp(rule, what)
	}
}

func (d *driver) giveUp(broken, what string) {
	if d.sleepy && !d.t.Failed() {
		what += ", polling only after Sink.Wake or a busy Arm"
		for _, e := range d.driven() {
			if e.asleep && !e.woken.Load() && e.poll(idlePolls) {
				what += fmt.Sprintf("; rank %d had work for Poll, and had not said so", e.rank)
				broken = rule.Wake
				break
			}
		}
	}
	d.r.fatal(broken, "gave up waiting for %s", what)
}

// moment is long enough to give what must not happen its chance. On a slow
// machine that can miss a fault, but never invents one.
const moment = 15 * time.Millisecond

// linger drives for a moment.
func (d *driver) linger() { d.pass(moment) }

// pass drives for a time.
func (d *driver) pass(span time.Duration) { d.within(span, func() bool { return false }) }

// within drives until cond, for at most span.
func (d *driver) within(span time.Duration, cond func() bool) (met bool) {
	deadline := time.Now().Add(span)
	d.step()
	d.drive(func() bool {
		met = cond()
		return met || time.Now().After(deadline)
	})
	return met
}
