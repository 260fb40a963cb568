package stress

import (
	"sync"
	"time"
)

// grace is how long the stack lets a standard send outlast its context.
const grace = 500 * time.Millisecond

// In a frozen scene, one rank stops in the middle of receiving, while the contexts of
// the sends to it end. It stays frozen until those sends have all returned, so the job
// fails if one needs its answer. In some jobs it wakes just as they give up on it instead.
type frozen struct{ ledger }

func (f *frozen) play(s *stage) {
	stop, long, victim := func() {}, newHaul(s), s.job.freezer.rank
	director := (victim + 1) % s.comm.Size()
	switch s.comm.Rank() {
	case victim:
		stop = startReceivers(s, 2)
		long.receive(director)
	case director:
		f.direct(s, victim, long.prepare(victim))
	}
	s.must(s.comm.Barrier(s.ctx))
	stop()
	f.close(s)
}

// direct sends to the victim from several goroutines, and freezes and thaws it meanwhile.
func (f *frozen) direct(s *stage, victim int, sendHaul func(meanwhile func())) {
	freezer, director := &s.job.freezer, s.newActor()
	senders := make([]*actor, 6)
	for i := range senders {
		senders[i] = s.newActor()
	}
	var warm, sending sync.WaitGroup
	stopped := make(chan struct{})
	warm.Add(len(senders))
	for _, a := range senders {
		sending.Go(func() {
			f.sendBriefly(a, victim)
			warm.Done()
			for last := false; !last && a.going(); {
				select {
				case <-stopped:
					last = true
				default:
				}
				f.sendBriefly(a, victim)
			}
		})
	}
	warm.Wait()
	time.Sleep(director.moment())
	freezer.freeze(director.random.IntN(12))
	if director.random.IntN(3) == 0 {
		defer time.AfterFunc(grace+50*director.moment(), freezer.thaw).Stop()
	}
	sendHaul(func() {
		time.Sleep(director.moment())
		close(stopped)
	})
	sending.Wait()

	// These queue behind the copies that the stack has made, and the thaw finds them withdrawing.
	for _, a := range senders {
		sending.Go(func() {
			for i := 0; i < 4 && a.going(); i++ {
				a.sendSomehow(4, func() (dest, tag, size int) { return victim, a.random.IntN(crowdTags), a.size() })
			}
		})
	}
	time.Sleep(director.moment())
	freezer.thaw()
	sending.Wait()
}

// sendBriefly makes only standard sends, since a synchronous one may wait for its receiver.
func (*frozen) sendBriefly(a *actor, victim int) {
	ctx, cancel := a.expiring()
	defer cancel()
	if a.random.IntN(2) == 0 {
		a.send(ctx, standard, victim, a.random.IntN(crowdTags), a.size())
		return
	}
	// Each Wait could take the whole grace, so all are cancelled before the first.
	var batch []pending
	for range 1 + a.random.IntN(12) {
		batch = append(batch, a.isend(istandard, victim, a.random.IntN(crowdTags), pick(a.random, a.size(), a.longest())))
	}
	<-ctx.Done()
	for _, p := range batch {
		p.request.Cancel()
	}
	for _, p := range batch {
		status, err := p.request.Wait(a.ctx)
		p.finish(status, a.happened(a.ctx, true, err))
	}
}
