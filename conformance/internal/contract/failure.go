package contract

import "errors"

func failureCases() []Case {
	return []Case{
		{"reset-loans", "Every buffer lent on the path is handed back without waiting for the peer", frames, resetHandsBack},
		{"reset-silent", "Reset abandons the path to a peer, as if it had failed, but without a call to Sink.Fail.", frames, resetsSilently},
		{"reset-reopens", "the next Send opens the path anew", frames, reopens},
		{"reset-by-peer", "A timeout, a reset or a refused connection is not proof.", frames | peers, survivesPeersReset},
		{"scope-path", "ScopePath means that the path to one peer has failed.", frames | peers, confinesFailure},
		{"broken-path", "Fail reports a failure of the path to rank, or of a wider scope if err is an *Error that says so.", frames, survivesBreak},
	}
}

func resetHandsBack(r *rig) {
	a, b := r.openPair()
	r.fill(a, b)
	lent := read(r, &a.borrowed)
	a.reset(b)
	r.only(a).awaitLoans(a, "after Reset, while the peer was not reading")
	if lent == 0 {
		r.t.Skipf("the module copied every payload")
	}
	b.thaw()
	r.linger() // for a frame made of what was handed back
}

func resetsSilently(r *rig) {
	a, b := r.openPair()
	b.freeze()
	before := read(r, &a.failed[b.rank])
	a.reset(b)
	r.linger()
	if read(r, &a.failed[b.rank]) > before {
		r.t.Fatalf("Reset led to Sink.Fail: %s", read(r, &r.trouble))
	}
}

func reopens(r *rig) {
	a, b := r.pair()
	a.reset(b) // never opened
	r.try(r.frame(a, b, 1))
	a.reset(b) // perhaps still opening
	r.greet(a, b)
	a.reset(b) // idle
	r.greet(a, b)
	r.fill(a, b)
	a.reset(b) // in the middle of a frame
	b.thaw()
	r.greet(a, b)
}

// survivesPeersReset relies on await: a sound rail may lose what is sent into a
// path that the peer has abandoned only if it says so.
func survivesPeersReset(r *rig) {
	a, b := r.openPair()
	for range 3 {
		b.reset(a)
		r.greet(a, b)
	}
	b.reset(a)
	toB := r.frame(a, b, 1)
	r.send(toB)
	r.deliver(r.frame(b, a, 1))
	r.await(toB)
}

func confinesFailure(r *rig) {
	ends := r.ranks(3)
	a, b, c := ends[0], ends[1], ends[2]
	r.greet(a, b)
	r.greet(a, c)
	b.close()
	for _, f := range r.frames(a, b, 3, 1) {
		r.push(f)
	}
	r.linger()
	r.greet(a, c)
	if read(r, &a.failed[c.rank]) > 0 {
		r.t.Fatalf("the path to rank %d failed when rank %d closed", c.rank, b.rank)
	}
}

func (r *rig) breakPath(a, b *end) {
	err := r.subject.Break(a.m, b.rank)
	if errors.Is(err, errors.ErrUnsupported) {
		r.t.Skipf("the harness cannot break a path: %v", err)
	}
	r.t.Must("the harness's Break", err)
}

func survivesBreak(r *rig) {
	if r.subject.Break == nil {
		r.t.Skipf("the harness has no Break")
	}
	a, b := r.openPair()
	r.breakPath(a, b)
	r.greet(a, b)
	accepted, heard := r.fill(a, b)
	r.breakPath(a, b)
	b.thaw()
	if heard != nil {
		r.until("Sink.Room or Sink.Fail, after a full path had broken", heard)
	}
	r.awaitLoans(a, "after their path had broken")
	r.await(accepted...)
	r.greet(b, a)
}
