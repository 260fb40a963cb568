package contract

import (
	"runtime"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/descriptor"
)

func closeCases() []Case {
	const releases = "Close hands back every lent buffer, and releases every goroutine and descriptor, before it returns."
	return []Case{
		{"close-unstarted", "Start comes before any other call but Close.", 0, closesUnstarted},
		{"close-loans", releases, frames, closeHandsBack},
		{"close-silent", "The sink is not called afterwards.", frames | peers, closesSilently},
		{"close-goroutines", releases, 0, leavesNoGoroutine},
		{"close-descriptors", releases, 0, leavesNoDescriptor},
	}
}

func closesUnstarted(r *rig) {
	e, err := r.tryOpen(r.config(0))
	r.t.Must("Open", err)
	e.close()
}

func closeHandsBack(r *rig) {
	a, b := r.openPair()
	r.fill(a, b)
	a.close()
	if read(r, &a.borrowed) == 0 {
		r.t.Skipf("the module copied every payload")
	}
	b.thaw()
	r.linger() // for a late read or write
}

func closesSilently(r *rig) {
	a, b := r.openPair()
	r.send(r.frames(b, a, len(mixed), mixed...)...)
	if r.Info.Polled {
		a.arm()
	}
	a.close()
	r.push(r.frame(b, a, 1))
	r.linger()
}

// lifetime takes a job of its own from Open to Close, leaving one path busy and
// one half open. It returns the rig, so that no finalizer hides a leak.
func (r *rig) lifetime() *rig {
	var job *rig
	r.t.Scope(func() {
		job = newRig(r.t, r.subject, r.rail, r.Rail)
		a, b := job.pair()
		job.use(a, b)
		if r.Info.MaxPayload == 0 {
			return
		}
		a.reset(b)
		job.greet(a, b)
		job.try(job.frame(a, b, 1<<20))
		if r.Span != OwnRank {
			c := job.open(job.config(2))
			c.mustAdd(a)
			a.mustAdd(c)
			job.try(job.frame(c, a, 1))
		}
	})
	return job
}

// Both leak cases allow what a first job sets up for the whole process.

func leavesNoGoroutine(r *rig) {
	r.lifetime()
	family := check.NewFamily()
	family.Do(func() { r.lifetime() })
	// A goroutine that Close has waited for may take a moment more to end.
	if !r.drive(func() bool { return family.Stacks() == "" }) {
		r.t.Fatalf("goroutines are left after Close:\n%s", family.Stacks())
	}
}

func leavesNoDescriptor(r *rig) {
	r.lifetime()
	before := r.descriptors()
	job := r.lifetime()
	check.Equal(r.t, "descriptors left open after Close", nil, r.descriptors().Since(before))
	runtime.KeepAlive(job)
}

func (r *rig) descriptors() descriptor.Set {
	set, err := descriptor.Open()
	if err != nil {
		r.t.Skipf("cannot list this process's descriptors: %v", err)
	}
	return set
}
