package contract

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

func closeCases() []Case {
	return []Case{
		{"close-unstarted", rule.Unstarted, 0, closesUnstarted},
		{"close-loans", rule.Close, frames, closeHandsBack},
		{"close-full", rule.CloseEnds, frames | peers, closesBesideStoppedPeer},
		{"close-silent", rule.Closed, frames | peers, closesSilently},
		{"close-goroutines", rule.Close, 0, releasesGoroutines},
		{"close-descriptors", rule.Close, 0, releasesDescriptors},
	}
}

func closesUnstarted(r *rig) {
	e, err := r.tryOpen(r.config(0))
	r.t.Must("Open", err)
	e.close()
}

// closeHandsBack has loans on a full path, held back, on a path that is opening,
// and waiting to be handed back by the next Poll.
func closeHandsBack(r *rig) {
	a, spokes := r.openStar()
	b := spokes[0]
	r.fill(a, b)
	if b != a {
		a.freeze()
		spokes[2].freeze()
		a.reset(spokes[2])
		r.try(r.frame(a, spokes[2], btl.MaxPayloadLimit))
		r.try(r.frame(a, spokes[1], btl.MaxPayloadLimit))
		r.linger()
		a.offer(withMore(r.frame(a, spokes[1], 5000))[0])
	}
	a.close()
	if read(r, &a.borrowed) == 0 {
		r.t.Skipf("the module copied every payload")
	}
	for _, e := range spokes {
		e.thaw()
	}
	r.linger() // for a late read or write
}

// closesBesideStoppedPeer closes with the path full both ways, and nothing polled.
func closesBesideStoppedPeer(r *rig) {
	a, b := r.openPair()
	r.fill(b, a)
	r.fill(a, b)
	r.closeBesideSilence(a)
}

// closesSilently closes a module that is armed, and then some whose goroutines are inside the sink.
func closesSilently(r *rig) {
	r.apart(func(job *rig) {
		a, b := job.openPair()
		if job.Info.Polled {
			job.sleep(a, b)
		}
		a.close()
		job.push(job.frame(b, a, 1))
		b.reset(a)
		job.push(job.frame(b, a, 1))
		job.linger()
	})
	withLoans := func(stop func(a, b *end)) func(job *rig, a, b *end) {
		return func(job *rig, a, b *end) {
			a.dawdle.Store(false)
			job.fill(a, b)
			a.dawdle.Store(true)
			stop(a, b)
		}
	}
	for _, provoke := range []func(job *rig, a, b *end){
		withLoans((*end).reset), withLoans((*end).remove), withLoans(func(_, b *end) { b.close() }),
		func(job *rig, a, b *end) {
			for _, f := range job.frames(b, a, len(mixed), mixed...) {
				job.try(f)
			}
		},
		func(_ *rig, a, b *end) { b.reset(a) },
		func(job *rig, a, b *end) { job.try(job.frame(a, b, btl.MaxPayloadLimit)) },
		func(job *rig, a, _ *end) {
			if s := job.openStranger(2, 0, a); s != nil {
				job.try(job.frame(s, a, 1))
			}
		},
	} {
		r.apart(func(job *rig) {
			a, b := job.openPair()
			if job.Info.Polled {
				job.sleep(a, b)
			}
			a.dawdle.Store(true)
			provoke(job, a, b)
			for start := time.Now(); a.dawdle.Load() && time.Since(start) < moment; {
				job.only(b).step()
				time.Sleep(100 * time.Microsecond)
			}
			a.close()
			job.pass(dawdling + moment)
		})
	}
}

// live takes a job through each state in which a module holds something.
func (r *rig) live() {
	_, _ = r.tryOpen(r.config(3)) // it is never started
	if r.Span == OwnRank || r.Info.MaxPayload == 0 {
		r.use(r.pair())
		return
	}
	b := r.join(1)
	a, doors := r.openWithDoors(0, b)
	r.use(a, b)
	a.reset(b)
	r.greet(a, b)
	b.reset(a)
	r.greet(a, b)
	if s := r.openStranger(b.rank, 0, a); s != nil {
		r.try(r.frame(s, a, 1))
	}
	removed := r.join(2, a)
	r.greet(a, removed)
	a.remove(removed)
	removed.reset(a)
	r.try(r.frame(removed, a, 1))
	if r.subject.Isolated && !r.subject.LibraryListens {
		r.callSilently(doors)
	}
	r.fill(a, b)
	// These two paths are left opening.
	r.introduce(b, removed)
	r.try(r.frame(removed, b, 1))
	b.reset(a)
	r.try(r.frame(b, a, btl.MaxPayloadLimit))
}

// warmUp allows for what a first job sets up for the whole process.
func (r *rig) warmUp() {
	r.warm.Do(func() {
		r.apart(func(job *rig) {
			a, b := job.pair()
			job.use(a, b)
			a.reset(b)
			job.linger()
		})
	})
}

// leavesNoGoroutine checks what is left of the jobs that f opens and closes.
func (r *rig) leavesNoGoroutine(f func()) {
	r.warmUp()
	family := check.NewFamily()
	family.Do(f)
	// A goroutine that Close has waited for may take a moment more to end.
	for start := time.Now(); family.Stacks() != ""; time.Sleep(moment) {
		if r.expired() {
			r.fatal(rule.Close, "goroutines are left after Close:\n%s", family.Stacks())
		}
		if time.Since(start) > 2*r.patience() {
			r.doubt(rule.Close, fmt.Sprintf("goroutines outlived Close by over %v", 2*r.patience()))
		}
	}
}

// leavesNoDescriptor runs f on a job of its own, and checks what is still open a grace after that has closed.
func (r *rig) leavesNoDescriptor(grace time.Duration, f func(job *rig)) {
	r.warmUp()
	// The collector would close what a module has merely dropped.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	before := r.descriptors()
	r.apart(f)
	for start := time.Now(); ; time.Sleep(moment) {
		late := time.Since(start) >= grace
		switch left := r.descriptors().Since(before); {
		case left == nil:
			return
		case late:
			r.fatal(rule.Close, "descriptors are left open: %v", left)
		}
	}
}

// releasesGoroutines looks while the case's silent callers are still connected.
func releasesGoroutines(r *rig) {
	r.leavesNoGoroutine(func() {
		r.live()
		r.close()
	})
}

func releasesDescriptors(r *rig) { r.leavesNoDescriptor(0, (*rig).live) }
