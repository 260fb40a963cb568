package stack

import (
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/mpi"
)

func sizeCases() []Case {
	return []Case{
		{"empty", "Empty messages match and can be probed.", 0, matchesEmpty},
		{"proc-null", "`ProcNull` completes at once.", 0, completesProcNull},
		{"to-itself", "A rank can send to itself.", 0, sendsToItself},
		{"truncation", "A message that is too long gives a truncation error on that request alone, and writes nothing past the buffer.", 0, truncates},
		{"huge-buffer", "One byte into a huge buffer completes.", 0, fillsLittleOfHugeBuffer},
		{"over-4-gib", "So do messages over 2 GiB and over 4 GiB.", long, carriesGibibytes},
		{"alloc", "Memory from `Alloc` works at either end of a message.", 0, usesAllocMemory},
	}
}

func matchesEmpty(p *player) {
	p.scene(func(tag, size int) {
		p.send(receiver, tag, 0)
		p.send(receiver, tag, size)
		p.must(mpi.Ssend[byte](p.ctx, p.comm, nil, p.rank(receiver), tag))
	}, func(tag, size int) {
		p.probe(sender, tag, 0)
		p.recv(sender, tag, 0)
		p.recv(sender, tag, size)
		p.received(p.irecv(p.rank(sender), tag, size), sender, tag, 0, tag)
	})
}

func completesProcNull(p *player) {
	nothing := mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}
	for _, size := range p.sizes {
		buf := check.Poisoned(size)
		p.must(mpi.Ssend(p.ctx, p.comm, buf, mpi.ProcNull, 1))
		status, done, err := mpi.Irecv(p.comm, buf, mpi.ProcNull, 1).Test()
		p.must(err)
		check.Equal(p.t, "whether a receive from ProcNull is complete", true, done)
		check.Equal(p.t, "its status", nothing, status)
		check.Equal(p.t, "the change to its buffer", "", check.PoisonDiff(buf))
	}
	status, err := mpi.Probe[byte](p.ctx, p.comm, mpi.ProcNull, 1)
	p.must(err)
	check.Equal(p.t, "the status of a probe of ProcNull", nothing, status)
}

func sendsToItself(p *player) {
	for _, size := range p.sizes {
		early := p.isend(p.role, p.role, size)
		p.recv(p.role, p.role, size)
		p.sent(early)
		posted := p.irecv(p.rank(p.role), p.role, size)
		p.send(p.role, p.role, size)
		p.received(posted, p.role, p.role, size, p.role)
	}
}

func truncates(p *player) {
	const next = 1000
	rooms := func(size int) []int { return []int{size - 1, size / 2, 0} }
	p.sizes = append(p.sizes, 100000)
	p.scene(func(tag, size int) {
		for range rooms(size) {
			p.send(receiver, tag, size)
		}
		p.send(receiver, next, 8)
	}, func(tag, size int) {
		innocent := p.irecv(p.rank(sender), next, 8)
		for i, room := range rooms(size) {
			if (i+tag)%2 == 0 {
				p.probe(sender, tag, size)
			}
			buf := check.Poisoned(size + 64)
			_, err := mpi.Recv(p.ctx, p.comm, buf[:room], p.rank(sender), tag)
			p.mustBe("a receive that is too short", mpi.ErrTruncated, err)
			if diff := check.PoisonDiff(buf[room:]); diff != "" {
				p.fatalf("%d bytes into a buffer of %d wrote past its end, %s", size, room, diff)
			}
			if diff := check.PatternDiff(tag, buf[:room]); diff != "" {
				p.fatalf("%d bytes into a buffer of %d left it wrong %s", size, room, diff)
			}
		}
		p.received(innocent, sender, next, 8, next)
	})
}

func fillsLittleOfHugeBuffer(p *player) {
	var huge []byte
	if p.role == receiver {
		huge = make([]byte, max(32<<20, 2*p.largest()))
	}
	p.scene(func(tag, size int) { p.send(receiver, tag, size) }, func(tag, size int) {
		beyond := huge[size:][:64]
		check.Spoil(beyond)
		p.received(operation{mpi.Irecv(p.comm, huge, p.rank(sender), tag), huge}, sender, tag, size, tag)
		check.Equal(p.t, "the change beyond the message", "", check.PoisonDiff(beyond))
	})
}

func carriesGibibytes(p *player) {
	if p.role == third {
		return
	}
	p.sizes = []int{2<<30 + 1, 5 << 30}
	buf := make([]byte, p.largest())
	p.scene(func(tag, size int) {
		check.Fill(buf[:size], tag)
		p.must(mpi.Send(p.ctx, p.comm, buf[:size], p.rank(receiver), tag))
	}, func(tag, size int) {
		p.received(operation{mpi.Irecv(p.comm, buf, p.rank(sender), tag), buf}, sender, tag, size, tag)
	})
}

func usesAllocMemory(p *player) {
	shared, err := mpi.Alloc[byte](p.comm, p.largest()+1)
	p.must(err)
	heap := make([]byte, p.largest())
	p.scene(func(tag, size int) {
		for _, buf := range [][]byte{shared, shared[1:], heap} {
			check.Fill(buf[:size], tag)
			p.must(mpi.Send(p.ctx, p.comm, buf[:size], p.rank(receiver), tag))
			check.Spoil(buf[:size])
		}
	}, func(tag, size int) {
		for _, buf := range [][]byte{shared[1:], heap, shared} {
			check.Spoil(buf[:size])
			p.received(operation{mpi.Irecv(p.comm, buf, p.rank(sender), tag), buf}, sender, tag, size, tag)
		}
	})
	p.must(mpi.Free(p.comm, shared))
}
