package contract

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

func peerCases() []Case {
	return []Case{
		{"reach", rule.Reach, 0, reachesWhomItSays},
		{"reach-pairs", rule.Pairs, frames | peers, pairsItsRails},
		{"reach-reasons", rule.Reasons, 0, givesReasons},
		{"reach-self", rule.Self, 0, reachesItself},
		{"reach-lazy", rule.Lazy, peers, connectsLazily},
		{"reach-bad-cards", rule.Cards, 0, distrustsCards},
		{"reach-later", rule.ManyPeers, frames | peers | alsoAsleep, addsDuringTraffic},
		{"reach-many", rule.ManyPeers, frames | peers, reachesMany},
		{"remove-peer", rule.Remove, frames | peers | alsoAsleep, removesPeer},
		{"remove-arrived", rule.Removed, frames | peers, dropsWhatHadArrived},
		{"replace-peer", rule.Replace, peers, replacesPeer},
	}
}

// mixedJob opens ranks 0 and 1 on one node, and 2 and 3 on another.
func (r *rig) mixedJob() (ends []*end, all []btl.Peer) {
	for rank := range jobSize {
		cfg := r.config(rank)
		cfg.Node = fmt.Sprint("node", rank/2)
		ends = append(ends, r.open(cfg))
		all = append(all, ends[rank].peer())
	}
	return ends, all
}

func reachesWhomItSays(r *rig) {
	ends, all := r.mixedJob()
	// Bits count places in the list, which here are not ranks.
	slices.Reverse(all)
	var reaches, reachedBy [jobSize][jobSize]bool
	for _, e := range ends {
		for part := range slices.Chunk(all, 3) {
			reach := e.addPeers(part...)[r.rail]
			if i, found := reach.Bits.NextSet(uint(len(part))); found {
				r.fatal(rule.Bits, "bit %d is set in the answer for %d peers", i, len(part))
			}
			for i, p := range part {
				reaches[e.rank][p.Rank] = reach.Bits.Test(uint(i))
				reachedBy[p.Rank][e.rank] = reach.Bits.Test(uint(i))
			}
		}
	}
	for i, a := range ends {
		for _, b := range ends[i:] {
			switch there, back := reaches[a.rank][b.rank], reachedBy[a.rank][b.rank]; {
			case there != back:
				r.fatal(rule.Pairs, "rank %d reaches rank %d: %v; the other way: %v", a.rank, b.rank, there, back)
			case there:
				r.use(a, b)
			}
		}
	}
}

// pairsItsRails offers two interfaces, for a transport that opens a module on each. An
// answer by the module at which a frame arrived must come to the module that sent it.
func pairsItsRails(r *rig) {
	r.adjust = func(cfg *btl.Config) {
		cfg.Interfaces = twoInterfaces()
	}
	a := r.openOrSkip(r.config(0), "on two interfaces")
	if len(a.modules) == 1 {
		r.t.Skipf("the transport has one rail")
	}
	b := r.join(1)
	b.addPeers(a.peer())
	for i, reach := range a.addPeers(b.peer()) {
		if !reach.Bits.Test(0) || a.modules[i].Info().MaxPayload == 0 {
			continue
		}
		there, back := r.frame(a, b, 1), r.frame(b, a, 1)
		a.m = a.modules[i]
		r.deliver(there)
		j := read(r, &there.at)
		b.m = b.modules[j]
		r.deliver(back)
		if at := read(r, &back.at); at != i {
			r.t.Fatalf("module %d of one rank sends to module %d of the other, and that sends to module %d", i, j, at)
		}
	}
}

// givesReasons puts a bad card first, so that a module which stops at it is found out.
func givesReasons(r *rig) {
	ends, all := r.mixedJob()
	all[3].Cards = [][]byte{{}}
	slices.Reverse(all)
	reach := ends[0].addPeers(all...)[r.rail]
	for i, p := range all {
		if reached, why := reach.Bits.Test(uint(i)), reach.Reasons[i]; reached == (why != nil) {
			r.t.Fatalf("for rank %d the bit is %v and the reason is %v: want one or the other", p.Rank, reached, why)
		}
	}
	usual := map[Span]int{SameNode: 1, OtherNodes: 2, OwnRank: 0}[r.Span]
	if i := jobSize - 1 - usual; !reach.Bits.Test(uint(i)) {
		r.fatal(rule.Reach, "rank %d is not reached, in a list that has a bad card before it: %v", usual, reach.Reasons[i])
	}
}

func reachesItself(r *rig) {
	a := r.open(r.config(0))
	if why := a.add(a.peer()); why != nil {
		r.t.Skipf("the rail does not reach its own rank: %v", why)
	}
	r.use(a, a)
	if r.Info.MaxPayload == 0 {
		return
	}
	r.deliver(r.frames(a, a, 2*len(mixed), mixed...)...)
	accepted, _ := r.fill(a, a)
	r.drain(a, a, accepted)
	r.settleLoans(a)
}

func connectsLazily(r *rig) {
	ends, all := r.mixedJob()
	before := r.descriptors()
	for _, e := range ends {
		e.addPeers(all...)
	}
	r.linger()
	for _, d := range r.descriptors().Since(before) {
		if d.Connected() {
			r.t.Fatalf("AddPeers opened a connection: %v", d)
		}
	}
}

// distrustsCards sends nothing to the cards that it spoils, since one of them
// could be some other program's address.
func distrustsCards(r *rig) {
	a, b := r.pair()
	third := r.open(r.config(2))
	r.harm(a, third)
	p := third.peer()
	whole, good := p.Cards, p.Cards[r.rail]
	cards := [][]byte{
		good, append(bytes.Clone(good), 0), bytes.Repeat(good, btl.MaxCard/max(1, len(good))),
		make([]byte, len(good)), bytes.Repeat([]byte{0xFF}, len(good)), bytes.Repeat([]byte{0xFF}, btl.MaxCard),
	}
	for n := range good {
		flipped, next := bytes.Clone(good), bytes.Clone(good)
		flipped[n] ^= 0xFF
		next[n]++
		cards = append(cards, good[:n], flipped, next)
	}
	for _, card := range cards {
		// The peer may also have opened fewer rails than this rank, or more.
		for _, count := range slices.Compact([]int{1, len(whole), min(len(whole)+1, btl.MaxRails)}) {
			given := slices.Clip(bytes.Clone(card))
			p.Cards = slices.Repeat([][]byte{given}, count)
			for i, reach := range a.addPeers(p) {
				if reach.Bits.Test(0) {
					a.call("RemovePeer", func() { a.modules[i].RemovePeer(p.Rank) })
				}
			}
			if diff := check.Diff(card, given); diff != "" {
				r.t.Fatalf("AddPeers changed a card, %s", diff)
			}
		}
	}
	r.use(a, b)
}

func addsDuringTraffic(r *rig) {
	a, b := r.openPair()
	accepted, _ := r.fill(a, b)
	a.addPeers()
	// The ranks come out of order, so that a table must both grow and fill a gap.
	d, c := r.join(3, a, b), r.join(2, a, b)
	r.drain(a, b, accepted)
	r.settleLoans(a)
	for _, e := range []*end{b, c, d} {
		r.greet(a, e)
	}
}

// reachesMany has more peers than a word has bits, all of whom send at once.
func reachesMany(r *rig) {
	const size = 71
	r.adjust = func(cfg *btl.Config) { cfg.Size = size }
	hub := r.openOrSkip(r.config(0), fmt.Sprint("in a job of ", size))
	var (
		spokes []*end
		all    []btl.Peer
	)
	// A transport whose ranks are slow to open, or run out of something, gets fewer.
	for start := time.Now(); len(spokes) < size-1 && time.Since(start) < 3*r.patience(); {
		e, err := r.tryOpen(r.config(len(spokes) + 1))
		if err != nil {
			break
		}
		e.start()
		e.mustAdd(hub)
		spokes, all = append(spokes, e), append(all, e.peer())
	}
	reach := hub.addPeers(all...)[r.rail]
	for i, e := range spokes {
		if !reach.Bits.Test(uint(i)) {
			r.fatal(rule.Bits, "rank %d, in a list of %d, is not reached: %v", e.rank, len(all), reach.Reasons[i])
		}
		// So many modules in one process may keep each other from connecting in time.
		r.harm(hub, e)
	}
	for _, sleepy := range []bool{false, true} {
		var inward, outward []*frame
		for _, e := range spokes {
			inward, outward = append(inward, r.frame(e, hub, 100)), append(outward, withMore(r.frame(hub, e, 100))...)
		}
		r.sleepy = sleepy
		r.deliverAtOnce(inward)
		r.send(outward...)
		hub.flush()
		r.await(outward...)
	}
}

func removesPeer(r *rig) {
	a, b := r.openPair()
	c := r.join(2, a)
	r.greet(a, c)
	r.fill(a, b)
	failed := read(r, &a.to(b).failed)
	a.remove(b)
	r.only(a).awaitLoans(rule.Remove, a, "after RemovePeer")
	r.linger()
	if read(r, &a.to(b).failed) > failed {
		r.fatal(rule.Remove, "RemovePeer led to Sink.Fail: %s", read(r, &a.to(b).trouble))
	}
	b.thaw()
	r.intrude(a, b)
	b.reset(a) // so that it dials again
	r.intrude(a, b)
	r.greet(a, c)
}

// dropsWhatHadArrived removes a peer whose frames are waiting, at each stage of being handed up.
func dropsWhatHadArrived(r *rig) {
	const batch, begun = 24, 4
	for _, stage := range []struct {
		open, bulk, replaced bool
		polls                int
	}{{open: true}, {open: true, polls: 1}, {open: true, bulk: true, polls: 1}, {}, {open: true, replaced: true}, {open: true, replaced: true, polls: 1}} {
		r.apart(func(job *rig) {
			a, b := job.pair()
			if stage.open {
				job.greet(a, b)
			}
			if stage.bulk {
				job.fill(b, a)
			}
			a.freeze()
			for _, f := range withMore(job.frames(b, a, batch, 10)...) {
				if !job.push(f) {
					break
				}
			}
			b.flush()
			job.linger()
			for range stage.polls {
				a.poll(idlePolls)
			}
			a.remove(b)
			before := a.handed.Load()
			if stage.replaced { // the rank is then known again, but these frames are not its successor's
				b.close()
				job.introduce(a, job.successor(b))
			}
			a.thaw()
			job.linger()
			// The ledger allows a polled module none. Here an event-driven one has had
			// the time to reach the sink with every call that it had begun.
			if late := a.handed.Load() - before; late > begun {
				job.fatal(rule.Removed, "%d calls of Sink.Frame for a peer began after RemovePeer had returned", late)
			}
		})
	}
}

// replacesPeer replaces a rank twice: once while its path is idle, and once while it is full both ways.
func replacesPeer(r *rig) {
	a, b := r.pair()
	for _, busy := range []bool{false, r.Info.MaxPayload > 0} {
		r.use(a, b)
		// Whatever counts connections has counted further than the successor's will.
		for i := 0; i < 3 && r.Info.MaxPayload > 0; i++ {
			b.reset(a)
			r.greet(b, a)
			a.reset(b)
			r.greet(a, b)
		}
		if busy {
			r.fill(b, a)
			r.fill(a, b)
		}
		a.remove(b)
		b.close()
		a.thaw()
		b = r.successor(b)
		r.introduce(a, b)
	}
	r.use(b, a)
	r.linger()
	r.awaitLoans(rule.Remove, a, "after RemovePeer")
}
