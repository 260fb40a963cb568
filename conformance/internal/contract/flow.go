package contract

import (
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// flowCases are about frames that wait: held back, or on a path that is full.
func flowCases() []Case {
	return []Case{
		{"flush", rule.Flush, frames | alsoAsleep, flushes},
		{"more", rule.More, frames, releasesHeldFrames},
		{"full-room", rule.Room, frames, tellsOfRoom},
		{"full-each-path", rule.Room, frames | peers | alsoAsleep, tellsEachPathOfRoom},
		{"full-race", rule.Room, frames | peers, losesNoRoom},
		{"full-failed-dial", rule.Room, frames | peers | lengthy, answersFailedDial},
		{"slow-peer", rule.SlowPeer, frames | peers, passesSlowPeer},
		{"busy-peer", rule.SlowPeer, frames | peers | polled, passesBusyPeer},
	}
}

// flushes holds frames back on several paths for one Flush. It does so again, since
// a list of such paths must be made anew, and after one of them has been reset.
func flushes(r *rig) {
	a, spokes := r.openStar()
	hold := func(to ...*end) (batch []*frame) {
		for _, size := range []int{1, 300} {
			for _, b := range to {
				batch = append(batch, withMore(r.frame(a, b, size))...)
			}
		}
		r.send(batch...)
		return batch
	}
	flushed := func(to ...*end) {
		r.unaided(rule.Flush, func() []*frame {
			defer a.flush()
			return hold(to...)
		})
	}
	flushed(spokes...)
	slices.Reverse(spokes)
	flushed(spokes...)

	// A frame without More releases its own path, and leaves the others for Flush.
	r.unaided(rule.Flush, func() []*frame {
		defer a.flush()
		defer r.send(r.frame(a, spokes[0], 1))
		return hold(spokes...)
	})

	// One Flush after another meets a writing goroutine at each point of its loop.
	for range 200 {
		flushed(spokes[0])
	}

	hold(spokes[0])
	a.reset(spokes[0])
	a.flush()
	r.greet(a, spokes[0])
	hold(spokes[0])
	a.reset(spokes[0])
	flushed(spokes...)

	// Flush does not stop at a path that is full, or at one that it finds broken.
	if len(spokes) > 1 {
		var accepted []*frame
		spokes[1].freeze()
		// It holds frames back all the while that it fills, first its socket and then its queue.
		for rounds, full := 0, false; rounds < 200 && !full; rounds++ {
			for _, f := range withMore(r.frames(a, spokes[1], 4, 30000, 30000, 4000, 100)...) {
				full = full || a.offer(f) == btl.Full
				if !full {
					accepted = append(accepted, f)
				}
			}
			flushed(spokes[0], spokes[2])
			full = full && !r.within(moment/5, answered(a, spokes[1]))
		}
		r.drain(a, spokes[1], accepted)
		for len(spokes) > 1 {
			gone, rest := spokes[len(spokes)/2], slices.Delete(slices.Clone(spokes), len(spokes)/2, len(spokes)/2+1)
			r.unaided(rule.Flush, func() []*frame {
				defer a.flush()
				if read(r, &gone.closed) {
					return hold(rest...)
				}
				hold(gone)
				batch := hold(rest...)
				gone.close()
				time.Sleep(time.Millisecond) // for the kernel to know, and not yet Poll
				return batch
			})
			spokes = rest
		}
	}
}

func releasesHeldFrames(r *rig) {
	a, b := r.openPair()
	for _, size := range []int{0, 1, 5000, btl.MaxPayloadLimit} {
		r.unaided(rule.More, func() []*frame {
			batch := append(withMore(r.frames(a, b, 3, 1)...), r.frame(a, b, size))
			r.send(batch...)
			return batch
		})
	}
}

func tellsOfRoom(r *rig) {
	a, b := r.openPair()
	for _, size := range []int{btl.MaxPayloadLimit, 1500, btl.MaxPayloadLimit} {
		accepted, full := r.fillWith(a, b, func(*frame) {}, size)
		if !full && size == btl.MaxPayloadLimit {
			r.t.Skipf("the module took %d frames for a peer that was not reading, and never answered Full", len(accepted))
		}
		r.drain(a, b, accepted)
		r.greet(a, b)
	}
	// The path drains inside other calls, and leaves nothing for Poll to write.
	for _, call := range []func(){a.flush, func() { a.arm() }} {
		if b == a || r.Info.Delivery == btl.BestEffort {
			break
		}
		accepted, _ := r.fill(a, b)
		a.freeze()
		b.thaw()
		for handed := int64(-1); handed != b.handed.Load()+int64(read(r, &b.placer.asked)); {
			handed = b.handed.Load() + int64(read(r, &b.placer.asked))
			for range 3 {
				call()
				r.pass(moment / 30)
			}
		}
		a.thaw()
		r.drain(a, b, accepted)
		r.settleLoans(a)
	}
	// What a reset leaves of a full path does not keep the next from being answered.
	r.fill(a, b)
	a.reset(b)
	b.thaw()
	r.greet(a, b)
	accepted, _ := r.fill(a, b)
	r.drain(a, b, accepted)
}

// tellsEachPathOfRoom fills several paths from one rank, and then several to one rank.
func tellsEachPathOfRoom(r *rig) {
	hub, spokes := r.openStar()
	floods, anyFull := make([][]*frame, len(spokes)), false
	for i, b := range spokes {
		var full bool
		floods[i], full = r.fill(hub, b)
		anyFull = anyFull || full
	}
	// All read again at once, since the paths may share what they are short of.
	for _, b := range spokes {
		b.thaw()
	}
	for i, b := range spokes {
		r.drain(hub, b, floods[i])
	}
	for i, b := range spokes {
		floods[i], _ = r.fillWith(b, hub, func(f *frame) { f.bulk = f.seed%3 != 0 }, btl.MaxPayloadLimit, 30000)
	}
	for i, b := range spokes {
		r.drain(b, hub, floods[i])
		r.settleLoans(b)
	}
	r.settleLoans(hub)
	if !anyFull {
		r.t.Skipf("the module never answered Full")
	}
}

// losesNoRoom has two goroutines flood each other, so that paths drain before,
// during and after the Send that finds them full.
func losesNoRoom(r *rig) {
	a, b := r.openPair()
	r.sleepy = true
	r.inParallel([]*end{a, b}, func(d *driver, from *end) {
		to := a
		if from == a {
			to = b
		}
		for range 6 {
			batch := r.frames(from, to, 300, 100, 60000, 1000, 0, 9000)
			d.send(batch...)
			d.awaitAll(batch)
		}
		d.settleLoans(from)
	})

	// With a reader that keeps up, it may be the Flush after Full that drains the path.
	r.sleepy = false
	r.inParallel([]*end{a, b}, func(d *driver, from *end) {
		for rounds, start := 0, time.Now(); from == a && rounds < 40 && time.Since(start) < 2*r.patience(); rounds++ {
			batch := withMore(r.frames(a, b, 500, 8000)...)
			d.send(batch...)
			a.flush()
			d.awaitAll(batch)
			d.settleLoans(a)
			r.checkReturned()
		}
	})
}

// answersFailedDial sends, on a path that has never opened, to a rank that has closed, and
// then to one that has not added the sender yet. A failure must leave the path as a reset does.
func answersFailedDial(r *rig) {
	r.sleepy = true
	var accepted []*frame // by the last dial
	dial := func(a, b *end, wait time.Duration) (failed bool) {
		accepted = nil
		p := a.to(b)
		before := read(r, &p.failed)
		for tries := 0; tries < 3 && read(r, &p.failed) == before; tries++ {
			if f := r.frame(a, b, btl.MaxPayloadLimit); r.try(f) {
				accepted = []*frame{f}
				break
			}
			if !read(r, &b.closed) {
				break // the module may wait for as long as it takes the peer to add it
			}
			r.awaitAnswer(a, b, "after Send answered Full for a peer that had closed")
		}
		// A path that accepted the frame may stay silent for good.
		failed = r.within(wait, func() bool { return p.failed > before })
		if failed {
			r.awaitLoans(rule.FailResets, a, "after Sink.Fail for a path that could not open")
		}
		return failed
	}
	a := r.join(0)
	closed, doors := r.openWithDoors(1, a)
	closed.close()
	start := time.Now()
	if dial(a, closed, r.patience()) && time.Since(start) < 5*r.patience() {
		dial(a, closed, moment)
	}
	if len(doors) > 0 && r.learnsOfClosing(doors) && r.Info.Delivery == btl.Sound {
		r.until(rule.FailedDial, "Sink.Fail, after a dial to a peer that had closed", func() bool { return a.path(closed.rank).failed > 0 })
	}
	// A module that takes frames for such a peer fills up, and then owes an answer too.
	if r.learnsOfClosing(doors) && time.Since(start) < 5*r.patience() {
		for offers := 0; offers < 100 && r.try(r.frame(a, closed, btl.MaxPayloadLimit)); offers++ {
			r.step()
		}
		r.awaitAnswer(a, closed, "after Send answered Full for a peer that had closed")
	}
	a.reset(closed)
	r.awaitLoans(rule.ResetLoans, a, "after Reset of a path that could not open")

	late := r.join(2)
	a.mustAdd(late)
	dial(a, late, r.subject.Timeout/10)
	late.mustAdd(a)
	r.awaitAnswer(a, late, "once the peer had added it")
	r.await(accepted...)
	r.greet(a, late)
}

// passesSlowPeer has one peer stop reading, and then stop in the middle of what it sends.
func passesSlowPeer(r *rig) {
	a, slow := r.openPair()
	c := r.join(2, a)
	r.greet(a, c)
	exchange := func(with *end) {
		r.unaided(rule.SlowPeer, func() []*frame {
			batch := []*frame{r.frame(a, with, 1), r.frame(a, with, btl.MaxPayloadLimit), r.frame(with, a, 1), r.frame(with, a, btl.MaxPayloadLimit)}
			for _, f := range batch {
				for !r.try(f) {
					r.until(rule.SlowPeer, "room on a path to one peer, while another was stopped", answered(f.from, f.to))
					if r.expired() {
						r.giveUp(rule.SlowPeer, "Send to accept a frame for one peer, while another was stopped")
					}
					r.step()
				}
			}
			return batch
		})
	}
	accepted, _ := r.fill(a, slow)
	exchange(c)
	exchange(r.join(3, a))
	r.drain(a, slow, accepted)

	accepted, _ = r.fill(slow, a)
	slow.freeze()
	a.thaw()
	r.linger()
	exchange(c)
	slow.thaw()
	r.drain(slow, a, accepted)
}

// passesBusyPeer has one peer send more before every Poll: the first of two or three, or the last.
func passesBusyPeer(r *rig) {
	for _, ranks := range []struct{ peers, busy, quiet int }{{2, 0, 1}, {2, 1, 0}, {3, 0, 1}, {3, 2, 1}} {
		r.apart(func(job *rig) {
			hub := job.join(0)
			var spokes []*end
			for i := range ranks.peers {
				spokes = append(spokes, job.join(i+1, hub))
				job.greet(hub, spokes[i])
			}
			job.sendPast(spokes[ranks.busy], job.frame(spokes[ranks.quiet], hub, 1))
		})
	}
}

// sendPast gets a frame to its receiver, which a busy peer keeps supplied with its own.
func (r *rig) sendPast(busy *end, f *frame) {
	const headStart, pauseEvery = 4, 64
	var flood []*frame
	for polls := 0; read(r, &f.arrived) == 0; polls++ {
		for _, more := range r.frames(busy, f.to, 2, 1) {
			if r.try(more) {
				flood = append(flood, more)
			}
		}
		paused := polls%pauseEvery == pauseEvery-1
		if paused {
			time.Sleep(time.Millisecond)
		}
		if polls >= headStart && read(r, &f.accepted) == 0 || paused && r.Info.Delivery == btl.BestEffort {
			r.try(f)
		}
		if r.expired() {
			r.giveUp(rule.SlowPeer, "a frame from one peer, while another sent more before every Poll")
		}
		f.to.poll(1)
		busy.poll(1)
		f.from.poll(1)
	}
	r.awaitAll(flood)
}
