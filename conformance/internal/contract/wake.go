package contract

import "time"

func wakeCases() []Case {
	const (
		busy = "If work is waiting, or arrives during the call, it returns true, and the stack polls instead."
		wake = "Otherwise the module calls Sink.Wake once there is work, unless Poll is called first."
	)
	return []Case{
		{"idle", "Poll does a bounded amount of waiting work, and reports whether there was any.", polled, fallsIdle},
		{"arm-busy", busy, frames | polled, armsBusy},
		{"wake-frame", wake, frames | polled, wakesForFrame},
		{"wake-first-contact", wake, frames | polled, wakesForFirstContact},
		{"wake-room", wake, frames | polled, wakesForRoom},
		{"wake-own-send", wake, frames | polled, wakesForOwnSend},
		{"wake-memory", wake, memory | polled, wakesForMemory},
		{"wake-race", busy, frames | polled | peers, losesNoWakeUp},
	}
}

// sleep drives the ends until all are armed, and from then on only as told.
func (r *rig) sleep(ends ...*end) {
	r.sleepy = true
	r.until("an idle module to say that it has no work", func() bool {
		for _, e := range ends {
			if !e.asleep || e.woken.Load() {
				return false
			}
		}
		return true
	})
}

func fallsIdle(r *rig) {
	a, b := r.pair()
	r.use(a, b)
	r.sleep(a, b)
}

func armsBusy(r *rig) {
	a, b := r.openPair()
	for range 3 {
		b.freeze()
		f := r.frame(a, b, 1)
		r.send(f)
		r.linger()
		b.arm()
		b.thaw()
		r.sleepy = true
		r.await(f)
		r.sleepy = false
		r.greet(a, b)
	}
}

func wakesForFrame(r *rig) {
	a, b := r.openPair()
	for _, size := range mixed {
		r.sleep(a, b)
		r.deliver(r.frame(a, b, size))
		a, b = b, a
	}
}

func wakesForFirstContact(r *rig) {
	a, b := r.pair()
	r.sleep(a, b)
	r.greet(a, b)
}

func wakesForRoom(r *rig) {
	a, b := r.openPair()
	accepted, heard := r.fill(a, b)
	if heard == nil {
		r.t.Skipf("the module never answered Full")
	}
	a.arm()
	b.thaw()
	r.sleepy = true
	r.until("Sink.Room or Sink.Fail, after a full path had been drained", heard)
	r.await(accepted...)
	r.awaitLoans(a, "once their frames had arrived")
}

func wakesForOwnSend(r *rig) {
	a, b := r.pair()
	r.sleepsThroughSends = true
	for _, size := range []int{1, 1, 1 << 20} {
		r.sleep(a, b)
		r.deliver(r.frames(a, b, 8, size)...)
		r.awaitLoans(a, "once their frames had arrived")
	}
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
	const minRounds, maxRounds = 20, 2000
	deadline := time.Now().Add(100 * time.Millisecond)
	ball := r.frame(b, a, 0) // under r.mu; nil once the game is over
	r.deliver(ball)
	play := func(me, other *end) {
		d := r.only(me)
		for round := 0; ; round++ {
			d.until("a frame of a ping-pong", func() bool { return ball == nil || ball.to == me && ball.arrived > 0 })
			if read(r, &ball) == nil {
				return
			}
			var next *frame
			if round < minRounds || round < maxRounds && time.Now().Before(deadline) {
				next = r.frame(me, other, round%100)
			}
			r.mu.Lock()
			ball = next
			r.mu.Unlock()
			if next == nil {
				return
			}
			d.deliver(next)
		}
	}
	r.t.Together(func() { play(a, b) }, func() { play(b, a) })
}
