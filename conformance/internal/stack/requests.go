package stack

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/mpi"
)

func requestCases() []Case {
	return []Case{
		{"cancel-receive", "A cancelled receive takes no later message and leaves the others working.", 0, cancelsReceive},
		{"cancel-send", "A cancelled send is all or nothing.", 0, cancelsSend},
		{"waits", "Waits accept empty lists, zero requests and inactive persistent ones, and report each completion once.", 0, reportsOnce},
		{"persistent", "A persistent request can be started again and again.", 0, restarts},
		{"buffers", "When a call or a wait returns, nothing reads or writes its buffers.", 0, leavesBuffers},
	}
}

// withdraw ends a request by Cancel or by an ended context, and reports whether
// it was withdrawn before it took effect.
func (p *player) withdraw(r mpi.Request, byContext bool) (withdrawn bool) {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	want := mpi.ErrCancelled
	if byContext {
		cancel()
		want = context.Canceled
	} else {
		r.Cancel()
	}
	_, err := r.Wait(ctx)
	if errors.Is(err, want) {
		return true
	}
	p.must(err)
	return false
}

func cancelsReceive(p *player) {
	p.scene(func(tag, size int) {
		p.awaitCue(receiver)
		p.sent(p.isendOn(p.comm, receiver, tag, size, 1), p.isendOn(p.comm, receiver, tag, size, 2))
	}, func(tag, size int) {
		before := p.irecv(p.rank(sender), tag, size)
		spared := check.Poisoned(size)
		doomed := mpi.Irecv(p.comm, spared, p.rank(sender), tag)
		after := p.irecv(p.rank(sender), tag, size)
		check.Equal(p.t, "whether a receive with no message was withdrawn", true, p.withdraw(doomed, tag%2 == 0))
		p.cue(sender)
		p.received(before, sender, tag, size, 1)
		p.received(after, sender, tag, size, 2)
		check.Equal(p.t, "the change to a cancelled receive's buffer", "", check.PoisonDiff(spared))
	})
}

// cancelsSend cancels one send that nobody is receiving, and one that races
// with its receive. A message of one byte more follows each.
func cancelsSend(p *player) {
	const cancelled, marker = 1, 2
	for _, race := range []bool{false, true} {
		p.scene(func(tag, size int) {
			p.awaitCue(receiver)
			op := p.isendOn(p.comm, receiver, tag, size, cancelled)
			withdrawn := p.withdraw(op.Request, tag%2 == 0)
			check.Spoil(op.buf)
			p.tell(receiver, withdrawn)
			p.sent(p.isendOn(p.comm, receiver, tag, size+1, marker))
		}, func(tag, size int) {
			var first operation
			if race {
				first = p.irecv(p.rank(sender), tag, size+1)
			}
			p.cue(sender)
			withdrawn := p.hear(sender)
			if !race {
				first = p.irecv(p.rank(sender), tag, size+1)
			}
			if !withdrawn {
				p.received(first, sender, tag, size, cancelled)
				first = p.irecv(p.rank(sender), tag, size+1)
			}
			p.received(first, sender, tag, size+1, marker)
		})
	}
}

func reportsOnce(p *player) {
	if p.role != receiver {
		p.scene(func(tag, size int) { p.send(receiver, tag, size) }, nil)
		return
	}
	inactive := mpi.RecvInit(p.comm, make([]byte, 1), p.rank(sender), 0)
	idle := []mpi.Request{{}, inactive.Request()}
	for _, list := range [][]mpi.Request{nil, idle} {
		p.must(mpi.WaitAll(p.ctx, list...))
		i, _, err := mpi.WaitAny(p.ctx, list...)
		p.must(err)
		check.Equal(p.t, "the index from WaitAny with nothing active", mpi.Undefined, i)
	}

	var (
		requests []mpi.Request
		buffers  [][]byte
	)
	for tag, size := range p.sizes {
		op := p.irecv(p.rank(sender), tag, size)
		requests, buffers = append(requests, op.Request), append(buffers, op.buf)
	}
	requests = append(requests, idle...)
	want, got := make([]int, len(requests)), make([]int, len(requests))
	for i := range p.sizes {
		want[i] = 1
	}
	for range len(p.sizes) + 1 {
		i, status, err := mpi.WaitAny(p.ctx, requests...)
		p.must(err)
		if i == mpi.Undefined {
			continue
		}
		got[i]++
		if i < len(buffers) && got[i] == 1 {
			p.verify(status, buffers[i], sender, i, p.sizes[i], i)
		}
	}
	check.Equal(p.t, "how often WaitAny reported each request", want, got)
	p.must(mpi.WaitAll(p.ctx, requests...))
}

func restarts(p *player) {
	const rounds = 3
	p.scene(func(tag, size int) {
		buf := make([]byte, size)
		send := mpi.SendInit(p.comm, buf, p.rank(receiver), tag)
		for round := range rounds {
			check.Fill(buf, round)
			p.must(send.Start())
			p.sent(operation{send.Request(), buf})
		}
	}, func(tag, size int) {
		buf := make([]byte, size)
		recv := mpi.RecvInit(p.comm, buf, p.rank(sender), tag)
		for round := range rounds {
			p.must(recv.Start())
			p.received(operation{recv.Request(), buf}, sender, tag, size, round)
		}
	})
}

// leavesBuffers poisons each buffer as its receive returns, and looks again
// after later traffic has flushed out any frame that was repeated or delayed.
func leavesBuffers(p *player) {
	var returned [][]byte
	for range 3 {
		p.scene(func(tag, size int) { p.send(receiver, tag, size) }, func(tag, size int) {
			op := p.irecv(p.rank(sender), tag, size)
			p.received(op, sender, tag, size, tag)
			check.Spoil(op.buf)
			returned = append(returned, op.buf)
		})
	}
	if p.leads() {
		p.must(p.comm.Barrier(p.ctx))
	}
	for _, buf := range returned {
		if diff := check.PoisonDiff(buf); diff != "" {
			p.fatalf("a buffer of %d bytes was written after its receive had returned, %s", len(buf), diff)
		}
	}
}
