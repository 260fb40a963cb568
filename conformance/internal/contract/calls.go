package contract

import (
	"math"
	"runtime"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// callCases are about when calls are made, and how long they may take. The
// watchdog finds a call that never returns.
func callCases() []Case {
	return []Case{
		{"never-blocks", rule.NoBlocking, frames, neverBlocks},
		{"event-driven", rule.EventDriven, eventDriven, func(r *rig) { r.use(r.pair()) }},
		{"slow-sink", rule.SlowSink, frames | eventDriven, worksBesideSlowSink},
		{"polled-calls", rule.PolledCalls, frames | polled, callsOnlyFromPoll},
		{"poll-idle", rule.NoWaiting, polled, pollsWithoutWaiting},
		{"poll-bounded", rule.Bounded, frames | peers | polled, pollsBoundedly},
		{"concurrent", rule.AnyGoroutine, frames | peers, worksConcurrently},
	}
}

// inParallel runs f for each end in a goroutine of its own, which goes on driving
// that end until all have finished.
func (r *rig) inParallel(ends []*end, f func(*driver, *end)) {
	var goroutines []func()
	finished := 0
	for _, e := range ends {
		goroutines = append(goroutines, func() {
			d := r.only(e)
			f(d, e)
			r.mu.Lock()
			finished++
			r.mu.Unlock()
			d.drive(func() bool { return finished == len(ends) }) // one that never does says why
		})
	}
	r.t.Together(goroutines...)
}

// quick is what the fastest of many calls that do next to nothing takes at most.
// Load slows some such calls, and not all.
func (r *rig) quick() time.Duration { return r.patience() / 250 }

func neverBlocks(r *rig) {
	a, b := r.openPair()
	r.fill(a, b)
	send, flush := time.Duration(math.MaxInt64), time.Duration(math.MaxInt64)
	for _, f := range r.frames(a, b, 4*len(mixed), mixed...) {
		a.offer(f)
		send = min(send, a.took)
		a.flush()
		flush = min(flush, a.took)
	}
	if max(send, flush) > r.quick() {
		r.fatal(rule.Send, "with a peer that was not reading, the fastest of many calls of Send took %v, and of Flush %v", send, flush)
	}
	a.poll(1)
	a.arm()
	a.reset(b)
	r.fill(a, b)
	a.remove(b)
}

func worksBesideSlowSink(r *rig) {
	b, spokes := r.openStar()
	b.freeze()
	var inbound []*frame
	for _, a := range spokes {
		for stalled := false; !stalled; {
			if r.expired() {
				r.giveUp(r.promise(), "a frame to be handed up")
			}
			// The later ones give the module the chance to overwrite the first.
			for _, f := range r.frames(a, b, 3, 200) {
				if r.push(f) {
					inbound = append(inbound, f)
				}
			}
			stalled = r.within(moment, func() bool { return b.stalled > 0 })
		}
	}
	r.linger()
	// None of these may wait for the call of the sink that is blocked.
	for _, f := range r.frames(b, spokes[0], len(mixed), mixed...) {
		r.try(f)
	}
	b.flush()
	b.dump()
	b.addPeers()
	b.each("Quiesce", btl.Module.Quiesce)
	b.each("Resume", btl.Module.Resume)
	b.thaw()
	r.await(inbound...)

	for _, a := range spokes {
		r.greet(a, b)
	}
	b.freeze()
	for _, a := range spokes {
		r.push(r.frame(a, b, 1))
	}
	r.linger()
	for _, a := range spokes {
		b.reset(a)
		r.try(r.frame(b, a, 1))
	}
	for _, a := range spokes {
		b.remove(a)
	}
}

func callsOnlyFromPoll(r *rig) {
	a, b := r.openPair()
	b.freeze()
	first := r.frame(a, b, 1)
	r.send(first)
	r.linger()
	// Each of these gives the module a chance to hand up what is waiting.
	r.try(r.frame(b, a, 1))
	b.flush()
	b.arm()
	b.addPeers()
	b.each("Quiesce", btl.Module.Quiesce)
	b.each("Resume", btl.Module.Resume)
	r.fill(b, a)
	b.reset(a)
	a.thaw()
	b.thaw()
	r.await(first)

	// While an end is not called at all, its loans come back and its path fails.
	r.greet(a, b)
	r.fill(a, b)
	a.freeze()
	b.thaw()
	r.linger()
	if b != a {
		b.close()
		r.linger()
	}
}

func pollsWithoutWaiting(r *rig) {
	a, b := r.pair()
	r.use(a, b)
	fastest := time.Duration(math.MaxInt64)
	for range 40 {
		a.poll(1)
		fastest = min(fastest, a.took)
	}
	if fastest > r.quick() {
		r.t.Fatalf("the fastest of many idle calls of Poll took %v", fastest)
	}
}

// pollsBoundedly has a sender stay just ahead of a receiver's Poll for as long as that lasts.
func pollsBoundedly(r *rig) {
	const lead, tooMany = 32, 50000
	a, b := r.openPair()
	var (
		sent, inPoll atomic.Int64
		stop         atomic.Bool
	)
	base := b.handed.Load()
	ahead := func() int64 { return sent.Load() - (b.handed.Load() - base) }
	b.onFrame = func() {
		if inPoll.Inc() > tooMany {
			r.breach(rule.Bounded, "one call of Poll has handed up %d frames, and goes on", tooMany)
		}
		for start := time.Now(); ahead() < lead/2 && !stop.Load() && time.Since(start) < time.Millisecond; {
			time.Sleep(time.Microsecond)
		}
	}
	r.t.Together(func() {
		defer stop.Store(true)
		for d, heard := r.only(a), time.Now(); !stop.Load() && !r.expired(); {
			// A link that loses frames would otherwise be ahead for good.
			if ahead() < lead || time.Since(heard) > resendAfter {
				heard = time.Now()
				if d.try(r.frame(a, b, 0)) {
					sent.Inc()
					continue
				}
			}
			a.poll(1)
			time.Sleep(time.Microsecond)
		}
	}, func() {
		defer stop.Store(true)
		for returns := 0; returns < 8 && !stop.Load(); runtime.Gosched() {
			inPoll.Store(0)
			if !b.poll(1) {
				time.Sleep(time.Microsecond)
			}
			if inPoll.Load() > 0 {
				returns++
			}
		}
	})
	b.onFrame = nil
}

// worksConcurrently gives each rank its own goroutines, one after another, so
// that modules run at once and none can count on a goroutine or a thread.
func worksConcurrently(r *rig) {
	hub, spokes := r.openStar()
	for i, a := range spokes {
		for _, b := range spokes[:i] {
			r.introduce(a, b)
			r.greet(a, b)
		}
	}
	ends := append([]*end{hub}, spokes...)
	for round := range 4 {
		r.inParallel(ends, func(d *driver, a *end) {
			var batch []*frame
			for i := range 4 * len(mixed) {
				for _, b := range ends {
					if a != b {
						f := r.frame(a, b, mixed[i%len(mixed)])
						f.bulk = round%2 == 1
						batch = append(batch, f)
					}
				}
			}
			d.deliver(batch...)
		})
	}
}
