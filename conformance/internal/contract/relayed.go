package contract

import (
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// relayedCases lead a path through a relay, which passes its bytes on as a poor link would.
func relayedCases() []Case {
	return []Case{
		{"link-damaged", rule.Garbled, frames | peers | sockets, survivesChangedBit},
		{"link-trickles", rule.Unharmed, frames | peers | sockets, survivesTrickle},
		{"link-resync", rule.AnyBytes, frames | peers | sockets, findsNoFrameInPayload},
		{"link-stalls", rule.SlowPeer, frames | peers | sockets, passesStalledHandshake},
		{"link-opening", rule.Opens, frames | peers | sockets | lengthy, survivesInterruptedOpening},
	}
}

// survivesTrickle has every read fall short.
func survivesTrickle(r *rig) {
	r.needRelay()
	r.apart(func(job *rig) { job.trickle(false, false) })
	if r.Info.Polled {
		r.apart(func(job *rig) { job.trickle(true, false) })
		r.apart(func(job *rig) { job.trickle(false, true) })
	}
}

func (r *rig) trickle(discard, withdraw bool) {
	a, b, _ := r.relayed(relayPlan{trickle: true})
	r.sleepy = withdraw
	write(r, &b.placer.discard, discard)
	write(r, &b.placer.withdraw, withdraw)
	r.harm(a, b) // a handshake may find this too slow
	for _, pair := range [][2]*end{{a, b}, {b, a}} {
		batch := r.frames(pair[0], pair[1], 24, 0, 1, 40, 90)
		batch = append(batch, r.frames(pair[0], pair[1], 6, 1000, 20000, 70000)...)
		for i, f := range batch {
			f.bulk = i%5 < 2 || i == len(batch)-1
		}
		r.greet(a, b)
		failed := read(r, &a.to(b).failed) + read(r, &b.to(a).failed)
		r.deliver(batch...)
		if read(r, &a.to(b).failed)+read(r, &b.to(a).failed) > failed {
			r.fatal(rule.Unharmed, "an open path failed when its bytes came a few at a time%s", r.troubleBetween(a, b))
		}
	}
}

// survivesChangedBit changes one bit near the start of a frame, where its lengths are. What
// becomes of that frame and the next is the module's affair, until the stack resets the path.
func survivesChangedBit(r *rig) {
	if r.Info.Intact {
		r.t.Skipf("the rail promises that its link is intact")
	}
	r.needRelay()
	for place := range int64(16) {
		r.apart(func(job *rig) {
			job.garbles = true
			a, b, l := job.relayed(relayPlan{})
			job.greet(a, b)
			job.harm(a, b)
			l.flip.Store(place + 1)
			for _, f := range job.frames(a, b, 3, 100) {
				job.try(f)
				job.pass(moment / 15)
			}
			a.reset(b)
			b.reset(a)
			job.greet(a, b)
		})
	}
}

// findsNoFrameInPayload sends a payload that is made of copies of a true frame, as that
// looked on the link. The link stops just before one of them, and an end resets the path.
// A module that then loses its place would hand the frame up again.
func findsNoFrameInPayload(r *rig) {
	if r.Info.Delivery == btl.BestEffort {
		r.t.Skipf("the rail may repeat a frame")
	}
	r.needRelay()
	for round := range 4 {
		r.apart(func(job *rig) {
			a, b, l := job.relayed(relayPlan{})
			job.greet(a, b)
			job.deliver(job.frame(a, b, 10))
			wire := l.lastSent.Load()
			l.stopBefore.Store(wire)
			carrier := job.frame(a, b, 20000)
			carrier.seed, carrier.bulk = check.Repeating(*wire), round%2 == 0
			job.send(carrier)
			job.within(moment, func() bool { return l.stopped() || carrier.arrived > 0 })
			job.pass(moment / 5)
			if round < 2 {
				b.reset(a)
			} else {
				a.reset(b)
				job.push(job.frame(a, b, 1))
			}
			job.pass(moment / 5)
			l.resume()
			job.pass(moment / 3)
			job.catchUp(a, b, []*frame{carrier})
		})
	}
}

// An interruption is what is done while a relay holds up a path that is opening. It
// reports whether the path is to work afterwards.
type interruption func(job *rig, a, b *end, l *relay) (lives bool)

var interruptions = []interruption{
	func(job *rig, a, b *end, l *relay) bool {
		job.harm(a, b)
		job.try(job.frame(b, a, 1))
		l.cut()
		return true
	},
	func(job *rig, a, b *end, _ *relay) bool { // the dials cross, which harms nothing
		job.try(job.frame(b, a, 1))
		job.pass(moment / 3)
		return true
	},
	func(_ *rig, a, b *end, _ *relay) bool {
		a.reset(b)
		return true
	},
	func(job *rig, a, b *end, l *relay) bool { // the old dial comes after the next has opened the path
		a.reset(b)
		f := job.frame(a, b, 1)
		job.push(f)
		job.within(moment, func() bool { return f.arrived > 0 })
		l.resume()
		job.pass(moment / 5)
		return true
	},
	func(_ *rig, a, b *end, _ *relay) bool {
		b.reset(a)
		return true
	},
	func(_ *rig, a, b *end, _ *relay) bool {
		b.remove(a)
		return false
	},
	func(_ *rig, a, b *end, _ *relay) bool {
		a.remove(b)
		return false
	},
	func(_ *rig, a, _ *end, _ *relay) bool {
		a.close()
		return false
	},
	func(_ *rig, _, b *end, _ *relay) bool {
		b.close()
		return false
	},
}

// sendUntilStopped offers a frame until the relay has stopped, the frame has arrived or been
// lost, or the time is up. It returns the frame if it was accepted.
func (r *rig) sendUntilStopped(a, b *end, l *relay, limit time.Duration) (accepted []*frame) {
	f := r.frame(a, b, 20000)
	f.bulk = true
	over := func() bool {
		return l.stopped() || f.arrived > 0 || accepted != nil && f.excused() && time.Since(f.sent) > moment
	}
	for start := time.Now(); !r.within(0, over) && time.Since(start) < limit && !r.expired(); time.Sleep(50 * time.Microsecond) {
		if accepted == nil && !read(r, &a.to(b).owed) && r.try(f) {
			accepted = []*frame{f}
		}
	}
	r.pass(moment / 15)
	return accepted
}

// passesStalledHandshake stops a handshake at each piece, of a peer and of a rank that is to be
// refused. Meanwhile no call at either end may block, and other peers get through.
func passesStalledHandshake(r *rig) {
	r.needRelay()
	for _, refused := range []bool{false, true} {
		for piece, stopped := int64(1), true; stopped && piece <= mostPieces/2 && !r.inDoubt(); piece++ {
			r.apart(func(job *rig) {
				a, b, l := job.relayed(relayPlan{stopAt: piece})
				job.harm(a, b) // it may give up
				if refused {
					b.remove(a)
				}
				job.sendUntilStopped(a, b, l, 4*moment)
				stopped = l.stopped()
				start := time.Now()
				c := job.join(2, a, b)
				job.greet(c, b)
				job.greet(a, c)
				if limit := 3 * job.patience(); time.Since(start) > limit {
					job.doubt(rule.SlowPeer, fmt.Sprintf("a peer's first frames took over %v while another's handshake was held up", limit))
				}
				l.cut()
			})
		}
	}
}

// mostPieces is more than a handshake takes, with TLS.
const mostPieces = 12

// survivesInterruptedOpening stops at each piece of a handshake, and of the first frame.
func survivesInterruptedOpening(r *rig) {
	r.needRelay()
	start := time.Now()
	play := func(adjust func(*btl.Config), plan relayPlan, interrupt interruption) (stopped bool) {
		r.leavesNoDescriptor(5*r.patience(), func(job *rig) {
			job.adjust, job.sleepy = adjust, plan.halfway
			a, b, l := job.relayed(plan)
			accepted := job.sendUntilStopped(a, b, l, r.subject.Timeout)
			stopped = l.stopped()
			lives := interrupt(job, a, b, l)
			l.resume()
			if lives {
				job.catchUp(a, b, accepted)
			} else {
				job.pass(moment / 5)
			}
		})
		return stopped
	}
	r.leavesNoGoroutine(func() {
		r.underEachTLS(func(adjust func(*btl.Config)) {
			for piece, more := int64(1), true; more && piece <= mostPieces; piece++ {
				for i, interrupt := range interruptions {
					// A transport that is slow to get over each gets through fewer.
					more = time.Since(start) < r.subject.Timeout/3 && play(adjust, relayPlan{stopAt: piece, halfway: (i+int(piece))%2 == 0}, interrupt)
					if !more {
						break
					}
				}
			}
		})
	})
}
