package bootstrap

import (
	"context"
	"fmt"
	"sync"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// InProcess returns a Bootstrap for each rank of a job whose n ranks are
// goroutines of this process. Each is a [Watcher]: the others learn of a rank's
// Close as [Left] and of its Abort as [Died]. Either, before every rank has
// reached the fence, fails the others' Fence.
func InProcess(n int) ([]Bootstrap, error) { return InProcessOn(sched.Host(), n) }

// InProcessOn is InProcess on a given scheduler. It is for Railyard's own layers, and
// programs have no use for it.
func InProcessOn(s sched.Scheduler, n int) ([]Bootstrap, error) {
	if n < 1 || n > MaxRanks {
		return nil, fmt.Errorf("bootstrap: a job has from 1 to %d ranks, not %d", MaxRanks, n)
	}
	m := &meeting{sched: s, cards: make([][]byte, n), missing: n, ranks: make([]*watched, n)}
	secret := control.NewSecret()
	all := make([]Bootstrap, n)
	for rank := range all {
		w := newWatched(Job{Rank: rank, Size: n, Secret: secret, OneMachine: true, Supervised: true}, s)
		w.source = attendee{m, rank}
		m.ranks[rank] = w
		all[rank] = w
	}
	return all, nil
}

// A meeting is what the ranks of one process share. Its fence is settled once:
// either missing reaches 0 or broken is set.
type meeting struct {
	sched sched.Scheduler
	ranks []*watched

	mu      sync.Mutex
	cards   [][]byte
	missing int
	broken  error
	waiting []sched.Bell
}

// wake ends the wait at the fence. The caller holds mu.
func (m *meeting) wake() {
	for _, bell := range m.waiting {
		bell.Ring()
	}
	m.waiting = nil
}

// breakFence fails a fence that is not yet settled. The caller holds mu.
func (m *meeting) breakFence(err error) {
	if m.missing > 0 && m.broken == nil {
		m.broken = err
		m.wake()
	}
}

// depart tells every rank of n. All queues get it before any watcher runs, so
// that every rank sees departures in one order.
func (m *meeting) depart(n Notice, how string) {
	m.mu.Lock()
	m.breakFence(fmt.Errorf("rank %d %s", n.Rank, how))
	for i := range m.ranks {
		m.ranks[i].notices.add(n)
	}
	m.mu.Unlock()
	for i := range m.ranks {
		m.ranks[i].notices.deliver()
	}
}

// An attendee is one rank's source in a meeting.
type attendee struct {
	*meeting
	rank int
}

func (a attendee) exchange(ctx context.Context, card []byte) error {
	bell := a.sched.NewBell()
	a.mu.Lock()
	a.waiting = append(a.waiting, bell)
	if a.broken == nil {
		a.cards[a.rank] = card
		a.missing--
	}
	if a.missing == 0 || a.broken != nil {
		a.wake()
	}
	a.mu.Unlock()

	rung := bell.Wait(ctx, sched.Forever)
	a.mu.Lock()
	defer a.mu.Unlock()
	if !rung {
		a.breakFence(fmt.Errorf("rank %d stopped waiting for the others: %w", a.rank, ctx.Err()))
	}
	return a.broken
}

func (a attendee) card(_ context.Context, rank int) ([]byte, error) { return a.cards[rank], nil }

func (a attendee) abort(code int, reason string) error {
	how := control.Aborted(code, reason)
	a.depart(Notice{Kind: Died, Rank: a.rank, Reason: how}, how)
	return nil
}

func (a attendee) leave(context.Context) error {
	a.depart(Notice{Kind: Left, Rank: a.rank}, control.LeftEarly)
	return nil
}
