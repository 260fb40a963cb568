package rma_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

var errRefused = &btl.Error{Scope: btl.ScopeOperation, Err: errors.New("not permitted")}

func TestWhatIsPutCanBeGotByEveryMeans(t *testing.T) {
	for name, c := range map[string]struct {
		rail           conntest.Rail
		size, requests int
		stats          rma.Stats
	}{
		"one piece":      {conntest.Sound(), piece, 2, rma.Stats{Framed: 2}},
		"many pieces":    {conntest.Sound(), longest, 16, rma.Stats{Framed: 2}},
		"in bulk":        {conntest.Sound(), longest + 1, 2, rma.Stats{Framed: 2}},
		"shared memory":  {sharedMemory(), longest + 1, 0, rma.Stats{Direct: 2}},
		"network memory": {networkMemory(), 1, 0, rma.Stats{Direct: 2}},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, c.size+6, c.rail)
			got := make([]byte, c.size)
			j.origin.do(rma.Request{Action: rma.Put, Offset: 3, Buf: pattern(c.size)})
			j.expectBytes(j.region, slices.Concat(make([]byte, 3), pattern(c.size), make([]byte, 3)))
			j.origin.do(rma.Request{Action: rma.Get, Offset: 3, Buf: got})
			j.expectBytes(got, pattern(c.size))
			j.expectSent(wire.KindAskLease, 1)
			j.expectSent(wire.KindAccess, c.requests)
			j.origin.expectStats(c.stats)
			j.Run(2 * j.PeerTimeout())
			j.expectIdle()
			if resets := j.origin.Modules[0].Resets; resets > 0 {
				t.Errorf("the path was reset %d times, as if a copy were stuck", resets)
			}
		})
	}
}

func TestAnAccessThatCannotBeRightIsRefusedBeforeAnythingIsSent(t *testing.T) {
	one, two := make([]byte, 8), make([]byte, 16)
	j := newJob(t, 64, conntest.Trusted())
	for _, r := range []rma.Request{
		{Action: rma.Get, Offset: -1},
		{Action: rma.Put, Offset: math.MaxInt - 7, Buf: one},
		{Action: rma.CompareAndSwap + 1},
		{Action: rma.Load, Offset: 4, Buf: one},
		{Action: rma.Load, Buf: one[:4]},
		{Action: rma.CompareAndSwap, Buf: one, Old: one},
		{Action: rma.CompareAndSwap, Buf: two},
		{Action: rma.Update, Buf: one, Operator: -1},
		{Action: rma.Update, Buf: one, Operator: add + 1},
		{Action: rma.Update, Buf: one, Operator: add + 2},
		{Action: rma.Update, Buf: one, Old: two},
	} {
		if err := j.origin.window.Check(&r); !errors.Is(err, errs.ErrInvalid) {
			t.Errorf("%+v gives %v", r, err)
		}
	}
	j.origin.window.Forget()
	j.origin.addWindow(rma.Element{Size: 65})
	j.expectEnd(j.origin.start(rma.Request{Action: rma.Load, Buf: make([]byte, 65)}), errs.ErrInvalid)
	j.origin.broken = errs.ErrPeerFailed
	j.expectEnd(j.origin.start(rma.Request{Action: rma.Get}), errs.ErrPeerFailed)
	j.expectSent(wire.KindAskLease, 0)
}

func TestAnAccessBeyondTheRegionFailsAtTheOrigin(t *testing.T) {
	j := newJob(t, 16, conntest.Trusted())
	o := j.origin.start(rma.Request{Action: rma.Put, Offset: 9, Buf: pattern(8)})
	j.settle()
	j.expectEnd(o, errs.ErrInvalid)
	j.expectSent(wire.KindAccess, 0)
	j.origin.do(rma.Request{Action: rma.Put, Offset: 8, Buf: pattern(8)})
}

func TestAnAccessToAWindowOfOtherElementsFails(t *testing.T) {
	for _, e := range []rma.Element{{Signature: 2, Size: 8}, {Signature: 1, Size: 4}} {
		j := newJob(t, 8, conntest.Trusted())
		j.origin.window.Forget()
		j.origin.addWindow(e)
		o := j.origin.start(rma.Request{Action: rma.Put, Buf: pattern(8)})
		j.settle()
		j.expectEnd(o, errs.ErrType)
		j.expectBytes(j.region, numbers(0))
	}
}

func TestTheTargetIsNotifiedOnlyOnceTheAccessHasTakenEffect(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	j.origin.lease()
	put := rma.Request{Action: rma.Put, Buf: pattern(8), Notify: true, Tag: 5}
	o := j.origin.start(put)
	early := len(o.notified)
	j.settle()
	if early != 0 || !slices.Equal(o.notified, []int{5}) {
		t.Errorf("%d notifications went early, and in all %v", early, o.notified)
	}

	o = j.origin.start(put)
	j.origin.broken = errs.ErrPeerFailed
	j.settle()
	j.expectEnd(o, errs.ErrPeerFailed)
	if len(o.notified) > 0 {
		t.Error("a notification went on a broken communicator")
	}
}

func TestAnAccessCanBeWithdrawnUntilAByteMayHaveMoved(t *testing.T) {
	for _, rail := range []conntest.Rail{conntest.Trusted(), sharedMemory()} {
		j := newJob(t, 8, rail)
		o := j.origin.start(rma.Request{Action: rma.Put, Buf: numbers(1)})
		o.access.Withdraw(context.Canceled)
		j.settle()
		j.expectEnd(o, context.Canceled)
		j.expectBytes(j.region, numbers(0))

		o = j.origin.start(rma.Request{Action: rma.Put, Buf: numbers(2)})
		o.access.Withdraw(context.Canceled)
		j.settle()
		j.expectEnd(o, nil)
		j.expectBytes(j.region, numbers(2))
		j.expectIdle()
	}
}

func TestAnAccessDoesNotOvertakeThoseThatWaitedForTheLease(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	j.origin.start(rma.Request{Action: rma.Update, Buf: numbers(1)})
	j.Only(wire.KindAskLease).Deliver()
	link := j.origin.Peers[0]
	pump := link.OnPump
	link.OnPump = func() {}
	j.Only(wire.KindLease).Deliver()
	link.OnPump = pump
	old := numbers(9)
	link.Conn.Schedule()
	j.origin.do(rma.Request{Action: rma.Load, Buf: old})
	j.expectBytes(old, numbers(1))
}

func TestEverySoManyAccessesTheOriginIsToldToPoll(t *testing.T) {
	j := newJob(t, 8, sharedMemory())
	polls := 0
	for range 128 {
		a, err := j.origin.peers[0].NewAccess(j.origin.window, new(op), &rma.Request{})
		if err != nil {
			t.Fatal(err)
		}
		if a.Start() {
			polls++
		}
	}
	if polls != 2 {
		t.Errorf("it was told %d times", polls)
	}
}

func TestWhenOneRailsMemoryFailsTheNextIsTriedAndThenFrames(t *testing.T) {
	j := newJob(t, 8, sharedMemory(), sharedMemory())
	o := j.origin.start(rma.Request{Action: rma.Put, Buf: numbers(1)})
	j.Only(wire.KindAskLease).Deliver()
	j.Only(wire.KindLease).Deliver()
	j.Copies()[0].End(errRefused)
	j.expectSent(wire.KindAccess, 0)
	j.Copies()[0].End(errRefused)
	j.settle()
	j.expectEnd(o, nil)
	j.expectBytes(j.region, numbers(1))
	j.expectSent(wire.KindAskLease, 1) // shared memory needs no fence
	j.origin.expectStats(rma.Stats{Framed: 1})
}

func TestAPathWhoseMemoryCannotStartACopyIsResetUnlessOnlyTheCopyIsToBlame(t *testing.T) {
	for resets, err := range []error{errRefused, errors.New("connection lost")} {
		j := newJob(t, 8, sharedMemory(), conntest.Trusted())
		module := j.origin.Modules[0]
		module.Regions.CopyError = err
		j.origin.do(rma.Request{Action: rma.Put, Buf: numbers(1)})
		j.expectBytes(j.region, numbers(1))
		if module.Resets != resets {
			t.Errorf("for %q the path was reset %d times", err, module.Resets)
		}
	}
}

func TestAPutThatFailsInTheNetworkGoesAgainOnlyWhenItsFirstAttemptCannotLand(t *testing.T) {
	j := newJob(t, 16, networkMemory())
	j.origin.lease()
	j.other.lease()
	failing := j.origin.start(rma.Request{Action: rma.Put, Buf: numbers(1)})
	beside := j.origin.start(rma.Request{Action: rma.Put, Offset: 8, Buf: numbers(7)})
	copies := j.Copies()
	copies[0].End(errRefused)
	j.expectSent(wire.KindAskLease, 2) // the key cannot be made void while the other put uses it
	copies[1].Finish()
	j.expectEnd(beside, nil)
	j.Only(wire.KindAskLease).Deliver()
	j.expectSent(wire.KindAccess, 0)
	j.expectPending(failing)
	j.settle()
	j.expectEnd(failing, nil)
	j.origin.expectStats(rma.Stats{Direct: 1, Framed: 1, Fenced: 1})

	j.other.do(rma.Request{Action: rma.Put, Buf: numbers(2)})
	j.other.expectStats(rma.Stats{Direct: 1}) // its key has not been disturbed
	j.origin.OnDone = nil
	copies[0].Finish() // the first attempt turns up
	j.expectBytes(j.region, numbers(2, 7))
}

func TestNoAccessUsesAKeyThatIsBeingRenewed(t *testing.T) {
	j := newJob(t, 8, networkMemory(), networkMemory())
	j.origin.lease()
	j.origin.start(rma.Request{Action: rma.Put, Buf: numbers(1)})
	j.Copies()[0].End(errRefused)
	o := j.origin.start(rma.Request{Action: rma.Get, Buf: numbers(0)})
	if len(j.Copies()) > 0 {
		t.Error("a get has gone to the other rail's memory")
	}
	j.settle()
	j.expectEnd(o, nil)
}

func TestAGetThatFailsInTheNetworkNeedsNoFence(t *testing.T) {
	j := newJob(t, 8, networkMemory())
	j.origin.lease()
	o := j.origin.start(rma.Request{Action: rma.Get, Buf: numbers(0)})
	j.Copies()[0].End(errRefused)
	j.settle()
	j.expectEnd(o, nil)
	j.origin.expectStats(rma.Stats{Framed: 1})
}

func TestMemoryThatKeepsFailingIsTriedEverMoreRarelyUntilItWorks(t *testing.T) {
	j := newJob(t, 8, sharedMemory())
	j.origin.lease()
	var tried []int
	for i := range 40 {
		o := j.origin.start(rma.Request{Action: rma.Get, Buf: numbers(0)})
		for _, c := range j.Copies() {
			tried = append(tried, i)
			if i != 28 {
				c.End(errRefused)
			}
		}
		j.settle()
		j.expectEnd(o, nil)
	}
	if want := []int{0, 4, 12, 28, 29, 33}; !slices.Equal(tried, want) {
		t.Errorf("it was tried by the accesses %v; want %v", tried, want)
	}
}

func TestMemoryThatCouldNotBeRegisteredIsAskedForAgainLater(t *testing.T) {
	j := newJob(t, 8, sharedMemory())
	j.target.Modules[0].Regions.RegisterError = errRefused
	j.origin.lease()
	j.target.Modules[0].Regions.RegisterError = nil
	for range 5 {
		j.origin.do(rma.Request{Action: rma.Get, Buf: numbers(0)})
	}
	j.origin.expectStats(rma.Stats{Framed: 4, Direct: 1})
}

func TestAccessesToATargetThatHasGoneAreAbandonedWithoutAWord(t *testing.T) {
	j := newJob(t, 2*longest, sharedMemory())
	j.origin.lease()
	ops := []*op{
		j.origin.start(rma.Request{Action: rma.Get, Buf: numbers(0)}),
		j.origin.start(rma.Request{Action: rma.Load, Buf: numbers(0)}),
		j.origin.start(rma.Request{Action: rma.Get, Region: 1}),
	}
	for _, o := range ops {
		o.access.Abandon()
		o.access = nil
	}
	j.origin.part(j.target)
	j.origin.window.Free()
	j.origin.endpoint.Trim(0)
	j.settle()
	for _, o := range ops {
		j.expectPending(o)
	}
	j.expectSent(wire.KindReturnLease, 0)
	j.expectIdle()
}
