package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// A simulated window starts with these elements, and then has a stripe for each
// origin to put to.
const (
	ticketAt, swappedAt, sumsAt = 0, 1, 2
	sumsLength                  = 40
	stripesAt, stripeLength     = sumsAt + sumsLength, 400
	simulatedRanks              = 5 // at most
)

// A windowLedger is what the ranks of a run believe that they have done to each target.
type windowLedger [simulatedRanks]struct {
	tickets  []int64
	swaps    int64
	sums     [sumsLength]int64
	stripes  [simulatedRanks][stripeLength]int64
	notified [simulatedRanks]int
}

// An actor makes random accesses, and records those that succeed.
type actor struct {
	*sim.Rank
	w      *mpi.Window[int64]
	me     int
	ledger *windowLedger
}

func newActor(ctx context.Context, r *sim.Rank, l *windowLedger) (a *actor, memory []int64, err error) {
	memory = make([]int64, stripesAt+simulatedRanks*stripeLength)
	w, err := mpi.NewWindow(ctx, r.World, memory)
	return &actor{r, w, r.World.Rank(), l}, memory, err
}

func (a *actor) random(n int) []int64 {
	values := make([]int64, n)
	for i := range values {
		values[i] = a.Rand.Int64N(1 << 40)
	}
	return values
}

// act makes one access, now and then under a context that ends meanwhile.
func (a *actor) act(ctx context.Context, target int) error {
	if a.Rand.IntN(6) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = a.WithTimeout(ctx, time.Duration(a.Rand.IntN(60))*time.Microsecond)
		defer cancel()
	}
	actions := []func(context.Context, int) error{a.takeTicket, a.swap, a.accumulate, a.put, a.put, a.put, a.get, a.scatter}
	if err := actions[a.Rand.IntN(len(actions))](ctx, target); ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		return err
	}
	return nil
}

func (a *actor) takeTicket(ctx context.Context, target int) error {
	ticket, err := mpi.FetchAndAdd(ctx, a.w, 1, a.w.Region(target), ticketAt)
	if err == nil {
		a.ledger[target].tickets = append(a.ledger[target].tickets, ticket)
	}
	return err
}

func (a *actor) swap(ctx context.Context, target int) error {
	guess := a.ledger[target].swaps
	old, err := mpi.CompareAndSwap(ctx, a.w, guess, guess+1, a.w.Region(target), swappedAt)
	if err == nil && old == guess {
		a.ledger[target].swaps++
	}
	return err
}

func (a *actor) accumulate(ctx context.Context, target int) (err error) {
	terms := a.random(1 + a.Rand.IntN(sumsLength))
	if a.Rand.IntN(2) == 0 {
		err = mpi.Accumulate(ctx, a.w, terms, a.w.Region(target), sumsAt, mpi.AtomicSum)
	} else {
		err = mpi.GetAccumulate(ctx, a.w, terms, make([]int64, len(terms)), a.w.Region(target), sumsAt, mpi.AtomicSum)
	}
	if err == nil {
		mpi.Sum(a.ledger[target].sums[:len(terms)], terms)
	}
	return err
}

// span picks a part of this origin's stripe, and returns where it is and what it
// should hold. Most start at the front, so that puts overwrite each other.
func (a *actor) span(target int) (offset int, model []int64) {
	from := a.Rand.IntN(3)
	n := 1 + a.Rand.IntN(1+a.Rand.IntN(stripeLength-from))
	return stripesAt + a.me*stripeLength + from, a.ledger[target].stripes[a.me][from : from+n]
}

func (a *actor) put(ctx context.Context, target int) (err error) {
	offset, model := a.span(target)
	values, notify := a.random(len(model)), a.Rand.IntN(3) == 0
	if notify {
		err = mpi.PutNotify(ctx, a.w, values, a.w.Region(target), offset, 7)
	} else {
		err = mpi.Put(ctx, a.w, values, a.w.Region(target), offset)
	}
	if err == nil {
		copy(model, values)
		if notify {
			a.ledger[target].notified[a.me]++
		}
	}
	clear(values) // the network notices if it still has them
	return err
}

func (a *actor) get(ctx context.Context, target int) error {
	offset, model := a.span(target)
	got := make([]int64, len(model))
	err := mpi.Get(ctx, a.w, got, a.w.Region(target), offset)
	if err == nil && !slices.Equal(got, model) {
		return fmt.Errorf("a get from rank %d found %v, want %v", target, got, model)
	}
	return err
}

// scatter has several puts in flight, and flushes them.
func (a *actor) scatter(ctx context.Context, target int) error {
	offset, model := a.span(target)
	values, step := a.random(len(model)), 1+len(model)/4
	var requests []mpi.Request
	for part := range slices.Chunk(values, step) {
		requests = append(requests, mpi.Iput(a.w, part, a.w.Region(target), offset+len(requests)*step))
	}
	flushed := a.w.Flush(ctx, target)
	for i, r := range requests {
		switch _, done, err := r.Test(); {
		case !done || err != nil && flushed == nil:
			return fmt.Errorf("after a flush that gave %v, a put is done: %v, with %v", flushed, done, err) //nolint:errorlint // neither is the cause
		case err == nil:
			copy(model[i*step:], values[i*step:min(len(values), (i+1)*step)])
		}
	}
	return flushed
}

// audit compares this rank's memory with what the origins believe.
func (a *actor) audit(memory []int64) error {
	own := &a.ledger[a.me]
	want := slices.Concat([]int64{int64(len(own.tickets)), own.swaps}, own.sums[:])
	for _, stripe := range own.stripes {
		want = append(want, stripe[:]...)
	}
	for i := range want {
		if memory[i] != want[i] {
			return fmt.Errorf("element %d is %d, want %d", i, memory[i], want[i])
		}
	}
	for i, ticket := range slices.Sorted(slices.Values(own.tickets)) {
		if ticket != int64(i) {
			return fmt.Errorf("the tickets are %v", own.tickets)
		}
	}
	return nil
}

func TestEveryAccessTakesEffectOnceUnderFaults(t *testing.T) {
	t.Parallel()
	var direct, framed, fenced atomic.Uint64
	seeds := sim.Seeds(t, 300, func(seed uint64) error {
		var l windowLedger
		_, err := sim.Run(sim.Config{Seed: seed}, func(ctx context.Context, r *sim.Rank) error {
			a, memory, err := newActor(ctx, r, &l)
			for i := 0; i < 30 && err == nil; i++ {
				err = a.act(ctx, r.Rand.IntN(r.World.Size()))
			}
			if err == nil {
				err = a.w.Fence(ctx)
			}
			for source := range r.World.Size() {
				for i := 0; i < l[a.me].notified[source] && err == nil; i++ {
					_, err = a.w.WaitNotify(ctx, source, 7) // Close would report one too many
				}
			}
			if err != nil {
				return err
			}
			r.Sleep(sim.PeerTimeout / 4) // for whatever is still to land
			stats := r.Runtime.Dump().Stats
			direct.Add(stats.AccessesDirect)
			framed.Add(stats.AccessesFramed)
			fenced.Add(stats.PutsFenced)
			return errors.Join(a.audit(memory), a.w.Free(ctx))
		})
		return err
	})
	if seeds >= 300 && min(direct.Load(), framed.Load(), fenced.Load()) == 0 {
		t.Errorf("the seeds made %v direct accesses, %v by frames and %v fences; want some of each", &direct, &framed, &fenced)
	}
}

func TestAnAccessThatRacesWithDetachIsAllOrNothing(t *testing.T) {
	t.Parallel()
	sim.Seeds(t, 200, func(seed uint64) error {
		var lastPut [simulatedRanks]int64
		_, err := sim.Run(sim.Config{Seed: seed}, func(ctx context.Context, r *sim.Rank) error {
			w, err := mpi.NewWindow[int64](ctx, r.World, nil)
			if err != nil {
				return err
			}
			me, region := r.World.Rank(), make([]mpi.Region, 1)
			memory := make([]int64, simulatedRanks*stripeLength)
			if me == 0 {
				if region[0], err = w.Attach(memory); err != nil {
					return err
				}
			}
			if err := mpi.Bcast(ctx, r.World, region, 0); err != nil {
				return err
			}
			if me != 0 {
				for n := int64(1); ; n++ {
					err := mpi.Put(ctx, w, slices.Repeat([]int64{n}, stripeLength), region[0], me*stripeLength)
					if errors.Is(err, mpi.ErrDetached) {
						return w.Free(ctx)
					} else if err != nil {
						return err
					}
					lastPut[me] = n
					r.Sleep(time.Duration(n*n) * time.Microsecond)
				}
			}
			r.Sleep(time.Duration(r.Rand.IntN(2000)) * time.Microsecond)
			if err := w.Detach(ctx, region[0]); err != nil {
				return err
			}
			detached := slices.Clone(memory)
			if err := w.Free(ctx); err != nil {
				return err
			}
			r.Sleep(sim.PeerTimeout / 4)
			for i, v := range memory {
				if want := lastPut[i/stripeLength]; v != want || detached[i] != want {
					return fmt.Errorf("element %d was %d after Detach and is %d now; the last put to succeed was of %d", i, detached[i], v, want)
				}
			}
			return nil
		})
		return err
	})
}

func TestARankThatGoesHangsNoAccessAndNoDetach(t *testing.T) {
	t.Parallel()
	sim.Seeds(t, 150, func(seed uint64) error {
		var l windowLedger
		made := 0
		_, err := sim.Run(sim.Config{Seed: seed}, func(ctx context.Context, r *sim.Rank) error {
			a, memory, err := newActor(ctx, r, &l)
			if err != nil {
				return err
			}
			for made++; made < r.World.Size(); {
				r.Sleep(time.Millisecond)
			}
			const victim = 1
			if a.me == victim {
				if seed%3 != 0 {
					r.Kill(r.Rand.IntN(60), seed%3 == 1)
				}
				for range r.Rand.IntN(12) {
					if err := a.act(ctx, 0); err != nil {
						return err
					}
				}
				_ = r.Close(ctx) // it may have notifications left
				closed := slices.Clone(memory)
				r.Sleep(sim.PeerTimeout / 4)
				if !slices.Equal(memory, closed) {
					return errors.New("the window's memory changed after Close")
				}
				return nil
			}
			for pause := time.Microsecond; err == nil; pause += pause / 4 {
				r.Sleep(pause)
				err = a.act(ctx, victim)
			}
			if !errors.Is(err, mpi.ErrPeerFailed) && !errors.Is(err, mpi.ErrPeerClosed) {
				return err
			}
			for made++; made < 2*r.World.Size()-1; {
				r.Sleep(10 * time.Millisecond)
			}
			if err := a.w.Detach(ctx, a.w.Region(a.me)); err != nil {
				return err
			}
			_ = r.Close(ctx) // so may this one
			return nil
		})
		return err
	})
}
