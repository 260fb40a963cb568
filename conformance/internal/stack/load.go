package stack

import "github.com/railyard-mpi/railyard/mpi"

func loadCases() []Case {
	return []Case{
		{"flood", "A flood with no receive posted loses nothing, and a message behind the flood can still be received first.", 0, survivesFlood},
		{"held-back", "A fast sender is held back before it exhausts the receiver's memory.", small, holdsSenderBack},
		{"goroutines", "Many goroutines may send, receive and probe at once.", 0, servesGoroutines},
	}
}

// flood sends the sizes with no receive posted, and one message behind them.
// The sender calls meanwhile once that one has been received.
func (p *player) flood(sizes []int, meanwhile func([]operation)) {
	behind := len(sizes)
	switch p.role {
	case sender:
		var ops []operation
		for tag, size := range sizes {
			ops = append(ops, p.isend(receiver, tag, size))
		}
		p.send(receiver, behind, p.largest())
		p.awaitCue(receiver)
		meanwhile(ops)
		p.cue(receiver)
		p.sent(ops...)
	case receiver:
		p.recv(sender, behind, p.largest())
		p.cue(sender)
		p.awaitCue(sender)
		var ops []operation
		for _, size := range sizes {
			ops = append(ops, p.irecv(p.rank(sender), mpi.AnyTag, size))
		}
		for tag, op := range ops {
			p.received(op, sender, tag, sizes[tag], tag)
		}
	}
}

func survivesFlood(p *player) {
	var sizes []int
	for _, size := range p.sizes {
		for i := range 40 {
			sizes = append(sizes, i)
		}
		sizes = append(sizes, size)
	}
	p.flood(sizes, func([]operation) {})
}

func holdsSenderBack(p *player) {
	size := smallLimits.pipeline
	sizes := make([]int, 3*smallUnexpected/size)
	for i := range sizes {
		sizes[i] = size
	}
	p.flood(sizes, func(ops []operation) {
		taken := 0
		for _, op := range ops {
			_, done, err := op.Test()
			p.must(err)
			if done {
				taken += size
			}
		}
		if taken > smallUnexpected {
			p.fatalf("sends of %d bytes completed with no receive posted; the limit is %d", taken, smallUnexpected)
		}
	})
}

func servesGoroutines(p *player) {
	const lanes = 4
	next, previous := (p.role+1)%roles, (p.role+roles-1)%roles
	var goroutines []func()
	for lane := range lanes {
		goroutines = append(goroutines, func() {
			for _, size := range p.sizes {
				p.send(next, lane*roles+p.role, size)
			}
		}, func() {
			for i, size := range p.sizes {
				if (i+lane)%2 == 0 {
					p.probe(previous, lane*roles+previous, size)
				}
				p.recv(previous, lane*roles+previous, size)
			}
		})
	}
	p.t.Together(goroutines...)
}
