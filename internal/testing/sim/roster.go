package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/testing/sim/coro"
)

// A roster is the launcher of a run with Config.Replay. It replaces a rank that is
// killed, and ends the run where railyard run would start the job again.
type roster struct {
	world   *world
	program Program
	process *coro.Process
	seats   []*seat  // of each rank's latest incarnation
	cards   [][]byte // of the latest that has published one
	missing int      // of the first fence
	left    bool     // some rank has
}

// A seat is one incarnation's bootstrap.
type seat struct {
	*roster
	job    bootstrap.Job
	card   []byte
	known  [][]byte // nil until it is through the fence
	bell   sched.Bell
	dead   bool
	queue  []bootstrap.Notice
	notify func(bootstrap.Notice)
}

func newRoster(w *world, process *coro.Process, ranks int) *roster {
	r := &roster{world: w, process: process, cards: make([][]byte, ranks), missing: ranks}
	for rank := range ranks {
		job := bootstrap.Job{Rank: rank, Size: ranks, Secret: []byte("sim"), OneMachine: true, Replaces: true}
		r.seats = append(r.seats, &seat{roster: r, job: job})
	}
	return r
}

func (r *roster) announce(n bootstrap.Notice) {
	for _, s := range r.seats {
		if s.known != nil && !s.dead && s.job.Rank != n.Rank {
			s.tell(n)
		}
	}
}

// died starts a rank's next incarnation, a little later.
func (r *roster) died(old *Rank) {
	w, s := r.world, r.seats[old.number]
	s.dead = true
	if r.left {
		w.fallBack("a rank died after another had left")
		return
	}
	next := &seat{roster: r, job: s.job}
	switch {
	case s.known != nil:
		next.job.Incarnation++
		r.announce(s.death())
	case s.card != nil:
		r.missing++
	}
	r.seats[old.number] = next
	r.process.Go(func() {
		r.process.Sleep(w.loop.Between(time.Millisecond, 50*time.Millisecond))
		if w.fellBack == "" {
			node := old.node
			if w.cfg.Moves {
				node = fmt.Sprintf("spare%d.%d", old.number, next.job.Incarnation)
			}
			rank := newRank(w, old.number, node, next)
			w.ranks[old.number] = rank
			w.net.Replace(old.number, next.job.Incarnation, rank.process)
			rank.start(r.program)
		}
	})
}

func (s *seat) death() bootstrap.Notice {
	return bootstrap.Notice{Kind: bootstrap.Died, Rank: s.job.Rank, Incarnation: s.job.Incarnation, Reason: "killed"}
}

func (s *seat) tell(n bootstrap.Notice) {
	if s.notify == nil {
		s.queue = append(s.queue, n)
	} else {
		s.notify(n)
	}
}

func (s *seat) Job() bootstrap.Job { return s.job }

func (s *seat) Put(_ context.Context, card []byte) error {
	s.card = slices.Clone(card)
	s.cards[s.job.Rank] = s.card
	if s.missing == 0 {
		s.known = slices.Clone(s.cards)
		s.announce(bootstrap.Notice{Kind: bootstrap.Joined, Rank: s.job.Rank, Incarnation: s.job.Incarnation, Card: s.card})
		for _, other := range s.seats {
			if other.known == nil {
				n := other.death()
				n.Incarnation--
				s.tell(n)
			}
		}
		return nil
	}
	s.missing--
	if s.missing == 0 {
		for _, other := range s.seats {
			other.known = slices.Clone(s.cards)
			if other.bell != nil {
				other.bell.Ring()
			}
		}
	}
	return nil
}

func (s *seat) Fence(ctx context.Context) error {
	for s.bell = s.process.NewBell(); s.known == nil && ctx.Err() == nil; {
		s.bell.Wait(ctx, sched.Forever)
	}
	return ctx.Err()
}

func (s *seat) Get(_ context.Context, ranks []int) (cards [][]byte, _ error) {
	for _, rank := range ranks {
		cards = append(cards, s.known[rank])
	}
	return cards, nil
}

func (s *seat) Watch(notify func(bootstrap.Notice)) {
	s.notify = notify
	for _, n := range s.queue {
		notify(n)
	}
}

// Abort does not return, as under mpi.Main.
func (s *seat) Abort(_ int, reason string) error {
	s.world.fallBack(reason)
	s.world.ranks[s.job.Rank].Sleep(0)
	return nil
}

func (s *seat) Close(context.Context) error {
	s.left = true
	if slices.ContainsFunc(s.seats, func(other *seat) bool { return other.known == nil }) {
		s.world.fallBack("a rank left while another was down")
	}
	s.announce(bootstrap.Notice{Kind: bootstrap.Left, Rank: s.job.Rank, Incarnation: s.job.Incarnation})
	return nil
}

// fallBack ends the run, for the first reason given.
func (w *world) fallBack(why string) {
	if w.fellBack != "" {
		return
	}
	w.fellBack = why
	for _, r := range w.ranks {
		r.process.Kill()
	}
}
