package rma

import (
	"sync/atomic"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// This file lets the members of a window pass a fence with no message, if they come to it
// together. They show themselves in a meeting, which lies before the lock of one of them. One that
// has waited a few microseconds has the meeting called off, and all then use an ordinary barrier.
// So nobody sleeps here, and deaths, contexts and cuts are that barrier's affair.

const (
	// MaxMeeting is the most members for which meetings are tried. Each reads a cache line of
	// every other, where the time of a barrier grows only with the logarithm of their number.
	MaxMeeting = 32
	// meetingSpins is how long a member waits for the others.
	meetingSpins = 1 << 11
	// After each wait in vain, a member waits at none of twice as many fences, up to this many.
	maxImpatience = 64

	meetingSize = (1 + MaxMeeting) * 128
)

// A meeting is where members show that they have come to a fence.
//
// Invariant: all who attend find the same outcome. A member passes at once if it sees all the
// others, and after that sees no doubt. Any doubt then comes later, so whoever settles that
// sees all the members too.
type meeting struct {
	// doubt has the number of the last fence for which a member was tired of waiting, and below
	// that how the matter stands. It only grows.
	doubt paddedWord
	// arrived has the number of the last fence that each member has attended.
	arrived [MaxMeeting]paddedWord
}

// A paddedWord has two cache lines to itself, since they are fetched in pairs.
type paddedWord struct {
	atomic.Uint64
	_ [120]byte
}

// The ways in which a doubt stands.
const (
	unsettled = iota
	allCame
	calledOff
	standingBits = 2
)

// attend reports whether all the members have come to a fence. gaveUp says that this one was the
// first to be tired of waiting.
func (m *meeting) attend(fence uint64, member, members, spins int) (met, gaveUp bool) {
	m.arrived[member].Store(fence)
	doubted := fence << standingBits
	for missing := m.arrived[:members]; ; spins-- {
		missing = absent(missing, fence)
		switch doubt := m.doubt.Load(); {
		case doubt < doubted && len(missing) == 0:
			return true, gaveUp
		case doubt < doubted:
			gaveUp = spins <= 0 && m.doubt.CompareAndSwap(doubt, doubted+unsettled)
		case doubt == doubted+unsettled && len(absent(missing, fence)) == 0:
			m.doubt.CompareAndSwap(doubt, doubted+allCame)
		case doubt == doubted+unsettled:
			m.doubt.CompareAndSwap(doubt, doubted+calledOff)
		default:
			// A doubt about the next fence shows that a member has passed this one, with no barrier.
			return doubt != doubted+calledOff && len(absent(missing, fence)) == 0, gaveUp
		}
	}
}

// absent returns the members from the first that has yet to come.
func absent(members []paddedWord, fence uint64) []paddedWord {
	for len(members) > 0 && members[0].Load() >= fence {
		members = members[1:]
	}
	return members
}

// fences is one member's record of a window's fences.
type fences struct {
	lease      *lease // on the lock of the member that has the meeting
	count      uint64
	impatient  int // the fences at which it is yet not to wait
	impatience int
}

// MeetAt has the window's fences meet in a member's memory, once that has been mapped. Every
// member names the same one.
func (w *Window) MeetAt(p *Peer) { w.fences.lease = p.leaseOn(w, lockRegion) }

// Meet is called once for each fence. It reports whether all the members have come to it, and
// if one member finds that, all do. Otherwise all must enter a barrier. A member that is not
// willing stays away.
func (w *Window) Meet(member, members int, willing bool) bool {
	f := &w.fences
	f.count++
	l := f.lease
	if !willing || l == nil || !l.granted || l.ended != nil || l.dropped {
		return false
	}
	if l.mapping == nil {
		l.tryMap()
	}
	if len(l.memory) < meetingSize || !layout.Aligned(l.memory, 8) || !l.mapping.Begin() {
		return false
	}
	spins := meetingSpins
	if f.impatient > 0 {
		f.impatient--
		spins = 0
	}
	met, gaveUp := layout.At[meeting](l.memory).attend(f.count, member, members, spins)
	l.mapping.End()
	switch {
	case met:
		f.impatient, f.impatience = 0, 0
		w.endpoint.stats.Steps++
		w.endpoint.unpolled++
	case gaveUp && spins > 0:
		f.impatience = min(2*f.impatience+1, maxImpatience)
		f.impatient = f.impatience
	}
	return met
}
