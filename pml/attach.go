package pml

import (
	"errors"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/internal/trace"
	"github.com/railyard-mpi/railyard/pml/internal/cut"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/membership"
	"github.com/railyard-mpi/railyard/pml/internal/opstate"
	"github.com/railyard-mpi/railyard/pml/internal/replay"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// Cuts, replay and tracing hear of what the engine does at the points in this file. The rest of
// the package calls these, and touches the three in no other way. Their own calls are in
// checkpointer.go and private.go, and what they need of the engine is in the other attach files.
//
// A method that reports true has taken its operation or its message over.

// attachments are the three.
type attachments struct {
	checkpointer *Checkpointer    // nil until it is asked for
	tracker      *cut.Tracker     // the checkpointer's
	freeze       *freeze          // nil unless a cut is being taken
	replay       *replay.Replayer // nil unless replay is on
	recorder     *trace.Recorder  // nil unless the job is traced
}

// opAttachments is their share of an op.
type opAttachments struct {
	began time.Duration // on the recorder's clock
	note  *replay.Note

	// These tell a cut what it needs to know.
	fetched     []byte // where an access that has a request puts what it reads
	synchronous bool   // a send in that mode, whose arguments are valid
	misfitted   bool   // a receive whose message was too long, or of another type
	frozen      bool   // a receive that must not become done
	promised    bool   // a claim whose receive is gated
}

// groupAttachments is their share of a communicator.
type groupAttachments struct {
	outside  bool   // of every cut
	unlogged bool   // even under replay
	mortal   bool   // it is to be revoked at the next death
	cuts     uint64 // attempted among its members
}

// peerAttachments is their share of a peer. The messages between two ranks arrive in the order
// in which they were numbered, so counting them at both ends pairs those ends in a trace.
type peerAttachments struct{ tracedSent, tracedArrived uint64 }

// arrivalAttachments is their share of a message that is arriving.
type arrivalAttachments struct{ logged replay.Arrival }

// attach turns on what the Config asks for.
func (e *Engine) attach() {
	e.recorder = e.cfg.Internal.Recorder
	if wanted := e.cfg.Internal.Replay; wanted != nil {
		rails := &e.cfg.Rails
		e.replay = replay.New(replay.Config{
			Config: *wanted, Rank: rails.Rank, Size: rails.Size, Incarnation: rails.Incarnation, Logger: rails.Logger, Store: &e.store,
		}, (*replayHost)(e))
		e.Checkpointer()
	}
	e.comms.review()
}

// What the engine asks.

// draining reports whether a cut is taking in every message that has been sent.
func (a *attachments) draining() bool { return a.freeze != nil }

// countsArrivals reports whether each peer's arrived counts all of its messages.
func (a *attachments) countsArrivals() bool { return a.tracker != nil }

// isSaved reports whether a checkpoint has a stored message.
func (a *attachments) isSaved(r stored.Ref) bool { return a.tracker != nil && a.tracker.Captured(r) }

// recordsOutcomes reports whether what the program learns of its requests may be recorded.
func (a *attachments) recordsOutcomes() bool { return a.replay != nil }

// replacesRanks reports whether a rank that dies now will be replaced.
func (e *Engine) replacesRanks() bool { return e.replay != nil && !e.closer.begun }

func (a *attachments) logBytes() (heap, spilled int) {
	if a.replay == nil {
		return 0, 0
	}
	return a.replay.LogBytes()
}

// carriers returns the number of ops for which isCarrier is true.
func (a *attachments) carriers() int {
	if a.replay == nil {
		return 0
	}
	return a.replay.Carriers()
}

// awaitsReplacement reports whether a peer has died, and will be replaced.
func (p *peer) awaitsReplacement() bool { return p.e.replay != nil && p.e.replay.IsDown(p.rank) }

// inCut reports whether a cut applies to the communicator.
func (c *Comm) inCut() bool { return !c.exempt && !c.outside }

// frozen reports whether the communicator stands still for a cut: nothing is matched on it.
func (c *Comm) frozen() bool { return c.e.freeze != nil && c.inCut() }

// logged reports whether the communicator's messages go through the log.
func (c *Comm) logged() bool { return c.e.replay != nil && !c.exempt && !c.unlogged }

// mayReserve reports whether a sender may be given the last word on a message. Not so if a cut
// is taking it in, or a log has it, since either ends the send as well.
func (c *Comm) mayReserve() bool { return !c.frozen() && !c.logged() }

// review closes the fast path if it would bypass something, and otherwise opens it. It must
// follow any change in what it reads.
func (c *Comm) review() {
	// A communicator that is first heard of while the engine closes is not broken.
	c.slow = c.broken != nil || c.e.closer.begun || c.exempt || c.frozen() || c.logged() || c.e.recorder != nil
}

// watched is false if no attachment has anything to do when an operation starts. It saves a call.
func (c *Comm) watched() bool { return c.slow }

func (t *commTable) review() {
	for _, c := range t.sorted() {
		c.review()
	}
}

// recorded reports whether what the program learns of the op is recorded.
func (o *op) recorded() bool { return o.note.Named() }

// isCarrier reports whether the op is replay's own, and takes a logged message to its peer.
func (o *op) isCarrier() bool { return o.note.IsCarrier() }

// sending returns the op that moves a send's message, which is the op itself unless it is logged.
func (o *op) sending() *op {
	if carrier := o.note.Carrier(); carrier != nil {
		return opOf(carrier)
	}
	return o
}

// outlives reports whether a receive whose peer has gone waits for its replacement.
func (o *op) outlives(why error) bool {
	return o.comm.logged() && errors.Is(why, replay.ErrAwaitsReplacement)
}

// The life of an operation.

// refuses reports whether a send whose context has already ended is to fail for that. The engine
// is not locked.
func (c *Comm) refuses(dest, tag int, why error) bool {
	e := c.e
	if e.replay == nil {
		return true
	}
	e.enter()
	defer e.unlock()
	return !c.logged() || c.frozen() || e.replay.Refuses((*replayComm)(c), member(dest), tag, why)
}

// onStart comes before anything else is done with a send, a receive or a probe.
func (o *op) onStart() bool { return o.comm.watched() && o.startWatched() }

func (o *op) startWatched() bool {
	e, c := o.e, o.comm
	if e.recorder != nil && o.began == 0 && !c.exempt {
		o.extras().began = e.recorder.Now()
	}
	return o.kind == opSend && c.logged() && !c.frozen() && e.replay.Begin(o.noted(replay.Send))
}

// diverted comes once the arguments of a send or a receive have been found valid.
func (o *op) diverted() bool { return o.comm.watched() && o.divertWatched() }

func (o *op) divertWatched() bool {
	switch c := o.comm; {
	case c.frozen():
		o.e.freeze.hold(o)
		return true
	case !c.logged() || o.is(opstate.Claimed):
		return false
	case o.kind == opSend:
		o.sendLogged()
		return true
	}
	return o.e.replay.Begin(o.noted(replay.Receive))
}

// onAccess comes before anything else is done with a one-sided access.
func (o *op) onAccess(w *Window, r *rma.Request) bool {
	if !o.blocking {
		o.extras().fetched = r.Result()
	}
	if !o.comm.frozen() {
		return false
	}
	held := *r
	o.e.freeze.gate(o, func(o *op) { o.beginAccess(w, &held) })
	return true
}

// onIprobe may post an Iprobe's op itself. That is nil if the call is to find nothing.
func (c *Comm) onIprobe(k opKind, source, tag int) (o *op, decided bool) {
	switch {
	case c.frozen():
		return nil, true
	case c.logged():
		return c.iprobeLogged(k, source, tag), true
	}
	return nil, false
}

// onOffer may change the envelope of a send that is about to be offered to a path. Its result is
// for onNumbered. It is taken now, since the frame may arrive before the module returns.
func (o *op) onOffer(m *wire.Envelope) (offered time.Duration) {
	if !o.comm.watched() {
		return 0
	}
	return o.offerWatched(m)
}

func (o *op) offerWatched(m *wire.Envelope) (offered time.Duration) {
	if o.note != nil {
		m.Tag |= wire.Logged
		m.Number = o.note.Number()
	}
	if o.e.recorder == nil {
		return 0
	}
	return o.e.recorder.Now()
}

// onNumbered follows when a path has taken that frame.
func (o *op) onNumbered(offered time.Duration) {
	if o.e.recorder != nil {
		o.traceSent(offered)
	}
}

// onWildcard says whose message a receive or a probe from any source has met.
func (o *op) onWildcard(source int) {
	if o.note != nil {
		o.e.replay.Matched(o.note, source)
	}
}

// onConsume comes when a receive that has been bound takes a stored message.
func (o *op) onConsume(r stored.Ref) bool {
	e := o.e
	if e.tracker == nil {
		return false
	}
	o.order = e.tracker.Order(r)
	if o.note != nil && e.replay.Consumes(o.note, r) {
		return true
	}
	if !e.store.Is(r, stored.Absorbed) || e.store.Is(r, stored.Orphaned) {
		return false
	}
	o.state.Absorb()
	e.tracker.Consume(r, o.buf, o.Finish)
	return true
}

// onWithdraw comes before an op is taken back.
func (o *op) onWithdraw(why error) bool { return o.note != nil && o.e.replay.Withdraw(o.note, why) }

// onAbandon comes before an op fails because its peer has gone.
func (o *op) onAbandon(why error) bool {
	switch waiting := o.is(opstate.Posted) || o.is(opstate.Suspended); {
	case !waiting:
	case o.outlives(why):
		return true
	case o.is(opstate.Suspended):
		o.note.Abandoned()
	case o.comm.frozen():
		o.e.freeze.doom(o, why)
		return true
	}
	return false
}

// onDone comes when an op that is not plain has become done, before anyone else is told.
func (o *op) onDone() bool {
	if o.frozen {
		o.state.Freeze()
		return true
	}
	if o.isCarrier() {
		o.e.replay.Carried(o.note, o.err)
		o.err = nil
	}
	if o.began != 0 {
		o.traceEnd()
	}
	return false
}

// looksDone reports whether a test is to find an active request done. It may wait to make that
// true, and the request may then be spent.
func (r Request) looksDone() bool {
	if !r.o.recorded() {
		return r.o.is(opstate.Done)
	}
	return r.testRecorded()
}

// onRelease comes before an op that is not plain is made spare.
func (o *op) onRelease() {
	if o.note != nil {
		o.e.replay.Free(o.note)
	}
}

// The life of a message that arrives.

// openLogged is the part of arrival.open for a message whose tag says that it is logged.
func (a *arrival) openLogged(m wire.Envelope) bool {
	p := a.peer
	a.comm = p.commOf(CommID(m.Comm))
	if a.comm == nil {
		return false
	}
	if p.assembly.missing > 0 || !a.comm.logged() {
		p.Fault("it sent a logged message out of turn, or on a communicator that has no log")
		return false
	}
	a.logged = p.e.replay.Arrived(p.rank, m)
	if l := a.comm.lanes[p.rank]; l != nil && l.heard {
		l.received++ // a window's notifications are numbered among these
	}
	return true
}

// onArrival comes when the envelope has been accepted.
func (a *arrival) onArrival() {
	e := a.peer.e
	if e.tracker != nil {
		a.peer.arrived++
	}
	if e.recorder != nil {
		a.trace()
	}
}

// predestined may decide which receive the message goes to. That is nil if it is to be stored.
func (a *arrival) predestined() (o *op, decided bool) {
	if a.logged.Fills() {
		return a.resumed(), true
	}
	return nil, a.comm.frozen()
}

// onMatch comes when the message goes to a receive or a matched probe that is posted.
func (a *arrival) onMatch(o *op) {
	if tracker := o.e.tracker; tracker != nil {
		o.note.Takes(a.logged)
		o.order = tracker.Matched()
	}
}

// onInlineMatch is onArrival and onMatch for a message that the fast path gives to a receive.
func (o *op) onInlineMatch(from *peer) {
	if tracker := o.e.tracker; tracker != nil {
		from.arrived++
		o.order = tracker.Matched()
	}
}

// onInlineStore is onArrival and onStore for a message that the fast path has stored.
func (p *peer) onInlineStore(r stored.Ref) {
	if tracker := p.e.tracker; tracker != nil {
		p.arrived++
		tracker.Stored(r, p.arrived)
	}
}

// onInlineTake is onConsume and onFree for a whole message that the fast path takes from the store.
func (o *op) onInlineTake(r stored.Ref) {
	if tracker := o.e.tracker; tracker != nil {
		o.order = tracker.Order(r)
		tracker.Freed(r)
	}
}

// hole returns the queued message whose place this one takes, or 0.
func (a *arrival) hole(entry *match.Entry) stored.Ref {
	if !a.logged.Fills() {
		return 0
	}
	return a.peer.e.replay.Hole(a.logged, entry)
}

// onStore follows when the message has been stored, perhaps in a hole.
func (a *arrival) onStore(r stored.Ref, inHole bool) {
	e := a.peer.e
	if e.tracker != nil && !inHole {
		e.tracker.Stored(r, a.peer.arrived)
	}
	if e.replay != nil {
		e.replay.Stored(a.logged, r)
	}
}

// onWithdrawn comes when a sender has taken a queued message back for good.
func (c *Comm) onWithdrawn(sender *peer) {
	if c.logged() {
		c.e.replay.Withdrawn(sender.rank)
	}
}

// onFree comes before a stored message is freed.
func (a *attachments) onFree(r stored.Ref) {
	if a.tracker != nil {
		a.tracker.Freed(r)
	}
	if a.replay != nil {
		a.replay.Freed(r)
	}
}

// The lives of peers, communicators and the engine.

// handleReplay acts on a frame whose kind is of wire.Replay.
func (p *peer) handleReplay(k wire.Kind, h wire.Header) {
	if p.e.replay == nil {
		p.Fault("it has replay on, and this rank has not")
		return
	}
	p.e.replay.Handle(p.rank, k, h)
}

// onPump comes before frames are sent to a living peer.
func (p *peer) onPump() {
	if p.e.replay != nil {
		p.e.replay.Tend(p.rank)
	}
}

// onFailure comes when a verdict of failure on a peer is to be carried out.
func (p *peer) onFailure(v *membership.Verdict) bool {
	if !p.e.replacesRanks() {
		return false
	}
	p.awaitReplacement(v, fmt.Errorf("%w, and %w", p.member.Explain(v), replay.ErrAwaitsReplacement))
	return true
}

// onGone follows when the dealings with a peer have been ended.
func (p *peer) onGone(why error) {
	if p.e.replay != nil && !errors.Is(why, replay.ErrAwaitsReplacement) {
		p.e.replay.Gone(p.rank, why)
	}
}

// onReplace follows when a peer has taken the place of its rank's last incarnation.
func (p *peer) onReplace(old *peer) {
	if p.e.replay != nil && p.e.replay.Replaced(p.rank, p.gone()) {
		p.adoptReceives(old)
	}
}

var errRevocation = errors.New("a communicator has been revoked")

// onRevoke comes when a communicator is first known to be revoked.
func (g *group) onRevoke() {
	if r := g.program().e.replay; r != nil && g.added && !g.unlogged {
		r.Forbid(errRevocation, false)
	}
}

// onRemove comes before a communicator is removed. During a cut it is kept until the operations
// before it have begun, and its receives have met the messages that came meanwhile.
func (g *group) onRemove() bool {
	c := g.program()
	if !c.frozen() {
		return false
	}
	c.e.freeze.gate(c.e.newOp(opTask, nil, Undefined, Undefined), func(o *op) {
		o.release()
		g.remove()
	})
	return true
}

// onUnrepeatable follows when the program has done what no replacement could do again.
func (a *attachments) onUnrepeatable(what string) {
	if a.replay != nil {
		a.replay.Forbid(errors.New(what), true)
	}
}

// onWindow follows when a window has been added.
func (a *attachments) onWindow() { a.onUnrepeatable("the program uses windows") }

// onLookIn comes whenever the background goroutine looks in.
func (a *attachments) onLookIn() {
	if a.freeze != nil {
		a.freeze.nudge()
	}
}

// onTick comes once in each health tick.
func (a *attachments) onTick(now time.Duration, steps uint64) {
	if a.replay != nil {
		a.replay.Tick(now, steps)
	}
}

// onTrim comes when the memory of a burst of operations is given back.
func (a *attachments) onTrim(keep int) {
	if a.replay != nil {
		a.replay.Trim(keep)
	}
}

// onClose comes before the engine begins to close.
func (a *attachments) onClose() {
	if a.freeze != nil {
		a.freeze.thaw()
	}
}

// onShutDown follows when the rails have been closed.
func (a *attachments) onShutDown() {
	if a.replay != nil {
		a.replay.Close()
	}
}
