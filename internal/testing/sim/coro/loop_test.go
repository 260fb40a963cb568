package coro_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/testing/sim/coro"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// run runs a world of one goroutine, which may start more.
func run(seed uint64, main func(*coro.Loop, *coro.Process)) error {
	l := coro.NewLoop(seed)
	defer l.Release()
	p := l.NewProcess("main")
	p.Go(func() { main(l, p) })
	return l.Run(time.Hour, 10_000)
}

func mustRun(t *testing.T, main func(*coro.Loop, *coro.Process)) {
	t.Helper()
	if err := run(1, main); err != nil {
		t.Fatal(err)
	}
}

func TestTheSeedDecidesWhoRuns(t *testing.T) {
	order := func(seed uint64) (order []int) {
		err := run(seed, func(_ *coro.Loop, p *coro.Process) {
			for i := range 20 {
				p.Go(func() { order = append(order, i) })
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		return order
	}
	if a, b, c := order(1), order(1), order(2); !slices.Equal(a, b) || slices.Equal(a, c) {
		t.Errorf("seed 1 gave %v and %v, and seed 2 gave %v", a, b, c)
	}
}

func TestTimersFireInOrder(t *testing.T) {
	var fired []time.Duration
	mustRun(t, func(l *coro.Loop, p *coro.Process) {
		for range 200 {
			d := l.Between(time.Microsecond, time.Minute)
			l.After(d, func() { fired = append(fired, d) })
		}
		p.Sleep(2 * time.Minute)
	})
	if len(fired) != 200 || !slices.IsSorted(fired) {
		t.Errorf("fired %v", fired)
	}
}

func TestBellRemembersOneRing(t *testing.T) {
	mustRun(t, func(_ *coro.Loop, p *coro.Process) {
		bell := p.NewBell()
		bell.Ring()
		bell.Ring()
		if !bell.Wait(t.Context(), time.Second) || p.Now() >= time.Second {
			t.Error("the ring was forgotten")
		}
		if bell.Wait(t.Context(), time.Minute) || p.Now() < time.Minute {
			t.Errorf("the second wait ended at %v", p.Now())
		}
	})
}

func TestWaitEndsWithItsContext(t *testing.T) {
	mustRun(t, func(l *coro.Loop, p *coro.Process) {
		timed, stop := l.WithTimeout(t.Context(), time.Second)
		defer stop()
		child, cancel := context.WithCancel(timed)
		defer cancel()
		if p.NewBell().Wait(child, sched.Forever) || p.Now() < time.Second {
			t.Errorf("the wait ended at %v", p.Now())
		}
		if !errors.Is(timed.Err(), context.DeadlineExceeded) {
			t.Errorf("the context ended with %v", timed.Err())
		}
	})
}

func TestStopAndKill(t *testing.T) {
	mustRun(t, func(l *coro.Loop, p *coro.Process) {
		other, turns := l.NewProcess("other"), 0
		other.Stop(time.Minute)
		other.AfterTurns(3, other.Kill)
		other.Go(func() {
			for ; ; other.YieldGoroutine() {
				turns++
			}
		})
		p.Sleep(59 * time.Second)
		if turns != 0 {
			t.Error("a stopped process ran")
		}
		p.Sleep(time.Minute)
		if turns != 3 {
			t.Errorf("the process had %d turns, want 3", turns)
		}
	})
}

func TestAWorldThatCannotFinishIsReportedAndReleased(t *testing.T) {
	for want, step := range map[error]func(*coro.Process){
		coro.ErrDeadlock: func(p *coro.Process) { p.NewBell().Wait(t.Context(), sched.Forever) },
		coro.ErrDeadline: func(p *coro.Process) { p.Sleep(time.Minute) },
		coro.ErrLivelock: (*coro.Process).YieldProcess,
		coro.ErrPanic:    func(*coro.Process) { panic("on purpose") },
	} {
		unwound := false
		err := run(1, func(_ *coro.Loop, p *coro.Process) {
			defer func() { unwound = true }()
			defer p.Sleep(0)
			for {
				step(p)
			}
		})
		if !errors.Is(err, want) || !unwound {
			t.Errorf("got %v, want %v; deferred calls ran: %v", err, want, unwound)
		}
	}
}
