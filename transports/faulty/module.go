package faulty

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
)

var errInjected = errors.New("injected fault: the path was reset")

// retry is how long a held frame waits after the inner module was full.
const retry = time.Millisecond

// A module passes each frame on untouched, or else takes a copy and sends that
// when it is due. A timekeeper goroutine sees to copies that fall due while the
// stack is silent.
type module struct {
	btl.Base
	info    btl.Info
	plan    Plan
	sched   sched.Scheduler
	changed sched.Bell // the timekeeper must look again
	stopped sched.Bell // the timekeeper has returned
	sink    *sink

	// mu also keeps the timekeeper's calls to inner from overlapping the stack's.
	mu          sync.Mutex
	inner       btl.Module
	rand        *rand.Rand
	held        hold
	silentUntil map[int]time.Duration
	closed      bool
}

func (m *module) Info() btl.Info { return m.info }
func (m *module) Card() []byte   { return locked(m, m.inner.Card) }

func (m *module) Start(s btl.Sink) {
	m.sink = &sink{Sink: s, loans: make(map[btl.Token]btl.Token)}
	m.silentUntil = make(map[int]time.Duration)
	m.inner.Start(m.sink)
	m.sched.Go(m.keepTime)
}

func (m *module) AddPeers(peers []btl.Peer) btl.Reach {
	return locked(m, func() btl.Reach { return m.inner.AddPeers(peers) })
}

func (m *module) RemovePeer(rank int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held.forget(rank)
	delete(m.silentUntil, rank)
	m.inner.RemovePeer(rank)
}

func (m *module) Reset(rank int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reset(rank)
}

func (m *module) reset(rank int) {
	m.held.forget(rank)
	m.inner.Reset(rank)
}

func (m *module) Flush()   { m.call(m.inner.Flush) }
func (m *module) Quiesce() { m.call(m.inner.Quiesce) }
func (m *module) Resume()  { m.call(m.inner.Resume) }

func (m *module) Dump() []string { return locked(m, m.inner.Dump) }

func (m *module) call(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

func locked[T any](m *module, f func() T) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return f()
}

func (m *module) strikes(chance float64) bool { return chance > 0 && m.rand.Float64() < chance }

func (m *module) Send(rank int, f *btl.Frame) (btl.Result, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.strikes(m.plan.Error) {
		m.reset(rank)
		return btl.Copied, errInjected
	}
	now := m.sched.Now()
	if m.intercept(rank, f, now) {
		if !f.More {
			m.inner.Flush() // this frame would have pushed out those before it
		}
		m.release(now)
		return btl.Copied, nil
	}
	result, err := m.forward(rank, f)
	if err == nil && result != btl.Full {
		m.release(now)
	}
	return result, err
}

// intercept draws a frame's faults, and reports whether it has taken the place
// of the inner module, by losing the frame or by holding a copy.
func (m *module) intercept(rank int, f *btl.Frame, now time.Duration) bool {
	if now < m.silentUntil[rank] || m.strikes(m.plan.Drop) {
		return true
	}
	if m.strikes(m.plan.Silence) {
		m.silentUntil[rank] = now + m.plan.Outage
		return true
	}
	dup, reorder := m.strikes(m.plan.Dup), m.strikes(m.plan.Reorder)
	corrupt, delay := m.strikes(m.plan.Corrupt), m.strikes(m.plan.Delay)
	if !reorder {
		m.held.overtake(rank, now)
	}
	if touched := dup || reorder || corrupt || delay; !touched || m.held.full() {
		return false
	}
	if dup {
		m.held.add(rank, f, now)
	}
	c := m.held.add(rank, f, now)
	if corrupt {
		c.corrupt(m.rand)
	}
	switch {
	case delay:
		c.due += 1 + time.Duration(m.rand.Int64N(int64(m.plan.Lag)))
	case reorder:
		c.due, c.awaitsNext = now+m.plan.Lag, true
	}
	m.changed.Ring()
	return true
}

// forward offers the caller's own frame to the inner module.
func (m *module) forward(rank int, f *btl.Frame) (btl.Result, error) {
	frame := *f
	frame.Token = m.sink.lend(f.Token)
	result, err := m.inner.Send(rank, &frame)
	if err != nil || result != btl.Borrowed {
		m.sink.settle(frame.Token)
	}
	return result, err
}

// release sends the copies that are due, and reports whether any has gone.
func (m *module) release(now time.Duration) bool {
	return m.held.drain(now, func(c *heldFrame) bool {
		result, err := m.inner.Send(c.rank, &c.frame)
		if err != nil && btl.ScopeOf(err) != btl.ScopeOperation {
			m.sink.Fail(c.rank, err)
		}
		if err == nil && result == btl.Full {
			c.due = now + retry
			m.changed.Ring()
			return false
		}
		return true
	})
}

func (m *module) Poll() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	released := !m.held.empty() && m.release(m.sched.Now())
	return m.inner.Poll() || released
}

func (m *module) Arm() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.held.empty() {
		if m.held.next() <= m.sched.Now() {
			return true
		}
		m.changed.Ring()
	}
	return m.inner.Arm()
}

// keepTime is the timekeeper.
func (m *module) keepTime() {
	defer m.stopped.Ring()
	for {
		sleep, open := m.tick()
		if !open {
			return
		}
		m.changed.Wait(context.Background(), sleep)
	}
}

// tick deals with the copies that are due, and says how long to sleep.
func (m *module) tick() (sleep time.Duration, open bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return 0, false
	}
	now := m.sched.Now()
	if !m.info.Polled {
		m.release(now)
	}
	next := m.held.next()
	switch {
	case next == sched.Forever:
		return sched.Forever, true
	case next > now:
		return next - now, true
	}
	// Only the stack may run a polled module. It rings again when it arms.
	m.sink.Wake()
	return sched.Forever, true
}

func (m *module) Close() error {
	if m.closed { // only Close writes it
		return nil
	}
	m.call(func() { m.closed, m.held = true, hold{} })
	if m.sink != nil {
		m.changed.Ring()
		m.stopped.Wait(context.Background(), sched.Forever)
	}
	return m.inner.Close()
}
