package bml

// A Stamp is what every frame tells the peer about the path that it takes. The manager has no
// header of its own, so the owner carries the stamp in its header, from [Path.Stamp] at the
// sender to [Path.Received] at the receiver.
type Stamp struct {
	// Echo says that the sender has lately heard the peer on this path. So ordinary traffic
	// proves both directions, even where a probe would be stuck behind it.
	Echo bool
	// Losses changes whenever frames from the peer may have been lost on this path, and so asks
	// the peer to retransmit. Every later frame repeats it, so the request cannot be lost for good.
	Losses uint16
}

// Stamp returns the stamp for a frame that is sent now.
func (p *Path) Stamp() Stamp { return Stamp{Echo: p.evidence.Echo(), Losses: p.losses} }

// Received takes the stamp of a frame that has arrived on the path with its header intact. It
// may heal the path, and may call Owner.FramesLost. So act on the frame's ack first, or frames
// that have arrived will be taken for lost.
func (p *Path) Received(s Stamp) {
	p.evidence.Record(s.Echo)
	if !p.IsRoutine(s) {
		p.receivedNews(s)
	}
}

// IsRoutine reports whether a stamp reports no new loss, and finds the path up. An owner that
// counts instructions may then call ReceivedRoutine in place of Received.
func (p *Path) IsRoutine(s Stamp) bool { return s.Losses == p.peerLosses && p.down == nil }

// ReceivedRoutine is Received for a stamp that IsRoutine. It is inlined, and never calls the owner.
func (p *Path) ReceivedRoutine(s Stamp) { p.evidence.Record(s.Echo) }

func (p *Path) receivedNews(s Stamp) {
	m := p.rail.m
	if s.Losses != p.peerLosses {
		p.peerLosses = s.Losses
		m.owner.FramesLost(p)
	}
	p.allowRetry()
	if p.down != nil && s.Echo {
		m.heal(p)
	}
}

// RequestRetransmit records that the owner has dropped a frame from the peer as damaged. The
// stamp of the next frame sent on the path causes Owner.FramesLost at the peer.
func (p *Path) RequestRetransmit() { p.losses++ }
