package pml

import (
	"errors"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/membership"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/remote"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/transfer"
)

// A peer is this rank's dealings with one incarnation of another rank, or with itself. It is
// made on first use. It holds the peer's share of each part, and is those parts' host.
type peer struct {
	e    *Engine
	rank int

	member    membership.Member
	conn      reliable.Conn
	allowance credit.Allowance
	account   credit.Account
	copies    remote.Peer
	transfers transfer.Peer
	remote    *rma.Peer // nil until a window is used

	sender   // send.go
	receiver // arrival.go
	peerAttachments

	due    bool // it is on the list of those with something to send
	ending int  // the operations that wait for a module to hand their buffer back

	// These are for the reports of a peer that has gone.
	told    bool  // the program has heard of it
	unacked int   // the frames of messages that it never acknowledged
	before  error // why its previous incarnation went
}

// A peerTable has the present incarnation of each rank.
type peerTable struct {
	e      *Engine
	byRank []*peer
	known  []identity
	used   []*peer // those that have had a route
	due    []*peer
	failed []*peer // those that will not be replaced
}

// An identity is what is known of a rank before it is used.
type identity struct {
	added       bool
	incarnation uint32
	floor       uint32 // the credit that it grants from the start
}

func newPeerTable(e *Engine) peerTable {
	size := e.cfg.Rails.Size
	return peerTable{e: e, byRank: make([]*peer, size), known: make([]identity, size)}
}

// get returns the peer of a rank. If it cannot be reached, it has gone.
func (t *peerTable) get(rank int) *peer {
	if p := t.byRank[rank]; p != nil {
		return p
	}
	return t.connect(rank)
}

// bare returns a peer that has no route, and can be granted no credit.
func (t *peerTable) bare(rank int) *peer {
	e := t.e
	p := &peer{e: e, rank: rank, account: e.credit.Open(0)}
	p.account.Close()
	p.member = e.job.NewMember(rank, p, &p.conn)
	p.copies = e.copier.NewPeer(&p.conn)
	p.transfers = e.transfers.NewPeer(&p.conn, &p.copies)
	p.lanes = newHeardLanes()
	return p
}

func (t *peerTable) connect(rank int) *peer {
	e, p := t.e, t.bare(rank)
	route, err := e.rails.Route(rank)
	if err != nil {
		p.member.Unreachable(err)
		return p // it is not remembered, since it may yet be added
	}
	first := e.cfg.Rails.FirstSequence
	p.allowance = credit.NewAllowance(first, t.known[rank].floor)
	p.account = e.credit.Open(first)
	p.conn = e.reliable.Open(p, reliable.Peer{
		Route: route, Limits: e.cfg.limits(route), FixedChunk: e.cfg.ChunkSize > 0, Self: rank == e.rank(),
		Account: &p.account, Allowance: &p.allowance, Chunks: &p.transfers,
	})
	t.byRank[rank] = p
	t.used = append(t.used, p)
	return p
}

// gone returns why no operation with the peer can start, or nil.
func (p *peer) gone() error { return p.member.Gone() }

func (p *peer) incarnation() uint32 { return p.e.peers.known[p.rank].incarnation }

func (p *peer) useRemote() *rma.Peer {
	if p.remote == nil {
		p.remote = p.e.windows.NewPeer(p.rank, &p.conn, &p.copies)
	}
	return p.remote
}

// Schedule has the peer pumped by the next round of progress.
func (p *peer) Schedule() {
	if !p.due {
		p.due = true
		p.e.peers.due = append(p.e.peers.due, p)
	}
}

// pump sends what is due to a peer, the most urgent first, for as long as its paths have room.
func (p *peer) pump() {
	if p.remote != nil {
		p.remote.Tend()
	}
	switch {
	case p.conn.Route() == nil:
		return
	case p.member.Is(membership.Dismissed):
		p.member.SendDismissals()
		return
	case p.gone() != nil:
		p.conn.SendStatus()
		return
	}
	if p.copies.Waiting() {
		p.copies.Advance()
	}
	if p.transfers.Receiving() {
		p.transfers.StartPulls()
		p.transfers.SendChunkAcks()
	}
	p.onPump()
	p.conn.SendStatus()
	p.member.SendTrials()
	if p.conn.Resting() {
		return
	}
	if p.conn.SendPending() {
		if p.remote.Queued() {
			p.remote.Send()
		}
		if p.transfers.Unsupplied() {
			p.transfers.Supply(&p.allowance)
		}
		if p.urgent || !p.backlog.Empty() {
			p.sendBacklog()
		}
	}
	if p.transfers.Pushing() {
		p.transfers.SendChunks()
		p.handOverTails()
	}
}

// tick does the peer's share of a health tick.
func (p *peer) tick(now, step time.Duration) {
	switch {
	case p.conn.Route() == nil:
		return
	case p.gone() != nil:
		p.member.TickGone(now)
		return
	}
	p.conn.Tick()
	p.member.TickDelay(step)
	if p.conn.NearsWrap() {
		p.ageLanes()
	}
	if p.member.Is(membership.Dismissed) {
		return
	}
	stalled, size := p.conn.TickStalls(step)
	p.member.TickDoubt(step, stalled, size)
	if p.wantsRoom {
		p.reviewCredit()
	}
	if p.ending > 0 || p.conn.Stranded() {
		p.conn.Route().CheckAllPaths()
	}
	p.polled = max(p.polled-1, 0)
	p.transfers.Tick()
}

// interest returns how much depends on hearing from the peer.
func (p *peer) interest() bml.Interest {
	if p.member.Is(membership.Gone | membership.Dismissed) {
		return bml.Idle
	}
	// A backlog that only waits for room to announce in waits for the peer's program.
	backlogged := !p.backlog.Empty() && (!p.transfers.AskedRoom() || p.conn.Refused())
	switch {
	case backlogged || p.conn.Busy() || p.transfers.Pushing() || p.transfers.Receiving() || p.remote.Busy() || p.ending > 0:
		return bml.Sending
	case p.waiting > 0 || p.polled > 0 || p.transfers.Announced() > 0 || p.assembly.missing > 0 || len(p.reserved) > 0,
		p.e.comms.awaitsAny() && p.conn.Contacted(): // of the others, it is the launcher or their neighbours that tell
		return max(bml.Waiting, p.member.Interest())
	}
	return p.member.Interest()
}

// The peer is the [reliable.Host] of its connection.

func (p *peer) WantTick()          { p.e.timers.restless = true }
func (p *peer) Fault(what string)  { p.member.Fault(what) }
func (p *peer) GiveUp(cause error) { p.member.GiveUp(cause) }
func (p *peer) FirstContact()      { p.member.FirstContact() }

func (p *peer) Acked(madeRoom bool) {
	if madeRoom && (!p.backlog.Empty() || p.transfers.Pushing() || p.transfers.Unsupplied() || p.remote.Queued()) {
		p.Schedule()
	}
	p.e.job.Acked()
}

// It is also the [membership.Peer] of its member.

func (p *peer) Occupied() bool {
	return !p.backlog.Empty() || p.transfers.Announced() > 0 || p.assembly.op != nil || p.transfers.Receiving() || p.remote.Busy()
}

func (p *peer) Awaited() bool  { return p.waiting > 0 }
func (p *peer) Messaged() bool { return p.messaged }

func (p *peer) Pinned() bool {
	reads := func(o *op) bool { return o.peer == p && o.send != nil && o.send.Pinned() }
	return slices.ContainsFunc(p.e.ops.All(), reads) || p.remote.HoldsLease()
}

func (p *peer) Unheeded(certain bool) { p.e.closer.noteUnheeded(p, certain) }

func (p *peer) Left(why error) { p.end(why) }

func (p *peer) Failed(v *membership.Verdict) {
	if p.onFailure(v) {
		return
	}
	e, why := p.e, p.member.Explain(v)
	p.member.Fail(v)
	p.endFailed(v, why)
	e.peers.failed = append(e.peers.failed, p)
	for _, g := range e.comms.groups {
		if g.added {
			g.noteFailure(p)
		}
	}
	// These might have been waiting for it, though they do not name it.
	for _, o := range e.ops.All() {
		if o.is(opstate.Idle) || o.comm == nil || o.comm.exempt || o.comm.rankOf(p.rank) == Undefined {
			continue
		}
		if o.rank == AnySource && !o.discards || o.comm.isCollective() {
			o.Withdraw(why)
		}
	}
}

func (p *peer) Disconnect() {
	p.conn.Disconnect()
	p.e.rails.RemovePeer(p.rank)
}

// endFailed is end for a peer that has failed.
func (p *peer) endFailed(v *membership.Verdict, why error) {
	p.end(why)
	p.member.ShutOut(v)
	p.e.rails.ReportPeerFailed(p.rank, v.Cause)
}

// end closes every dealing with a peer that has gone. Its messages that are whole stay queued.
func (p *peer) end(why error) {
	e := p.e
	p.member.MarkGone(why)
	e.comms.spreadAround(p)
	defer p.onGone(why)
	if p.conn.Route() == nil {
		return // it was never used
	}
	for _, o := range e.ops.All() {
		// A receive that is postponed may have a message waiting for it.
		if o.peer == p && !o.postponed {
			o.abandon(why)
		}
	}
	if p.remote != nil {
		p.remote.Forget()
	}
	if p.account.Held() > 0 {
		// They stay queued, so that no later message overtakes one unnoticed.
		for _, r := range e.comms.queued() {
			if e.store.Source(r) == p.rank {
				e.store.Orphan(r)
			}
		}
	}
	p.unacked += p.conn.Drop()
	p.assembly = assembly{}
	p.account.Close()
	p.endReservations()
}

// orphanCause returns why a message from the peer will never be whole.
func (p *peer) orphanCause() error {
	if p.gone() != nil {
		return p.gone()
	}
	return p.before
}

// outOfResources hears that this rank has been unable to reach the peer for the peer timeout, for
// want of something of its own. That is no fault of the peer's. What can be withdrawn fails with
// the cause, and if anything else hangs on the peer, it is this rank that ends.
func (p *peer) outOfResources(cause error) {
	for _, o := range p.e.ops.All() {
		if o.peer == p && (o.is(opstate.Queued) || o.is(opstate.Posted)) {
			o.Withdraw(cause)
		}
	}
	if p.Occupied() || p.conn.OwesAck() && p.conn.Heard() {
		p.e.closer.expire(cause)
	}
}

// supersede gives up a rank's incarnation, to make way for the next.
func (t *peerTable) supersede(rank int) {
	e := t.e
	e.job.Add(membership.Verdict{Rank: rank, Incarnation: t.known[rank].incarnation, Cause: errors.New("it was replaced"), Proved: true})
	e.job.CarryOut()
	old := t.byRank[rank]
	old.Disconnect()
	t.used = slices.DeleteFunc(t.used, func(p *peer) bool { return p == old })
	for _, c := range e.comms.sorted() {
		delete(c.lanes, rank)
	}
}

// succeed lets a rank's new incarnation take over what the last has left queued.
func (t *peerTable) succeed(rank int) {
	old := t.byRank[rank]
	p := t.connect(rank)
	t.byRank[rank] = p
	p.before = old.gone()
	p.account.Inherit(&old.account)
	p.onReplace(old)
}
