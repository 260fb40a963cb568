package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// An outcome is something that timing decides: whom a wildcard matches, at which look an
// operation is seen to be done, which of several is first, whether one is withdrawn.
//
// Each operation has a name that is the same in every incarnation: its place among those of its
// epoch with the same communicator, peer and tag. An outcome's key derives from that. The usual
// outcomes are not recorded: a test that fails, a context that does not end. A replacement that
// is catching up takes those wherever it has no record.

// A key names an operation, one of its outcomes, or a series of operations.
type key uint64

func (k key) child(n uint64) key { return key(wire.ChildID(uint64(k), n)) }

// A stream is one kind of thing that is counted to make names.
type stream uint64

const (
	streamSend stream = iota
	streamRecv
	streamIprobe
	streamTask
	streamChoice
)

// ofIprobes marks the key of a streamIprobe. No child has the bit.
const ofIprobes key = 1

// The keys of an operation's outcomes are these children of its name.
const (
	keySource     = iota // of a wildcard
	keyWithdrawal        // an index of withdrawals
	keyFirstLook         // and so on, for each time that the program asks about it
)

// withdrawals are the ways in which a program takes an operation back.
var withdrawals = [...]error{errs.ErrCancelled, context.Canceled, context.DeadlineExceeded}

func withdrawalOf(err error) (index uint64, ok bool) {
	i := slices.IndexFunc(withdrawals[:], func(w error) bool { return errors.Is(err, w) })
	return uint64(i), i >= 0
}

type outcome struct {
	key   key
	value uint64
	epoch uint32
}

type outcomes struct {
	streams  map[key]uint64
	receives uint64          // counts those that have been named
	answers  uint64          // counts the Iprobes that succeed, and the waits for several that are given up
	past     map[key]outcome // of earlier incarnations, and not yet repeated
}

// history is what the program has been shown of an operation.
type history struct {
	name     key    // 0 if nothing about it is recorded
	order    uint64 // among receives, or 0
	looks    uint64
	seenDone bool
	wild     bool // it was asked to match any source
	sourced  bool // its source has been recorded, or was dictated
	// deferred is a withdrawal that waits until this rank has caught up.
	deferred error
}

// name returns the next name of a stream.
func (r *Replayer) name(s stream, c Comm, member, tag int) key {
	streams := r.outcomes.streams
	if len(streams) >= maxOutcomes {
		r.Forbid(fmt.Errorf("rank %d has used %d tags with no checkpoint", r.cfg.Rank, maxOutcomes), false)
		clear(streams)
	}
	k := key(c.ID()).child(uint64(r.steps.epoch)<<8 | uint64(s)).child(uint64(uint32(member))<<32 | uint64(uint32(tag)))
	if s == streamIprobe {
		k |= ofIprobes
	}
	streams[k]++
	return k.child(streams[k])
}

// recall returns an earlier incarnation's outcome, once.
func (r *Replayer) recall(k key) (value uint64, ok bool) {
	o, ok := r.outcomes.past[k]
	if ok {
		delete(r.outcomes.past, k)
		r.rejoin.recalled++
	}
	return o.value, ok
}

// Begin names a send, a receive or a probe, and does to it what an earlier incarnation has
// recorded. It reports whether that has finished it.
func (r *Replayer) Begin(n *Note) (finished bool) {
	if n.role == Iprobe {
		return false
	}
	r.rename(n)
	if !r.rejoin.catchingUp {
		return false
	}
	defer r.review()
	if source, ok := r.recall(n.name.child(keySource)); ok && n.wild && source < uint64(n.comm.Size()) {
		n.op.Dictate(int(source))
		n.sourced = true
	}
	how, withdrawn := r.recall(n.name.child(keyWithdrawal))
	if withdrawn {
		n.op.Finish(withdrawals[how%uint64(len(withdrawals))])
	}
	return withdrawn
}

func (r *Replayer) rename(n *Note) {
	f := n.op.Facts()
	if n.role == Send {
		n.name = r.name(streamSend, n.comm, f.Source, f.Tag)
		return
	}
	source := f.Source
	if n.wild {
		source = AnySource
	}
	r.outcomes.receives++
	n.history = history{name: r.name(streamRecv, n.comm, source, f.Tag), order: r.outcomes.receives, wild: source == AnySource, deferred: n.deferred}
}

// NameTask names one of a series of tasks that every incarnation starts in the same order.
func (r *Replayer) NameTask(n *Note) { n.name = r.name(streamTask, n.comm, 0, 0) }

// renameAll is for the epoch after a checkpoint. The receives that have not been reported get the
// names that they would if they were posted now, as after a restart they are. Across any other
// step an operation keeps its name: a replacement must know its outcomes when it starts it,
// since the messages of the next epoch may be there already.
func (r *Replayer) renameAll() {
	var receives []*Note
	for n := range r.notes.All() {
		if n.order == 0 || n.op.Facts().Failed {
			n.name = 0
		} else {
			receives = append(receives, n)
		}
	}
	slices.SortFunc(receives, func(a, b *Note) int { return cmp.Compare(a.order, b.order) })
	again := func(f Facts) bool { return f.Stage == Posted && r.rejoin.catchingUp && !f.Frozen }
	for _, n := range receives {
		if again(n.op.Facts()) {
			n.op.Unpost()
		}
	}
	for _, n := range receives {
		switch f := n.op.Facts(); {
		case again(f) && n.wild:
			n.op.Repost(AnySource)
		case again(f):
			n.op.Repost(f.Source)
		default:
			r.renameInPlace(n, f)
		}
	}
}

// renameInPlace renames a receive that stays as it is, and records its source anew if it has one.
func (r *Replayer) renameInPlace(n *Note, f Facts) {
	r.rename(n)
	switch _, known := r.recall(n.name.child(keySource)); {
	case known:
		n.sourced = true
	case f.Stage != Posted:
		r.Matched(n, f.Matched)
	case f.Source != AnySource: // it was dictated, so no match will record it
		r.Matched(n, f.Source)
	}
}

// Unask forgets the tests and the probes of this epoch.
// The replacement has shown where it stands, so its next message need not be one that is known.
func (r *Replayer) Unask() {
	r.rejoin.unvouched = false
	maps.DeleteFunc(r.outcomes.streams, func(k key, _ uint64) bool { return k&ofIprobes != 0 })
	for n := range r.notes.All() {
		n.looks = 0
	}
}

// Matched hears that a receive or a probe has met a message from a member.
func (r *Replayer) Matched(n *Note, source int) {
	if n.wild && !n.sourced && n.name != 0 {
		n.sourced = true
		r.record(n.name.child(keySource), uint64(source))
	}
}

// Refuses reports whether a send whose context has already ended is to fail.
func (r *Replayer) Refuses(c Comm, dest, tag int, why error) bool {
	if r.rejoin.catchingUp {
		return false // Begin will find what its first incarnation did
	}
	how, _ := withdrawalOf(why)
	r.record(r.name(streamSend, c, dest, tag).child(keyWithdrawal), how)
	return true
}

// Withdraw hears that an operation is being taken back, and reports whether it has seen to that.
func (r *Replayer) Withdraw(n *Note, why error) bool {
	how, chosen := withdrawalOf(why)
	switch stage := n.op.Facts().Stage; {
	case n.role == carrier:
		return false
	case chosen && r.rejoin.catchingUp && (stage != Logged || n.synchronous):
		n.deferred = cmp.Or(n.deferred, why) // in its first incarnation it had committed
		return true
	case stage == Logged:
		r.withdrawSend(n, why)
		return true
	case chosen && stage == Posted && n.name != 0:
		r.record(n.name.child(keyWithdrawal), how)
	}
	return false
}

// Choose returns value, or in a replacement what the same call returned in its first incarnation.
func (r *Replayer) Choose(c Comm, value uint64) uint64 {
	k := r.name(streamChoice, c, 0, 0)
	if r.rejoin.catchingUp {
		value, _ = r.recall(k)
		r.review()
	} else if value != 0 {
		r.record(k, value)
	}
	return value
}
