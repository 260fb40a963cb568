package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	contract "github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A rank that is given the card of a replacement welcomes it, and is welcomed back:
//
//	past outcome  each of the replacement's outcomes, if this rank is its holder
//	past digest   the digests of each lane on which its earlier incarnations sent, in order
//	past hole     each of those messages that is not whole
//	welcome       where the job stands
//
// Each then feeds the other from the start of its log. What follows Restore waits for the
// replacement to say that it is ready, since its saved messages must come first.

// maxPast is the most outcomes, digests and holes that a replacement takes from all its peers.
const maxPast = 1 << 26

// doubtedPatience bounds the patience with a replacement that waits on its way from Restore to
// its first call of the manager.
const doubtedPatience = 10 * time.Second

// ErrAwaitsReplacement is in the reason why a peer has gone, if it is to be replaced.
var ErrAwaitsReplacement = errors.New("it is to be replaced")

type rejoin struct {
	joined bool
	// catchingUp is true in a replacement until it has repeated all that any other rank knows of
	// its earlier incarnations.
	catchingUp bool
	behind     int // the lanes on which it owes messages
	past       int // the frames that have told it of its past
	recalled   uint64
	// doubted is true in a replacement that has restored and has yet to show that it is in step,
	// and unvouched until a message or its state has shown how it went on from there.
	doubted, unvouched bool

	down, awaited int // peers

	progress uint64 // a sum of counters, which changes whenever catching up gets on
	since    time.Duration
	// span is the longest that one goroutine of a replacement may rightly wait while another
	// computes, were it as fast as its first incarnation.
	span time.Duration
}

// Join is called once, when every rank has been added. A replacement waits here until the
// others have told it what they know of it.
func (r *Replayer) Join(ctx context.Context) error {
	j := &r.rejoin
	if j.catchingUp {
		for rank := range r.cfg.Size {
			if p := r.peer(rank); rank != r.cfg.Rank && !p.greeted {
				r.expectWelcome(p)
			}
		}
		err := r.await(ctx, func() bool { return j.awaited == 0 })
		if errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("%w: %d ranks have not welcomed the replacement: %w", contract.ErrImpossible, j.awaited, err)
		}
		if err != nil {
			return err
		}
	}
	r.settleHolder()
	j.joined = true
	r.review()
	return r.failure
}

// settleHolder makes sure that this rank has a holder which has all its outcomes.
func (r *Replayer) settleHolder() {
	switch own := &r.records; {
	case own.holderDied:
		r.tellAllOutcomes()
	case own.holder != nil:
		r.tellWholeness()
	case r.rejoin.behind > 0:
		r.fallBack(fmt.Errorf("the record of what rank %d did was lost with the rank that held it, or was never kept", r.cfg.Rank))
	default:
		clear(r.outcomes.past)
		own.own = nil
		r.chooseHolder()
		r.tellAllOutcomes()
	}
}

func (r *Replayer) expectWelcome(p *peer) {
	p.downSince = r.host.Now()
	r.host.WantTick()
	if !p.awaited {
		p.awaited = true
		r.rejoin.awaited++
	}
}

// Died hears that a rank has failed. If that was for breaking the protocol, fault says how. It
// calls end, which must end the engine's dealings with the rank, for a reason that includes
// ErrAwaitsReplacement.
func (r *Replayer) Died(rank int, fault error, end func()) {
	switch {
	case fault != nil:
		r.fallBack(fmt.Errorf("rank %d: %w", rank, fault))
	case r.forbidden != nil:
		r.fallBack(r.forbidden)
	case r.steps.inside && r.steps.kind.Fragile():
		r.fallBack(fmt.Errorf("rank %d died while the job was %s", rank, r.steps.kind))
	}
	p := r.peer(rank)
	p.down = true
	p.welcomed, p.greeted = false, false
	r.rejoin.down++
	r.expectWelcome(p)
	r.keepOpen(p)

	end()

	p.log.Rewind()
	p.asked = 0
	p.pace = pace{}
	p.holding.owed = 0
	r.records.holderDied = r.records.holderDied || p == r.records.holder
	for _, l := range p.sent {
		l.delivered, l.holes = 0, nil
	}
}

// IsDown reports whether a rank has died, and has no replacement yet.
func (r *Replayer) IsDown(rank int) bool { return r.peers[rank] != nil && r.peers[rank].down }

// Replaced hears that a rank's next incarnation has been added. unreachable is why it cannot be
// reached, if so. It reports whether what waited for the last one is to wait for this one.
func (r *Replayer) Replaced(rank int, unreachable error) bool {
	p := r.peer(rank)
	if !p.down {
		r.fallBack(fmt.Errorf("rank %d has come back after it had left", rank))
		return false
	}
	p.down, p.replaced = false, true
	p.downSince = r.host.Now()
	r.rejoin.down--
	if unreachable != nil {
		r.fallBack(fmt.Errorf("the replacement of rank %d: %w", rank, unreachable))
	}
	r.welcome(p)
	if p == r.records.holder && r.rejoin.joined {
		r.tellAllOutcomes()
	}
	return true
}

func (r *Replayer) welcome(to *peer) {
	to.welcomed = true
	if !to.holding.whole {
		to.holding.outcomes = nil
	}
	for _, o := range to.holding.outcomes {
		r.host.Tell(to.rank, wire.PastOutcome{Key: uint64(o.key), Value: o.value, Epoch: o.epoch}.Encode())
	}
	for _, k := range slices.SortedFunc(maps.Keys(to.heard), laneKey.compare) {
		r.tellLane(to, k)
	}
	job := r.steps.job
	r.host.Tell(to.rank, wire.Welcome{
		Epoch: job.epoch, Resume: job.resume, Base: job.base, Note: job.note,
		Seconds:  uint32(max(r.steps.span(r.host.Now()), r.rejoin.span) / time.Second),
		Informed: r.rejoin.joined || r.cfg.Incarnation == 0,
		Holds:    to.holding.whole,
		Early:    !r.ready(),
	}.Encode())
}

// tellLane tells a replacement what has arrived on one of its lanes.
func (r *Replayer) tellLane(to *peer, k laneKey) {
	l := to.heard[k]
	tell := func(m mark) {
		r.host.Tell(to.rank, wire.PastDigest{Comm: k.comm, Epoch: k.epoch, Count: m.count, Digest: m.digest}.Encode())
	}
	for i, digest := range l.marks {
		if count := uint64(i+1) * l.stride; count < l.last.count {
			tell(mark{count, digest})
		}
	}
	tell(l.last)
	for _, number := range l.due {
		r.host.Tell(to.rank, wire.PastHole{Comm: k.comm, Epoch: k.epoch, Number: number}.Encode())
	}
}

// ready reports whether this rank can take the messages that follow Restore. The others may
// have passed that without a replacement, even if they had not when they welcomed it.
func (r *Replayer) ready() bool {
	s := &r.steps
	restoring := s.inside && s.kind == contract.Restoring
	return r.cfg.Incarnation == 0 || s.job.follows(s.epoch) && !restoring
}

func (r *Replayer) announceReady() {
	if r.cfg.Incarnation == 0 || !r.ready() {
		return
	}
	for _, to := range r.inUse {
		if to.welcomed {
			r.host.Tell(to.rank, wire.Bare(wire.KindReady))
		}
	}
}

// expectsPast reports whether a peer may tell this rank one more thing about its past.
func (r *Replayer) expectsPast(from *peer) bool {
	j := &r.rejoin
	j.past++
	if j.joined || !j.catchingUp || j.past > maxPast {
		r.host.Fault(from.rank, "it told of an earlier incarnation out of turn, or at too great a length")
		return false
	}
	return true
}

func (r *Replayer) pastOutcomeArrived(from *peer, m wire.PastOutcome) {
	if r.expectsPast(from) {
		o := outcome{key(m.Key), m.Value, m.Epoch}
		r.outcomes.past[o.key] = o
		r.records.own = append(r.records.own, o)
	}
}

func (r *Replayer) pastDigestArrived(from *peer, m wire.PastDigest) {
	if !r.expectsPast(from) {
		return
	}
	l := from.lane(laneKey{m.Comm, m.Epoch})
	l.owed = append(l.owed, mark{m.Count, m.Digest})
	l.delivered = m.Count
	if len(l.owed) == 1 {
		r.rejoin.behind++
	}
}

func (r *Replayer) pastHoleArrived(from *peer, m wire.PastHole) {
	if !r.expectsPast(from) {
		return
	}
	l := from.lane(laneKey{m.Comm, m.Epoch})
	if l.holes == nil {
		l.holes = make(map[uint64]bool)
	}
	l.holes[m.Number] = true
}

func (r *Replayer) welcomeArrived(from *peer, m wire.Welcome) {
	j := &r.rejoin
	if from.greeted || m.Resume > m.Base || m.Base > m.Epoch {
		r.host.Fault(from.rank, "it sent a second welcome, or one that makes no sense")
		return
	}
	if j.catchingUp && !j.joined {
		j.span = max(j.span, time.Duration(m.Seconds)*time.Second)
		if m.Informed && m.Epoch >= r.steps.job.epoch {
			r.steps.job = position{epoch: m.Epoch, resume: m.Resume, base: m.Base, note: m.Note}
		}
		if m.Holds {
			r.records.holder = from
		}
	}
	from.greeted, from.early = true, m.Early
	from.replaced = from.replaced || r.host.Peer(from.rank).Incarnation > 0
	if from.awaited {
		from.awaited = false
		j.awaited--
	}
	if !from.welcomed {
		r.welcome(from)
	}
	r.host.Schedule(from.rank)
	r.host.Wake()
}

// review ends the catching up, if nothing of the past is left.
func (r *Replayer) review() {
	j, s := &r.rejoin, &r.steps
	if !j.catchingUp || !j.joined || j.behind > 0 || len(r.outcomes.past) > 0 || s.epoch < s.job.epoch || s.inside && s.past {
		return
	}
	j.catchingUp = false
	r.cfg.Logger.Info("the replacement has caught up")
	// A withdrawal may free notes, which then have none deferred.
	for _, n := range slices.Collect(r.notes.All()) {
		if n.deferred != nil {
			n.op.Withdraw(n.deferred)
		}
	}
	r.host.Wake()
}

// Doubt says whether a replacement that has restored has yet to show that it is in step.
func (r *Replayer) Doubt(on bool) {
	r.rejoin.doubted, r.rejoin.unvouched = on, on
	if on {
		r.host.WantTick()
	}
}

// Tick is called once in each health tick. It gives up on a replacement that does not come, or
// that does not get on. steps is any count that grows while long messages move.
func (r *Replayer) Tick(now time.Duration, steps uint64) {
	j := &r.rejoin
	r.askForMore()
	if j.awaited == 0 && !j.catchingUp && !j.doubted {
		return
	}
	r.host.WantTick()
	for _, p := range r.inUse {
		switch {
		case !p.awaited || now-p.downSince <= r.cfg.Patience:
		case j.joined:
			r.fallBack(fmt.Errorf("no replacement for rank %d has come in %v", p.rank, r.cfg.Patience))
		default:
			r.fallBack(fmt.Errorf("rank %d has not welcomed the replacement in %v", p.rank, r.cfg.Patience))
		}
	}
	r.checkStuck(now, r.steps.sends+r.outcomes.receives+j.recalled+steps)
}

// checkStuck takes it for divergence if a replacement waits too long, with nothing moving.
func (r *Replayer) checkStuck(now time.Duration, progress uint64) {
	j := &r.rejoin
	var blocked *Note
	if progress == j.progress && j.awaited == 0 {
		blocked = r.findNote((*Note).blocks)
	}
	if blocked == nil {
		j.progress, j.since = progress, now
		return
	}
	patience := r.cfg.Patience
	if j.doubted && j.catchingUp { // all that it can rightly wait for is in the others' logs
		patience = min(patience, doubtedPatience)
	}
	if (now-j.since-patience)/2 <= j.span { // patience + 2*span would overflow if patience is Forever
		return
	}
	where := "where its first incarnation went on"
	if !j.catchingUp {
		where = "and has yet to show that it is in step"
	}
	r.diverge(fmt.Sprintf("it has waited for %v %s: %v", patience+2*j.span, where, blocked.op))
}

// blocks reports whether the program may be asleep for an operation. An Iprobe has no name until
// it is done, yet it sleeps if an earlier incarnation's found a message.
func (n *Note) blocks(f Facts) bool {
	return f.Awaited && (n.Named() && f.Stage != Done || n.role == Iprobe && f.Stage == Posted)
}
