package pml

import (
	"slices"

	"github.com/railyard-mpi/railyard/bml"
)

// Every frame carries an ack, a grant of credit and its path's stamp. A status
// is the frame that carries nothing else, for when the peer should not wait for
// one that does. With flagAckNow it is also the probe.

// answer makes a status due on a path. Answering where the peer was heard keeps
// acks moving when this rank's own best path has gone silent unnoticed.
func (e *Engine) answer(p *peer, path *bml.Path) {
	if !slices.Contains(p.answers, path) {
		p.answers = append(p.answers, path)
	}
	e.schedule(p)
}

func (e *Engine) sendStatus(p *peer) {
	for _, path := range p.route.Paths() {
		probe, owed := path.ProbeDue(), slices.Index(p.answers, path)
		if probe == bml.NoProbe && owed < 0 || path.Full() {
			continue
		}
		d := departure{kind: kindStatus, more: true}
		switch probe {
		case bml.PlainProbe:
			d.flags = flagAckNow
		case bml.AlertProbe:
			d.flags = flagAckNow | flagDoubt
		}
		for i, word := range p.in.mask() {
			e.out.body().putU64(atFrameMask+8*i, word)
		}
		if !e.emit(p, path, d, 0, nil, nil) {
			continue
		}
		path.ProbeSent()
		if owed >= 0 {
			p.answers = slices.Delete(p.answers, owed, owed+1)
		}
	}
}

// statusArrived marks the kept frames that the peer holds ahead of their turn.
func (e *Engine) statusArrived(p *peer, h header, ack uint32) {
	if h.flags()&flagDoubt != 0 {
		p.route.Alert()
	}
	holes := false
	for i := range p.out.kept.len {
		bit := p.out.oldest() + uint32(i) - ack - 1
		if int32(bit) >= frameMaskBits {
			break
		}
		if bit < frameMaskBits && h.u64(atFrameMask+int(bit/64*8))&(1<<(bit%64)) != 0 {
			e.keptArrived(p, p.out.kept.at(i))
			holes = true
		}
	}
	if holes {
		e.loseOverdue(p, e.sched.Now())
		e.schedule(p)
	}
}
