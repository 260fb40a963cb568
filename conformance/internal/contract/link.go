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
// and says nothing. It then offers half as many frames as a sound path had taken, so that
// Full can only come of the failure, and is owed an answer.
func survivesFailedWrite(r *rig) {
	const mostFrames = 24
	r.underEachTLS(func(adjust func(*btl.Config)) {
		// offer returns how many frames were accepted before the path failed or stayed full.
		offer := func(socket, frames int, wait time.Duration) (sockets, accepted int) {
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
				for p := a.to(b); accepted < frames && read(job, &p.failed) == 0; {
					switch {
					case job.try(job.frame(a, b, []int{100, 150000, 150000}[accepted%3])):
						accepted++
					case job.within(wait, answered(a, b)) && !job.expired():
					case socket >= 0:
						job.giveUp(rule.Room, "Sink.Room or Sink.Fail, after a write had failed and Send had answered Full")
					default:
						return
					}
				}
			})
			return sockets, accepted
		}
		sockets, room := offer(-1, mostFrames, r.patience())
		for socket := range 2 * sockets {
			offer(socket, room/2, r.subject.Timeout)
		}
	})
}
