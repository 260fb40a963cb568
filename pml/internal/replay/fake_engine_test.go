package replay

import (
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file is a toy engine for a rank. It calls the Replayer where the real one does, and
// matches messages by their source alone.

// A comm has all the ranks of the job.
type comm struct {
	rank *rank
	id   uint64
}

func (c *comm) ID() uint64    { return c.id }
func (c *comm) Size() int     { return len(c.rank.job.ranks) }
func (c *comm) Label() string { return fmt.Sprint(c.id) }

func (c *comm) Carry(m Message, n *Note) Op {
	r := c.rank
	o := &op{rank: r, note: n, message: m, facts: Facts{Peer: m.Rank}}
	o.envelope = wire.Envelope{Comm: c.id, Tag: m.Tag, Signature: m.Signature, Number: n.Number()}
	r.carriers[o] = true
	r.job.packets = append(r.job.packets, packet{from: r, to: r.job.ranks[m.Rank], carrier: o})
	return o
}

// An op is a send, a receive, a probe or a carrier.
type op struct {
	rank  *rank
	note  *Note
	facts Facts
	err   error
	got   string // by a receive

	message  Message // of a carrier
	envelope wire.Envelope
}

func (o *op) Facts() Facts       { return o.facts }
func (o *op) String() string     { return fmt.Sprint("an operation with rank ", o.facts.Source) }
func (o *op) Dictate(source int) { o.facts.Source = source }
func (o *op) Suspend()           { o.facts.Stage = Other }
func (o *op) done() bool         { return o.facts.Stage == Done }

func (o *op) Unpost() {
	o.rank.posted = slices.DeleteFunc(o.rank.posted, func(other *op) bool { return other == o })
}

func (o *op) Repost(source int) {
	o.facts.Source = source
	o.post()
}

func (o *op) Finish(err error) {
	o.facts.Stage, o.facts.Failed = Done, err != nil
	o.err = err
	if r := o.rank; r.carriers[o] {
		delete(r.carriers, o)
		r.Carried(o.note, err)
		r.Free(o.note)
	}
}

func (o *op) Withdraw(why error) {
	if !o.rank.Withdraw(o.note, why) && (o.facts.Stage == Posted || o.note.IsCarrier()) {
		o.Unpost()
		o.Finish(why)
	}
}

// report tells the program that an op is done.
func (o *op) report() { o.rank.Free(o.note) }

// is checks that an op is done, with an error or none.
func (o *op) is(want error) {
	if t := o.rank.job.t; !o.done() || !errors.Is(o.err, want) {
		t.Helper()
		t.Fatalf("%v should have ended with %v, but done is %t and the error is %v", o, want, o.done(), o.err)
	}
}

// has checks that a receive has its message.
func (o *op) has(want string) {
	if t := o.rank.job.t; !o.done() || o.got != want {
		t.Helper()
		t.Fatalf("%v should have received %q, but done is %t and it has %q", o, want, o.done(), o.got)
	}
}

func (o *op) waits() {
	if t := o.rank.job.t; o.done() {
		t.Helper()
		t.Fatalf("%v should be waiting, and has ended with %q and the error %v", o, o.got, o.err)
	}
}

func (r *rank) newOp(c *comm, role Role, member int) *op {
	o := &op{rank: r, facts: Facts{Source: member, Peer: member}}
	o.note = r.NewNote(o, c, role)
	return o
}

// send starts a standard send, and lets the job settle.
func (r *rank) send(to int, payload string) *op {
	return r.sendOn(r.world, Message{Rank: to, Payload: []byte(payload)})
}

func (r *rank) sendOn(c *comm, m Message) *op {
	o := r.newOp(c, Send, m.Rank)
	if !r.Begin(o.note) {
		o.facts.Stage = Logged
		r.Log(o.note, m)
		r.Schedule(m.Rank)
		r.job.settle()
	}
	return o
}

// recv starts a receive, and lets the job settle.
func (r *rank) recv(from int) *op {
	o := r.newOp(r.world, Receive, from)
	o.post()
	r.job.settle()
	return o
}

func (o *op) fits(source int) bool { return o.facts.Source == AnySource || o.facts.Source == source }

func (o *op) post() {
	r := o.rank
	if r.Begin(o.note) {
		return
	}
	i := slices.IndexFunc(r.unexpected, func(ref stored.Ref) bool { return o.fits(r.store.Source(ref)) })
	if i < 0 {
		o.facts.Stage = Posted
		r.posted = append(r.posted, o)
		return
	}
	ref := r.unexpected[i]
	o.meet(r.store.Source(ref))
	switch sender := r.senders[ref]; {
	case r.Consumes(o.note, ref):
	case sender != nil:
		o.take(sender)
	case r.store.Is(ref, stored.Partial):
		o.facts.Stage = Receiving
	default:
		o.got = r.payload(ref)
		o.Finish(nil)
	}
	r.discard(i)
}

func (o *op) meet(source int) {
	if o.facts.Source == AnySource {
		o.rank.Matched(o.note, source)
	}
	o.facts.Matched, o.facts.Peer = source, source
}

// take gives a receive the message of a carrier, or only its start.
func (o *op) take(carrier *op) {
	if carrier.rank.cutsShort {
		o.facts.Stage = Receiving
		return
	}
	o.got = string(carrier.message.Payload)
	o.Finish(nil)
	carrier.Finish(nil)
}

// discard drops a queued message.
func (r *rank) discard(i int) {
	ref := r.unexpected[i]
	r.unexpected = slices.Delete(r.unexpected, i, i+1)
	delete(r.senders, ref)
	r.Freed(ref)
	r.store.Free(ref)
}

func (r *rank) payload(ref stored.Ref) string {
	if r.store.Is(ref, stored.Announced|stored.Partial|stored.Hole) {
		return "(unfinished)"
	}
	buf := make([]byte, r.store.At(ref).Size)
	r.store.Read(ref, buf)
	return string(buf)
}

// arrive takes the message of another rank's carrier.
func (r *rank) arrive(carrier *op) {
	from := carrier.rank.id
	r.arrived[from]++
	a := r.Arrived(from, carrier.envelope)
	i := slices.IndexFunc(r.posted, func(o *op) bool { return o.fits(from) })
	switch {
	case a.Fills():
		if o, ok := r.Resume(a).(*op); ok {
			o.take(carrier)
			return
		}
	case i >= 0:
		o := r.posted[i]
		o.note.Takes(a)
		o.Unpost()
		o.meet(from)
		o.take(carrier)
		return
	}
	r.keep(a, carrier)
}

// keep stores a message that no receive has taken.
func (r *rank) keep(a Arrival, carrier *op) {
	m, sender := carrier.message, carrier.rank
	entry := match.Entry{Key: match.KeyOf(uint32(sender.id), m.Tag), Size: uint64(len(m.Payload))}
	switch {
	case sender.cutsShort:
		entry.Flags, m.Payload = stored.Partial, m.Payload[:1]
	case sender.announces || m.Synchronous:
		entry.Flags, m.Payload = stored.Announced, nil
	}
	ref := r.Hole(a, &entry)
	if ref != 0 {
		r.store.Fill(ref, &entry, m.Payload)
	} else {
		ref, _ = r.store.Add(&entry, m.Payload)
		r.unexpected = append(r.unexpected, ref)
	}
	r.Stored(a, ref)
	switch entry.Flags {
	case 0:
		carrier.Finish(nil)
	case stored.Announced:
		r.senders[ref] = carrier
	}
}

// iprobe returns the source of a queued message, if it finds one.
func (r *rank) iprobe() (source int, found bool) {
	p, look := r.BeginProbe(r.world, AnySource, 0)
	if !look {
		return 0, false
	}
	o := r.newOp(r.world, Iprobe, p.Source)
	defer o.report()
	r.Begin(o.note)
	i := slices.IndexFunc(r.unexpected, func(ref stored.Ref) bool { return o.fits(r.store.Source(ref)) })
	if i < 0 {
		return 0, false
	}
	o.meet(r.store.Source(r.unexpected[i]))
	o.Finish(nil)
	r.Found(p, o.note)
	return o.facts.Matched, true
}

// part ends the carriers to a rank that has gone.
func (r *rank) part(rank int, why error) {
	r.gone[rank] = true
	for o := range r.carriers {
		if o.facts.Peer == rank {
			o.Finish(why)
		}
	}
	for ref, carrier := range r.senders {
		if carrier.rank.id == rank {
			delete(r.senders, ref)
		}
	}
}
