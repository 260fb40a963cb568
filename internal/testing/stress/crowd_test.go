package stress

import (
	"context"
	"sync"

	"github.com/railyard-mpi/railyard/mpi"
)

// crowdTags is how many tags the messages of a crowd share.
const crowdTags = 3

// In a crowd, several goroutines of each rank send to every rank, their own too, while
// others receive with wildcards.
type crowd struct{ ledger }

func (c *crowd) play(s *stage) {
	stop := startReceivers(s, 0)
	var sending sync.WaitGroup
	for range 3 {
		a := s.newActor()
		sending.Go(func() {
			for i := 0; i < 25 && a.going(); i++ {
				a.sendToAnyone()
			}
		})
	}
	sending.Wait()
	s.must(s.comm.Barrier(s.ctx))
	stop()
	c.close(s)
}

func (a *actor) sendToAnyone() {
	a.sendSomehow(6, func() (dest, tag, size int) {
		return a.random.IntN(a.comm.Size()), a.random.IntN(crowdTags), a.size()
	})
}

// startReceivers has goroutines receive whatever comes, until the function that it returns
// is called. It adds some that do nothing but keep receives posted.
func startReceivers(s *stage, posters int) (stop func()) {
	open, end := context.WithCancel(s.ctx)
	var receiving sync.WaitGroup
	count := 1 + s.job.random(s.number, s.comm.Rank(), "receivers").IntN(3)
	for range count {
		a := s.newActor()
		receiving.Go(func() {
			for open.Err() == nil && a.going() {
				a.recvAnything(open, count+posters == 1)
			}
		})
	}
	for range posters {
		a := s.newActor()
		receiving.Go(func() {
			for open.Err() == nil && a.going() {
				var batch []pending
				for range 1 + a.random.IntN(16) {
					batch = append(batch, a.irecv(mpi.AnySource, a.random.IntN(crowdTags), a.longest()))
				}
				a.await(open, batch)
			}
		})
	}
	return func() {
		end()
		receiving.Wait()
	}
}

func (a *actor) recvAnything(open context.Context, alone bool) {
	a.dawdle()
	if a.random.IntN(4) == 0 {
		a.recvSomehow(open, alone, 1, func() (source, tag int) { return mpi.AnySource, mpi.AnyTag })
		return
	}
	ctx, cancel := a.expiring()
	defer cancel()
	a.recvSomehow(ctx, alone, 4, func() (source, tag int) {
		return pick(a.random, mpi.AnySource, a.random.IntN(a.comm.Size())), pick(a.random, mpi.AnyTag, a.random.IntN(crowdTags))
	})
}
