package contract

import (
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

func promiseCases() []Case {
	return []Case{
		{"best-effort", rule.BestEffort, frames, deliversInTheEnd},
		{"sound", rule.Sound, frames | alsoAsleep, deliversOnce},
		{"many-frames", rule.Unharmed, frames, outlastsCounters},
		{"long-idle", rule.Unharmed, frames | peers | lengthy, outlastsIdleSpell},
		{"durable", rule.Durable, frames, deliversAcrossResets},
		{"intact", rule.Intact, frames, deliversIntact},
		{"unchanged", rule.Unchanged, frames, changesNothing},
		{"confidential", rule.Confidential, frames, hidesFrames},
	}
}

// burst sends both ways at once, mostly small frames, and enough to wrap a ring.
func (r *rig) burst(a, b *end) {
	var batch []*frame
	for i := range 1500 {
		size := i % 300
		if i%50 == 0 {
			size = mixed[i/50%len(mixed)]
		}
		batch = append(batch, r.frame(a, b, size), r.frame(b, a, size))
	}
	r.deliver(batch...)
	r.linger() // for a frame that comes twice
}

func deliversInTheEnd(r *rig) {
	if r.Info.Delivery != btl.BestEffort {
		r.t.Skipf("the rail promises more: it is %v", r.Info.Delivery)
	}
	r.burst(r.openPair())
}

func deliversOnce(r *rig) {
	if r.Info.Delivery < btl.Sound {
		r.t.Skipf("the rail is only %v", r.Info.Delivery)
	}
	r.burst(r.openPair())
}

// outlastsCounters sends more frames one way than 16 bits can count.
func outlastsCounters(r *rig) {
	const total, window = 1<<16 + 2000, 500
	a, b := r.openPair()
	for range total / window {
		batch := r.frames(a, b, window, 0, 8)
		withMore(batch[:window-1]...)
		r.send(batch...)
		if r.Info.Delivery == btl.BestEffort {
			r.step()
			continue
		}
		r.await(batch...)
	}
	r.deliver(r.frames(a, b, 32, 100)...)
	r.greet(a, b)
}

// outlastsIdleSpell waits for longer than the usual timeouts of a handshake, with
// one path idle, one in use, one never opened, one that has been reset and one full.
func outlastsIdleSpell(r *rig) {
	const longest = 70 * time.Second
	spell := min(r.subject.Timeout*11/30, longest)
	r.adjust = func(cfg *btl.Config) { cfg.Size = jobSize + 1 }
	hub, spokes := r.openStar()
	idle, used, stopped := spokes[0], spokes[1], spokes[2]
	r.introduce(idle, used)
	healed := r.join(jobSize, hub)
	r.try(r.frame(hub, healed, 1))
	for range 2 {
		hub.reset(healed)
		r.greet(hub, healed)
	}
	accepted, _ := r.fill(hub, stopped)
	r.pass(min(spell/20, time.Second/2))
	r.harm(hub, stopped) // a module may give up a peer that reads nothing for longer, but must say so
	r.sleepy = true
	for start := time.Now(); time.Since(start) < spell; {
		// By now nothing is left of the resets, unless it is a timer that should have been stopped.
		if time.Since(start) > spell/6 {
			write(r, &hub.to(healed).harmed, false)
			write(r, &healed.to(hub).harmed, false)
		}
		r.step()
		time.Sleep(spell / 200)
		if time.Since(start)%(spell/10) < spell/200 {
			r.greet(hub, used)
		}
		if r.expired() {
			r.giveUp(rule.Unharmed, fmt.Sprintf("the end of %v with next to no traffic", spell))
		}
	}
	r.greet(hub, idle)
	r.greet(hub, healed)
	r.greet(idle, used)
	r.drain(hub, stopped, accepted)
	r.deliver(r.frame(idle, hub, btl.MaxPayloadLimit), r.frame(hub, idle, btl.MaxPayloadLimit))
}

func deliversAcrossResets(r *rig) {
	if r.Info.Delivery < btl.Durable {
		r.t.Skipf("the rail is only %v", r.Info.Delivery)
	}
	a, b := r.openPair()
	for _, interrupt := range []func(){func() { a.reset(b) }, func() { b.reset(a) }, func() { _ = r.tryBreak(a, b) }} {
		accepted, _ := r.fill(a, b)
		interrupt()
		r.drain(a, b, accepted)
		r.greet(a, b)
	}
}

func deliversIntact(r *rig) {
	if !r.Info.Intact {
		r.t.Skipf("the rail does not promise to be intact")
	}
	changesNothing(r)
}

// changesNothing cuts frames wherever a path happens to fill, and where it is reset.
func changesNothing(r *rig) {
	a, b := r.openPair()
	r.deliver(r.frames(a, b, 8, 1<<20)...)
	count := 0
	shape := func(f *frame) {
		count++
		f.bulk, f.more = count%2 == 0, count%7 == 0
	}
	for _, sizes := range [][]int{{3, 10}, {3001}, {100003, 17, 20011}} {
		accepted, _ := r.fillWith(a, b, shape, sizes...)
		r.drain(a, b, accepted)
	}
	for _, reset := range []func(){func() { a.reset(b) }, func() { b.reset(a) }} {
		r.fillWith(a, b, shape, btl.MaxPayloadLimit, 100003)
		b.poll(idlePolls)
		reset()
		b.thaw()
		r.deliver(r.frames(a, b, len(mixed), mixed...)...)
	}
	r.linger()
}

func hidesFrames(r *rig) {
	if !r.Info.Confidential {
		r.t.Skipf("the rail does not promise to be confidential")
	}
	switch seen := r.spy(r.openPair()); {
	case len(seen) == 0:
		r.t.Skipf("the harness has no Tap, and no frame was seen in a socket of the network")
	case inTheClear(seen):
		r.t.Fatalf("the link carried a frame in the clear")
	}
}
