package contract

import (
	"errors"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

func failureCases() []Case {
	return []Case{
		{"reset-loans", rule.ResetLoans, frames | alsoAsleep, resetHandsBack},
		{"reset-silent", rule.ResetSilent, frames, resetsSilently},
		{"reset-reopens", rule.Reopens, frames | alsoAsleep, reopens},
		{"reset-releases", rule.ResetReleases, frames, resetReleases},
		{"reset-by-peer", rule.ScopePeer, frames | peers | alsoAsleep, survivesPeersReset},
		{"scope-path", rule.ScopePath, frames | peers, confinesFailure},
		{"fail-resets", rule.FailResets, frames | peers | alsoAsleep, resetsOnFailure},
		{"broken-path", rule.Fail, frames | alsoAsleep, survivesBreak},
	}
}

// resetHandsBack has loans in each place where they could be: held back, waiting
// for a path to open, and on a path that is full.
func resetHandsBack(r *rig) {
	a, b := r.pair()
	b.freeze()
	reset := func() {
		a.arm()
		a.reset(b)
		r.only(a).awaitLoans(rule.ResetLoans, a, "after Reset, while the peer was not reading")
	}
	r.try(r.frame(a, b, btl.MaxPayloadLimit))
	reset()
	b.thaw()
	r.greet(a, b)
	for _, size := range []int{1000, 5000, 20000, 70000} {
		b.freeze()
		a.offer(withMore(r.frame(a, b, size))[0])
		reset()
		b.thaw()
		r.greet(a, b)
	}
	r.fill(a, b)
	reset()
	if read(r, &a.borrowed) == 0 {
		r.t.Skipf("the module copied every payload")
	}
	b.thaw()
	r.linger() // for a frame made of what was handed back
}

// resetsSilently resets a path that is idle, full, holding a frame back, opening and unused.
func resetsSilently(r *rig) {
	for _, prepare := range []func(job *rig, a, b *end){
		func(job *rig, a, b *end) { job.greet(a, b) },
		func(job *rig, a, b *end) {
			job.greet(a, b)
			job.fill(a, b)
		},
		func(job *rig, a, b *end) {
			job.greet(a, b)
			job.send(withMore(job.frame(a, b, 1))...)
		},
		func(job *rig, a, b *end) { job.try(job.frame(a, b, 1)) },
		func(*rig, *end, *end) {},
	} {
		r.apart(func(job *rig) {
			a, b := job.pair()
			other := a
			if b != a {
				other = job.join(2, a)
				job.greet(a, other)
			}
			prepare(job, a, b)
			b.freeze()
			a.reset(b)
			a.flush()
			job.linger()
			if b != a {
				job.greet(a, other)
			}
			if read(job, &a.to(b).failed) > 0 {
				job.fatal(rule.ResetSilent, "Reset led to Sink.Fail: %s", read(job, &a.to(b).trouble))
			}
		})
	}
}

func reopens(r *rig) {
	a, spokes := r.openStar()
	b := spokes[0]
	a.reset(b)
	a.reset(b) // closed
	r.try(r.frame(a, b, 1))
	a.reset(b) // perhaps still opening
	r.greet(a, b)
	a.reset(b) // idle
	r.greet(b, a)
	// Whatever a full path had used up is there again each time.
	for range 3 {
		r.fill(a, b)
		a.reset(b) // in the middle of a frame
		b.thaw()
		r.deliver(r.frames(a, b, 3, btl.MaxPayloadLimit)...)
	}
	r.fill(b, a)
	a.poll(idlePolls)
	a.reset(b) // in the middle of a frame from the peer
	a.thaw()
	r.greet(b, a)
	a.reset(b)
	b.reset(a) // at both ends
	r.deliverAtOnce([]*frame{r.frame(a, b, 1), r.frame(b, a, 1)})
	for _, other := range spokes {
		r.greet(a, other)
	}
}

// resetReleases counts what many resets leave, against a few.
func resetReleases(r *rig) {
	const cycles, slack = 24, 8
	family := check.NewFamily()
	family.Do(func() {
		a, b := r.openPair()
		cycle := func(n int) {
			for i := range n {
				a.reset(b)
				if i%2 == 0 {
					r.greet(a, b)
				} else {
					r.greet(b, a)
				}
			}
			r.linger()
		}
		cycle(2)
		goroutines, descriptors := family.Count(), len(r.descriptors())
		cycle(cycles)
		for i := 0; i < cycles/2 && b != a; i++ {
			a.remove(b)
			b.close()
			b = r.successor(b)
			r.introduce(a, b)
			r.greet(a, b)
		}
		for {
			moreGoroutines, moreDescriptors := family.Count()-goroutines, len(r.descriptors())-descriptors
			if max(moreGoroutines, moreDescriptors) <= slack {
				return
			}
			if r.expired() {
				r.t.Fatalf("%d resets of one path, and half as many replacements of its peer, left %d goroutines and %d descriptors", cycles, moreGoroutines, moreDescriptors)
			}
			r.pass(4 * moment)
		}
	})
}

// survivesPeersReset relies on await: a sound rail may lose what is sent into a
// path that the peer has abandoned only if it says so.
func survivesPeersReset(r *rig) {
	a, b := r.openPair()
	for i := range 4 {
		b.reset(a)
		if i%2 == 1 {
			r.linger()
		}
		r.greet(a, b)
	}
	// Send finds the path broken before any Poll has, with each kind of frame.
	for _, size := range mixedAndLongest {
		b.reset(a)
		var accepted []*frame
		for _, f := range r.frames(a, b, 3, size) {
			time.Sleep(200 * time.Microsecond) // for the kernel's answer to the last
			if r.try(f) {
				accepted = append(accepted, f)
			}
		}
		r.awaitAnswer(a, b, "after the peer had reset the path")
		r.await(accepted...)
		r.settleLoans(a)
		r.greet(a, b)
	}
	b.reset(a)
	toB := r.frame(a, b, 1)
	r.send(toB)
	r.deliver(r.frame(b, a, 1))
	r.await(toB)

	// The peer opens the path anew while frames wait on the old one, and before
	// this end has noticed anything.
	r.greet(a, b)
	a.freeze()
	b.reset(a)
	r.push(r.frame(b, a, 1))
	r.linger()
	waiting := r.frames(a, b, len(mixed), mixed...)
	for i, f := range waiting {
		if !r.try(f) {
			waiting = waiting[:i]
			break
		}
	}
	a.thaw()
	r.awaitAnswer(a, b, "after the peer had opened the path anew")
	r.await(waiting...)
	r.settleLoans(a)
}

// confinesFailure relies on the model, which lets only the path to the closed rank fail.
func confinesFailure(r *rig) {
	a, spokes := r.openStar()
	b, c := spokes[1], spokes[2]
	accepted, _ := r.fill(a, c)
	b.close()
	// The first of these find the path broken inside Send, before any Poll has.
	for _, f := range r.frames(a, b, 4, 5000, btl.MaxPayloadLimit, 1) {
		r.try(f)
	}
	r.push(r.frame(a, b, 1))
	r.linger()
	a.reset(b)
	r.drain(a, c, accepted)
	r.greet(a, c)
	r.greet(a, spokes[0])
}

// resetsOnFailure has the peer of a full path reset it, or close. The case makes
// no call of Reset, as the stack makes none after Sink.Fail.
func resetsOnFailure(r *rig) {
	for _, closes := range []bool{false, true} {
		r.apart(func(job *rig) {
			a := job.join(0)
			b, doors := job.openWithDoors(1, a)
			job.greet(a, b)
			accepted, _ := job.fill(a, b)
			a.arm()
			p := a.to(b)
			if !closes {
				b.reset(a)
				job.drain(a, b, accepted)
				job.settleLoans(a)
				job.greet(a, b)
			} else {
				b.close()
				if job.learnsOfClosing(doors) {
					job.awaitAnswer(a, b, "after the peer of a full path had closed")
				}
				if job.within(4*moment, func() bool { return p.failed > 0 }) {
					job.awaitLoans(rule.FailResets, a, "after Sink.Fail")
				}
			}
			for failed := -1; failed != read(job, &p.failed); job.linger() {
				if job.expired() {
					job.giveUp(rule.FailResets, fmt.Sprintf("the end of the calls of Sink.Fail, after %d for one failure", failed))
				}
				failed = read(job, &p.failed)
			}
		})
	}
}

// tryBreak breaks an open path, or returns why the harness cannot.
func (r *rig) tryBreak(a, b *end) (unable error) {
	if r.subject.Break == nil {
		return errors.New("the harness has no Break")
	}
	r.harmAll() // it may know no finer way
	err := r.subject.Break(a.m, b.rank)
	if errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("the harness cannot break a path: %w", err)
	}
	r.t.Must("the harness's Break", err)
	return nil
}

func survivesBreak(r *rig) {
	a, b := r.openPair()
	breakPath := func() {
		if unable := r.tryBreak(a, b); unable != nil {
			r.t.Skipf("%v", unable)
		}
	}
	breakPath()
	r.greet(a, b)

	held := withMore(r.frames(a, b, 3, 100)...)
	r.send(held...)
	breakPath()
	a.flush()
	r.await(held...)
	r.greet(a, b)

	accepted, _ := r.fill(a, b)
	a.arm()
	breakPath()
	b.thaw()
	r.awaitAnswer(a, b, "after a full path had broken")
	r.awaitLoans(rule.Loans, a, "after their path had broken")
	r.awaitAll(accepted)
	r.greet(b, a)
}
