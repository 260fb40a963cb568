package contract

import (
	"fmt"
	"runtime"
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
		{"close-goroutines", rule.Close, 0, leavesNoGoroutine},
		{"close-descriptors", rule.Close, 0, leavesNoDescriptor},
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

// closesSilently closes while a goroutine of the module is inside the sink.
func closesSilently(r *rig) {
	a, b := r.openPair()
	if r.Info.Polled {
		r.sleep(a, b)
	}
	a.dawdle.Store(true)
	for _, f := range r.frames(b, a, len(mixed), mixed...) {
		r.try(f)
	}
	for start := time.Now(); a.dawdle.Load() && time.Since(start) < moment; {
		b.poll(1)
		time.Sleep(100 * time.Microsecond)
	}
	a.close()
	r.push(r.frame(b, a, 1))
	r.pass(dawdling + moment)
}

// lifetime takes a job of its own from Open to Close, through each state that holds
// something. Once the job has closed it calls inspect, while the case's silent
// sockets are still open and no finalizer can have hidden a leak.
func (r *rig) lifetime(inspect func(job *rig)) {
	r.apart(func(job *rig) {
		job.live()
		job.close()
		inspect(job)
		runtime.KeepAlive(job)
	})
}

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
	r.greet(removed, a)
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

// Both leak cases allow what a first job sets up for the whole process.
func (r *rig) warmUp() {
	r.apart(func(job *rig) {
		a, b := job.pair()
		job.use(a, b)
		a.reset(b)
		job.linger()
	})
}

func leavesNoGoroutine(r *rig) {
	r.warmUp()
	family := check.NewFamily()
	family.Do(func() {
		r.lifetime(func(job *rig) {
			// A goroutine that Close has waited for may take a moment more to end.
			for start := time.Now(); family.Stacks() != ""; time.Sleep(moment) {
				if job.expired() {
					job.fatal(rule.Close, "goroutines are left after Close:\n%s", family.Stacks())
				}
				if time.Since(start) > 2*r.patience() {
					r.doubt(rule.Close, fmt.Sprintf("goroutines outlived Close by over %v", 2*r.patience()))
				}
			}
		})
	})
}

func leavesNoDescriptor(r *rig) {
	r.warmUp()
	before := r.descriptors()
	r.lifetime(func(job *rig) {
		job.hangUp()
		check.Equal(r.t, "descriptors left open after Close", nil, r.descriptors().Since(before))
	})
}
