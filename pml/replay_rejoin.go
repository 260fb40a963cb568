package pml

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/internal/replay"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// A rank that is given the card of a replacement welcomes it, and is welcomed back:
//
//	recall   each of the replacement's outcomes, if this rank is its holder
//	mark     the digests of each lane on which its earlier lives sent, in order
//	hole     each of those messages that is not whole
//	welcome  where the job stands
//
// Each then feeds the other from the start of its log. What follows Restore waits for
// the replacement to say that it is ready, since its saved messages must come first.

// A notice is the body of a frame of kindReplay.
type notice struct {
	kind    noticeKind
	epoch   uint32
	a, b, c uint64
}

type noticeKind uint32

const (
	noticeOutcome noticeKind = iota // key, value, and the count to acknowledge, or 0
	noticeEntrust                   // whether the outcomes are whole; nothing; the count
	noticeSecured                   // nothing; nothing; the count
	noticeRecall                    // key, value
	noticeMark                      // communicator, count, digest
	noticeHole                      // communicator, number
	noticeWelcome                   // resume and base, note, the flags below and steps.span
	noticeReady
	noticeMore // the sender waits, and none of what has been announced to it will do
)

const (
	welcomeInformed = 1 << iota // the sender knows where the job stands
	welcomeHolds                // it has recalled all of the receiver's outcomes
	welcomeEarly                // it is not ready

	spanShift = 32 // the bits from here on are seconds
)

// maxOwed is the most marks and holes that a replacement takes from all its peers.
const maxOwed = 1 << 26

// doubtedPatience bounds the patience with a replacement that waits on its way from Restore
// to its first call of the manager.
const doubtedPatience = 10 * time.Second

var errAwaitsReplacement = errors.New("it is to be replaced")

type rejoin struct {
	joined bool
	// catchingUp is true in a replacement until it has repeated all that any other
	// rank knows of its earlier lives.
	catchingUp bool
	behind     int // the lanes on which it owes messages
	owed       int
	recalled   uint64
	// doubted is true in a replacement that has restored and has yet to show that it is in
	// step, and unvouched until a message or its state has shown how it went on from there.
	doubted, unvouched bool

	down, awaited int // correspondents

	progress uint64 // a sum of counters, which changes whenever catching up gets on
	since    time.Duration
	// span is the longest that one goroutine of a replacement may rightly wait while
	// another computes, were it as fast as its first life.
	span time.Duration
}

func (r *replayer) tell(to *correspondent, n notice) {
	b := r.e.tell(r.e.peer(to.rank), kindReplay)
	b.putU64(atNotice, uint64(n.kind)|uint64(n.epoch)<<32)
	for i, word := range [...]uint64{n.a, n.b, n.c} {
		b.putU64(atNotice+8+8*i, word)
	}
}

func (r *replayer) Join(ctx context.Context) error {
	e, j := r.e, &r.rejoin
	e.enter()
	var err error
	if j.catchingUp {
		for rank := range e.cfg.Rails.Size {
			if to := r.with(rank); rank != e.cfg.Rails.Rank && !to.greeted {
				to.downSince = e.sched.Now()
				r.expectWelcome(to)
			}
		}
		e.timers.restless = true
		if err = r.await(ctx, func() bool { return j.awaited == 0 }); errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w: %d ranks have not welcomed the replacement: %w", replay.ErrImpossible, j.awaited, err)
		}
	}
	if err == nil {
		err = r.settleIn()
	}
	e.sendDue()
	e.unlock()
	if err != nil {
		return e.errorOf("join", err)
	}
	return nil
}

func (r *replayer) settleIn() error {
	j, k := &r.rejoin, &r.records
	switch {
	case k.orphaned:
		r.entrustAll()
	case k.holder != nil:
		r.entrust()
	case j.behind > 0:
		r.giveUp(fmt.Errorf("the record of what rank %d did was lost with the rank that held it, or was never kept", r.e.cfg.Rails.Rank))
	default:
		clear(r.outcomes.past)
		k.own = nil
		r.chooseHolder()
		r.entrustAll()
	}
	j.joined = true
	r.review()
	return r.failure
}

// await makes progress until ready reports true, or says why it never will.
func (r *replayer) await(ctx context.Context, ready func() bool) error {
	e := r.e
	e.sendDue()
	switch over := func() bool { return r.failure != nil || e.closer.begun || ready() }; {
	case !over() && !e.await(ctx, nil, over):
		return ctx.Err()
	case r.failure == nil && e.closer.begun:
		return ErrClosed
	}
	return r.failure
}

func (r *replayer) expectWelcome(to *correspondent) {
	if !to.awaited {
		to.awaited = true
		r.rejoin.awaited++
	}
}

// died is what follows a verdict under replay.
func (r *replayer) died(p *peer, v verdict) {
	e, to := r.e, r.with(p.rank)
	switch {
	case p.faulted:
		r.giveUp(fmt.Errorf("rank %d: %w", p.rank, v.cause))
	case r.forbidden != nil:
		r.giveUp(r.forbidden)
	case r.steps.inside && r.steps.kind.Fragile():
		r.giveUp(fmt.Errorf("rank %d died while the job was %s", p.rank, r.steps.kind))
	}
	to.down, to.downSince, to.welcomed, to.greeted = true, e.sched.Now(), false, false
	r.rejoin.down++
	e.timers.restless = true
	r.expectWelcome(to)
	r.keepOpen(p)
	e.part(p, fmt.Errorf("%w, and %w", v.explain(p), errAwaitsReplacement))
	e.shutOut(p, v)
	for _, c := range e.comms.sorted() {
		if c.mortal {
			e.revoke(c.group)
		}
	}

	to.log.Rewind()
	to.asked = 0
	to.pace = pace{}
	to.ward.owed = 0
	r.records.orphaned = r.records.orphaned || to == r.records.holder
	for _, l := range to.sent {
		l.delivered, l.holes = 0, nil
	}
	r.eachStored(p.rank, func(c *Comm, ref slab.Ref, queued bool) {
		if queued && !c.logged() {
			c.unexpected.Remove(&e.entries, ref)
			e.freeMessage(p, ref)
		} else {
			e.checkpointer.arrivals[ref].count = 0 // the next incarnation counts afresh
		}
	})
}

// eachStored visits the messages from a rank that are queued or claimed.
func (r *replayer) eachStored(rank int, visit func(c *Comm, ref slab.Ref, queued bool)) {
	e := r.e
	for _, c := range e.comms.sorted() {
		for ref := range c.unexpected.All(&e.entries) {
			if e.senderOf(ref).rank == rank {
				visit(c, ref, true)
			}
		}
	}
	for _, o := range e.ops.all {
		if o.holdsMessage() && e.senderOf(o.entry).rank == rank {
			visit(o.comm, o.entry, false)
		}
	}
}

// outlives reports whether a receive whose peer has gone waits for its replacement.
func (o *op) outlives(why error) bool { return o.comm.logged() && errors.Is(why, errAwaitsReplacement) }

// replaced hands what waited for a peer over to its next incarnation.
func (r *replayer) replaced(old, p *peer) {
	e, to := r.e, r.with(p.rank)
	if !to.down {
		r.giveUp(fmt.Errorf("rank %d has come back after it had left", p.rank))
		return
	}
	for _, o := range e.ops.all {
		if o.peer == old && (o.state == statePosted || o.state == stateSuspended) {
			o.peer = p
		}
	}
	p.waiting, to.down, to.downSince, to.replaced = old.waiting, false, e.sched.Now(), true
	r.rejoin.down--
	if p.gone != nil {
		r.giveUp(fmt.Errorf("the replacement of rank %d: %w", p.rank, p.gone))
	}
	r.welcome(to)
	if to == r.records.holder && r.rejoin.joined {
		r.entrustAll()
	}
}

func (r *replayer) welcome(to *correspondent) {
	to.welcomed = true
	if !to.ward.whole {
		to.ward.outcomes = nil
	}
	for _, o := range to.ward.outcomes {
		r.tell(to, notice{noticeRecall, o.epoch, uint64(o.key), o.value, 0})
	}
	for _, key := range slices.SortedFunc(maps.Keys(to.heard), laneKey.compare) {
		l := to.heard[key]
		for i, digest := range l.marks {
			if count := uint64(i+1) * l.stride; count < l.last.count {
				r.tell(to, notice{noticeMark, key.epoch, uint64(key.comm), count, uint64(digest)})
			}
		}
		r.tell(to, notice{noticeMark, key.epoch, uint64(key.comm), l.last.count, uint64(l.last.digest)})
		for _, number := range l.due {
			r.tell(to, notice{noticeHole, key.epoch, uint64(key.comm), number, 0})
		}
	}
	job := r.steps.job
	informed := r.rejoin.joined || r.e.cfg.Rails.Incarnation == 0
	flags := bit(informed)*welcomeInformed | bit(to.ward.whole)*welcomeHolds | bit(!r.ready())*welcomeEarly
	flags |= uint64(max(r.steps.span(r.e.sched.Now()), r.rejoin.span)/time.Second) << spanShift
	r.tell(to, notice{noticeWelcome, job.epoch, uint64(job.resume)<<32 | uint64(job.base), job.note, flags})
}

// ready reports whether this rank can take the messages that follow Restore. The others may
// have passed that without a replacement, even if they had not when they welcomed it.
func (r *replayer) ready() bool {
	s := &r.steps
	restoring := s.inside && s.kind == replay.Restoring
	return r.e.cfg.Rails.Incarnation == 0 || s.job.follows(s.epoch) && !restoring
}

func (r *replayer) announceReady() {
	if r.e.cfg.Rails.Incarnation == 0 || !r.ready() {
		return
	}
	for _, to := range r.inUse {
		if to.welcomed {
			r.tell(to, notice{kind: noticeReady})
		}
	}
}

func (r *replayer) noticeArrived(p *peer, h header) {
	n := notice{noticeKind(h.u32(atNotice)), h.u32(atNotice + 4), h.u64(atNotice + 8), h.u64(atNotice + 16), h.u64(atNotice + 24)}
	from, j := r.with(p.rank), &r.rejoin
	switch n.kind {
	case noticeOutcome, noticeEntrust:
		r.recordsArrived(p, from, n)
	case noticeSecured:
		if from != r.records.holder || n.c > r.records.made {
			r.e.fault(p, "it acknowledged outcomes that it was never given")
		} else {
			r.secured(n.c)
		}
	case noticeRecall, noticeMark, noticeHole:
		j.owed++
		if j.joined || !j.catchingUp || j.owed > maxOwed {
			r.e.fault(p, "it told of an earlier life out of turn, or at too great a length")
		} else {
			r.learn(from, n)
		}
	case noticeWelcome:
		r.welcomeArrived(p, from, n)
	case noticeReady:
		from.early = false
		r.e.schedule(p)
	case noticeMore:
		if from.saturated() {
			from.asked += spareCarriers
			r.e.schedule(p)
		}
	default:
		r.e.fault(p, "it sent a notice of an unknown kind")
	}
}

// learn takes what a peer knows of this rank's earlier lives.
func (r *replayer) learn(from *correspondent, n notice) {
	if n.kind == noticeRecall {
		o := outcome{CommID(n.a), n.b, n.epoch}
		r.outcomes.past[o.key] = o
		r.records.own = append(r.records.own, o)
		return
	}
	l := from.lane(laneKey{CommID(n.a), n.epoch})
	if n.kind == noticeMark {
		l.owed = append(l.owed, mark{n.b, uint32(n.c)})
		l.delivered = n.b
		if len(l.owed) == 1 {
			r.rejoin.behind++
		}
		return
	}
	if l.holes == nil {
		l.holes = make(map[uint64]bool)
	}
	l.holes[n.b] = true
}

func (r *replayer) welcomeArrived(p *peer, from *correspondent, n notice) {
	j := &r.rejoin
	job := position{epoch: n.epoch, resume: uint32(n.a >> 32), base: uint32(n.a), note: n.b}
	if from.greeted || job.resume > job.base || job.base > job.epoch {
		r.e.fault(p, "it sent a second welcome, or one that makes no sense")
		return
	}
	if j.catchingUp && !j.joined {
		j.span = max(j.span, time.Duration(n.c>>spanShift)*time.Second)
		if n.c&welcomeInformed != 0 && n.epoch >= r.steps.job.epoch {
			r.steps.job = job
		}
		if n.c&welcomeHolds != 0 {
			r.records.holder = from
		}
	}
	from.greeted = true
	from.early = n.c&welcomeEarly != 0
	from.replaced = from.replaced || r.e.peers.known[p.rank].incarnation > 0
	if from.awaited {
		from.awaited = false
		j.awaited--
	}
	if !from.welcomed {
		r.welcome(from)
	}
	r.e.schedule(p)
	r.nudge()
}

// review ends the catching up, if nothing of the past is left.
func (r *replayer) review() {
	j, s := &r.rejoin, &r.steps
	if !j.catchingUp || !j.joined || j.behind > 0 || len(r.outcomes.past) > 0 || s.epoch < s.job.epoch || s.inside && s.past {
		return
	}
	j.catchingUp = false
	r.e.cfg.Rails.Logger.Info("the replacement has caught up")
	for _, o := range r.e.ops.all {
		if o.note != nil && o.note.deferred != nil {
			r.e.withdraw(o, o.note.deferred)
		}
	}
	r.nudge()
}

func (r *replayer) Doubt(on bool) {
	r.e.enter()
	defer r.e.unlock()
	r.rejoin.doubted, r.rejoin.unvouched = on, on
	r.e.timers.restless = r.e.timers.restless || on
}

// tick gives up on a replacement that does not come, or that does not get on.
func (r *replayer) tick(now time.Duration) {
	e, j := r.e, &r.rejoin
	r.askForMore()
	suspect := j.catchingUp || j.doubted
	if j.awaited == 0 && !suspect {
		return
	}
	e.timers.restless = true
	for _, to := range r.inUse {
		switch {
		case !to.awaited || now-to.downSince <= r.cfg.Patience:
		case j.joined:
			r.giveUp(fmt.Errorf("no replacement for rank %d has come in %v", to.rank, r.cfg.Patience))
		default:
			r.giveUp(fmt.Errorf("rank %d has not welcomed the replacement in %v", to.rank, r.cfg.Patience))
		}
	}
	blocked := func(o *op) bool {
		return o.named() && o.state != stateDone && (o.sleeper != nil || e.waiters.forAny > 0)
	}
	progress := r.steps.sends + r.outcomes.named + j.recalled + e.waiters.bulk
	patience := r.cfg.Patience
	if j.doubted && j.catchingUp { // all that it can rightly wait for is in the others' logs
		patience = min(patience, doubtedPatience)
	}
	if progress != j.progress || !suspect || j.awaited > 0 || !slices.ContainsFunc(e.ops.all, blocked) {
		j.progress, j.since = progress, now
	} else if (now-j.since-patience)/2 > j.span {
		o := e.ops.all[slices.IndexFunc(e.ops.all, blocked)]
		where := "where its first life went on"
		if !j.catchingUp {
			where = "and has yet to show that it is in step"
		}
		r.diverge(fmt.Sprintf("it has waited for %v %s: %v", patience+2*j.span, where, o.pending(0)))
	}
}
