package contract

import (
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

func wakeCases() []Case {
	return []Case{
		{"idle", rule.Worked, polled, fallsIdle},
		{"arm-busy", rule.Busy, frames | polled, armsBusy},
		{"wake-frame", rule.Wake, frames | polled, wakesForFrame},
		{"wake-first-contact", rule.Wake, frames | polled, wakesForFirstContact},
		{"wake-room", rule.Wake, frames | polled, wakesForRoom},
		{"wake-failure", rule.Wake, frames | polled | peers, wakesForFailure},
		{"wake-own-send", rule.StaysArmed, frames | polled, wakesForOwnCalls},
		{"wake-memory", rule.Wake, memory | polled, wakesForMemory},
		{"wake-race", rule.Busy, frames | polled | peers, losesNoWakeUp},
	}
}

// sleep drives the ends until all are armed, and from then on only as told.
func (r *rig) sleep(ends ...*end) {
	r.sleepy = true
	r.until(rule.Worked, "an idle module to say that it has no work", func() bool {
		for _, e := range ends {
			if !e.asleep || e.called || e.woken.Load() {
				return false
			}
		}
		return true
	})
}

// rest is sleep for ends that must then have no work for Poll either.
func (r *rig) rest(ends ...*end) {
	r.sleep(ends...)
	for _, e := range ends {
		r.pollIdle(e)
	}
}

// pollIdle polls an end until it finds no work many times in a row.
func (r *rig) pollIdle(e *end) {
	for e.poll(idlePolls) {
		if r.expired() {
			r.giveUp(rule.Worked, fmt.Sprintf("Poll to stop saying that it had found work, at rank %d, which was idle", e.rank))
		}
		r.pass(time.Millisecond)
	}
}

// fallsIdle looks after each thing that could leave a descriptor ready for good.
func fallsIdle(r *rig) {
	a, b := r.pair()
	r.rest(a, b)
	r.use(a, b)
	r.rest(a, b)
	if r.Info.MaxPayload > 0 {
		accepted, _ := r.fill(a, b)
		if b != a {
			r.pollIdle(a)
		}
		r.drain(a, b, accepted)
		r.rest(a, b)
		r.fill(a, b)
		a.reset(b)
		b.thaw()
		r.linger()
		r.rest(a, b)
		r.greet(a, b)
	}
	if b != a {
		b.close()
		r.linger()
		r.rest(a)
	}
}

// armsBusy arms with frames waiting: before any Poll, and after one that left some.
func armsBusy(r *rig) {
	b, spokes := r.openStar()
	for round := range 2 * len(spokes) {
		r.sleepy = false
		r.greet(spokes[round/2], b)
		b.freeze()
		var waiting []*frame
		for _, f := range r.frames(spokes[round/2], b, 1+round%2*1000, 1) {
			f.bulk, f.more = round == 3, round > 2
			if !r.push(f) {
				break
			}
			waiting = append(waiting, f)
		}
		spokes[round/2].flush()
		r.linger()
		b.poll(round % 2)
		b.arm()
		b.thaw()
		r.sleepy = true
		r.awaitAll(waiting)
	}
}

func wakesForFrame(r *rig) {
	hub, spokes := r.openStar()
	for i, size := range mixedAndLongest {
		a, b := spokes[i%len(spokes)], hub
		for range 2 {
			r.unaided(rule.Wake, func() []*frame {
				r.sleep(a, b)
				b.arm() // the stack may arm again without polling
				f := r.frame(a, b, size)
				r.send(f)
				return []*frame{f}
			})
			a, b = b, a
		}
	}
}

func wakesForFirstContact(r *rig) {
	a, b := r.pair()
	r.sleep(a, b)
	r.greet(a, b)
	if b != a {
		c := r.join(2, a)
		r.sleep(a, b, c)
		r.greet(c, a)
	}
}

func wakesForRoom(r *rig) {
	a, b := r.openPair()
	for range 2 {
		r.sleepy = false
		accepted, full := r.fill(a, b)
		if !full && read(r, &a.borrowed) == 0 {
			r.t.Skipf("the module never answered Full or Borrowed")
		}
		a.arm()
		r.sleepy = true
		r.drain(a, b, accepted)
		r.settleLoans(a)
	}
}

// wakesForFailure harms a path in several ways. A module need not notice each, so
// it first learns which it does notice when it is polled. Those it must notice asleep.
func wakesForFailure(r *rig) {
	harms := []func(job *rig, a, b *end){
		func(_ *rig, _, b *end) { b.close() },
		func(_ *rig, a, b *end) { b.reset(a) },
		func(job *rig, a, b *end) { _ = job.tryBreak(a, b) },
		func(job *rig, a, b *end) {
			b.close()
			job.try(job.frame(a, b, 1))
		},
	}
	try := func(harm func(*rig, *end, *end), wait func(*rig, func() bool) bool, asleep bool) (noticed bool) {
		r.apart(func(job *rig) {
			a, b := job.openPair()
			if asleep {
				job.sleep(a, b)
			}
			harm(job, a, b)
			noticed = wait(job, func() bool { return a.path(b.rank).failed > 0 })
		})
		return noticed
	}
	briefly := func(job *rig, cond func() bool) bool { return job.within(2*moment, cond) }
	proved := false
	for _, harm := range harms {
		noticed := true
		for range 2 { // once could be luck
			noticed = noticed && try(harm, briefly, false)
		}
		if noticed {
			proved = try(harm, func(job *rig, cond func() bool) bool {
				job.until(rule.Wake, "Sink.Fail, which the module reports when it is polled", cond)
				return true
			}, true)
		}
	}
	if !proved {
		r.t.Skipf("the module reported no failure of an idle path")
	}
}

func wakesForOwnCalls(r *rig) {
	a, b := r.pair()
	for _, size := range []int{1, 1, 1 << 20} {
		r.sleep(a, b)
		r.deliver(r.frames(a, b, 8, size)...)
		r.settleLoans(a)
	}
	r.unaided(rule.StaysArmed, func() []*frame {
		r.sleep(a, b)
		r.send(r.frame(b, a, 1))
		b.flush()
		b.dump()
		b.addPeers()
		b.each("Quiesce", btl.Module.Quiesce)
		b.each("Resume", btl.Module.Resume)
		b.called = false
		f := r.frame(a, b, 1)
		r.send(f)
		return []*frame{f}
	})
}

func wakesForMemory(r *rig) {
	a, b := r.pair()
	region := r.expose(b, 1<<20, readWrite)
	r.sleep(a, b)
	r.mustGet(a, region, 0, 1<<20)
	r.sleep(a, b)
	r.mustPut(a, region, 0, 1<<20)
}

// losesNoWakeUp plays ping-pong between two goroutines that arm whenever a Poll
// finds nothing, so that frames land before, during and after Arm.
func losesNoWakeUp(r *rig) {
	a, b := r.openPair()
	r.sleepy = true
	const minRounds, maxRounds = 20, 4000
	deadline := time.Now().Add(200 * time.Millisecond)
	ball := r.frame(b, a, 0) // under r.mu; nil once the game is over
	r.deliver(ball)
	play := func(me, other *end) {
		d := r.only(me)
		for round := 0; ; round++ {
			d.until(rule.Busy, "a frame of a ping-pong", func() bool { return ball == nil || ball.to == me && ball.arrived > 0 })
			if read(r, &ball) == nil {
				return
			}
			var next *frame
			if round < minRounds || round < maxRounds && time.Now().Before(deadline) {
				next = r.frame(me, other, round%100)
			}
			write(r, &ball, next)
			if next == nil {
				return
			}
			d.deliver(next)
		}
	}
	r.t.Together(func() { play(a, b) }, func() { play(b, a) })
}
