package stack

import (
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/mpi"
)

func modeCases() []Case {
	return []Case{
		{"synchronous", "A synchronous send stays incomplete until it is received; a probe does not complete it.", 0, waitsForReceive},
		{"buffered", "A buffered send frees the caller's buffer on return.", 0, buffersSend},
		{"send-receive", "Two ranks that exchange large messages with send-receive both finish.", 0, exchanges},
		{"collectives", "Collectives give every rank the right result.", 0, runsCollectives},
	}
}

func waitsForReceive(p *player) {
	p.scene(func(tag, size int) {
		buf := check.Pattern(tag, size)
		r := mpi.Issend(p.comm, buf, p.rank(receiver), tag)
		p.awaitCue(receiver)
		p.mustBePending("a synchronous send that has only been probed", r)
		p.cue(receiver)
		p.sent(operation{r, buf})
	}, func(tag, size int) {
		p.probe(sender, tag, size)
		p.cue(sender)
		p.awaitCue(sender)
		p.recv(sender, tag, size)
	})
}

func buffersSend(p *player) {
	p.scene(func(tag, size int) {
		buf := check.Pattern(tag, size)
		p.must(mpi.Bsend(p.ctx, p.comm, buf, p.rank(receiver), tag))
		check.Spoil(buf)
		p.cue(receiver)
	}, func(tag, size int) {
		p.awaitCue(sender)
		p.recv(sender, tag, size)
	})
}

func exchanges(p *player) {
	if p.role == third {
		return
	}
	peer := sender + receiver - p.role
	for _, size := range p.sizes {
		out, in := check.Pattern(p.role, size), make([]byte, size)
		status, err := mpi.Sendrecv(p.ctx, p.comm, out, p.rank(peer), p.role, in, p.rank(peer), peer)
		p.must(err)
		p.verify(status, in, peer, peer, size, peer)
		status, err = mpi.SendrecvReplace(p.ctx, p.comm, out, p.rank(peer), p.role, p.rank(peer), peer)
		p.must(err)
		p.verify(status, out, peer, peer, size, peer)
	}
}

func runsCollectives(p *player) {
	if !p.leads() {
		return
	}
	n := p.comm.Size()
	for i, size := range p.sizes {
		buf := check.Pattern(p.role, size)
		p.must(mpi.Bcast(p.ctx, p.comm, buf, i%n))
		check.Equal(p.t, "the fault in a broadcast", "", check.PatternDiff(i%n, buf))

		out, in := make([]byte, n*size), make([]byte, n*size)
		for to := range n {
			check.Fill(out[to*size:][:size], p.role*n+to)
		}
		p.must(mpi.Alltoall(p.ctx, p.comm, out, in))
		for from := range n {
			check.Equal(p.t, "the fault in an all-to-all", "", check.PatternDiff(from*n+p.role, in[from*size:][:size]))
		}

		sums := make([]int64, (size+7)/8)
		for k := range sums {
			sums[k] = int64(k + p.role)
		}
		p.must(mpi.Allreduce(p.ctx, p.comm, sums, sums, mpi.Sum))
		for k, got := range sums {
			if want := int64(n*k + n*(n-1)/2); got != want {
				p.fatalf("element %d of an allreduce of %d is %d, want %d", k, len(sums), got, want)
			}
		}
	}
}
