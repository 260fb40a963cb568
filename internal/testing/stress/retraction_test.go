package stress

import (
	"slices"

	"github.com/railyard-mpi/railyard/mpi"
)

// The tags of the two messages that follow each round's others.
const (
	cueTag = crowdTags + iota
	stopTag
)

// A retraction aims receives at the one round trip for which a message is reserved. In each
// round a rank starts some sends, cancels some, and sends a cue, which arrives just behind
// the withdrawals. On that cue the next rank starts receives that compete for the messages.
type retraction struct{ ledger }

func (r *retraction) play(s *stage) {
	a := s.newActor()
	for round := 0; round < 50 && a.going(); round++ {
		batch, cancelled := r.offer(a)
		a.recv(a.ctx, a.left(), cueTag)
		r.compete(a)
		for i, p := range batch {
			status, err := p.request.Wait(a.ctx)
			p.finish(status, a.happened(a.ctx, cancelled[i], err))
		}
		a.must(a.comm.Barrier(a.ctx))
	}
	r.close(s)
}

func (*retraction) offer(a *actor) (batch []pending, cancelled []bool) {
	for range 2 + a.random.IntN(6) {
		batch = append(batch, a.isend(istandard, a.right(), a.random.IntN(crowdTags), pick(a.random, a.longest(), max(a.size(), idSize))))
		cancelled = append(cancelled, a.random.IntN(2) == 0)
	}
	for i, p := range batch {
		if cancelled[i] {
			p.request.Cancel()
		}
	}
	batch = append(batch, a.isend(istandard, a.right(), cueTag, idSize), a.isend(istandard, a.right(), stopTag, idSize))
	return batch, append(cancelled, false, false)
}

// compete receives the whole round. Only a receive with AnyTag fits its last message.
func (*retraction) compete(a *actor) {
	first := len(a.record.receipts)
	stopped := func(got *receipt) bool { return got.filled && got.tag == stopTag }
	ctx, cancel := a.expiring()
	defer cancel()
	a.recvSomehow(ctx, true, 6, func() (source, tag int) {
		return pick(a.random, a.left(), mpi.AnySource), pick(a.random, mpi.AnyTag, a.random.IntN(crowdTags))
	})
	for a.going() && !slices.ContainsFunc(a.record.receipts[first:], stopped) {
		a.recv(a.ctx, a.left(), mpi.AnyTag)
	}
}
