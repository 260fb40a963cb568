package contract

import (
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// A play is a script being played on a rig. It keeps what the contract has
// promised since the rig last settled.
type play struct {
	*rig
	cast     []*end
	quiesced map[*end]bool
	holding  map[*end]bool // it has accepted a frame with More since its last Flush
	used     [][2]int      // the places of the ranks that have sent to each other
	accepted []*frame
	moving   []move
}

// A move is a Get or a Put of a whole region.
type move struct {
	*transfer
	from   *end
	region *region
	put    bool
}

// play plays a script to its end. It calls next before each step, with that step's index.
func (r *rig) play(s script, next func(int)) {
	p := &play{rig: r, quiesced: make(map[*end]bool), holding: make(map[*end]bool)}
	r.adjust = func(cfg *btl.Config) { cfg.Size = s.size }
	r.sleepy, r.fullFor = s.asleep, moment/5
	for _, rank := range s.ranks {
		next(0)
		p.cast = append(p.cast, r.openOrSkip(r.config(rank), "in so large a job"))
	}
	for i, step := range s.steps {
		next(i)
		if r.Span == OwnRank {
			step.b = step.a
		}
		p.take(step)
		if r.expired() {
			r.giveUp(rule.NoBlocking, "a step to end")
		}
	}
	next(len(s.steps))
	p.settle()
	for _, path := range p.used {
		next(len(s.steps))
		a, b := p.meet(path[0], path[1])
		r.greet(a, b)
	}
}

// meet returns two ranks, which have added each other.
func (p *play) meet(i, j int) (a, b *end) {
	a, b = p.cast[i], p.cast[j]
	if !read(p.rig, &a.to(b).added) {
		p.introduce(a, b)
	}
	return a, b
}

// meetToSend is meet for a step that sends frames.
func (p *play) meetToSend(s step) (a, b *end) {
	a, b = p.meet(s.a, s.b)
	if path := [2]int{min(s.a, s.b), max(s.a, s.b)}; !slices.Contains(p.used, path) {
		p.used = append(p.used, path)
	}
	return a, b
}

func (p *play) frozen(e *end) bool { return read(p.rig, &e.gate) != nil }

func (p *play) take(s step) {
	a := p.cast[s.a]
	gone, peerGone := read(p.rig, &a.closed), read(p.rig, &p.cast[s.b].closed)
	// A rank that has closed is still sent to, by those who knew it.
	reaches := !peerGone || read(p.rig, &a.to(p.cast[s.b]).added)
	switch {
	case s.act == actReplace:
		p.replace(s.a)
	case s.act == actSettle:
		p.settle()
	case gone || !reaches:
	case s.act == actSend:
		p.sendSome(s)
	case s.act == actHoldForAll:
		for i := range p.cast {
			if to := (s.b + i) % len(p.cast); to != s.a && p.Span != OwnRank {
				p.take(step{act: actSend, a: s.a, b: to, count: 1, size: min(s.size, heldSize), more: true})
			}
		}
	case s.act == actPlace:
		write(p.rig, &a.placer.discard, s.more)
		write(p.rig, &a.placer.withdraw, s.bulk)
	case s.act == actClose:
		p.closeRank(a)
	case s.act == actFlush:
		p.flush(a)
	case s.act == actPoll && !p.frozen(a):
		a.poll(1)
	case s.act == actArm && !p.frozen(a):
		a.arm()
	case s.act == actRun:
		p.pass(time.Millisecond)
	case s.act == actRunAlone && !p.frozen(a):
		p.only(a).pass(time.Millisecond)
	case s.act == actIdle:
		time.Sleep(s.pause)
	case s.act == actFreeze:
		a.freeze()
	case s.act == actThaw:
		a.thaw()
	case s.act == actFill && !peerGone:
		accepted, _ := p.fill(p.meetToSend(s))
		p.accepted, p.holding[a] = append(p.accepted, accepted...), false
	case s.act == actQuiesce:
		p.toggleQuiesce(a)
	case s.act == actDump:
		a.dump()
	case (s.act == actGet || s.act == actPut) && !peerGone:
		p.startMove(s)
	case s.act == actReset:
		a, b := p.meet(s.a, s.b)
		a.reset(b)
	case s.act == actBreak && !peerGone:
		a, b := p.meetToSend(s)
		a.thaw()
		b.thaw()
		p.greet(a, b)
		_ = p.tryBreak(a, b) // a script without the break is as legal
	}
}

func (p *play) flush(e *end) {
	e.flush()
	p.holding[e] = false
}

// sendSome stops at Full, and offers nothing to a path that owes an answer, since
// the stack does not.
func (p *play) sendSome(s step) {
	a, b := p.meetToSend(s)
	for range s.count {
		if read(p.rig, &a.to(b).owed) {
			return
		}
		f := p.frame(a, b, s.size)
		f.more, f.bulk = s.more, s.bulk
		if a.offer(f) == btl.Full {
			p.flush(a)
			return
		}
		p.accepted = append(p.accepted, f)
		p.holding[a] = p.holding[a] || f.more
	}
}

func (p *play) toggleQuiesce(e *end) {
	if p.quiesced[e] {
		e.each("Resume", btl.Module.Resume)
	} else {
		e.each("Quiesce", btl.Module.Quiesce)
	}
	p.quiesced[e] = !p.quiesced[e]
}

func (p *play) startMove(s step) {
	a, b := p.meet(s.a, s.b)
	if p.frozen(b) {
		return // it makes no call, not even Register
	}
	g, method := p.expose(b, s.size+1, readWrite), "Get"
	if s.act == actPut {
		method = "Put"
	}
	p.moving = append(p.moving, move{p.begin(a, method, g, g.key, 0, s.size+1), a, g, s.act == actPut})
}

// finishMoves waits for every Get and Put. One may fail only on a path that has been harmed.
func (p *play) finishMoves() {
	for _, m := range p.moving {
		size := len(m.region.whole) - 2*margin
		switch {
		case p.finish(m.transfer) != nil && read(p.rig, &m.from.to(m.region.owner).harmed):
		case m.put:
			p.checkPut(m.transfer, m.region, 0, size)
		default:
			p.checkGet(rule.Get, m.transfer, m.region, 0, size)
		}
		m.region.deregister()
	}
	p.moving = nil
}

func (p *play) closeRank(e *end) {
	if len(p.moving) > 0 { // no living peer may be using a region when it goes
		for _, e := range p.cast {
			e.thaw()
		}
		p.finishMoves()
	}
	e.close()
	p.holding[e] = false
}

func (p *play) replace(place int) {
	old := p.cast[place]
	p.closeRank(old)
	for _, e := range p.cast {
		if !read(p.rig, &e.closed) && read(p.rig, &e.to(old).added) {
			e.remove(old)
		}
	}
	p.cast[place] = p.successor(old)
}

// settle waits for all that the contract has promised, and makes no call that
// could hide a fault.
func (p *play) settle() {
	for _, e := range p.cast {
		e.thaw()
		if p.holding[e] {
			p.flush(e)
		}
	}
	for _, f := range p.accepted {
		if !p.drive(func() bool { return f.arrived > 0 || f.excused() }) {
			broken := p.promise()
			if f.more {
				broken = rule.Flush
			}
			p.giveUpOn(broken, f)
		}
	}
	p.accepted = nil
	p.finishMoves()
	for place, e := range p.cast {
		if read(p.rig, &e.closed) {
			p.replace(place)
		}
	}
	for _, a := range p.cast {
		for _, b := range p.cast {
			p.awaitAnswer(a, b, "after Send answered Full")
		}
		p.awaitLoans(rule.Loans, a, "once every frame had arrived or been lost")
	}
}
