package pml

import (
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/bml"
)

// A peer is this rank's dealings with one incarnation of another rank, or with
// itself. It is made on first use.
type peer struct {
	rank  int
	route *bml.Route // nil once the rails have forgotten the peer
	// gone is why no operation with the peer can start, and never changes once
	// it is set.
	gone   error
	limits bml.Limits

	// Sending.
	out        outbox
	allowance  allowance
	congestion congestion
	control    controlQueue
	backlog    opQueue   // the sends that are yet to be numbered, or wholly sent
	trusted    *bml.Path // the last trusted path to take a frame
	burst      uint64    // the flush since which a nonblocking send has gone out
	announced  int       // the sends that wait for the receiver's answer
	ending     int       // the operations that wait for a module to hand their buffer back
	pushes     []*push
	headways   headways

	// Receiving.
	in       inbox
	account  account
	assembly assembly
	recvLane *lane   // the last one used
	waiting  int     // the receives and probes that name the peer
	polled   int     // the health ticks for which a failed Iprobe counts as waiting
	matched  opQueue // the rendezvous receives that wait for their turn to pull
	pulls    []*pull
	lastPath *bml.Path // where its last frame arrived
	// unchecked is lastPath, if an eager frame has come that way without
	// checksums and the peer is in good standing.
	unchecked *bml.Path
	answers   []*bml.Path // the paths on which it is owed a status

	room        room
	withdrawals withdrawalState

	remote *remote // nil until a window is used
	count  messageCount
	traced messageCount

	due       bool // it is on the list of those with something to send
	contacted bool // a frame has passed
	messaged  bool // a message has come from it
	faulted   bool // it has broken the protocol, and is no longer listened to
	askedAck  bool // Close is waiting for its acknowledgements
	link      watchLink
	doubt     doubt
	trials    []trial // to be sent to it
	fate      fate
	goodbyeAt time.Duration // when ours was sent, or 0
}

// An identity is what is known of a rank before it is used.
type identity struct {
	added       bool
	incarnation uint32
	floor       uint32 // the credit that it grants from the start
}

type peerTable struct {
	byRank []*peer
	known  []identity
	used   []*peer
	due    []*peer
	gone   int // how many have gone
}

func (t *peerTable) init(size int) {
	t.byRank = make([]*peer, size)
	t.known = make([]identity, size)
}

// peer returns the peer of a rank. If it cannot be reached, it is gone.
func (e *Engine) peer(rank int) *peer {
	if p := e.peers.byRank[rank]; p != nil {
		return p
	}
	return e.newPeer(rank)
}

// sound is peer for a rank that the program may have no use for, and that may have left.
func (e *Engine) sound(rank int) *peer {
	fresh := e.peers.byRank[rank] == nil
	p := e.peer(rank)
	if fresh && p.route != nil {
		p.route.DelayFailureLog()
	}
	return p
}

func (e *Engine) newPeer(rank int) *peer {
	p := &peer{rank: rank}
	route, err := e.rails.Route(rank)
	if err != nil {
		// It is not remembered, since it may yet be added.
		p.gone = fmt.Errorf("%w: %w", ErrUnreachable, err)
		for _, v := range e.verdicts.pending {
			if v.rank == rank && v.incarnation == e.peers.known[rank].incarnation {
				p.gone = v.explain(p) // that it has gone may be why no rail reaches it
			}
		}
		return p
	}
	p.route, p.limits = route, e.cfg.limits(route)
	p.out.init(e.first)
	p.in.init(e.first)
	p.allowance.init(e.first, e.peers.known[rank].floor)
	p.account.init(e.first, &e.credit)
	p.congestion.init()
	e.peers.byRank[rank] = p
	e.peers.used = append(e.peers.used, p)
	return p
}

// schedule has the peer looked at by the next round of progress.
func (e *Engine) schedule(p *peer) {
	if !p.due {
		p.due, e.peers.due = true, append(e.peers.due, p)
	}
}

// heard reports whether a frame has come from the peer.
func (p *peer) heard() bool { return p.lastPath != nil }

// counters returns the second word of a header for the peer.
func (p *peer) counters() uint64 { return uint64(p.in.next) | uint64(p.account.granted)<<32 }

// busy reports whether anything is being sent to the peer or pulled from it.
func (p *peer) busy() bool {
	return p.out.kept.len > 0 || p.control.len > 0 || p.backlog.head != nil && (!p.room.asked || p.headways.frames.refused > 0) ||
		len(p.pushes) > 0 || len(p.pulls) > 0 || p.matched.head != nil || p.remote.busy()
}

// occupied reports whether an operation that has started needs more of the peer.
func (p *peer) occupied() bool {
	return p.backlog.head != nil || p.announced > 0 || p.assembly.op != nil || len(p.pulls) > 0 || p.matched.head != nil || p.remote.busy()
}

// owesAck reports whether a frame other than news is unacknowledged, or yet to be sent.
func (p *peer) owesAck() bool {
	for i := range p.control.len {
		if !p.control.at(i).news {
			return true
		}
	}
	return int(p.out.next-p.out.acked) > p.out.unackedNews()
}

// owesNews reports whether any news is.
func (p *peer) owesNews() bool {
	return p.out.unackedNews() > 0 || p.control.len > 0 && p.control.at(p.control.len-1).news
}

// stranded reports whether something may be stuck on a path that is not the
// best, such as a frame sent on a standby just before the best one healed.
func (p *peer) stranded() bool {
	for i := range p.out.kept.len {
		if path := p.out.kept.at(i).path; path != nil && path != p.route.Best() {
			return true
		}
	}
	return p.ending > 0
}

func (e *Engine) interest(p *peer) bml.Interest {
	switch {
	case p == nil || p.gone != nil || p.fate.dismissal != nil:
		return bml.Idle
	case p.busy() || p.ending > 0 || p.askedAck && p.out.acked != p.out.next || p == e.watch.keeper || p.link.linked && p.owesNews():
		return bml.Sending
	case p.waiting > 0 || p.polled > 0 || p.announced > 0 || p.assembly.missing > 0 || len(p.withdrawals.reserved) > 0:
		return bml.Waiting
	case p.link.linked || p.doubt.accused || p.doubt.forsaken:
		return bml.Waiting
	case (e.comms.wildcards > 0 || e.comms.polled > 0) && p.contacted:
		// Of the others, it is the launcher or their neighbours that tell.
		return bml.Waiting
	}
	return bml.Idle
}
