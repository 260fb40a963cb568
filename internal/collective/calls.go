package collective

import (
	"github.com/railyard-mpi/railyard/internal/collective/schedule"
)

// This file lets a run call what must not run under the engine's lock: the program's own reduction
// or algorithm, and whatever allocates shared memory.

// A callPlace says who makes such a call.
type callPlace uint8

const (
	// callThere leaves it to the goroutine that waits for the run's request, or else to a new one.
	callThere callPlace = iota
	// callHere has the goroutine that steps the run make it, since that is the program's own.
	callHere
	// callLater leaves the run before the call.
	callLater
)

// calls is a run's state for them.
type calls struct {
	place   callPlace
	calling bool
	then    func() // follows the call under way, unless it is nil
	strip   []byte

	// These are methods of the run, made into values once.
	combineStep, resume func()
}

// unlocked calls f with the engine unlocked, and then then, which may be nil, with it locked. Unless
// the run is calling when it returns, both are over.
func (r *run) unlocked(f, then func()) {
	r.calling, r.then = true, then
	if r.place != callHere {
		r.g.port.Call(r.request, f, r.resume)
		return
	}
	r.g.port.Unlock()
	f()
	r.g.port.Lock()
	r.returned()
}

func (r *run) returned() {
	then := r.then
	r.calling, r.then = false, nil
	if then != nil {
		then()
	}
}

func (r *run) afterCall() {
	r.returned()
	(*driver)(r.g).Advance()
}

// stripLength is how much is copied and then combined at a time, to stay in the first-level cache.
const stripLength = 8 << 10

// combine carries out the step before the next by the program's operation.
func (r *run) combine() {
	s := &r.plan.Steps[r.next-1]
	dst, lower, higher := r.memory(s.Dst), r.memory(s.A), r.memory(s.B)
	if s.Dst == s.A {
		r.element.Combiner.Combine(dst, higher)
		return
	}
	strip := max(stripLength/r.element.Size, 1) * r.element.Size
	if s.Dst == s.B && len(r.strip) < strip {
		r.strip = make([]byte, (strip+63)&^63)
	}
	for at := 0; at < len(dst); at += strip {
		end := min(at+strip, len(dst))
		sum := dst[at:end]
		if s.Dst == s.B {
			sum = r.strip[:end-at]
		}
		copy(sum, lower[at:end])
		r.element.Combiner.Combine(sum, higher[at:end])
		copy(dst[at:end], sum)
	}
}

func (r *run) memory(s schedule.Span) []byte {
	return r.spaces[s.Space][s.Offset : s.Offset+s.Length]
}
