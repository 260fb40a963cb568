package pml

import (
	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/membership"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/transfer"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A railOwner is the engine as the rails see it. A frame that they hand up is verified, gives up
// its ack and its credit, is put in order, and then goes to the part that acts on its kind. None
// of that sends anything: it only schedules the peer.
type railOwner Engine

// frameArrived takes a frame that is not for the fast path.
func (r *railOwner) frameArrived(path *bml.Path, h wire.Header, payload []byte) {
	p := r.peers.get(path.Rank())
	var prefix wire.Prefix
	if !p.admit(path, h, &prefix, true) || p.conn.Checks(path) && !prefix.SumFollows() && !p.conn.VerifyPayload(path, h, wire.Sum(payload)) {
		return
	}
	if prefix.Flags&wire.FlagAckNow != 0 && prefix.Kind != wire.KindChunk && prefix.Kind != wire.KindChunkSum {
		p.conn.Answer(path)
	}
	switch {
	case p.gone() != nil:
	case prefix.Kind.Part() == wire.Reliable:
		p.conn.Handle(&prefix, h, payload)
	case !prefix.Kind.Sequenced():
		p.handle(prefix.Kind, prefix.Flags, path, h, payload)
	case !p.conn.InTurn(&prefix, h, payload):
	case prefix.Kind == wire.KindEager: // as handle would, with two calls fewer
		p.messageArrived(wire.DecodeEnvelope(h), len(payload), payload)
	default:
		p.handle(prefix.Kind, prefix.Flags, path, h, payload)
	}
	if p.conn.EarlyBytes() > 0 {
		p.handleEarly()
	}
}

// admit verifies a header, decodes its prefix, and reports whether to go on with its frame. If the header is fresh,
// which means that bytes of its frame have just arrived, the connection takes what it carries.
func (p *peer) admit(path *bml.Path, h wire.Header, prefix *wire.Prefix, fresh bool) bool {
	ok := p.conn.Verify(path, h, prefix)
	if ok && fresh && p.member.Is(membership.Dismissed) {
		p.member.HandleDismissed(prefix.Kind, path, h)
	}
	if !ok || p.member.Is(membership.Faulted|membership.Dismissed) {
		return false
	}
	if fresh {
		p.conn.Received(path, prefix)
	}
	return true
}

// handleEarly acts on the frames that came early, and whose turn it now is.
func (p *peer) handleEarly() {
	for !p.member.Is(membership.Gone | membership.Faulted) {
		f, ok := p.conn.NextEarly()
		if !ok {
			return
		}
		p.handle(f.Kind, 0, nil, f.Header, f.Payload)
	}
}

// handle gives a frame to its part. The flags and the path matter only if it is not sequenced.
func (p *peer) handle(k wire.Kind, flags wire.Flags, path *bml.Path, h wire.Header, payload []byte) {
	switch k.Part() {
	case wire.Matching:
		p.handleMatching(k, h, payload)
	case wire.Transfer:
		p.transfers.Handle(k, flags, path, h, payload)
	case wire.RMA:
		p.useRemote().Handle(k, h, payload)
	case wire.Membership:
		p.member.Handle(k, path, h, payload)
	case wire.Replay:
		p.handleReplay(k, h)
	default:
		p.Fault(wire.Unhandled)
	}
}

// handleMatching is the Handle of the kinds that this package acts on itself.
func (p *peer) handleMatching(k wire.Kind, h wire.Header, payload []byte) {
	switch k {
	case wire.KindEager:
		p.messageArrived(wire.DecodeEnvelope(h), len(payload), payload)
	case wire.KindFirst:
		p.firstFragmentArrived(wire.DecodeFirst(h), payload)
	case wire.KindNext:
		p.fragmentArrived(payload)
	case wire.KindAnnounce, wire.KindSpeculative:
		p.announcementArrived(transfer.Announcement{Announce: wire.DecodeAnnounce(h), Speculative: k == wire.KindSpeculative}, payload)
	case wire.KindSynchronous:
		p.synchronousArrived(wire.DecodeSynchronous(h), payload)
	case wire.KindWithdraw:
		p.withdrawalArrived(wire.DecodeWithdraw(h))
	case wire.KindRetract:
		p.retractionArrived(wire.DecodeRetract(h))
	case wire.KindAskRoom:
		p.wantsRoom = true
		p.reviewCredit()
	case wire.KindRoom:
		p.transfers.RoomArrived(wire.DecodeRoom(h))
	case wire.KindAskCredit:
		p.creditAsked()
	case wire.KindCredit:
		p.allowance.Answered()
		p.Schedule()
	case wire.KindSupply:
		p.supplyArrived(wire.DecodeSupply(h), payload)
	case wire.KindRevoke:
		if c := p.e.comms.findOrAdd(CommID(wire.DecodeRevoke(h).Comm)); c != nil {
			c.revoke()
		}
	case wire.KindStray:
		p.e.closer.strayArrived(p, CommID(wire.DecodeStray(h).Comm))
	case wire.KindWake:
	default:
		p.Fault(wire.Unhandled)
	}
}

// Place tells a rail where to read a chunk. Being asked is no sign that the peer is alive, since
// the rail may go on to find nothing to read.
func (r *railOwner) Place(path *bml.Path, head []byte, size int) []byte {
	_, chunk := r.placement(path, head, size, false)
	return chunk.Dst
}

func (r *railOwner) Placing(path *bml.Path, head []byte, size, stored int) {
	_, chunk := r.placement(path, head, size, true)
	r.counters.steps++
	if chunk.Dst != nil {
		chunk.Placing(path, stored)
	}
}

func (r *railOwner) Placed(path *bml.Path, head []byte, size int) {
	flags, chunk := r.placement(path, head, size, true)
	if chunk.Dst != nil {
		chunk.Placed(path, flags, head)
	}
}

// placement looks a chunk up afresh, as it must be for every read.
func (r *railOwner) placement(path *bml.Path, h wire.Header, size int, fresh bool) (wire.Flags, transfer.Placement) {
	p := r.peers.get(path.Rank())
	var prefix wire.Prefix
	switch {
	case !p.admit(path, h, &prefix, fresh) || p.gone() != nil:
	case prefix.Kind != wire.KindChunk:
		path.Reset(reliable.ErrBadHeader) // the rail has garbled its own framing
	default:
		return prefix.Flags, p.transfers.Place(wire.DecodeChunk(h), size)
	}
	return 0, transfer.Placement{}
}

func (r *railOwner) Done(token btl.Token, err error) {
	if r.copier.HandedBack(token, err) {
		return
	}
	o := (*Engine)(r).opNamed(token)
	if o == nil || o.loan.Out == 0 {
		return
	}
	if !r.ops.HasSpare() {
		o.handedBack(err)
		return
	}
	// This may be inside the Send of sendInline, which counts on the same op being the next
	// spare one afterwards. So that op is set aside while others may be taken and released.
	next := r.ops.Take()
	o.handedBack(err)
	r.ops.Put(next)
}

func (r *railOwner) Ready(route *bml.Route) {
	p := r.peers.get(route.Rank())
	p.conn.Refit()
	p.Schedule()
}

func (r *railOwner) FramesLost(path *bml.Path) { r.peers.get(path.Rank()).conn.FramesLost(path) }
func (r *railOwner) SendFailed(path *bml.Path) { r.peers.get(path.Rank()).conn.SendFailed(path) }
func (r *railOwner) Event(event bml.Event)     { r.subscribers.publish(event) }
func (r *railOwner) Wake()                     { r.background.bell.Ring() }

func (r *railOwner) PeerExited(route *bml.Route, cause error) {
	r.peers.get(route.Rank()).member.Exited(cause)
}

func (r *railOwner) PeerTimedOut(route *bml.Route, cause error) {
	r.peers.get(route.Rank()).member.GiveUp(cause)
}

func (r *railOwner) OutOfResources(route *bml.Route, cause error) {
	r.peers.get(route.Rank()).outOfResources(cause)
}

func (r *railOwner) Interest(route *bml.Route) bml.Interest {
	if p := r.peers.byRank[route.Rank()]; p != nil {
		return p.interest()
	}
	return bml.Idle
}
