package contract

import (
	"bytes"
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
		{"link-write-fails", rule.Room, frames | peers | sockets, survivesFailedWrite},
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
