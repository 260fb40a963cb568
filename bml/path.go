package bml

import (
	"cmp"

	"github.com/railyard-mpi/railyard/bml/internal/flap"
	"github.com/railyard-mpi/railyard/bml/internal/health"
	"github.com/railyard-mpi/railyard/bml/internal/stripe"
	"github.com/railyard-mpi/railyard/btl"
)

// A Path is one rail's way to one peer.
type Path struct {
	// What every frame touches comes first, to take few cache lines.
	module   btl.Module
	rail     *rail
	route    *Route
	rank     int
	delivery btl.Delivery
	intact   bool
	full     bool // from a refused frame until the module has room
	borrowed bool // the module has borrowed a payload, and may still have it

	// losses counts the times that this end may have lost arriving frames. peerLosses is
	// the peer's count, as last seen.
	losses, peerLosses uint16
	evidence           health.Evidence

	frames, bytes uint64 // accepted by the module
	down          error  // why the path is out of use
	priority      int    // the rail's own, or the one that the policy gave it

	refusal error // with which the module last refused a frame; nil if it only lacked room
	// toldOfRoom says that Sink.Room has come, perhaps inside the Send that is about to answer Full.
	toldOfRoom bool
	retrying   bool // the path is full because of an error, so no Sink.Room will follow

	probe      Probe // the one that is due
	silence    health.Silence
	backoff    health.Backoff
	load       stripe.Load
	logLimiter flap.Limiter
}

func newPath(route *Route, rail *rail) *Path {
	first := uint16(rail.m.cfg.FirstSequence)
	return &Path{
		module:     rail.module,
		rail:       rail,
		route:      route,
		rank:       route.rank,
		delivery:   rail.info.Delivery,
		intact:     rail.info.Intact && !rail.reach.notIntact.Test(uint(route.rank)),
		losses:     first,
		peerLosses: first,
		down:       rail.failed,
		priority:   rail.info.Priority,
		load:       stripe.NewLoad(float64(cmp.Or(rail.info.Bandwidth, defaultBandwidth))),
	}
}

// Rank returns the peer's rank.
func (p *Path) Rank() int { return p.rank }

// Rail returns the name of the path's rail, as in "tcp eth0".
func (p *Path) Rail() string { return p.rail.name }

// Transport returns the name of the rail's transport, as in "tcp".
func (p *Path) Transport() string { return p.rail.transport.name }

// RailIndex returns the place of the path's module in what its transport's Open returned.
func (p *Path) RailIndex() int { return p.rail.index }

// HasSiblings reports whether the transport has opened other rails.
func (p *Path) HasSiblings() bool { return len(p.rail.transport.rails) > 1 }

// Delivery returns the rail's promise for an accepted frame.
func (p *Path) Delivery() btl.Delivery { return p.delivery }

// Intact reports whether the rail promises not to corrupt a frame on this path.
func (p *Path) Intact() bool { return p.intact }

// MaxPayload returns the longest payload that the path takes.
func (p *Path) MaxPayload() int { return p.rail.info.MaxPayload }

// Down reports whether the path has been taken out of use. It then carries only probes
// and their answers.
func (p *Path) Down() bool { return p.down != nil }

// Full reports whether the path is known to refuse frames. Owner.Ready follows.
func (p *Path) Full() bool { return p.full }

// MayAccept reports whether it is worth waiting for the path to accept the frame that it last
// refused. It is if the path was only full or still opening, and gave no error.
func (p *Path) MayAccept() bool { return p.refusal == nil && p.rail.failed == nil }

func (p *Path) carriesFrames() bool { return p.rail.info.MaxPayload > 0 }

// opened reports whether a frame has ever been sent or has arrived on the path.
func (p *Path) opened() bool { return p.frames > 0 || p.evidence.EverHeard() }

// Send offers a frame to the path's module, and never blocks. If the result is Full, the
// frame was not accepted: offer it again after Owner.Ready, on the path that is then the best.
// An error from the module also gives Full, and the next Poll acts on it.
func (p *Path) Send(f *btl.Frame) btl.Result {
	if p.rail.failed != nil {
		return btl.Full
	}
	p.toldOfRoom = false
	result, err := p.module.Send(p.rank, f)
	return p.RecordSend(f, result, err)
}

// Module returns the path's module. With TryRecordCopied and RecordSend, it lets an owner that
// counts instructions write Send out in line, for a path that is up:
//
//	result, err := p.Module().Send(p.Rank(), f)
//	if err != nil || result != btl.Copied || !p.TryRecordCopied(f) {
//		result = p.RecordSend(f, result, err)
//	}
func (p *Path) Module() btl.Module { return p.module }

// TryRecordCopied is RecordSend for a frame that the module has copied, and is small enough
// to be inlined. If it reports false it has done nothing, and RecordSend must be called.
func (p *Path) TryRecordCopied(f *btl.Frame) bool {
	if f.More && !p.rail.holding {
		return false
	}
	p.frames++
	p.bytes += uint64(len(f.Payload))
	return true
}

// RecordSend takes what the module's Send returned for a frame, and returns what [Path.Send] would.
func (p *Path) RecordSend(f *btl.Frame, result btl.Result, err error) btl.Result {
	if err != nil || result == btl.Full {
		p.full = true
		p.refusal = err
		switch m := p.rail.m; {
		case err != nil:
			p.rail.Fail(p.rank, err)
		case p.toldOfRoom: // no other may follow, so the next Poll repeats it
			m.failures = append(m.failures, failure{rail: p.rail, rank: p.rank, roomCame: true})
		}
		p.toldOfRoom = false
		return btl.Full
	}
	p.frames++
	p.bytes += uint64(len(f.Payload))
	p.borrowed = p.borrowed || result == btl.Borrowed
	if r := p.rail; f.More && !r.holding {
		m := r.m
		r.holding = true
		m.holding = append(m.holding, r)
	}
	return result
}

// takeRoom lets the owner send again on a path that is full.
func (p *Path) takeRoom() {
	if p.full {
		p.full = false
		p.rail.m.owner.Ready(p.route)
	}
}

// allowRetry lets the owner send again on a path that is full because of an error.
func (p *Path) allowRetry() {
	if p.retrying {
		p.retrying = false
		p.full = false
		p.rail.m.owner.Ready(p.route)
	}
}
