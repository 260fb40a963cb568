package stress

import (
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/mpi"
)

// burstRoom is the length of the longest message of a burst.
const burstRoom = 600

// In a burst, two ranks each start thousands of sends, far beyond the least
// UNEXPECTED_LIMIT, and cancel some. The rest are received by tag, in any order.
type burst struct{ ledger }

func (b *burst) play(s *stage) {
	var both sync.WaitGroup
	if s.comm.Rank() < 2 {
		a := s.newActor()
		both.Go(func() { b.send(a) })
	}
	if s.left() < 2 {
		a := s.newActor()
		both.Go(func() { b.receive(a) })
	}
	both.Wait()
	b.close(s)
}

// doomed says of each tag of a rank's burst whether its send is to be cancelled.
func (*burst) doomed(s *stage, rank int) []bool {
	random := s.job.random(s.number, rank, "burst")
	doomed, odds := make([]bool, 1000+random.IntN(2000)), pick(random, 2, 10, 100)
	for tag := range doomed {
		doomed[tag] = random.IntN(odds) == 0
	}
	return doomed
}

func (b *burst) send(a *actor) {
	doomed := b.doomed(a.stage, a.comm.Rank())
	var batch []pending
	for tag := range doomed {
		batch = append(batch, a.isend(istandard, a.right(), tag, idSize+a.random.IntN(burstRoom-idSize)))
	}
	for _, tag := range a.random.Perm(len(doomed)) {
		if doomed[tag] {
			batch[tag].request.Cancel()
		}
	}
	for tag, p := range batch {
		status, err := p.request.Wait(a.ctx)
		p.finish(status, a.happened(a.ctx, doomed[tag], err))
	}
}

func (b *burst) receive(a *actor) {
	doomed := b.doomed(a.stage, a.left())
	tags := slices.DeleteFunc(a.random.Perm(len(doomed)), func(tag int) bool { return doomed[tag] })
	switch a.random.IntN(3) {
	case 0:
		slices.Sort(tags)
	case 1:
		slices.Sort(tags)
		slices.Reverse(tags)
	}
	for len(tags) > 0 && a.going() {
		// The first of each batch may be found by probing, which must also make room for it.
		source := pick(a.random, a.left(), mpi.AnySource)
		for found, err := a.random.IntN(4) > 0, error(nil); !found && a.must(err) && a.going(); {
			_, found, err = mpi.Iprobe[byte](a.comm, source, tags[0])
		}
		batch := make([]pending, min(len(tags), 1+a.random.IntN(200)))
		requests, statuses := make([]mpi.Request, len(batch)), make([]mpi.Status, len(batch))
		for i := range batch {
			batch[i] = a.irecv(source, tags[i], burstRoom)
			requests[i] = batch[i].request
		}
		happened := a.must(mpi.WaitAllStatus(a.ctx, statuses, requests...))
		for i, p := range batch {
			p.finish(statuses[i], happened)
		}
		tags = tags[len(batch):]
	}
}
