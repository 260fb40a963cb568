package stack

import (
	"math/rand/v2"
	"slices"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/mpi"
)

func matchingCases() []Case {
	return []Case{
		{"order", "Messages from one sender on one communicator match in sending order, whatever their sizes and rails.", 0, keepsOrder},
		{"order-across-wrap", "Order is kept when a sequence number wraps.", wraps, keepsOrder},
		{"earliest-receive", "A message goes to the earliest posted receive that fits, named or wildcard.", 0, prefersEarliestReceive},
		{"true-status", "The status gives the true source and tag.", peers, tellsSourceAndTag},
		{"library-traffic", "`AnyTag` never sees the library's own traffic.", 0, hidesOwnTraffic},
		{"communicators", "Communicators never mix.", 0, separatesCommunicators},
		{"no-starvation", "`AnySource` starves no sender.", peers, starvesNobody},
		{"probe-wakes", "A blocking probe wakes for a later message.", 0, wakesProbe},
		{"matched-probe", "A matched probe takes its message out of everyone else's reach.", 0, claimsMessage},
	}
}

func keepsOrder(p *player) {
	const tag, last = 5, 6
	sizes := slices.Concat(p.sizes, p.sizes)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(sizes), func(i, j int) { sizes[i], sizes[j] = sizes[j], sizes[i] })
	for _, postFirst := range []bool{true, false} {
		var ops []operation
		switch p.role {
		case sender:
			p.awaitCue(receiver)
			for i, size := range sizes {
				ops = append(ops, p.isendOn(p.comm, receiver, tag, size, i))
			}
			p.sent(append(ops, p.isend(receiver, last, 0))...)
		case receiver:
			if !postFirst {
				p.cue(sender)
				p.probe(sender, last, 0)
			}
			for _, size := range sizes {
				ops = append(ops, p.irecv(p.rank(sender), tag, size))
			}
			if postFirst {
				p.cue(sender)
			}
			for i, op := range ops {
				p.received(op, sender, tag, sizes[i], i)
			}
			p.recv(sender, last, 0)
		}
	}
}

func prefersEarliestReceive(p *player) {
	const kinds, otherTag = 4, 1000
	p.scene(func(tag, size int) {
		p.awaitCue(receiver)
		var ops []operation
		for i := range kinds {
			ops = append(ops, p.isendOn(p.comm, receiver, tag, size, i))
		}
		p.sent(append(ops, p.isend(receiver, otherTag, 1))...)
	}, func(tag, size int) {
		from := p.rank(sender)
		filters := [kinds][2]int{{from, tag}, {mpi.AnySource, tag}, {from, mpi.AnyTag}, {mpi.AnySource, mpi.AnyTag}}
		unfitting := p.irecv(from, otherTag, 1)
		var ops []operation
		for i := range kinds {
			filter := filters[(tag+i)%kinds]
			ops = append(ops, p.irecv(filter[0], filter[1], size))
		}
		p.cue(sender)
		for i, op := range ops {
			p.received(op, sender, tag, size, i)
		}
		p.received(unfitting, sender, otherTag, 1, otherTag)
	})
}

func tellsSourceAndTag(p *player) {
	tagOf := func(role, i int) int { return mpi.MaxTag - roles*i - role + 1 }
	if p.role != receiver {
		for i, size := range p.sizes {
			p.send(receiver, tagOf(p.role, i), size)
		}
		return
	}
	var next [roles]int
	buf := make([]byte, p.largest())
	for range 2 * len(p.sizes) {
		status, err := mpi.Recv(p.ctx, p.comm, buf, mpi.AnySource, mpi.AnyTag)
		p.must(err)
		from := status.Source
		if from != sender && from != third || next[from] == len(p.sizes) {
			p.fatalf("a message that nobody sent: %+v", status)
		}
		tag := tagOf(from, next[from])
		p.verify(status, buf, from, tag, p.sizes[next[from]], tag)
		next[from]++
	}
}

func hidesOwnTraffic(p *player) {
	if !p.leads() {
		return
	}
	wildcard := p.irecv(mpi.AnySource, mpi.AnyTag, 1)
	for _, size := range p.sizes {
		p.must(mpi.Bcast(p.ctx, p.comm, make([]byte, size), 0))
	}
	dup, err := p.comm.Dup(p.ctx)
	p.must(err)
	p.must(dup.Free())
	p.mustBePending("a wildcard receive, after only collectives,", wildcard.Request)
	p.mustFindNothing("after only collectives")
	p.must(p.comm.Barrier(p.ctx))
	p.send(p.role+1, 3, 1)
	p.received(wildcard, p.role+p.comm.Size()-1, 3, 1, 3)
}

func separatesCommunicators(p *player) {
	p.scene(func(tag, size int) {
		p.sent(p.isendOn(p.other, receiver, tag, size, 1), p.isendOn(p.comm, receiver, tag, size, 2))
	}, func(tag, size int) {
		p.received(p.irecv(mpi.AnySource, mpi.AnyTag, size), sender, tag, size, 2)
		buf := make([]byte, size)
		p.received(operation{mpi.Irecv(p.other, buf, mpi.AnySource, mpi.AnyTag), buf}, sender, tag, size, 1)
	})
}

// starvesNobody queues one message from a quiet rank, and then many from a busy
// one. The quiet rank's must not have to wait for them all.
func starvesNobody(p *player) {
	const many = 8
	for i, size := range p.sizes {
		quiet, busy := sender+i%2, third-i%2
		if p.role != receiver {
			p.awaitCue(receiver)
		}
		switch p.role {
		case quiet:
			p.send(receiver, 0, size)
		case busy:
			var ops []operation
			for tag := range many {
				ops = append(ops, p.isend(receiver, tag, 1))
			}
			p.sent(ops...)
		default:
			p.cue(quiet)
			p.probe(quiet, 0, size)
			p.cue(busy)
			p.probe(busy, many-1, 1)
			var sources []int
			for range many + 1 {
				status, err := mpi.Recv(p.ctx, p.comm, make([]byte, size), mpi.AnySource, mpi.AnyTag)
				p.must(err)
				sources = append(sources, status.Source)
			}
			if !slices.Contains(sources[:many], quiet) {
				p.fatalf("rank %d sent first, but the sources were %v", quiet, sources)
			}
		}
	}
}

func wakesProbe(p *player) {
	p.scene(func(tag, size int) {
		p.awaitCue(receiver)
		p.send(receiver, tag, size)
	}, func(tag, size int) {
		p.mustFindNothing("before the send")
		p.t.Together(func() { p.cue(sender) }, func() { p.probe(sender, tag, size) })
		p.probe(sender, tag, size) // it is still there
		p.recv(sender, tag, size)
	})
}

func claimsMessage(p *player) {
	p.scene(func(tag, size int) {
		p.sent(p.isendOn(p.comm, receiver, tag, size, 1), p.isendOn(p.comm, receiver, tag, size, 2))
		p.awaitCue(receiver)
	}, func(tag, size int) {
		message, status, err := mpi.Mprobe[byte](p.ctx, p.comm, mpi.AnySource, tag)
		p.must(err)
		p.verifyStatus(status, sender, tag, size)
		p.received(p.irecv(mpi.AnySource, mpi.AnyTag, size), sender, tag, size, 2)
		p.mustFindNothing("with the only message claimed")
		buf := check.Poisoned(size)
		status, err = message.Recv(p.ctx, buf)
		p.must(err)
		p.verify(status, buf, sender, tag, size, 1)
		p.cue(sender)
	})
}
