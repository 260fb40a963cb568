package rma_test

import (
	"context"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

const shared, exclusive = false, true

// lock0 names the target's lock.
var lock0 = wire.RegionID{Window: windowID, Number: rma.LockRequest(shared).Region}

func (r *rank) lock(exclusive bool) *op {
	o := r.start(rma.LockRequest(exclusive))
	r.job.settle()
	return o
}

func (r *rank) unlock() {
	r.job.t.Helper()
	if !r.window.Unlock(0) {
		r.job.t.Fatal("the lock was not held")
	}
	r.job.settle()
}

func (r *rank) expectLocked(o *op, abandoned bool) {
	r.job.t.Helper()
	r.job.expectEnd(o, nil)
	if got := r.window.Abandoned(0); got != abandoned {
		r.job.t.Fatalf("the lock is abandoned: %v; want %v", got, abandoned)
	}
}

// eachWay runs a test with a rank that maps the lock and one that does not, in both parts.
func eachWay(t *testing.T, test func(j *job, a, b *rank)) {
	for _, name := range []string{"mapped first", "framed first"} {
		t.Run(name, func(t *testing.T) {
			j := newMappedJob(t, 8, nil)
			if name == "mapped first" {
				test(j, j.origin, j.other)
			} else {
				test(j, j.other, j.origin)
			}
		})
	}
}

func TestAMappedLockThatIsFreeTakesNoFrame(t *testing.T) {
	j := newMappedJob(t, 8, nil)
	j.expectEnd(j.origin.lock(exclusive), nil)
	j.origin.unlock()
	frames := len(j.Sent())
	for _, mode := range []bool{shared, exclusive} {
		if ok, _ := j.origin.window.TryLock(0, mode); !ok {
			t.Fatal("the lock was not taken at once")
		}
		j.origin.unlock()
	}
	if len(j.Sent()) != frames || j.origin.window.Unlock(0) {
		t.Fatal("frames were sent, or the lock is still held")
	}
	j.expectSent(wire.KindLock, 0)
}

func TestReadersDoNotOvertakeAWriterThatWaits(t *testing.T) {
	eachWay(t, func(j *job, a, b *rank) {
		j.expectEnd(a.lock(shared), nil)
		j.expectEnd(a.lock(shared), nil)
		j.expectEnd(b.lock(shared), nil)
		b.unlock()
		writer := b.lock(exclusive)
		late := a.lock(shared)
		a.unlock()
		j.expectPending(writer)
		a.unlock()
		j.expectEnd(writer, nil)
		j.expectPending(late)
		b.unlock()
		j.expectEnd(late, nil)
		a.unlock()
		j.expectIdle()
	})
}

func TestADeathFreesTheLockAndAWritersIsReportedUntilAnotherUnlocks(t *testing.T) {
	for _, mode := range []bool{shared, exclusive} {
		eachWay(t, func(j *job, a, b *rank) {
			j.expectEnd(a.lock(mode), nil)
			a.lock(exclusive) // its place in the queue goes too
			next := b.lock(shared)
			j.expectPending(next)
			j.target.part(a)
			j.settle()
			b.expectLocked(next, mode == exclusive)
			b.unlock()
			b.expectLocked(b.lock(exclusive), mode == exclusive)
			b.unlock()
			b.expectLocked(b.lock(shared), false)
		})
	}
}

func TestAWaitThatIsWithdrawnNeverHoldsTheLockOrClearsItsMark(t *testing.T) {
	eachWay(t, func(j *job, a, b *rank) {
		j.expectEnd(a.lock(exclusive), nil)
		early, crossed, last := b.lock(exclusive), b.lock(exclusive), b.lock(shared)
		early.access.Withdraw(context.Canceled)
		j.settle()
		j.target.part(a)
		j.Only(wire.KindLocked) // the grant is on its way
		crossed.access.Withdraw(context.Canceled)
		j.settle()
		j.expectEnd(early, context.Canceled)
		j.expectEnd(crossed, context.Canceled)
		b.expectLocked(last, true)
		b.unlock()
		if b.window.Holds(0) {
			j.t.Fatal("a withdrawn wait holds the lock")
		}
	})
}

func TestFreeingTheWindowEndsTheWaitsForItsLock(t *testing.T) {
	eachWay(t, func(j *job, a, b *rank) {
		j.expectEnd(a.lock(exclusive), nil)
		waiting := b.lock(exclusive)
		freed := j.detach(lock0.Number)
		j.settle()
		j.expectEnd(waiting, errs.ErrDetached)
		j.expectEnd(freed, nil)
		a.unlock()
		j.expectIdle()
	})
}

func TestLockFramesThatNoLeaseAllowsAreFaults(t *testing.T) {
	for _, frames := range [][]wire.Frame{
		{wire.Lock{Region: region0}.Encode()},
		{wire.Lock{Region: lock0, Ticket: 1}.Encode()}, // the origin has that ticket
		{wire.Unlock{Region: lock0, Ticket: 2}.Encode()},
		{wire.Guard{}.Encode()},
		{wire.Guard{Slot: 1}.Encode(), wire.Guard{Slot: 1}.Encode()},
	} {
		j := newMappedJob(t, 8, nil)
		j.origin.Modules[0].Maps = false
		j.origin.lock(shared)
		for _, f := range frames {
			j.origin.say(j.target, f, nil)
		}
		j.target.expectFault("it ")
	}
}

func TestTheTargetWatchesAHolderOnlyWhileAnotherWaits(t *testing.T) {
	j := newMappedJob(t, 8, nil)
	j.expectEnd(j.other.lock(exclusive), nil)
	j.expectIdle()
	waiting := j.origin.lock(shared)
	if !j.target.peers[j.other.Number].Busy() {
		t.Fatal("nothing would notice if the holder fell silent")
	}
	j.other.unlock()
	j.expectEnd(waiting, nil)
	j.expectIdle()
}

func TestALockThatIsBeingTakenBackPassesToNobody(t *testing.T) {
	j := newMappedJob(t, 8, nil)
	j.expectEnd(j.origin.lock(shared), nil)
	j.origin.unlock()
	j.expectEnd(j.other.lock(exclusive), nil)
	j.origin.Stopped = true // so that it has yet to hear
	j.detach(lock0.Number)
	j.settle()
	if ok, _ := j.origin.window.TryLock(0, exclusive); ok {
		t.Fatal("two ranks hold the lock")
	}
}

func TestALockIsReleasedAlthoughItsMappingHasStoppedWorking(t *testing.T) {
	for _, mode := range []bool{shared, exclusive} {
		j := newMappedJob(t, 8, nil)
		j.expectEnd(j.origin.lock(mode), nil)
		next := j.other.lock(exclusive)
		j.origin.Modules[0].Maps = false
		j.origin.unlock()
		j.other.expectLocked(next, false)
		j.other.unlock()
		j.origin.expectLocked(j.origin.lock(mode), false)
		j.origin.unlock()
		j.expectIdle()
	}
}

func TestARankThatClosesCannotUnlockForTheNextHolder(t *testing.T) {
	j := newMappedJob(t, 8, nil)
	j.expectEnd(j.origin.lock(exclusive), nil)
	j.origin.endpoint.BeginClose()
	j.target.part(j.origin) // it has said goodbye, and lingers
	j.other.expectLocked(j.other.lock(exclusive), true)
	j.origin.unlock()
	j.target.Modules[0].Maps = true
	j.expectPending(j.target.lock(exclusive))
}

func TestARankThatHasAbandonedItsLocksTakesNoMore(t *testing.T) {
	eachWay(t, func(j *job, a, b *rank) {
		j.expectEnd(a.lock(exclusive), nil)
		a.window.AbandonLocks()
		j.expectEnd(a.lock(exclusive), errs.ErrInvalid)
		j.expectEnd(a.lock(exclusive), errs.ErrInvalid)
		b.expectLocked(b.lock(exclusive), true)
	})
}
