package contract

import (
	"bytes"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
)

func promiseCases() []Case {
	return []Case{
		{"best-effort", "BestEffort frames may be lost, repeated and reordered.", frames, deliversInTheEnd},
		{"sound", "Sound frames arrive, once, unless the module at one end or the other reports that the path failed", frames, deliversOnce},
		{"durable", "That holds even after the path has failed or been reset.", frames, deliversAcrossResets},
		{"intact", "Intact promises that what arrives is exactly what was sent", frames, deliversIntact},
		{"confidential", "Confidential promises that nobody outside the job can read a frame.", frames, hidesFrames},
	}
}

// burst sends both ways at once, mostly small frames, and enough to wrap a ring.
func (r *rig) burst(a, b *end) {
	var batch []*frame
	for i := range 1500 {
		size := i % 300
		if i%50 == 0 {
			size = mixed[i/50%len(mixed)]
		}
		batch = append(batch, r.frame(a, b, size), r.frame(b, a, size))
	}
	r.deliver(batch...)
	r.linger() // for a frame that comes twice
}

func deliversInTheEnd(r *rig) {
	if r.Info.Delivery != btl.BestEffort {
		r.t.Skipf("the rail promises more: it is %v", r.Info.Delivery)
	}
	r.burst(r.pair())
}

func deliversOnce(r *rig) {
	if r.Info.Delivery < btl.Sound {
		r.t.Skipf("the rail is only %v", r.Info.Delivery)
	}
	r.burst(r.pair())
}

func deliversAcrossResets(r *rig) {
	if r.Info.Delivery < btl.Durable {
		r.t.Skipf("the rail is only %v", r.Info.Delivery)
	}
	a, b := r.openPair()
	breaks := []func(){func() { a.reset(b) }, func() { b.reset(a) }}
	if r.subject.Break != nil {
		breaks = append(breaks, func() { r.breakPath(a, b) })
	}
	for _, interrupt := range breaks {
		accepted, _ := r.fill(a, b)
		interrupt()
		b.thaw()
		r.await(accepted...)
		r.greet(a, b)
	}
}

func deliversIntact(r *rig) {
	if !r.Info.Intact {
		r.t.Skipf("the rail does not promise to be intact")
	}
	a, b := r.pair()
	r.burst(a, b)
	r.deliver(r.frames(a, b, 8, 1<<20)...)
}

func hidesFrames(r *rig) {
	switch {
	case !r.Info.Confidential:
		r.t.Skipf("the rail does not promise to be confidential")
	case r.subject.Tap == nil:
		r.t.Skipf("the harness has no Tap")
	}
	a, b := r.openPair()
	f := r.frame(a, b, btl.MinPayloadLimit)
	r.deliver(f)
	switch seen := r.subject.Tap(a.m); {
	case len(seen) == 0:
		r.t.Fatalf("the harness's Tap saw nothing")
	case bytes.Contains(seen, f.header), bytes.Contains(seen, check.Pattern(f.seed, usualHeader)):
		r.t.Fatalf("the link carried a frame in the clear")
	}
}
