package rma_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestAccessesToARegionThatIsNotAttachedFailUntilItIs(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	put := rma.Request{Action: rma.Put, Region: 1, Buf: numbers(1)}
	first, second := j.origin.start(put), j.origin.start(put)
	j.settle()
	j.expectEnd(first, errs.ErrDetached)
	j.expectEnd(second, errs.ErrDetached)
	j.expectSent(wire.KindReturnLease, 0)
	if err := first.ends[0]; !strings.Contains(err.Error(), "region 1 of rank 0") {
		t.Errorf("the error is %q", err)
	}
	later := numbers(0)
	j.attach(later)
	j.origin.do(put)
	j.origin.do(rma.Request{Action: rma.Put, Buf: numbers(2)})
	j.expectBytes(append(later, j.region...), numbers(1, 2))
	j.expectIdle()
}

// This is the second half of the package's invariant.
func TestADetachWaitsForEveryLeaseAndEachLeaseForItsAccesses(t *testing.T) {
	for _, rail := range []conntest.Rail{sharedMemory(), networkMemory()} {
		j := newJob(t, 8, rail)
		j.origin.lease()
		j.other.lease()
		put := j.origin.start(rma.Request{Action: rma.Put, Buf: numbers(1)})
		detach, again := j.detach(0), j.detach(0)
		for _, recall := range j.Held(wire.KindRecallLease) {
			recall.Deliver()
		}
		j.Only(wire.KindReturnLease).Deliver() // the other rank's
		j.expectEnd(j.origin.start(rma.Request{Action: rma.Get}), errs.ErrDetached)
		j.expectPending(detach)
		if p := j.target.peers; !p[1].Busy() || !p[1].HoldsLease() || p[2].Busy() || p[2].HoldsLease() || !j.target.window.Has(0) {
			t.Error("the target does not wait for the origin alone")
		}
		j.settle()
		j.expectEnd(put, nil)
		j.expectEnd(detach, nil)
		j.expectEnd(again, nil)
		j.expectBytes(j.region, numbers(1))
		j.expectIdle()
		if n := j.target.Modules[0].Regions.Len(); n > 0 || j.target.window.Has(0) {
			t.Errorf("the region is still there, with %d registrations", n)
		}
	}
}

func TestARegionThatIsBeingDetachedGainsNoHolder(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	j.origin.lease()
	j.detach(0)
	o := j.other.start(rma.Request{Action: rma.Get})
	j.Only(wire.KindAskLease).Deliver()
	j.settle()
	j.expectEnd(o, errs.ErrDetached)
	j.expectIdle()
}

func TestAFencedPutStillFinishesWhenItsRenewalCrossesARecall(t *testing.T) {
	j := newJob(t, 8, networkMemory())
	j.origin.lease()
	put := j.origin.start(rma.Request{Action: rma.Put, Buf: numbers(1)})
	j.Copies()[0].End(errRefused)
	detach := j.detach(0)
	j.settle()
	j.expectEnd(put, nil)
	j.expectEnd(detach, nil)
	j.expectBytes(j.region, numbers(1))
	j.expectIdle()
}

func TestARecallThatCrossesAReturnDoesNotEndTheNextLease(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	j.origin.lease()
	j.origin.window.Free()
	j.origin.window.Forget()
	j.origin.addWindow(element)
	j.Progress()
	detach := j.detach(0)
	o := j.origin.start(rma.Request{Action: rma.Get})
	j.Only(wire.KindRecallLease).Deliver()
	j.Only(wire.KindReturnLease).Deliver()
	j.expectEnd(detach, nil)
	j.target.window.Forget()
	j.target.addWindow(element)
	j.attach(j.region) // it is region 0 again
	j.settle()
	j.expectEnd(o, nil)
	j.expectSent(wire.KindReturnLease, 1)
	j.expectIdle()
}

func TestADetachDoesNotWaitForAHolderThatHasGone(t *testing.T) {
	for _, goesFirst := range []bool{true, false} {
		j := newJob(t, 8, networkMemory())
		j.origin.lease()
		if goesFirst {
			j.target.part(j.origin)
		}
		detach := j.detach(0)
		if !goesFirst {
			j.target.part(j.origin)
		}
		j.expectEnd(detach, nil)
		j.expectIdle()
		if n := j.target.Modules[0].Regions.Len(); n > 0 {
			t.Errorf("%d keys are left", n)
		}
	}
}

func TestADetachWaitsForTheTransferOfAHolderThatHasGone(t *testing.T) {
	j := newJob(t, longest+1, conntest.Trusted())
	j.origin.start(rma.Request{Action: rma.Get, Buf: make([]byte, longest+1)})
	j.Settle()
	detach := j.detach(0)
	j.target.part(j.origin)
	j.expectPending(detach) // a module still has a chunk of the region
	j.pushes[0].pushed(errs.ErrPeerFailed)
	j.Progress()
	j.expectEnd(detach, nil)
	j.expectSent(wire.KindReply, 0)
	j.expectIdle()
}

func TestADetachEndsWhenAPeerGoesThatHadATransferButNoLease(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	j.origin.say(j.target, wire.Access{Region: region0, Verb: wire.VerbGetBulk, Size: 8}.Encode(), nil)
	detach := j.detach(0)
	j.expectPending(detach)
	j.pushes[0].pushed(errs.ErrPeerFailed) // the engine abandons the transfer first
	j.target.part(j.origin)
	j.expectEnd(detach, nil)
}

func TestReturningALeaseThatIsNotHeldReleasesNobodyElses(t *testing.T) {
	j := newJob(t, 8, sharedMemory())
	j.other.lease()
	detach := j.detach(0)
	j.origin.say(j.target, wire.ReturnLease{Region: region0}.Encode(), nil)
	j.origin.say(j.target, wire.ReturnLease{}.Encode(), nil)
	j.expectPending(detach)
}

func TestALeaseOrADenialThatWasNotAskedForIsAFault(t *testing.T) {
	lease, denial := wire.Lease{Region: region0}.Encode(), wire.DenyLease{Region: region0}.Encode()
	asking := func(j *job) { j.origin.start(rma.Request{}) }
	holding := func(j *job) { j.origin.lease() }
	renewing := func(j *job) {
		j.origin.lease()
		j.origin.start(rma.Request{Action: rma.Put, Buf: numbers(1)})
		j.Copies()[0].End(errRefused)
	}
	for name, c := range map[string]struct {
		before  func(*job)
		answer  wire.Frame
		payload int
	}{
		"a lease out of the blue":  {func(*job) {}, lease, 0},
		"a denial out of the blue": {func(*job) {}, denial, 0},
		"a second lease":           {holding, lease, 0},
		"a denial after a lease":   {holding, denial, 0},
		"a denial of a renewal":    {renewing, denial, 0},
		"part of a key":            {asking, lease, wire.KeysSize(1) - 1},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 8, networkMemory())
			c.before(j)
			j.target.say(j.origin, c.answer, make([]byte, c.payload))
			j.origin.expectFault("not asked for")
		})
	}
}

func TestHoldersShareAKeyOnlyWhereTheRailSharesMemory(t *testing.T) {
	for keys, rail := range map[int]conntest.Rail{1: sharedMemory(), 2: networkMemory()} {
		j := newJob(t, 8, rail)
		j.origin.lease()
		j.other.lease()
		if got := j.target.Modules[0].Regions.Len(); got != keys {
			t.Errorf("there are %d keys; want %d", got, keys)
		}
	}
}

func TestALeaseHasNoMoreKeysThanFitAFrame(t *testing.T) {
	narrow := sharedMemory()
	narrow.MaxPayload, narrow.EagerLimit = 2*wire.KeysSize(1), 8
	j := newJob(t, 8, narrow, narrow, narrow)
	j.origin.lease()
	if got := len(j.Sent(wire.KindLease)[0].Payload); got != 2*wire.KeysSize(1) {
		t.Errorf("the keys take %d bytes", got)
	}
}

func TestATargetThatClosesRecallsItsLeasesAndSaysWhy(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	j.origin.lease()
	begun := j.origin.start(rma.Request{Action: rma.Put, Buf: numbers(1)})
	j.target.endpoint.BeginClose()
	j.Progress()
	j.Only(wire.KindRecallLease).Deliver()
	recalled, denied := j.origin.start(rma.Request{}), j.other.start(rma.Request{})
	j.settle()
	j.expectEnd(begun, nil)
	j.expectEnd(recalled, errs.ErrPeerClosed)
	j.expectEnd(denied, errs.ErrPeerClosed)
	j.expectIdle()
}

func TestADetachThatStillWaitsWhenTheRailsAreClosedFails(t *testing.T) {
	j := newJob(t, 8, sharedMemory())
	j.origin.lease()
	detach, why := j.detach(0), errors.New("closed")
	j.target.endpoint.Close(why)
	j.expectEnd(detach, why)
}

func TestALeaseThatIsGrantedWhileARailIsDownHasItsKey(t *testing.T) {
	rail := networkMemory()
	rail.Transport = "nic"
	j := newJob(t, 8, rail, rail)
	j.target.Modules[1].Break(j.origin.Number)
	j.origin.lease()
	if j.target.Modules[1].Regions.Len() == 0 || !j.Peer(0, 1).Conn.Route().Paths()[1].Down() {
		t.Error("the region is not registered with the rail, or that is up")
	}
}

func TestAKeyThatARenewalDoesNotReplaceIsNotUsedAgain(t *testing.T) {
	j := newJob(t, 8, networkMemory())
	j.origin.lease()
	j.target.Modules[0].Regions.RegisterError = errRefused
	j.origin.start(rma.Request{Action: rma.Put, Buf: numbers(1)})
	j.Copies()[0].End(errRefused)
	for range 10 {
		j.settle()
		j.origin.start(rma.Request{Action: rma.Get, Buf: numbers(0)})
		if len(j.Copies()) > 0 {
			t.Fatal("a get has used the key that is void")
		}
	}
}
