package contract

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/descriptor"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// linkCases do to a path's connections what a bad link would.
func linkCases() []Case {
	return []Case{
		{"link-silent", rule.Reopens, frames | peers | sockets, leavesSilentLink},
		{"link-garbled", rule.Garbled, frames | peers | sockets, survivesGarbage},
		{"link-damaged", rule.Garbled, frames | peers | sockets, survivesChangedBit},
		{"link-trickles", rule.Unharmed, frames | peers | sockets, survivesTrickle},
		{"link-write-fails", rule.Room, frames | peers | sockets, survivesFailedWrite},
		{"link-stalls", rule.SlowPeer, frames | peers | sockets, passesStalledHandshake},
		{"link-opening", rule.Opens, frames | peers | sockets | lengthy, survivesInterruptedOpening},
	}
}

// openConnections opens a path, and returns its ends and its connections.
func (r *rig) openConnections() (a, b *end, connections descriptor.Set) {
	if r.subject.LibraryListens || r.Info.SharesMemory {
		r.t.Skipf("the connections are a library's, or only set the path up")
	}
	a, b = r.pair()
	before := r.descriptors()
	r.greet(a, b)
	r.linger()
	connections = slices.DeleteFunc(r.descriptors().Since(before), func(d descriptor.Descriptor) bool { return !d.Connected() })
	if len(connections) == 0 {
		r.t.Skipf("the path has no connection")
	}
	r.harm(a, b)
	return a, b, connections
}

// leavesSilentLink does what the stack does with a path that has gone silent.
func leavesSilentLink(r *rig) {
	a, b, connections := r.openConnections()
	for _, d := range connections {
		if err := d.Deafen(); err != nil || !d.OfNetwork() {
			r.t.Skipf("only a TCP connection can be silenced, and only on Linux")
		}
	}
	r.fill(a, b)
	b.thaw()
	r.try(r.frame(b, a, 1))
	a.reset(b)
	r.awaitLoans(rule.ResetLoans, a, "after Reset, while the link was silent")
	b.reset(a)
	r.unaided(rule.Reopens, func() []*frame {
		batch := []*frame{r.frame(a, b, 1), r.frame(b, a, 1)}
		r.send(batch...)
		return batch
	})
}

// survivesGarbage writes into the connections between two frames.
func survivesGarbage(r *rig) {
	if r.Info.Intact {
		r.t.Skipf("the rail promises that its link is intact")
	}
	for _, garbage := range [][]byte{bytes.Repeat([]byte{0xFF}, 300), bytes.Repeat([]byte{0x7F}, 300), make([]byte, 300), check.Pattern(1, 300)} {
		r.apart(func(job *rig) {
			job.garbles = true
			a, b, connections := job.openConnections()
			for _, part := range [][]byte{garbage[:3], garbage[3:]} {
				for _, d := range connections {
					d.Inject(part)
				}
				job.pass(moment / 3)
			}
			a.reset(b)
			b.reset(a)
			job.greet(a, b)
		})
	}
}

// underEachTLS calls f without TLS, and with it if the rail then is confidential.
func (r *rig) underEachTLS(f func(adjust func(*btl.Config))) {
	f(nil)
	withTLS, confidential := func(cfg *btl.Config) { cfg.TLS = true }, false
	r.apart(func(job *rig) {
		job.adjust = withTLS
		e, err := job.tryOpen(job.config(0))
		confidential = err == nil && e.m.Info().Confidential && e.m.Info().Polled == r.Info.Polled && e.m.Info().MaxPayload >= r.Info.MaxPayload
	})
	if confidential && !r.Info.Confidential {
		f(withTLS)
	}
}

// survivesFailedWrite ends the writing side of each socket in turn, while the peer is stopped
// and says nothing. Frames that such a path would have taken are then owed an answer.
func survivesFailedWrite(r *rig) {
	r.underEachTLS(func(adjust func(*btl.Config)) {
		// offer reports whether the frames were all accepted, or else the path failed, in the time.
		offer := func(socket int, wait time.Duration) (sockets int, ended bool) {
			r.apart(func(job *rig) {
				job.adjust = adjust
				a, b, connections := job.openConnections()
				sockets, job.sleepy = len(connections), true
				if socket%2 == 1 {
					job.deliver(job.frame(b, a, 1))
				}
				job.pass(moment / 4)
				b.freeze()
				if socket >= 0 {
					connections[socket/2%sockets].EndWrites()
				}
				p := a.to(b)
				for _, f := range job.frames(a, b, 6, 100, 150000, 150000) {
					for ended = true; ended && read(job, &p.failed) == 0 && !job.try(f); {
						ended = job.within(wait, answered(a, b)) && !job.expired()
					}
					if !ended && socket >= 0 {
						job.giveUp(rule.Room, "Sink.Room or Sink.Fail, after a write had failed and Send had answered Full")
					}
					if !ended {
						return
					}
				}
			})
			return sockets, ended
		}
		sockets, fits := offer(-1, r.patience())
		for socket := 0; fits && socket < 2*sockets; socket++ {
			offer(socket, r.subject.Timeout)
		}
	})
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
