package contract

import (
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// pendingCases make a call on a module that has not caught up with what has happened
// to a path. A goroutine of its own, or the kernel, may hold the news meanwhile.
func pendingCases() []Case {
	return []Case{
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

// cutShort leaves an end with part of a frame, whose sender then resets the path and opens it anew.
func (r *rig) cutShort(e, peer *end, bulk bool) []*frame {
	r.fillWith(peer, e, func(f *frame) { f.bulk = bulk }, btl.MaxPayloadLimit, 100003)
	peer.freeze() // so that the end runs dry
	for polls := 0; polls < 1000 && e.poll(idlePolls); polls++ {
		continue
	}
	peer.thaw()
	peer.reset(e)
	return r.offerLong(peer, e)
}

var (
	toNewPaths = []happening{
		func(r *rig, e, peer *end) []*frame { return r.offerLong(peer, e) },
		func(r *rig, e, peer *end) []*frame { return r.offerLong(e, peer) },
		func(r *rig, e, peer *end) []*frame { return append(r.offerLong(e, peer), r.offerLong(peer, e)...) },
	}
	toOpenPaths = []happening{
		func(r *rig, e, peer *end) []*frame {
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
		func(r *rig, e, peer *end) []*frame { return r.cutShort(e, peer, true) },
		func(r *rig, e, peer *end) []*frame { return r.cutShort(e, peer, false) },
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
		play := func(job *rig) {
			e, peer := job.pair()
			if open {
				job.greet(e, peer)
			}
			e.freeze()
			accepted := h(job, e, peer)
			job.pass(glance)
			for range polls {
				e.poll(1)
				job.pass(glance)
			}
			act(job, e, peer, accepted)
		}
		if r.subject.LibraryListens {
			r.apart(play) // a caller that the library has yet to announce is out of the module's reach
			return
		}
		r.leavesNoDescriptor(5*r.patience(), play)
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
