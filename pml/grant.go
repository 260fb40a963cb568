package pml

import (
	"cmp"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// This file has what becomes of a short message whose sender has no credit:
//
//  1. The sender asks for credit, and waits for the answer. Any grant lets the message go eagerly.
//  2. If the receiver has none to give, the sender announces its messages, so that the receiver's
//     program can get at any of them. Beyond a few, it needs room for that.
//  3. When credit comes, the sender supplies the bytes of those that are still waiting.

// lacksCredit reports whether only credit keeps a send from going with its first frame.
func (p *peer) lacksCredit(o *op) bool {
	limits := p.conn.Limits()
	longest := limits.Pipeline
	if o.mode == Synchronous {
		longest = limits.Eager
	}
	return !p.allowance.Covers(credit.Cost(len(o.buf))) && len(o.buf) <= longest && !o.comm.exempt
}

// awaitsCredit reports whether such a send is to wait, rather than be announced.
func (p *peer) awaitsCredit() bool {
	if p.allowance.Refused() || p.urgent || p.e.draining() {
		return false
	}
	if p.allowance.Ask() {
		p.conn.Queue(wire.Bare(wire.KindAskCredit))
	}
	return true
}

func (p *peer) creditAsked() {
	p.account.Starved()
	p.reviewCredit()
	p.conn.Queue(wire.Bare(wire.KindCredit))
}

// supplyArrived takes the bytes of a message that has been announced. They are not needed if it has
// been matched since, or taken into a cut.
func (p *peer) supplyArrived(m wire.Supply, payload []byte) {
	review, paid := p.pay(len(payload))
	if !paid {
		return
	}
	if r := p.unsupplied.Find(m.Send); r != 0 {
		p.unsupplied.Remove(m.Send, r)
		p.e.store.Supply(r, payload)
	}
	if review {
		p.reviewCredit()
	}
}

// reviewCredit grants the peer more credit, and the room that it has asked for, if it may have them.
func (p *peer) reviewCredit() {
	if p.account.Review() {
		p.conn.AnswerWhereHeard()
	}
	if !p.wantsRoom || p.gone() != nil {
		return
	}
	e := p.e
	count := e.credit.SpareRoom()
	if count == 0 {
		p.logLimit()
		if p.waiting == 0 && p.polled == 0 && !e.comms.awaitsAny() && !e.draining() {
			p.WantTick()
			return
		}
		count = credit.NeededRoom
	}
	p.wantsRoom = false
	p.conn.Queue(wire.Room{Count: count}.Encode())
}

// logLimit tells, once, that a peer is being held back because too many of its messages
// wait here. A program that abandons messages would otherwise stall with no word of why.
func (p *peer) logLimit() {
	e := p.e
	if e.counters.limitLogged || !p.account.Full() {
		return
	}
	e.counters.limitLogged = true
	source := slices.MaxFunc(e.peers.used, func(a, b *peer) int { return cmp.Compare(a.account.Held(), b.account.Held()) })
	type label struct {
		comm string
		tag  uint32
	}
	held := make(map[label]int)
	for _, c := range e.comms.sorted() {
		name := c.label()
		for r := range c.queued() {
			if entry := e.store.At(r); int(entry.Key.Source()) == source.rank {
				held[label{name, entry.Key.Tag()}] += stored.Footprint(entry)
			}
		}
	}
	attrs := []any{"limit", e.cfg.UnexpectedLimit, "bytes", e.credit.Held(), "source", source.rank, "source_bytes", source.account.Held()}
	if len(held) > 0 {
		most := slices.MaxFunc(slices.Collect(maps.Keys(held)), func(a, b label) int {
			return cmp.Or(cmp.Compare(held[a], held[b]), cmp.Compare(b.tag, a.tag), cmp.Compare(b.comm, a.comm))
		})
		attrs = append(attrs, "comm", most.comm, "tag", most.tag, "tag_bytes", held[most], "tags", len(held))
	}
	e.cfg.Rails.Logger.Warn("a sender has used up its share of RAILYARD_UNEXPECTED_LIMIT, and now waits for its messages to be received or discarded", attrs...)
}
