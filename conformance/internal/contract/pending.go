package contract

import (
	"math/rand/v2"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// pendingCases make a call on a module that has not caught up with what has happened
// to a path. A goroutine of its own, or the kernel, may hold the news meanwhile.
func pendingCases() []Case {
	return []Case{
		{"pending-poll", rule.Unchanged, frames | peers, catchesUpWithNews},
		{"pending-race", rule.Close, frames | peers | lengthy, endsPathsAsTheyOpen},
		{"pending-arm", rule.Busy, frames | peers | polled, armsWithNewsPending},
		{"pending-reset", rule.Reopens, frames | peers, resetsWithNewsPending},
		{"pending-remove", rule.Remove, frames | peers, removesWithNewsPending},
		{"pending-close", rule.Close, frames | peers, closesWithNewsPending},
	}
}

// A happening befalls the path between an end that is frozen and its peer. It returns
// the frames that were accepted.
type happening func(r *rig, e, peer *end) []*frame

// offerLong offers a frame that a module may borrow and place, and returns it if it is accepted.
func (r *rig) offerLong(from, to *end) []*frame {
	f := r.frame(from, to, 20000)
	f.bulk = true
	if r.try(f) {
		return []*frame{f}
	}
	return nil
}

// cutShort leaves an end with part of a frame, after some calls of Poll that found work.
// Its sender then resets the path, and opens it anew.
func cutShort(bulk bool, polls int) happening {
	return func(r *rig, e, peer *end) []*frame {
		r.fillWith(peer, e, func(f *frame) { f.bulk = bulk }, btl.MaxPayloadLimit, 100003)
		for range polls {
			if !e.poll(idlePolls) {
				break
			}
		}
		peer.reset(e)
		return r.offerLong(peer, e)
	}
}

var (
	toNewPaths = []happening{
		func(r *rig, e, peer *end) []*frame { return r.offerLong(peer, e) },
		func(r *rig, e, peer *end) []*frame { return r.offerLong(e, peer) },
		func(r *rig, e, peer *end) []*frame { return append(r.offerLong(e, peer), r.offerLong(peer, e)...) },
	}
	toOpenPaths = []happening{
		func(_ *rig, e, peer *end) []*frame {
			peer.reset(e)
			return nil
		},
		func(r *rig, e, peer *end) []*frame {
			peer.reset(e)
			return r.offerLong(peer, e)
		},
		func(r *rig, e, peer *end) []*frame { // one new connection takes the place of another
			for range 2 {
				peer.reset(e)
				r.push(r.frame(peer, e, 1))
			}
			return nil
		},
		func(r *rig, e, peer *end) []*frame { // room comes, and loans come back
			accepted, _ := r.fill(e, peer)
			peer.thaw()
			return accepted
		},
		cutShort(true, 1), cutShort(false, 1), cutShort(true, 1000), cutShort(false, 1000),
		func(r *rig, e, peer *end) []*frame { // a payload is on its way in
			f := r.frame(peer, e, btl.MaxPayloadLimit)
			f.bulk = true
			r.send(f)
			return []*frame{f}
		},
	}
)

// withNewsPending has each happening befall a path in a job of its own. It lets the end
// catch up by none, one or two calls of Poll, and then calls act. Nothing may be left when the job has closed.
func (r *rig) withNewsPending(act func(job *rig, e, peer *end, accepted []*frame)) {
	const glance = moment / 4
	stage := func(h happening, open bool, polls int) {
		r.leavesNoDescriptorOfItsOwn(func(job *rig) {
			e, peer := job.pair()
			if open {
				job.greet(e, peer)
			}
			job.fullFor = glance
			e.freeze()
			accepted := h(job, e, peer)
			job.pass(glance)
			for range polls {
				e.poll(1)
				job.pass(glance)
			}
			act(job, e, peer, accepted)
		})
	}
	r.leavesNoGoroutine(func() {
		mostPolls := 0
		if r.Info.Polled {
			mostPolls = 2
		}
		for polls := range mostPolls + 1 {
			for _, h := range toNewPaths {
				stage(h, false, polls)
			}
		}
		for polls := range min(mostPolls, 1) + 1 {
			for _, h := range toOpenPaths {
				stage(h, true, polls)
			}
		}
	})
}

// catchUp thaws an end, and waits for all that is owed on its path before it sends anything more.
func (r *rig) catchUp(e, peer *end, accepted []*frame) {
	e.thaw()
	r.awaitAnswer(e, peer, "after Send answered Full")
	r.awaitAnswer(peer, e, "after Send answered Full")
	r.awaitAll(accepted)
	r.settleLoans(e)
	r.settleLoans(peer)
	r.greet(peer, e)
}

func catchesUpWithNews(r *rig) { r.withNewsPending((*rig).catchUp) }

func armsWithNewsPending(r *rig) {
	r.withNewsPending(func(job *rig, e, peer *end, accepted []*frame) {
		e.arm()
		job.sleepy = true
		job.catchUp(e, peer, accepted)
	})
}

func resetsWithNewsPending(r *rig) {
	r.withNewsPending(func(job *rig, e, peer *end, accepted []*frame) {
		e.reset(peer)
		job.catchUp(e, peer, accepted)
	})
}

func removesWithNewsPending(r *rig) {
	r.withNewsPending(func(job *rig, e, peer *end, _ []*frame) {
		e.remove(peer)
		e.thaw()
		job.awaitLoans(rule.Remove, e, "after RemovePeer")
		job.push(job.frame(peer, e, 1))
		job.pass(moment / 4)
	})
}

func closesWithNewsPending(r *rig) {
	r.withNewsPending(func(_ *rig, e, _ *end, _ []*frame) { e.close() })
}

// endsPathsAsTheyOpen makes a call some microseconds after a first Send, in one job after
// another, so that it meets the module's goroutines at every point of opening a path.
func endsPathsAsTheyOpen(r *rig) {
	calls := []struct {
		name string
		make func(job *rig, e, peer *end)
	}{
		{"Close", func(_ *rig, e, _ *end) { e.close() }},
		{"Close, and so did its peer", func(_ *rig, e, peer *end) {
			e.close()
			peer.close()
		}},
		{"Reset", func(job *rig, e, peer *end) {
			e.reset(peer)
			job.catchUp(e, peer, nil)
		}},
		{"RemovePeer, and then added the peer's next incarnation", func(job *rig, e, peer *end) {
			e.remove(peer)
			peer.close()
			next := job.successor(peer)
			job.introduce(e, next)
			job.greet(next, e)
		}},
	}
	chance, opening := rand.New(rand.NewPCG(r.subject.Seed, 0)), time.Duration(0)
	round := func(job *rig) {
		a, b := job.pair()
		start := time.Now()
		if opening == 0 {
			job.deliver(job.frame(a, b, 1))
			opening = min(max(time.Since(start), 100*time.Microsecond), time.Millisecond)
			return
		}
		job.offerLong(a, b)
		polled := chance.IntN(2) == 0
		for wait := time.Duration(chance.Int64N(int64(opening))); time.Since(start) < wait; time.Sleep(time.Microsecond) {
			if polled {
				a.poll(1)
				b.poll(1)
			}
		}
		if chance.IntN(2) == 0 {
			a, b = b, a
		}
		call := calls[chance.IntN(len(calls))]
		defer func() {
			if job.t.Failed() {
				job.t.Errorf("just after rank 0's first Send to rank 1, rank %d had called %s", a.rank, call.name)
			}
		}()
		call.make(job, a, b)
	}
	const batch, mostBatches = 20, 150
	r.leavesNoGoroutine(func() {
		for batches, start := 0, time.Now(); batches < mostBatches && time.Since(start) < r.subject.Timeout/12; batches++ {
			r.leavesNoDescriptorOfItsOwn(func(*rig) {
				for i := 0; i < batch && time.Since(start) < r.subject.Timeout/12; i++ {
					r.apart(round)
				}
			})
		}
	})
}

// leavesNoDescriptorOfItsOwn is leavesNoDescriptor for paths that are ended as they open. A
// caller that a library has yet to announce is out of the module's reach.
func (r *rig) leavesNoDescriptorOfItsOwn(f func(job *rig)) {
	if r.subject.LibraryListens {
		r.apart(f)
		return
	}
	r.leavesNoDescriptor(5*r.patience(), f)
}
