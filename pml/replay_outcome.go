package pml

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// An outcome is something that timing decides: whom a wildcard matches, at which look
// an operation is seen to be done, which of several is first, whether one is withdrawn.
//
// Each operation has a name that is the same in every life: its place among those of
// its epoch with the same communicator, peer and tag. An outcome's key derives from
// that. The usual outcomes are not recorded: a test that fails, a context that does not
// end. A replacement that is catching up takes those wherever it has no record.

// A stream is one kind of thing that is counted to make names.
type stream uint64

const (
	streamSend stream = iota
	streamRecv
	streamIprobe
	streamTask
	streamChoice
)

// ofIprobes marks the id of a streamIprobe. No child has the bit.
const ofIprobes CommID = 1

// The keys of an operation's outcomes are these children of its name.
const (
	keySource     = iota // of a wildcard
	keyWithdrawal        // an index of withdrawals
	keyFirstLook         // and so on, for each time that the program asks about it
)

// withdrawals are the ways in which a program takes an operation back.
var withdrawals = [...]error{ErrCancelled, context.Canceled, context.DeadlineExceeded}

func withdrawalOf(err error) (index uint64, ok bool) {
	i := slices.IndexFunc(withdrawals[:], func(w error) bool { return errors.Is(err, w) })
	return uint64(i), i >= 0
}

// chosenBase is added to the index that a wait for any returns, to tell it from the
// end of its context.
const chosenBase = uint64(len(withdrawals))

type outcome struct {
	key   CommID
	value uint64
	epoch uint32
}

type outcomes struct {
	streams map[CommID]uint64
	named   uint64             // counts the receives
	news    uint64             // counts the Iprobes that succeed, and the waits for any that are given up
	past    map[CommID]outcome // of earlier lives, and not yet repeated
}

// A sighting is what the program has been shown of an op.
type sighting struct {
	name  CommID // 0 if nothing about it is recorded
	order uint64 // among receives, or 0
	looks uint64
	seen  bool // to be done
	wild  bool // it was asked to match any source
	told  bool // its source has been recorded, or was dictated
	// deferred is a withdrawal that waits until this rank has caught up.
	deferred error
}

func (r *replayer) name(s stream, c *Comm, rank, tag int) CommID {
	streams := r.outcomes.streams
	if len(streams) >= maxOutcomes {
		r.forbid(fmt.Errorf("rank %d has used %d tags with no checkpoint", r.e.cfg.Rails.Rank, maxOutcomes), false)
		clear(streams)
	}
	id := c.id.Child(uint64(r.steps.epoch)<<8 | uint64(s)).Child(uint64(uint32(rank))<<32 | uint64(uint32(tag)))
	if s == streamIprobe {
		id |= ofIprobes
	}
	streams[id]++
	return id.Child(streams[id])
}

// recall returns an earlier life's outcome, once.
func (r *replayer) recall(key CommID) (value uint64, ok bool) {
	o, ok := r.outcomes.past[key]
	if ok {
		delete(r.outcomes.past, key)
		r.rejoin.recalled++
	}
	return o.value, ok
}

// begin names a send, a receive or a probe, and does to it what an earlier life has
// recorded. It reports whether that has ended it.
func (r *replayer) begin(o *op) (ended bool) {
	if o.note != nil && o.note.name == 0 {
		return false // the probe of an Iprobe
	}
	n := r.rename(o)
	if !r.rejoin.catchingUp {
		return false
	}
	defer r.review()
	if source, ok := r.recall(n.name.Child(keySource)); ok && n.wild && source < uint64(o.comm.size) {
		o.rank = int(source)
		n.told = true
	}
	how, ended := r.recall(n.name.Child(keyWithdrawal))
	if ended {
		r.e.fail(o, withdrawals[how%chosenBase])
	}
	return ended
}

func (r *replayer) rename(o *op) *opNote {
	n := r.noteOf(o)
	if o.kind == opSend {
		n.name = r.name(streamSend, o.comm, o.rank, o.tag)
		return n
	}
	rank := o.rank
	if n.wild {
		rank = AnySource
	}
	r.outcomes.named++
	n.sighting = sighting{name: r.name(streamRecv, o.comm, rank, o.tag), order: r.outcomes.named, wild: rank == AnySource, deferred: n.deferred}
	return n
}

// renameAll is for the epoch after a checkpoint. The receives that have not been reported
// get the names that they would if they were posted now, as after a restart they are.
// Across any other step an op keeps its name: a replacement must know its outcomes when
// it starts it, since the messages of the next epoch may be there already.
func (r *replayer) renameAll() {
	e := r.e
	var receives []*op
	for _, o := range e.ops.all {
		switch n := o.note; {
		case n == nil:
		case n.order == 0 || o.err != nil:
			n.name = 0
		default:
			receives = append(receives, o)
		}
	}
	slices.SortFunc(receives, func(a, b *op) int { return cmp.Compare(a.note.order, b.note.order) })
	again := func(o *op) bool { return o.state == statePosted && r.rejoin.catchingUp && !o.comm.frozen() }
	for _, o := range receives {
		if again(o) {
			e.unpost(o)
		}
	}
	for _, o := range receives {
		if again(o) {
			o.peer = nil
			if o.note.wild {
				o.rank = AnySource
			}
			e.beginRecv(o)
			continue
		}
		n := r.rename(o)
		if _, known := r.recall(n.name.Child(keySource)); known {
			n.told = true
		} else if o.state != statePosted {
			r.matched(o, o.status.Source)
		} else if o.rank != AnySource { // it was dictated, so no match will record it
			r.matched(o, o.rank)
		}
	}
}

func (r *replayer) Unask() {
	r.e.lock()
	defer r.e.unlock()
	r.rejoin.unvouched = false
	maps.DeleteFunc(r.outcomes.streams, func(id CommID, _ uint64) bool { return id&ofIprobes != 0 })
	for _, o := range r.e.ops.all {
		if o.note != nil {
			o.note.looks = 0
		}
	}
}

// matched hears that a receive or a probe has met a message.
func (r *replayer) matched(o *op, source int) {
	if n := o.note; n.wild && !n.told && n.name != 0 {
		n.told = true
		r.record(n.name.Child(keySource), uint64(source))
	}
}

// refuses reports whether a send whose context has ended is to fail.
func (r *replayer) refuses(c *Comm, dest, tag int, why error) bool {
	r.e.enter()
	defer r.e.unlock()
	how, _ := withdrawalOf(why)
	switch {
	case !c.logged() || c.frozen():
	case r.rejoin.catchingUp:
		return false
	default:
		r.record(r.name(streamSend, c, dest, tag).Child(keyWithdrawal), how)
	}
	return true
}

// withdraw reports whether it has seen to the withdrawal of an op that has a note.
func (r *replayer) withdraw(o *op, why error) bool {
	n := o.note
	how, chosen := withdrawalOf(why)
	switch {
	case o.isCarrier():
		return false
	case chosen && r.rejoin.catchingUp && (o.state != stateLogged || o.mode == Synchronous):
		n.deferred = cmp.Or(n.deferred, why) // in its first life it had committed
		return true
	case o.state == stateLogged:
		r.withdrawSend(o, why)
		return true
	case chosen && o.state == statePosted && n.name != 0:
		r.record(n.name.Child(keyWithdrawal), how)
	}
	return false
}

func (o *op) named() bool { return o.note != nil && o.note.name != 0 }

// look returns the key of what the program is about to learn of a named op.
func (o *op) look() CommID {
	o.note.looks++
	return o.note.name.Child(keyFirstLook + o.note.looks)
}

// shows reports whether a test is to find a named op done. The request may be spent
// when it returns.
func (r *replayer) shows(req Request) bool {
	o := req.o
	if o.note.seen {
		return o.state == stateDone
	}
	key := o.look()
	if _, ok := r.recall(key); ok {
		o.note.seen = true
		r.review()
		return r.e.await(context.Background(), o, req.settled)
	}
	if r.rejoin.catchingUp || o.state != stateDone {
		return false
	}
	o.note.seen = true
	r.record(key, 0)
	return true
}

// isReady is Request.Ready.
func (r *replayer) isReady(req Request) bool {
	r.e.enter()
	ready := req.settled()
	if !req.spent() && req.o.named() {
		ready = r.shows(req)
	}
	r.e.unlock()
	return ready
}

// iprobe posts the probe of an Iprobe, or returns nil if that is to find nothing.
func (r *replayer) iprobe(c *Comm, k opKind, source, tag int) *op {
	e, key := r.e, r.name(streamIprobe, c, source, tag)
	met, known := r.recall(key)
	if known {
		source = int(int32(met))
		r.review()
	} else if r.rejoin.catchingUp {
		return nil
	}
	o := e.newOp(k, c, source, tag)
	o.buf = nil
	o.layout = Layout{}
	n := r.noteOf(o)
	e.beginRecv(o)
	n.name = key
	switch { // for the receive of a message that it claims
	case known:
		o.blocking = true
		e.settle(context.Background(), o)
	case o.state == statePosted:
		return o
	default:
		r.record(key, uint64(uint32(o.status.Source)))
	}
	r.outcomes.news++
	return o
}

// firstNamed returns the first named op among some active requests, if any, and how
// many are active.
func (r *replayer) firstNamed(n int, at func(int) Request) (first *op, active int) {
	for i := range n {
		switch req := at(i); {
		case req.o == nil:
		case req.o.e != r.e:
			active++
		case !req.spent():
			active++
			if first == nil && req.o.named() {
				first = req.o
			}
		}
	}
	return first, active
}

// A goal is what a wait on several requests is for.
type goal uint8

const (
	noWait       goal = iota // only whether the context has ended
	firstDone                // one that is done
	firstFailure             // one that has failed; that none does is the usual outcome
)

// waitAny is WaitAny, or Ended if wait is false.
func (r *replayer) waitAny(ctx context.Context, n int, at func(int) Request, wait bool) (index int, err error) {
	if wait {
		return r.choose(ctx, n, at, firstDone)
	}
	return r.choose(ctx, n, at, noWait)
}

// choose returns the index of the request that meets a goal, or -1. Some of the requests
// are this engine's.
func (r *replayer) choose(ctx context.Context, n int, at func(int) Request, g goal) (index int, err error) {
	e := r.e
	e.enter()
	first, active := r.firstNamed(n, at)
	var key CommID
	if first != nil {
		key = first.look()
	}
	value, known := r.recall(key)
	r.review()
	if known && value >= chosenBase+uint64(n) {
		r.diverge("it waits for other requests than its first life did")
		known = false
	}
	hold := r.rejoin.catchingUp && first != nil
	e.unlock()

	caughtUp := func() bool { return !r.rejoin.catchingUp }
	switch {
	case known && value < chosenBase:
		index, err = -1, e.errorOf("wait", withdrawals[value])
	case known:
		index = int(value - chosenBase)
		_, err = waitAny(context.WithoutCancel(ctx), 1, func(int) Request { return at(index) })
	case g == noWait && (hold || ctx.Err() == nil):
		return -1, nil
	case g == noWait:
		index, err = -1, e.errorOf("wait", ctx.Err())
	case g == firstFailure:
		if hold {
			e.awaitFailure(context.WithoutCancel(ctx), requestSet{n, at}, caughtUp)
		}
		index, err = waitFailure(ctx, n, at)
	default:
		if hold {
			e.awaitAny(context.WithoutCancel(ctx), n, at, caughtUp)
		}
		index, err = waitAny(ctx, n, at)
	}

	e.enter()
	defer e.unlock()
	if how, ended := withdrawalOf(err); ended && first != nil {
		r.outcomes.news++
		if !known {
			r.record(key, how)
		}
	}
	if err == nil && index >= 0 {
		if req := at(index); req.o != nil && req.o.e == e && !req.spent() && req.o.named() {
			req.o.note.seen = true
		}
		if !known && active > 1 && first != nil {
			r.record(key, chosenBase+uint64(index))
		}
	}
	return index, err
}
