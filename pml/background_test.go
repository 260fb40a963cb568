package pml

import (
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A countedBell is the background goroutine's bell in a rig.
type countedBell struct {
	sched.Bell
	rings int
}

func (b *countedBell) Ring() { b.rings++ }

func (r *rig) countRings() *countedBell {
	bell := &countedBell{Bell: r.clock}
	r.background.bell = bell
	return bell
}

// lookIn is one look of the background goroutine's.
func (r *rig) lookIn() (timeout time.Duration) {
	r.lock()
	defer r.unlock()
	r.background.asleep = false
	return r.background.lookIn()
}

func TestARankThatCallsNowAndThenIsSeldomInterrupted(t *testing.T) {
	const span = time.Second
	for period := 100 * time.Microsecond; period < span; period += period / 4 {
		r := newRig(t, trustedRail)
		bell, looks := r.countRings(), 0
		for callAt, lookAt := period, time.Duration(0); r.clock.now < span; {
			r.clock.now = min(callAt, lookAt)
			rings := bell.rings
			if r.clock.now == callAt {
				r.Progress()
				callAt += period
			}
			if r.clock.now == lookAt || bell.rings != rings {
				lookAt = r.clock.now + min(r.lookIn(), span)
				looks++
			}
		}
		if most := min(int(span/time.Millisecond)*2/3, 10*int(span/period+1)); looks > most {
			t.Errorf("with a call each %v there were %d looks in %v, want at most %d", period, looks, span, most)
		}
	}
}

func TestTheFirstLookAfterACallMakesProgress(t *testing.T) {
	r := newRig(t, trustedRail)
	r.Progress()
	polled := false
	r.rail.due = func(btl.Sink) { polled = true }
	if timeout := r.lookIn(); !polled || timeout > lookInterval {
		t.Errorf("polled: %v; the next look is in %v", polled, timeout)
	}
}

// A runningClock is a rig's clock that moves on whenever it is read.
type runningClock struct{ *stillClock }

func (c runningClock) Now() time.Duration {
	c.now += time.Microsecond
	return c.now
}

func newSpinningRig(t *testing.T) *rig {
	r := newRig(t, trustedRail)
	r.sched = runningClock{r.clock}
	r.waiters.pacer = sched.NewPacer(r.sched)
	return r
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestDoneTakesAMessageThatIsAboutToArriveWithoutHelp(t *testing.T) {
	r := newSpinningRig(t)
	request := r.World().Irecv(nil, Layout{}, 1, 0)
	bell, header := r.countRings(), r.header(wire.Eager{Envelope: r.envelope(r.World().id)}.Encode())
	r.rail.due = func(s btl.Sink) { s.Frame(1, header, nil) }
	if !isClosed(request.Done()) || bell.rings != 0 {
		t.Errorf("the background goroutine was left to do it, and rung %d times", bell.rings)
	}
}

func TestDoneSeldomPollsForAProgramThatAsksEarly(t *testing.T) {
	const n = 1000
	r := newSpinningRig(t)
	spins := 0
	for _, request := range r.receives(n) {
		began := r.clock.now
		request.Done()
		switch took := r.clock.now - began; {
		case took > 2*doneSpin:
			t.Fatalf("a call took %v", took)
		case took >= doneSpin:
			spins++
		}
	}
	if spins == 0 || spins > n/50 {
		t.Errorf("%d of %d calls polled", spins, n)
	}
}

func TestSelectingAgainOnARequestWakesNobody(t *testing.T) {
	r := newSpinningRig(t)
	request := r.World().Irecv(nil, Layout{}, 1, 0)
	first := request.Done()
	bell := r.countRings()
	for range 10 {
		r.Progress()
		if request.Done() != first {
			t.Fatal("the channel has changed")
		}
	}
	if bell.rings != 0 {
		t.Errorf("%d rings", bell.rings)
	}
}
