package contract

import (
	"bytes"
	"slices"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/descriptor"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// linkCases do to a path's TCP connections what a bad link would.
func linkCases() []Case {
	return []Case{
		{"link-silent", rule.Reopens, frames | peers | sockets, leavesSilentLink},
		{"link-garbled", rule.Garbled, frames | peers | sockets, survivesGarbage},
	}
}

// openConnections opens a path, and returns its ends and its connections.
func (r *rig) openConnections() (a, b *end, connections descriptor.Set) {
	if r.subject.LibraryListens {
		r.t.Skipf("the connections are a library's")
	}
	a, b = r.pair()
	before := r.descriptors()
	r.greet(a, b)
	r.linger()
	connections = slices.DeleteFunc(r.descriptors().Since(before), func(d descriptor.Descriptor) bool { return !d.Connected() || !d.OfNetwork() })
	if len(connections) == 0 {
		r.t.Skipf("the path has no TCP connection")
	}
	r.harm(a, b)
	return a, b, connections
}

// leavesSilentLink does what the stack does with a path that has gone silent.
func leavesSilentLink(r *rig) {
	a, b, connections := r.openConnections()
	for _, d := range connections {
		if err := d.Deafen(); err != nil {
			r.t.Skipf("cannot silence a connection: %v", err)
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
			for _, d := range connections {
				d.Inject(garbage)
			}
			job.linger()
			a.reset(b)
			b.reset(a)
			job.greet(a, b)
		})
	}
}
