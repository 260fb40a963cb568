package replay

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/crc"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/pml/internal/msglog"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A logged send is two operations. The program's copies the message into the peer's log and
// waits. A carrier takes the copy to the peer by the usual protocols, and completes the first.
// If the peer dies, new carriers take the whole log to its replacement.

// spareCarriers is how many more carriers a peer may have at once than the program has ever had
// sends to it. It keeps a long log from being announced all at once. A peer that waits for a
// message from further on asks for as many again.
const spareCarriers = 4096

// maxLanes is the most lanes that a rank uses to one peer with no checkpoint, and that it
// remembers from one. A replacement hears of them all before it has made their communicators, so
// it must be well below the number that the engine lets peers use early.
const maxLanes = 1 << 15

// A feed is the sending side of a peer.
type feed struct {
	log  *msglog.Log
	sent map[laneKey]*sentLane

	waiting   map[uint64]*Note // the program's sends, by the serials of their records
	withdrawn map[uint64]bool  // records that are not to be carried
	peak      int              // the most sends that have waited at once
	carriers  int              // those that are under way
	asked     int              // how many carriers the peer has asked for, beyond the spare ones
}

func newFeed(pool *msglog.Pool) feed {
	return feed{
		log: msglog.New(pool), sent: make(map[laneKey]*sentLane),
		waiting: make(map[uint64]*Note), withdrawn: make(map[uint64]bool),
	}
}

func (f *feed) saturated() bool { return f.carriers >= f.peak+spareCarriers+f.asked }

// A sentLane numbers the messages to one peer, on one communicator, in one epoch. Its digest
// is a running checksum of them all.
type sentLane struct {
	comm   Comm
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

func (f *feed) lane(k laneKey) *sentLane {
	l := f.sent[k]
	if l == nil {
		l = new(sentLane)
		f.sent[k] = l
	}
	return l
}

// shedLanes rules replay out, and forgets the lanes that no later one could need.
func shedLanes[L any](r *Replayer, lanes map[laneKey]*L, from, to int) {
	why := fmt.Errorf("rank %d has sent to rank %d on too many communicators with no checkpoint", from, to)
	r.Forbid(why, false)
	maps.DeleteFunc(lanes, func(k laneKey, _ *L) bool { return r.forGood || r.steps.job.follows(k.epoch) })
	if len(lanes) > maxLanes/2 {
		r.Forbid(why, true)
		clear(lanes)
	}
}

// A Message is what a send of the program's, whose arguments are valid, puts into the log.
type Message struct {
	// Rank is the receiver's in the job.
	Rank           int
	Tag, Signature uint32
	Payload        []byte
	Synchronous    bool
}

// Log copies a send's message into its peer's log. The send is Logged until it is finished.
func (r *Replayer) Log(n *Note, m Message) {
	to := r.peer(m.Rank)
	// The records that are yet to be carried need their lanes.
	if len(to.sent) >= maxLanes && to.log.Exhausted() {
		shedLanes(r, to.sent, r.cfg.Rank, m.Rank)
	}
	l := to.lane(laneKey{n.comm.ID(), r.steps.epoch})
	if l.count == 0 {
		r.steps.lanes = max(r.steps.lanes, len(to.sent))
	}
	record := msglog.Record{
		Comm: n.comm.ID(), Epoch: r.steps.epoch, Number: l.count, Digest: r.digest(l.digest, &m),
		Tag: m.Tag, Signature: m.Signature, Needs: r.records.made, Payload: m.Payload,
	}
	l.comm = n.comm
	l.count++
	l.digest = record.Digest
	if r.rejoin.unvouched && m.Rank != r.cfg.Rank {
		r.vouch(l, &m)
	}
	if r.rejoin.catchingUp {
		r.verify(l, &m)
	}
	serial, grown, err := to.log.Append(&record)
	if err != nil {
		r.Forbid(fmt.Errorf("rank %d could not keep its log: %w", r.cfg.Rank, err), false)
	}
	if m.Rank != r.cfg.Rank {
		r.steps.logged += grown
	}
	r.steps.sends++
	n.to, n.serial, n.synchronous = to, serial, m.Synchronous
	to.waiting[serial] = n
	to.peak = max(to.peak, len(to.waiting))
}

// digest adds a message to a lane's digest. The padding within its elements does not count.
func (r *Replayer) digest(before uint32, m *Message) uint32 {
	binary.LittleEndian.PutUint32(r.scratch[0:], m.Tag)
	binary.LittleEndian.PutUint32(r.scratch[4:], m.Signature)
	binary.LittleEndian.PutUint64(r.scratch[8:], uint64(len(m.Payload)))
	return layout.PaddingOf(m.Signature).Sum(crc.Update(before, r.scratch[:]), m.Payload)
}

// vouch makes sure that a replacement's first message after Restore can be verified.
func (r *Replayer) vouch(l *sentLane, m *Message) {
	r.rejoin.unvouched = false
	if len(l.owed) == 0 {
		r.fallBack(fmt.Errorf("the replacement of rank %d may be out of step: its first message after Restore, to rank %d on communicator %s, "+
			"is none that its first incarnation is known to have sent after Save", r.cfg.Rank, m.Rank, l.comm.Label()))
	}
}

// verify holds a replacement's newest message against what its receiver remembers.
func (r *Replayer) verify(l *sentLane, m *Message) {
	which := func() string {
		return fmt.Sprintf("message %d to rank %d on communicator %s (tag %d, %d bytes)", l.count, m.Rank, l.comm.Label(), m.Tag, len(m.Payload))
	}
	switch job := r.steps.job; {
	case len(l.owed) == 0:
		// A checkpoint has drained all that was sent before Restore.
		if r.steps.epoch < job.resume && job.base > job.resume && !r.peer(m.Rank).replaced && m.Rank != r.cfg.Rank {
			r.diverge("its first incarnation never sent " + which())
		}
	case l.owed[0].count > l.count:
	case l.owed[0].digest != l.digest:
		r.diverge("the checksum differs from that of its first incarnation, at or before " + which())
	default:
		l.owed = l.owed[1:]
		if len(l.owed) == 0 {
			r.rejoin.behind--
			r.review()
		}
	}
}

// carry starts carriers for the records that may go to a living peer.
func (r *Replayer) carry(to *peer) {
	self := to.rank == r.cfg.Rank
	for !to.log.Exhausted() && !to.awaited && r.failure == nil && (!to.saturated() || r.steps.inside) {
		record, segment := to.log.Peek()
		if record.Needs > r.records.safe && !self && to != r.records.holder {
			break // the holder has yet to get the outcomes from before it
		}
		if to.early && r.steps.job.follows(record.Epoch) {
			break // the peer's saved messages must come first
		}
		l := to.sent[laneKey{record.Comm, record.Epoch}]
		switch {
		case to.withdrawn[record.Serial]:
			delete(to.withdrawn, record.Serial)
		case record.Number < l.delivered && !l.holes[record.Number]:
			to.finish(record.Serial, nil)
		default:
			r.startCarrier(to, l.comm, record, segment)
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
		r.host.Wake()
	}
}

func (r *Replayer) startCarrier(to *peer, c Comm, record msglog.Record, segment *msglog.Segment) {
	n := r.NewNote(nil, c, carrier)
	n.to, n.serial, n.segment = to, record.Serial, segment
	n.number = wire.LoggedNumber(record.Epoch, record.Digest)
	m := Message{Rank: to.rank, Tag: record.Tag, Signature: record.Signature, Payload: record.Payload}
	if sender := to.waiting[record.Serial]; sender != nil {
		sender.carrier = n
		m.Synchronous = sender.synchronous
	}
	segment.Hold()
	to.carriers++
	n.op = c.Carry(m, n)
}

// Carried hears that a carrier is done. Its error becomes that of the program's send.
func (r *Replayer) Carried(n *Note, err error) {
	to := n.to
	n.segment.Release()
	to.carriers--
	if sender := to.waiting[n.serial]; sender != nil && sender.carrier == n {
		sender.carrier = nil
	}
	if !errors.Is(err, ErrAwaitsReplacement) {
		to.finish(n.serial, err)
	}
	if !to.log.Exhausted() {
		r.host.Schedule(to.rank)
	}
}

// finish ends the program's send for a record, if there still is one.
func (f *feed) finish(serial uint64, err error) {
	if n := f.waiting[serial]; n != nil {
		delete(f.waiting, serial)
		n.carrier = nil
		n.op.Finish(err)
	}
}

func (f *feed) finishAll(err error) {
	for _, serial := range slices.Sorted(maps.Keys(f.waiting)) {
		f.finish(serial, err)
	}
}

// withdrawSend lets a standard send complete, since the log has it. A synchronous one can only
// be taken back, which leaves a gap that no replay could find again.
func (r *Replayer) withdrawSend(n *Note, why error) {
	if !n.synchronous && !r.host.Closing() {
		n.to.finish(n.serial, nil)
		return
	}
	r.Withdrawn(r.cfg.Rank)
	if n.carrier != nil {
		n.carrier.op.Withdraw(why)
		return
	}
	n.to.withdrawn[n.serial] = true
	n.to.finish(n.serial, why)
}

// Withdrawn hears that a rank has taken back a logged message.
func (r *Replayer) Withdrawn(sender int) {
	r.Forbid(fmt.Errorf("rank %d has withdrawn a synchronous send", sender), false)
}

// Unsent returns a rank for which a logged message has yet to be numbered, if there is one.
func (r *Replayer) Unsent() (rank int, ok bool) {
	for _, to := range r.inUse {
		p := r.host.Peer(to.rank)
		if p.Used && (!p.Gone || to.down) && (!to.log.Exhausted() || to.carriers > 0 && p.Backlogged) {
			return to.rank, true
		}
	}
	return 0, false
}
