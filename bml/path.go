package bml

import (
	"cmp"

	"github.com/railyard-mpi/railyard/btl"
)

// A Path is one rail's way to one peer.
type Path struct {
	module   btl.Module
	rail     *rail
	route    *Route
	rank     int
	delivery btl.Delivery
	intact   bool
	// full is set from a refused frame until the module has room.
	full bool
	// borrows says that the module has borrowed a payload, which it may still have.
	borrows bool

	// heard is the evidence since the last tick, and heardBefore that of the
	// tick before.
	heard, heardBefore evidence
	// losses counts the times that this end may have lost arriving frames.
	// peerLosses is the peer's count, as last seen.
	losses, peerLosses uint16

	frames, bytes uint64 // accepted by the module
	down          error  // why the path is out of use
	health        health
	load          load
	journal       journal
}

// evidence is what arriving frames have shown of a path.
type evidence uint8

const (
	inbound   evidence = 1 << iota // a frame arrived
	roundTrip                      // and its sender had been hearing us
)

// A Stamp is what every frame tells the peer about the path that it takes.
type Stamp struct {
	// Echo says that the sender has lately heard the peer on this path. So
	// ordinary traffic proves both directions, even where a probe would be
	// stuck behind it.
	Echo bool
	// Losses changes whenever frames from the peer may have been lost on this
	// path. Being state and not a message, it cannot itself be lost for good.
	Losses uint16
}

func newPath(r *Route, rail *rail) *Path {
	p := &Path{
		module: rail.module, rail: rail, route: r, rank: r.rank,
		delivery: rail.info.Delivery, intact: rail.info.Intact, down: rail.failed,
		losses: uint16(rail.m.cfg.FirstSequence), peerLosses: uint16(rail.m.cfg.FirstSequence),
	}
	p.load.init(float64(cmp.Or(rail.info.Bandwidth, defaultBandwidth)))
	return p
}

// Rank returns the peer's rank.
func (p *Path) Rank() int { return p.rank }

// Transport returns the name of the rail's transport.
func (p *Path) Transport() string { return p.rail.transport.name }

// Delivery returns the rail's promise for an accepted frame.
func (p *Path) Delivery() btl.Delivery { return p.delivery }

// Intact reports whether the rail promises not to corrupt a frame.
func (p *Path) Intact() bool { return p.intact }

// Memory returns the rail's remote memory, or nil.
func (p *Path) Memory() btl.Memory { return p.rail.memory }

// Full reports whether the path is known to refuse frames. Owner.Ready follows.
func (p *Path) Full() bool { return p.full }

// MayAccept reports whether the last frame that the path refused may yet be taken, since it was
// refused for want of room and not with an error.
func (p *Path) MayAccept() bool { return p.health.refusedWith == nil && p.rail.failed == nil }

// Down reports whether the path has been taken out of use.
func (p *Path) Down() bool { return p.down != nil }

func (p *Path) opened() bool { return p.frames > 0 || p.heard != 0 || p.health.everHeard }

// Send offers a frame. An error counts as Full, and is dealt with in Poll.
func (p *Path) Send(f *btl.Frame) btl.Result {
	if p.rail.failed != nil {
		return btl.Full
	}
	result, err := p.module.Send(p.rank, f)
	return p.RecordSend(f, result, err)
}

// Module returns the module of a path that is up, for a sender that counts
// calls. It must pass what the module's Send returns to TryRecordCopied or RecordSend.
func (p *Path) Module() btl.Module { return p.module }

// TryRecordCopied is RecordSend for a frame that the module has copied. It reports false, and
// does nothing, if the frame needs RecordSend all the same.
func (p *Path) TryRecordCopied(f *btl.Frame) bool {
	if f.More && !p.rail.holding {
		return false
	}
	p.frames++
	p.bytes += uint64(len(f.Payload))
	return true
}

// RecordSend takes note of the module's answer to a frame, and returns Send's.
func (p *Path) RecordSend(f *btl.Frame, result btl.Result, err error) btl.Result {
	if err != nil || result == btl.Full {
		p.full, p.health.refusedWith = true, err
		if err != nil {
			p.rail.Fail(p.rank, err)
		}
		return btl.Full
	}
	p.frames++
	p.bytes += uint64(len(f.Payload))
	p.borrows = p.borrows || result == btl.Borrowed
	if r := p.rail; f.More && !r.holding {
		r.holding, r.m.holding = true, append(r.m.holding, r)
	}
	return result
}

// Stamp returns the stamp for a frame that is sent now.
func (p *Path) Stamp() Stamp { return Stamp{Echo: p.heard|p.heardBefore != 0, Losses: p.losses} }

// Received takes the stamp of a frame whose header is sound.
func (p *Path) Received(s Stamp) {
	p.ReceivedRoutine(s)
	if !p.IsRoutine(s) {
		p.heardNews(s)
	}
}

// IsRoutine reports whether a stamp is no news, so that ReceivedRoutine will do for Received.
func (p *Path) IsRoutine(s Stamp) bool { return s.Losses == p.peerLosses && p.down == nil }

// ReceivedRoutine records a stamp as evidence of the path's health.
func (p *Path) ReceivedRoutine(s Stamp) {
	p.heard |= inbound
	if s.Echo {
		p.heard |= roundTrip
	}
}

func (p *Path) heardNews(s Stamp) {
	m := p.rail.m
	if s.Losses != p.peerLosses {
		p.peerLosses = s.Losses
		m.owner.FramesLost(p)
	}
	if p.health.retrySend {
		p.health.retrySend, p.full = false, false
		m.owner.Ready(p.route)
	}
	if p.down != nil && s.Echo {
		m.heal(p)
	}
}

// RequestRetransmit records that a frame from the peer was dropped as damaged. The next
// frame sent on the path asks for it again.
func (p *Path) RequestRetransmit() { p.losses++ }

// Reset fails the path, which has delivered something that cannot be a frame.
// It may be called from inside the owner's methods.
func (p *Path) Reset(why error) {
	m := p.rail.m
	m.failures = append(m.failures, failure{rail: p.rail, rank: p.rank, err: why, reset: true})
}
