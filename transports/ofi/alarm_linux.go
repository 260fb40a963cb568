package ofi

import (
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl/poller"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
)

// Without a descriptor to sleep on, the stack is woken to poll: soon after the
// last work, and then less often.
const shortestNap, longestNap = time.Millisecond, 8 * time.Millisecond

// stirFor is how long the stack is kept from sleeping after a sign that a long transfer is under
// way. A provider moves one only while both ends poll, and tells neither of most of its steps.
const stirFor = 2 * time.Millisecond

// An alarm wakes the stack for the provider's descriptor, for the end of a nap,
// or for a tick. It is all of the module that other goroutines touch. Because it
// keeps the time, Poll need not read the clock.
type alarm struct {
	poller *poller.Poller // nil if the provider has no descriptor
	// fd is in the poller only from arm to disarm. There it costs every packet that arrives
	// some work, which came to a tenth of the time of a long message.
	fd             int
	watching       bool
	napper, ticker *time.Timer
	nap            time.Duration // the last one for want of a descriptor
	set            bool          // from arm to disarm
	ticking        bool

	stirred    bool
	stirsUntil time.Time

	armed, tickDue atomic.Bool
	rang           atomic.Bool // the descriptor has become ready

	mu   sync.Mutex
	wake func() // nil before start and after close
}

func (a *alarm) open(e *fabric.Endpoint) error {
	a.napper = time.AfterFunc(time.Hour, a.rouse)
	a.ticker = time.AfterFunc(time.Hour, func() {
		a.tickDue.Store(true)
		a.rouse()
	})
	a.napper.Stop()
	a.ticker.Stop()
	fd, ok := e.WaitDescriptor()
	if !ok {
		return nil
	}
	var err error
	a.fd = fd
	a.poller, err = poller.New(a.ring)
	return err
}

func (a *alarm) sleeps() bool { return a.poller != nil }

func (a *alarm) start(wake func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wake = wake
}

// rouse wakes the stack if it is asleep. Whatever gives the provider new work
// calls it too, since that may need polling that no descriptor asks for.
func (a *alarm) rouse() {
	if a.armed.Load() && a.armed.Swap(false) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.wake != nil {
			a.wake()
		}
	}
}

func (a *alarm) ring() {
	a.rang.Store(true)
	a.rouse()
}

// stir notes a sign that a long transfer is under way.
func (a *alarm) stir() { a.stirred = true }

// stirring reports whether it is too soon to sleep.
func (a *alarm) stirring() bool {
	if a.stirred {
		a.stirred, a.stirsUntil = false, time.Now().Add(stirFor)
	}
	return time.Now().Before(a.stirsUntil)
}

// arm reports whether there is work. If not, the stack is woken when there is, or
// after nap if that is not 0.
func (a *alarm) arm(nap time.Duration) (busy bool) {
	a.set = true
	a.armed.Store(true)
	if a.poller != nil && !a.watching {
		a.watching = a.poller.Add(a.fd, 0) == nil
		if !a.watching {
			nap = shortestNap
		}
	}
	if a.tickDue.Load() || a.poller != nil && a.poller.Arm() {
		return true
	}
	if nap > 0 {
		a.napper.Reset(nap)
	}
	return false
}

// disarm reports whether the descriptor has ended a sleep.
func (a *alarm) disarm() (rang bool) {
	if !a.set {
		return false
	}
	a.set = false
	a.armed.Store(false)
	a.napper.Stop()
	if a.watching {
		a.poller.Disarm()
		a.watching = a.poller.Remove(a.fd) != nil
	}
	return a.rang.Swap(false)
}

func (a *alarm) nextNap() time.Duration {
	a.nap = min(max(a.nap+a.nap/4, shortestNap), longestNap)
	return a.nap
}

// wantTick asks for one tick, unless one is coming.
func (a *alarm) wantTick() {
	if !a.ticking {
		a.ticking = true
		a.ticker.Reset(tickInterval)
	}
}

// ticked reports, once, that the tick has come.
func (a *alarm) ticked() bool {
	if !a.tickDue.Load() {
		return false
	}
	a.tickDue.Store(false)
	a.ticking = false
	return true
}

func (a *alarm) close() {
	a.start(nil)
	a.napper.Stop()
	a.ticker.Stop()
	if a.poller != nil {
		a.poller.Close()
	}
}
