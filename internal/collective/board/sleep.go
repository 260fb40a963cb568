package board

import "sync/atomic"

// This file is how ranks sleep and leave. Each changes its state and then looks at the board once
// more, and Flush looks at the states after the board has changed. So one of the two sees the other.

// Anybody stands for the place of any other rank.
const Anybody = -2

// Sleep asks to be woken when the rank at a place, or Anybody, publishes or releases a post.
func (b *Board) Sleep(awaited int) {
	state := int64(waitsFor + awaited)
	if awaited == Anybody {
		state = waitsForAnybody
	}
	b.asleep = true
	if b.members[b.place].state.Swap(state) == awake {
		b.alerts.Add(1)
	}
}

// Wake takes that back.
func (b *Board) Wake() {
	if b.asleep {
		b.asleep = false
		if b.members[b.place].state.Swap(awake) != awake {
			b.alerts.Add(-1)
		}
	}
}

// Leave says that this rank will write no more posts, and need be kept none. It may still read
// those that are there, but not trust their bytes.
func (b *Board) Leave() {
	b.asleep, b.changed = false, true
	if b.members[b.place].state.Swap(left) == awake {
		b.alerts.Add(1)
	}
}

// Finish follows Leave, when this rank will not touch the memory again.
func (b *Board) Finish() { b.members[b.place].finished.Store(true) }

// Finished reports whether the rank at a place has called Finish.
func (b *Board) Finished(place int) bool { return b.members[place].finished.Load() }

// Changed reports whether Flush is due.
func (b *Board) Changed() bool { return b.changed }

// Flush follows some calls of Publish, Release or Leave. It reports whether Alerts must be called.
func (b *Board) Flush() bool {
	b.changed = false
	b.fence.Store(0)
	return b.alerts.Load() != 0
}

// Alerts calls wake for each rank that sleeps until this one has done something, and deserted once
// for each that has left without reading a post of this one's.
func (b *Board) Alerts(wake, deserted func(place int)) {
	for place := range b.members {
		m := &b.members[place]
		switch state := m.state.Load(); {
		case place == b.place:
		case state == left:
			if !m.deserter && atomic.LoadUint64(&m.acks[b.place]) < max(m.lastTo, b.lastToAll) {
				m.deserter = true
				deserted(place)
			}
		case state == waitsForAnybody || state == int64(waitsFor+b.place):
			// If the state has changed, its rank looks at the board after that.
			if m.state.CompareAndSwap(state, awake) {
				b.alerts.Add(-1)
				wake(place)
			}
		}
	}
}
