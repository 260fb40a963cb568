package collective

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/railyard-mpi/railyard/pml"
)

const (
	watchdogTick = 500 * time.Millisecond

	// A notice is a record: the number, the header and the digest. It travels on the
	// communicator's recovery side.
	noticeLength = 16
	noticeTag    = 0
)

// watch runs in the background for as long as collectives keep coming.
//
// Ranks that disagree about a call can wait for each other with no message
// passing: two that each take the other for the root, say. So a rank that is
// stuck in one call sends a notice of it to the peers it waits for, which
// compare it with the call that they made under that number. Ranks that have
// made the same calls never wait in a circle, so any circle has a link at which
// this finds a difference. A peer that is merely late has no such call yet and
// drops the notice, which is repeated after twice the time.
func (g *Group) watch(ctx context.Context) (pml.Status, error) {
	timer := g.sched.NewBell()
	last, stuck := g.turns.served.Load(), 0
	for {
		timer.Wait(ctx, watchdogTick)
		if ctx.Err() != nil {
			g.retire() // a collective that is still open releases the scratch as it fails
			return pml.Status{}, nil
		}
		g.readNotices(ctx)
		if served := g.turns.served.Load(); served != last {
			last, stuck = served, 0
			continue
		}
		if g.retire() {
			return pml.Status{}, nil
		}
		stuck++
		if stuck&(stuck-1) == 0 {
			g.sendNotices(ctx, last)
		}
	}
}

// retire releases the scratch and reports true, unless a collective is open.
func (g *Group) retire() bool {
	return g.turns.retire(func() { g.call.scratch.release(g.engine) })
}

func (g *Group) sendNotices(ctx context.Context, number uint64) {
	r, ok := g.turns.recall(number)
	if !ok {
		return
	}
	notice := binary.LittleEndian.AppendUint64(make([]byte, 0, noticeLength), number)
	notice = binary.LittleEndian.AppendUint32(notice, uint32(r.header))
	notice = binary.LittleEndian.AppendUint32(notice, r.digest)
	// If a peer cannot be told, the collective fails for the same reason.
	a, b := g.call.awaitedPeers()
	_ = g.comm.Recovery().Send(ctx, notice, pml.Layout{}, a, noticeTag, pml.Standard)
	if b != a {
		_ = g.comm.Recovery().Send(ctx, notice, pml.Layout{}, b, noticeTag, pml.Standard)
	}
}

func (g *Group) readNotices(ctx context.Context) {
	notice := make([]byte, noticeLength)
	for {
		message, _, found, err := g.comm.Recovery().Iclaim(pml.AnySource, noticeTag)
		if err != nil || !found {
			return
		}
		status, err := message.Irecv(notice, pml.Layout{}).Wait(ctx)
		if err != nil || status.Count != noticeLength {
			continue
		}
		theirs := record{binary.LittleEndian.Uint64(notice), header(binary.LittleEndian.Uint32(notice[8:])), binary.LittleEndian.Uint32(notice[12:])}
		if ours, ok := g.turns.recall(theirs.number); ok && ours != theirs {
			g.mismatch.Store(ours.header.differ(status.Source, theirs.header))
			g.comm.Revoke()
		}
	}
}
