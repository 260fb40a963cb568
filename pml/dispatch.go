package pml

import (
	"errors"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
)

// A railOwner is the engine as the rails see it. A frame that they hand up is
// verified, gives up its stamps, is put in order, and is then acted on. None of
// that sends anything: it only schedules the peer.
type railOwner Engine

var errBadHeader = errors.New("a frame's header is corrupt")

func (e *Engine) frameArrived(path *bml.Path, h header, payload []byte) {
	p, k, ack := e.admit(path, h, true)
	if p == nil {
		return
	}
	if e.checks(path) && !h.covers(payload) {
		e.discardFrame(p, path)
		return
	}
	if h.flags()&flagAckNow != 0 && k != kindChunk {
		e.answer(p, path)
	}
	switch {
	case p.gone != nil:
	case k.sequenced():
		if sequence := h.sequence(); sequence != p.in.next {
			e.outOfTurn(p, sequence, h, payload)
			return
		}
		p.in.next++
		e.act(p, k, h, payload)
		if k == kindEager && !p.faulted && !e.checks(path) && e.checkpointer == nil && e.recorder == nil {
			p.unchecked = path
		}
		if len(p.in.early) > 0 {
			e.actOnEarly(p)
		}
	case k == kindChunk:
		if t, index, dst := e.chunkTarget(p, h, len(payload)); dst != nil {
			copy(dst, payload)
			e.chunkArrived(p, t, index, h)
		}
	case k == kindChunkAck:
		e.chunkAckArrived(p, h)
	case k == kindTrial:
		e.trialArrived(p, path, h, len(payload))
	case k == kindDismissal:
		e.dismissalArrived(p, h)
	default:
		e.statusArrived(p, h, ack)
	}
}

// admit verifies a header, and takes its stamps if it is fresh, which means that
// bytes of its frame have just arrived. It returns a nil peer if the frame is to
// be dropped. The header may lie in memory that the peer can still
// write, so whatever has been checked is returned and not read again.
func (e *Engine) admit(path *bml.Path, h header, fresh bool) (p *peer, k kind, ack uint32) {
	p = e.peer(path.Rank())
	size := len(h)
	if e.checks(path) {
		if !h.sound() {
			e.stats.FramesCorrupt++
			if path.Delivery() != btl.BestEffort {
				path.Reset(errBadHeader)
			}
			return nil, 0, 0
		}
		size -= checksumSize
	}
	if size < prefixSize {
		e.fault(p, "it sent a header that is cut short")
		return nil, 0, 0
	}
	word, counters := h.u64(0), h.u64(8)
	k = kind(word)
	ack = uint32(counters)
	if size != int(headerSize[k]) {
		e.fault(p, "it sent a header of an unknown kind or the wrong length")
	}
	if p.fate.dismissal != nil && fresh && size == int(headerSize[k]) {
		e.dismissedSpoke(p, path, h)
	}
	if p.faulted || p.fate.dismissal != nil {
		return nil, 0, 0
	}
	if !fresh {
		return p, k, ack
	}
	if p.lastPath != path {
		p.lastPath, p.unchecked = path, nil
		e.contact(p)
	}
	// Credit wraps within seconds, so a frame that has been held up must not be
	// believed. Its ack shows its age.
	if !after(p.out.acked, ack) {
		p.allowance.update(uint32(counters >> 32))
	}
	if ack != p.out.acked {
		e.ackArrived(p, ack)
	}
	path.Received(stampOf(word)) // after the ack, so that what has arrived is not taken for lost
	return p, k, ack
}

// discardFrame asks again for a frame whose payload is corrupt. On a best-effort
// rail the sender's timer sees to that.
func (e *Engine) discardFrame(p *peer, path *bml.Path) {
	e.stats.FramesCorrupt++
	if path.Delivery() != btl.BestEffort {
		path.RequestRetransmit()
		e.answer(p, path)
	}
}

func (e *Engine) outOfTurn(p *peer, sequence uint32, h header, payload []byte) {
	if p.in.duplicate(sequence) {
		e.stats.FramesDuplicate++
	} else if !p.in.hold(sequence, h, payload) {
		e.fault(p, "it sent too far ahead of its sequence")
	}
}

func (e *Engine) actOnEarly(p *peer) {
	for p.gone == nil && !p.faulted {
		f, ok := p.in.takeNext()
		if !ok {
			return
		}
		if len(f.header) < int(headerSize[f.header.kind()]) {
			e.fault(p, "it changed a header while it was being read")
			return
		}
		e.act(p, f.header.kind(), f.header, f.payload)
	}
}

// act carries out the next sequenced frame.
func (e *Engine) act(p *peer, k kind, h header, payload []byte) {
	switch k {
	case kindEager:
		e.messageArrived(p, h, len(payload), payload)
	case kindFirst:
		e.firstPartArrived(p, h, payload)
	case kindNext:
		e.partArrived(p, payload)
	case kindAnnounce:
		e.announcementArrived(p, h, payload)
	case kindAccept, kindDone, kindRefuse:
		e.answerArrived(p, k, h)
	case kindWithdraw:
		e.withdrawalArrived(p, h)
	case kindReserved:
		e.reservationArrived(p, h)
	case kindRetract:
		e.retractionArrived(p, h)
	case kindAskRoom:
		p.room.wanted = true
		e.reviewCredit(p)
	case kindRoom:
		e.roomArrived(p, h)
	case kindRevoke:
		e.revocationArrived(CommID(h.u64(atComm)))
	case kindStray:
		e.strayArrived(p, CommID(h.u64(atComm)))
	case kindDeath:
		e.deathArrived(p, h, payload)
	case kindLeavers:
		e.leaversArrived(p, payload)
	case kindLeave:
		e.leaveArrived(p, h, payload)
	case kindRelease:
		e.releaseArrived(p, h)
	case kindRemote:
		e.remoteArrived(p, h, payload)
	case kindReplay:
		if e.replay == nil {
			e.fault(p, "it has replay on, and this rank has not")
		} else {
			e.replay.noticeArrived(p, h)
		}
	case kindGoodbye:
		e.goodbyeArrived(p)
	}
}

// Place is no sign of life, since the rail may go on to find nothing to read.
func (r *railOwner) Place(path *bml.Path, head []byte, size int) []byte {
	_, _, _, dst := (*Engine)(r).placement(path, head, size, false)
	return dst
}

func (r *railOwner) Placing(path *bml.Path, head []byte, size, stored int) {
	e := (*Engine)(r)
	_, t, index, dst := e.placement(path, head, size, true)
	e.waiters.bulk++
	if t != nil {
		t.placing = true
	}
	// A rail that may repeat a frame may also write over what has been summed.
	if e.checks(path) && path.Delivery() != btl.BestEffort && stored > 0 && stored <= len(dst) {
		t.sumPart(index, dst[:stored])
	}
}

func (r *railOwner) Placed(path *bml.Path, head []byte, size int) {
	e := (*Engine)(r)
	p, t, index, dst := e.placement(path, head, size, true)
	switch {
	case dst == nil:
	case e.checks(path) && !header(head).hasSum(t.sumRest(index, dst)):
		e.discardFrame(p, path)
	default:
		e.chunkArrived(p, t, index, head)
	}
}

// placement looks the chunk up afresh for every read. That is the fence: once a
// chunk has been verified, or its receive has ended, a rail that had stalled in
// the middle of it is told to discard the rest.
func (e *Engine) placement(path *bml.Path, h header, size int, fresh bool) (p *peer, t *pull, index uint64, dst []byte) {
	p, k, _ := e.admit(path, h, fresh)
	if p == nil || p.gone != nil {
		return nil, nil, 0, nil
	}
	if k != kindChunk {
		path.Reset(errBadHeader) // the rail has garbled its own framing
		return nil, nil, 0, nil
	}
	t, index, dst = e.chunkTarget(p, h, size)
	return p, t, index, dst
}

func (r *railOwner) Done(token btl.Token, err error) {
	e := (*Engine)(r)
	o := e.ops.byToken(token)
	if o == nil || o.loans == 0 {
		return
	}
	o.loans--
	// This may be inside the Send of sendInline, which counts on finding the same
	// op at the top of the free list afterwards.
	if n := len(e.ops.free) - 1; n >= 0 {
		top := e.ops.free[n]
		e.ops.free = e.ops.free[:n]
		defer func() { e.ops.free = append(e.ops.free, top) }()
	}
	switch {
	case o.state == statePulling:
		e.getEnded(o, err)
	case o.state == stateRemote && o.access.path != nil:
		e.directEnded(o, err)
	case o.state == stateEnding && o.loans == 0:
		o.peer.ending--
		e.complete(o)
	}
}

func (r *railOwner) Ready(route *bml.Route) {
	e := (*Engine)(r)
	e.schedule(e.peer(route.Rank()))
}

func (r *railOwner) FramesLost(path *bml.Path) {
	e := (*Engine)(r)
	e.losePath(e.peer(path.Rank()), path)
}

func (r *railOwner) SendFailed(path *bml.Path) {
	e := (*Engine)(r)
	e.chargeLoss(e.peer(path.Rank()), func(*flight) bool { return false }, path)
}

func (r *railOwner) PeerExited(route *bml.Route, cause error) {
	e := (*Engine)(r)
	e.vanished(e.peer(route.Rank()), cause)
}

func (r *railOwner) PeerTimedOut(route *bml.Route, cause error) {
	e := (*Engine)(r)
	e.giveUpOn(e.peer(route.Rank()), cause)
}

func (r *railOwner) OutOfResources(route *bml.Route, cause error) {
	e := (*Engine)(r)
	e.short(e.peer(route.Rank()), cause)
}

func (r *railOwner) Interest(route *bml.Route) bml.Interest {
	e := (*Engine)(r)
	return e.interest(e.peers.byRank[route.Rank()])
}

func (r *railOwner) Event(event bml.Event) { (*Engine)(r).publish(event) }

func (r *railOwner) Wake() { r.background.bell.Ring() }
