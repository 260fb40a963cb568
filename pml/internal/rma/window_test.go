package rma_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestACommunicatorHasOneWindowAtATime(t *testing.T) {
	r := newJob(t, 8, conntest.Trusted()).origin
	expect := func(when string, operators int, want error) {
		t.Helper()
		if _, err := r.endpoint.AddWindow(r, element, make([]rma.Operator, operators)); !errors.Is(err, want) {
			t.Errorf("%s, a window gives %v; want %v", when, err, want)
		}
	}
	expect("beside the first", 0, errs.ErrInvalid)
	r.window.Forget()
	expect("with too many operators", 257, errs.ErrInvalid)
	r.broken = errs.ErrPeerFailed
	expect("on a broken communicator", 0, errs.ErrPeerFailed)
	r.broken = nil
	expect("after the first", 256, nil)
	r.window.Forget()
	expect("when the first has been forgotten twice", 0, errs.ErrInvalid)
}

func TestElementsOfNoSizeCountAsBytes(t *testing.T) {
	r := newJob(t, 8, conntest.Trusted()).origin
	r.window.Forget()
	r.addWindow(rma.Element{})
	if err := r.window.Check(&rma.Request{Action: rma.Load, Offset: 1, Buf: make([]byte, 3)}); err != nil {
		t.Error(err)
	}
}

func TestNoNumberIsGivenToTwoRegions(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	w := j.target.window
	j.expectEnd(j.detach(j.attach(nil)), nil)
	w.SkipTo(1)
	j.attach(nil)
	w.SkipTo(10)
	j.attach(nil)
	regions, next := w.Regions()
	if got := slices.Sorted(maps.Keys(regions)); !slices.Equal(got, []uint64{0, 2, 10}) || next != 11 || len(regions[0]) != 8 {
		t.Errorf("the regions are %v, and the next is %d", regions, next)
	}
}

func TestMemoryIsExposedOnlyWhileItIsAttached(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	buf, e := make([]byte, 32), &j.target.endpoint
	number := j.attach(buf[8:16])
	if !e.Exposes(buf[15:]) || e.Exposes(buf[16:]) {
		t.Error("the region's bounds are wrong")
	}
	j.detach(number)
	if e.Exposes(buf) {
		t.Error("it is exposed still")
	}
}

func TestOnceAMemberHasComeByARailLaterRegionsAreRegisteredAtOnce(t *testing.T) {
	j := newJob(t, 8, sharedMemory())
	regions := j.target.Modules[0].Regions
	before := regions.Len()
	j.origin.lease()
	j.attach(nil) // no rail takes an empty region
	number := j.attach(numbers(0))
	after := regions.Len()
	j.origin.do(rma.Request{Action: rma.Put, Region: number, Buf: numbers(1)})
	if before != 0 || after != 2 || regions.Len() != 2 {
		t.Errorf("there were %d registrations, then %d, and then %d", before, after, regions.Len())
	}
}

func TestAWindowThatIsFreedFinishesWhatHasStartedAndReturnsItsLeases(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	j.origin.lease()
	o := j.origin.start(rma.Request{Action: rma.Put, Region: j.attach(numbers(0)), Buf: numbers(1)})
	if left := j.origin.window.Free(); len(left) != 0 {
		t.Errorf("the origin has the regions %v", left)
	}
	j.expectEnd(j.origin.start(rma.Request{}), errs.ErrInvalid)
	if _, err := j.origin.window.Attach(nil); !errors.Is(err, errs.ErrInvalid) {
		t.Errorf("Attach gives %v", err)
	}
	j.settle()
	j.expectEnd(o, nil)
	j.expectSent(wire.KindReturnLease, 2)
	j.expectIdle()
	if left := j.target.window.Free(); !slices.Equal(left, []uint64{0, 1}) || j.target.peers[1].HoldsLease() {
		t.Errorf("the target has the regions %v, or a lease is still held", left)
	}
}

func TestAPeerWithWhichNoWindowHasBeenUsedIsIdle(t *testing.T) {
	var p *rma.Peer
	if p.Busy() || p.Queued() || p.HoldsLease() {
		t.Error("it is not")
	}
}
