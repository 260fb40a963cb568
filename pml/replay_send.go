package pml

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/crc"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/pml/internal/msglog"
)

// A logged send is two ops. The program's copies the message into the peer's log and
// waits. A carrier takes the copy to the peer by the usual protocols, and completes
// the first. If the peer dies, new carriers take the whole log to its replacement.

// spareCarriers is how many more carriers a peer may have at once than the program
// has ever had sends to it. It keeps a long log from being announced all at once.
// A peer that waits for a message from further on asks for as many again.
const spareCarriers = 4096

// maxLanes is the most lanes that a rank uses to one peer with no checkpoint, and that
// it remembers from one. A replacement hears of them all before it has made their
// communicators.
const maxLanes = maxEarlyGroups / 2

// A feed is the sending side of a correspondent.
type feed struct {
	log  *msglog.Log
	sent map[laneKey]*sentLane

	waiting   map[uint64]*op  // the program's sends, by the serials of their records
	withdrawn map[uint64]bool // records that are not to be carried
	peak      int             // of waiting
	carriers  int
	asked     int // for carriers beyond the spare ones
}

func (f *feed) saturated() bool { return f.carriers >= f.peak+spareCarriers+f.asked }

func (f *feed) init(pool *msglog.Pool) {
	f.log, f.sent = msglog.New(pool), make(map[laneKey]*sentLane)
	f.waiting = make(map[uint64]*op)
	f.withdrawn = make(map[uint64]bool)
}

// A sentLane numbers the messages to one peer, on one communicator, in one epoch.
type sentLane struct {
	comm   *Comm
	count  uint64
	digest uint32

	// The rest is what the peer had from an earlier incarnation of this rank.
	owed      []mark // what the digest must come to, in order
	delivered uint64
	holes     map[uint64]bool // those of the delivered that are not whole
}

// A mark is the digest of a lane's first messages.
type mark struct {
	count  uint64
	digest uint32
}

func (f *feed) lane(key laneKey) *sentLane {
	l := f.sent[key]
	if l == nil {
		l = new(sentLane)
		f.sent[key] = l
	}
	return l
}

// shedLanes rules replay out, and forgets the lanes that no later one could need.
func shedLanes[L any](r *replayer, lanes map[laneKey]*L, from, to int) {
	why := fmt.Errorf("rank %d has sent to rank %d on too many communicators with no checkpoint", from, to)
	r.forbid(why, false)
	maps.DeleteFunc(lanes, func(key laneKey, _ *L) bool { return r.forGood || r.steps.job.follows(key.epoch) })
	if len(lanes) > maxLanes/2 {
		r.forbid(why, true)
		clear(lanes)
	}
}

// send logs a message whose arguments are valid.
func (r *replayer) send(o *op) {
	e, c := r.e, o.comm
	rank := c.member(o.rank)
	if p := e.peer(rank); p.gone == nil && p.lacksCredit(o) {
		e.progress() // more may be waiting on the rails
	}
	p, to := e.peer(rank), r.with(rank)
	if p.gone != nil && !to.down || e.closer.begun {
		o.peer = p
		e.fail(o, errors.Join(p.gone, c.broken))
		return
	}
	// The records that are yet to be carried need their lanes.
	if len(to.sent) >= maxLanes && to.log.Exhausted() {
		shedLanes(r, to.sent, e.cfg.Rails.Rank, rank)
	}
	l := to.lane(laneKey{c.id, r.steps.epoch})
	if l.count == 0 {
		r.steps.lanes = max(r.steps.lanes, len(to.sent))
	}
	record := msglog.Record{
		Comm: uint64(c.id), Epoch: r.steps.epoch, Number: l.count,
		Tag: uint32(o.tag), Signature: o.layout.Signature, Needs: r.records.made, Payload: o.buf,
	}
	label := le.AppendUint64(le.AppendUint32(le.AppendUint32(r.scratch[:0], record.Tag), record.Signature), uint64(len(o.buf)))
	record.Digest = layout.PaddingOf(record.Signature).Sum(crc.Update(l.digest, label), o.buf)
	l.comm = c
	l.count = l.count + 1
	l.digest = record.Digest
	if r.rejoin.unvouched && rank != e.cfg.Rails.Rank {
		r.vouch(o, l)
	}
	if r.rejoin.catchingUp {
		r.verify(o, l)
	}
	serial, grown, err := to.log.Append(&record)
	if err != nil {
		r.forbid(fmt.Errorf("rank %d could not keep its log: %w", e.cfg.Rails.Rank, err), false)
	}
	if rank != e.cfg.Rails.Rank {
		r.steps.logged += grown
	}
	r.steps.sends++
	o.state, r.noteOf(o).serial, to.waiting[serial] = stateLogged, serial, o
	to.peak = max(to.peak, len(to.waiting))
	if p.gone == nil {
		e.pump(p)
		if o.blocking || !e.gathers(p) {
			e.rails.Flush()
		}
	}
}

// vouch makes sure that a replacement's first message after Restore can be verified.
func (r *replayer) vouch(o *op, l *sentLane) {
	r.rejoin.unvouched = false
	if len(l.owed) == 0 {
		r.giveUp(fmt.Errorf("the replacement of rank %d may be out of step: its first message after Restore, to rank %d on communicator %s, "+
			"is none that its first life is known to have sent after Save", r.e.cfg.Rails.Rank, o.comm.member(o.rank), o.comm.label()))
	}
}

// verify holds a replacement's newest message against what its receiver remembers.
func (r *replayer) verify(o *op, l *sentLane) {
	rank := o.comm.member(o.rank)
	which := func() string {
		return fmt.Sprintf("message %d to rank %d on communicator %s (tag %d, %d bytes)", l.count, rank, o.comm.label(), o.tag, len(o.buf))
	}
	switch job := r.steps.job; {
	case len(l.owed) == 0:
		// A checkpoint has drained all that was sent before Restore.
		if r.steps.epoch < job.resume && job.base > job.resume && !r.with(rank).replaced && rank != r.e.cfg.Rails.Rank {
			r.diverge("its first life never sent " + which())
		}
	case l.owed[0].count > l.count:
	case l.owed[0].digest != l.digest:
		r.diverge("the checksum differs from that of its first life, at or before " + which())
	default:
		l.owed = l.owed[1:]
		if len(l.owed) == 0 {
			r.rejoin.behind--
			r.review()
		}
	}
}

func (r *replayer) diverge(how string) {
	r.giveUp(fmt.Errorf("the replacement of rank %d has diverged: %s", r.e.cfg.Rails.Rank, how))
}

// carry starts carriers for the records that may go to a living peer.
func (r *replayer) carry(p *peer, to *correspondent) {
	self := p.rank == r.e.cfg.Rails.Rank
	for !to.log.Exhausted() && !to.awaited && r.failure == nil && (!to.saturated() || r.steps.inside) {
		record, segment := to.log.Peek()
		// The holder gets the outcomes ahead of the message.
		if record.Needs > r.records.safe && !self && to != r.records.holder || to.early && r.steps.job.follows(record.Epoch) {
			break
		}
		l := to.sent[laneKey{CommID(record.Comm), record.Epoch}]
		switch {
		case to.withdrawn[record.Serial]:
			delete(to.withdrawn, record.Serial)
		case record.Number < l.delivered && !l.holes[record.Number]:
			to.finish(r.e, record.Serial, nil)
		default:
			r.startCarrier(p, to, l.comm, &record, segment)
		}
		to.log.Advance(&record)
	}
	switch {
	case self || r.forGood:
		to.log.TrimPassed(0)
	case r.forbidden != nil:
		to.log.TrimPassed(r.steps.job.resume)
	}
	if r.steps.entering && to.log.Exhausted() {
		r.nudge()
	}
}

func (r *replayer) startCarrier(p *peer, to *correspondent, c *Comm, record *msglog.Record, segment *msglog.Segment) {
	o := r.e.newOp(opSend, c, c.rankOf(p.rank), int(record.Tag))
	o.buf = record.Payload
	o.layout = Layout{Signature: record.Signature}
	o.mode = Standard
	o.status = nullStatus
	o.peer = p
	o.state = stateQueued
	o.detached = true
	n := r.noteOf(o)
	n.to = to
	n.serial = record.Serial
	n.segment = segment
	n.number = uint64(record.Digest)<<32 | uint64(record.Epoch)
	if sender := to.waiting[record.Serial]; sender != nil {
		o.mode, sender.note.carrier = sender.mode, o.request()
	}
	segment.Hold()
	to.carriers++
	p.backlog.push(o)
}

// isCarrier reports whether the op takes a record of the log to its peer.
func (o *op) isCarrier() bool { return o.note != nil && o.note.to != nil }

// carried hears that a carrier is done. Its error is the program's send's, if anyone's.
func (r *replayer) carried(o *op) {
	n, to := o.note, o.note.to
	n.segment.Release()
	to.carriers--
	if !errors.Is(o.err, errAwaitsReplacement) {
		to.finish(r.e, n.serial, o.err)
	}
	o.err = nil
	if !to.log.Exhausted() {
		r.e.schedule(r.e.peer(to.rank))
	}
}

// finish completes the program's send for a record, if there still is one.
func (f *feed) finish(e *Engine, serial uint64, err error) {
	o := f.waiting[serial]
	delete(f.waiting, serial)
	if o == nil {
		return
	}
	if err != nil {
		e.fail(o, err)
	} else {
		e.complete(o)
	}
}

func (f *feed) finishAll(e *Engine, err error) {
	for _, serial := range slices.Sorted(maps.Keys(f.waiting)) {
		f.finish(e, serial, err)
	}
}

// withdrawSend lets a standard send complete, since the log has it. A synchronous
// one can only be taken back, which leaves a gap that no replay could find again.
func (r *replayer) withdrawSend(o *op, why error) {
	e, n, to := r.e, o.note, r.with(o.comm.member(o.rank))
	if o.mode == Standard && !e.closer.begun {
		to.finish(e, n.serial, nil)
		return
	}
	r.forbid(fmt.Errorf("rank %d has withdrawn a synchronous send", e.cfg.Rails.Rank), false)
	if c := n.carrier; c.o != nil && c.o.generation == c.generation {
		e.withdraw(c.o, why)
		return
	}
	to.withdrawn[n.serial] = true
	to.finish(e, n.serial, why)
}

// unsent returns a rank for which a logged message has yet to be numbered, or Undefined.
func (r *replayer) unsent() int {
	for _, to := range r.inUse {
		p := r.e.peers.byRank[to.rank]
		if p != nil && (p.gone == nil || to.down) && (!to.log.Exhausted() || to.carriers > 0 && p.backlog.head != nil) {
			return to.rank
		}
	}
	return Undefined
}
