package stack

import (
	"errors"
	"os"
	"syscall"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/mpi"
)

func deathCases() []Case {
	const dead = "Receiving from a dead rank fails, sending to one does not hang, and the survivors keep talking."
	return []Case{
		{"peer-closes", "Messages that arrived whole can be received after their sender has closed.", peers | ends, outlivesSender},
		{"dead-rank", dead, kills, survivesDeath},
		{"death-proved", "A transport that shares memory proves a peer's death without the launcher's help.", kills | unnoticed, survivesDeath},
		{"death-during-copy", "A peer that exits while its memory is being copied gives an error.", kills, survivesDeathDuringCopy},
		{"death-leaves-nothing", "A rank that is killed leaves no file behind.", kills | tidy, survivesDeath},
	}
}

func outlivesSender(p *player) {
	sizes := []int{0, 1, 8, min(61, p.job.limits().eager)}
	switch p.role {
	case sender:
		for tag, size := range sizes {
			p.send(receiver, tag, size)
		}
		rt := p.comm.Runtime()
		p.job.left.Store(rt)
		p.must(rt.Close(p.ctx))
	case receiver:
		_, err := mpi.Recv[byte](p.ctx, p.comm, nil, sender, len(sizes))
		p.mustBe("a receive from a rank that has closed", mpi.ErrPeerClosed, err)
		for tag, size := range sizes {
			p.recv(sender, tag, size)
		}
	}
}

// die kills this process, with no chance to tidy up.
func (p *player) die() {
	p.must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	<-p.ctx.Done()
}

// awaitDeath returns once this rank knows that the victim has died.
func (p *player) awaitDeath() {
	_, err := mpi.Recv[byte](p.ctx, p.cues, nil, Victim, mpi.MaxTag)
	p.mustBe("a receive from a dead rank", mpi.ErrPeerFailed, err)
}

// keepTalking passes every size between the survivors.
func (p *player) keepTalking() {
	peer := receiver + third - p.role
	for tag, size := range p.sizes {
		op := p.isend(peer, tag, size)
		p.recv(peer, tag, size)
		p.sent(op)
	}
}

// settle waits for sends to the victim, which may have gone before it died.
func (p *player) settle(ops []operation) {
	for _, op := range ops {
		if _, err := op.Wait(p.ctx); err != nil {
			p.mustBe("a send to a dying rank", mpi.ErrPeerFailed, err)
		}
		check.Spoil(op.buf)
	}
}

func survivesDeath(p *player) {
	if p.role == Victim {
		p.awaitCue(receiver)
		p.awaitCue(third)
		p.die()
	}
	var sends, receives []operation
	for tag, size := range p.sizes {
		sends, receives = append(sends, p.isend(Victim, tag, size)), append(receives, p.irecv(Victim, tag, size))
	}
	unanswered := mpi.Issend[byte](p.comm, nil, Victim, 0)
	p.settle([]operation{{Request: mpi.Isend(p.cues, []bool{true}, Victim, p.role*roles+Victim)}})

	for _, op := range append(receives, operation{Request: unanswered}) {
		_, err := op.Wait(p.ctx)
		p.mustBe("a request that was waiting for a rank when it died", mpi.ErrPeerFailed, err)
	}
	p.settle(sends)
	p.awaitDeath()
	for tag, size := range p.sizes {
		p.mustBe("a send to a dead rank", mpi.ErrPeerFailed, mpi.Send(p.ctx, p.comm, make([]byte, size), Victim, tag))
	}
	p.keepTalking()
}

// survivesDeathDuringCopy has the victim die with large messages under way in
// both directions, and one more announced that is received only afterwards.
func survivesDeathDuringCopy(p *player) {
	const count = 6
	size := 8 * p.largest()
	if p.role == third {
		p.awaitDeath()
		p.keepTalking()
		return
	}
	peer := Victim + receiver - p.role
	var sends, receives []operation
	if p.role == Victim {
		p.isend(peer, count, size)
		p.awaitCue(peer)
	} else {
		p.probe(peer, count, size)
		p.cue(peer)
	}
	for tag := range count {
		sends, receives = append(sends, p.isend(peer, tag, size)), append(receives, p.irecv(peer, tag, size))
	}
	if p.role == Victim {
		p.sent(sends[0])
		p.die()
	}

	for tag, op := range receives {
		if status, err := op.Wait(p.ctx); !errors.Is(err, mpi.ErrPeerFailed) {
			p.must(err)
			p.verify(status, op.buf, Victim, tag, size, tag)
		}
		check.Spoil(op.buf)
	}
	p.settle(sends)
	p.awaitDeath()
	_, err := p.irecv(Victim, count, size).Wait(p.ctx)
	p.mustBe("a receive of a large message whose sender has died", mpi.ErrPeerFailed, err)
	p.keepTalking()
	for _, op := range receives {
		check.Equal(p.t, "the change to a buffer after its receive had returned", "", check.PoisonDiff(op.buf))
	}
}
