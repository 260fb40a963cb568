package pml

import (
	"context"
	"testing"

	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestASpentRequestNeverComesAliveAgain(t *testing.T) {
	r := newRig(t, trustedRail)
	spent := private{}.Completed(r.Engine, nil)
	r.expect(spent, nil)
	// This is what 2^32 - 1 further operations would do to its op.
	spent.o.Generation += 1<<32 - 1
	live := r.World().Irecv(nil, Layout{}, 1, 0)
	if live.o != spent.o {
		t.Fatal("the op was not used again")
	}
	spent.Cancel()
	if spent.Active() || live.Ready() {
		t.Error("a spent request has touched another operation")
	}
}

func TestANilFunctionIsRefused(t *testing.T) {
	r := newRig(t, trustedRail)
	request := r.Go(nil)
	request.Then(nil)
	r.expect(request, ErrInvalid)
}

func TestALoopOfTestsYieldsToTheGoroutineThatSpins(t *testing.T) {
	r := newRig(t, trustedRail)
	r.waiters.pacer, r.waiters.spinning = sched.NewPacer(r.clock), true
	if _, ok, _ := r.World().Iprobe(1, 0); ok || r.clock.yields == 0 {
		t.Error("on one processor, it would keep the other from running")
	}
}

func TestNoModuleIsCalledAfterItsClose(t *testing.T) {
	r := newRig(t, trustedRail)
	r.World().Isend(make([]byte, 1000), Layout{}, 1, 0, Standard)
	accept := r.flagged(wire.Accept{Send: wire.DecodeAnnounce(r.rail.last()).Send, Size: 1000}.Encode(), wire.FlagAckNow)
	r.rail.full = true
	r.arrive(accept, nil)
	task := r.Go(func(context.Context) (Status, error) { return Status{}, nil })
	r.Abort()

	r.rail.sink.Room(1)
	r.waiters.briefSpin = 1
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if Internal(plumbing.Key{}).WaitWhileSound(ctx, []Request{task}, nil) != 0 {
		t.Error("a task that never ran is complete")
	}
}

func TestACollectiveLeavesThePacerToTheGoroutineThatSpins(t *testing.T) {
	r := newSpinningRig(t)
	p := &port{e: r.Engine}
	for _, spinning := range []bool{false, true} {
		r.waiters.spinning = spinning
		if yielded := p.Yield(); yielded == spinning {
			t.Errorf("another spins: %v; it yielded: %v", spinning, yielded)
		}
	}
}
