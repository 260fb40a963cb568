package stress

import (
	"sync"

	"github.com/railyard-mpi/railyard/mpi"
)

// pipeLength is how many messages pass through each pipe.
const pipeLength = 60

// In a pipe, one goroutine of each rank sends to one of the next, which discards some of
// the messages. Both try until a fixed number has passed, so the place of a Discard among
// the receives says which message it must have dropped.
type pipe struct {
	ledger
	senders, receivers sync.Map // a *record for each sending rank
}

func (p *pipe) play(s *stage) {
	sender, receiver := s.newActor(), s.newActor()
	var both sync.WaitGroup
	both.Go(func() { p.fill(sender) })
	both.Go(func() { p.empty(receiver) })
	both.Wait()
	p.senders.Store(s.comm.Rank(), &sender.record)
	p.receivers.Store(s.left(), &receiver.record)
	p.close(s)
}

func (p *pipe) fill(a *actor) {
	for left := pipeLength; left > 0 && a.going(); left = pipeLength - len(a.record.delivered()) {
		a.sendSomehow(min(left, 8), func() (dest, tag, size int) { return a.right(), 0, max(a.size(), idSize) })
	}
}

func (p *pipe) empty(a *actor) {
	next := func() (source, tag int) {
		return pick(a.random, a.left(), mpi.AnySource), pick(a.random, 0, mpi.AnyTag)
	}
	for left := pipeLength; left > 0 && a.going(); left = pipeLength - a.record.taken() {
		a.dawdle()
		if a.random.IntN(5) == 0 {
			// It names the source, or it might drop another rank's last message.
			a.record.receipts = append(a.record.receipts, &receipt{discarded: true})
			a.must(mpi.Discard(a.comm, a.left(), pick(a.random, 0, mpi.AnyTag)))
			continue
		}
		ctx, cancel := a.either(a.ctx)
		a.recvSomehow(ctx, true, min(left, 4), next)
		cancel()
	}
}

func (p *pipe) audit() error {
	for rank, sender := range p.senders.Range {
		receiver, _ := p.receivers.Load(rank)
		due := sender.(*record).delivered()
		for _, got := range receiver.(*record).receipts {
			if len(due) == 0 {
				break // the ledger finds whatever else has arrived
			}
			if got.discarded {
				got.message, got.filled = due[0], true
			}
			if got.filled {
				due = due[1:]
			}
		}
	}
	return p.ledger.audit()
}
