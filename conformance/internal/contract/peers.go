package contract

import (
	"bytes"
	"fmt"
	"net"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
)

func peerCases() []Case {
	const added = "Frames from a rank or an incarnation that has not been added must not be handed up."
	return []Case{
		{"reach", "AddPeers says which of the peers the module can reach, and remembers those.", 0, reachesWhomItSays},
		{"reach-reasons", "Reasons holds, under i, why it does not reach peers[i].", 0, givesReasons},
		{"reach-self", "It may be called many times, and may name this rank itself.", 0, reachesItself},
		{"reach-nodes", "Ranks on different nodes must not share memory, even if they are on one machine.", peers, keepsNodesApart},
		{"reach-lazy", "It opens no connection.", peers, connectsLazily},
		{"reach-bad-cards", "The module may keep the cards, and must not change or trust them.", 0, distrustsCards},
		{"unknown-rank", added, frames | peers, refusesUnknownRank},
		{"unknown-incarnation", added, frames | peers, refusesOtherIncarnation},
		{"stranger", "Every rank of the job has the same one, and a stranger does not.", frames | peers, refusesStranger},
		{"stray-traffic", "Refused counts a stranger that the module turned away, and why.", peers, dropsStrayTraffic},
		{"wrong-address", "The module may keep the cards, and must not change or trust them.", frames | peers, refusesOthersFrames},
		{"remove-peer", "RemovePeer resets the path, forgets the peer, and refuses it from then on.", frames | peers, removesPeer},
		{"replace-peer", "A peer is added again only after RemovePeer.", peers, replacesPeer},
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
				r.t.Fatalf("bit %d is set in the answer for %d peers", i, len(part))
			}
			for i, p := range part {
				reaches[e.rank][p.Rank] = reach.Bits.Test(uint(i))
				reachedBy[p.Rank][e.rank] = reach.Bits.Test(uint(i))
			}
		}
	}
	check.Equal(r.t, "both ends must choose the same pairs", reaches, reachedBy)
	for i, a := range ends {
		for _, b := range ends[i:] {
			if reaches[a.rank][b.rank] {
				r.use(a, b)
			}
		}
	}
}

func givesReasons(r *rig) {
	ends, all := r.mixedJob()
	all[3].Cards = [][]byte{{}}
	reach := ends[0].addPeers(all...)[r.rail]
	for i := range all {
		if reached, why := reach.Bits.Test(uint(i)), reach.Reasons[i]; reached == (why != nil) {
			r.t.Fatalf("for rank %d the bit is %v and the reason is %v: want one or the other", i, reached, why)
		}
	}
}

func reachesItself(r *rig) {
	a := r.open(r.config(0))
	if why := a.add(a.peer()); why != nil {
		r.t.Skipf("the rail does not reach its own rank: %v", why)
	}
	r.use(a, a)
}

func keepsNodesApart(r *rig) {
	if !r.Info.SharesMemory {
		r.t.Skipf("the rail does not share memory")
	}
	ends, all := r.mixedJob()
	if ends[0].add(all[2]) == nil {
		r.t.Fatalf("a rail that shares memory reaches a rank on another node")
	}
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
	p := r.open(r.config(2)).peer()
	good := p.Cards[r.rail]
	cards := [][]byte{
		good, append(bytes.Clone(good), 0), bytes.Repeat(good, btl.MaxCard/max(1, len(good))),
		make([]byte, len(good)), bytes.Repeat([]byte{0xFF}, len(good)), bytes.Repeat([]byte{0xFF}, btl.MaxCard),
	}
	for n := range good {
		cards = append(cards, good[:n])
	}
	for _, card := range cards {
		given := slices.Clip(bytes.Clone(card))
		p.Cards = [][]byte{given}
		for i, reach := range a.addPeers(p) {
			if reach.Bits.Test(0) {
				a.call("RemovePeer", func() { a.modules[i].RemovePeer(p.Rank) })
			}
		}
		if diff := check.Diff(card, given); diff != "" {
			r.t.Fatalf("AddPeers changed a card, %s", diff)
		}
	}
	r.use(a, b)
}

// intrude tries to get frames from a to b that must not be handed up.
func (r *rig) intrude(a, b *end, why string) {
	for _, f := range r.frames(a, b, 4, 1, 100) {
		f.forbidden = why
		r.push(f)
		if read(r, &f.accepted) == 0 {
			break
		}
	}
	r.linger()
}

func refusesUnknownRank(r *rig) {
	a, b := r.open(r.config(0)), r.open(r.config(1))
	a.mustAdd(b)
	r.intrude(a, b, "its sender had not been added")

	// Once it has been added, what was kept waiting may come up.
	r.mu.Lock()
	for _, f := range r.ledger {
		f.forbidden = ""
	}
	r.mu.Unlock()
	b.mustAdd(a)
	r.greet(a, b)
}

func refusesOtherIncarnation(r *rig) {
	a, b := r.open(r.config(0)), r.open(r.config(1))
	a.mustAdd(b)
	successor := a.peer()
	successor.Incarnation++
	_ = b.add(successor) // a module may see through it at once
	r.intrude(a, b, "another incarnation of its sender had been added")
}

func refusesStranger(r *rig) {
	a, b := r.pair()
	cfg := r.config(a.rank)
	cfg.Key[len(cfg.Key)-1] ^= 1
	// A stranger that cannot even open, or find its way, is refused well enough.
	if stranger, err := r.tryOpen(cfg); err == nil {
		stranger.start()
		if stranger.add(b.peer()) == nil {
			for read(r, &b.refused)+read(r, &stranger.failed[b.rank]) == 0 {
				if r.t.Context().Err() != nil {
					r.giveUp("Sink.Refused, or else a failure of the stranger's path")
				}
				r.intrude(stranger, b, "its sender had the wrong key")
			}
		}
	}
	r.greet(a, b)
}

// dropsStrayTraffic sends noise to the sockets on which a rank listens.
func dropsStrayTraffic(r *rig) {
	if !r.subject.Isolated {
		r.t.Skipf("the transport's sockets can be told from others only in a process of its own")
	}
	a := r.open(r.config(0))
	before := r.descriptors()
	b := r.open(r.config(1))
	a.mustAdd(b)
	b.mustAdd(a)
	doors := 0
	for _, d := range r.descriptors().Since(before) {
		addr := d.Listening()
		if addr == nil {
			continue
		}
		doors++
		stray, err := new(net.Dialer).DialContext(r.t.Context(), addr.Network(), addr.String())
		r.t.Must("reaching the module's socket", err)
		r.t.Cleanup(func() { stray.Close() })
		for refused := read(r, &b.refused); !r.lingerUnless(func() bool { return b.refused > refused }); {
			if r.t.Context().Err() != nil {
				r.giveUp(fmt.Sprintf("Sink.Refused, after noise was sent to %v", addr))
			}
			_, _ = stray.Write(check.Pattern(doors, 200)) // the module may have hung up already
			if r.subject.LibraryListens {
				r.linger()
				break
			}
		}
	}
	if doors == 0 {
		r.t.Skipf("the module listens on no local socket")
	}
	r.use(a, b)
}

// refusesOthersFrames has the wrong rank answer at a peer's address, as happens
// when every host has a bridge with the same one.
func refusesOthersFrames(r *rig) {
	a, b, c := r.open(r.config(0)), r.open(r.config(1)), r.open(r.config(2))
	c.mustAdd(a)
	a.mustAdd(c)
	misplaced := b.peer()
	misplaced.Cards = c.peer().Cards
	if a.add(misplaced) == nil {
		r.intrude(a, b, "it had reached the wrong rank")
	}
	r.greet(a, c)
}

func removesPeer(r *rig) {
	a, b := r.openPair()
	r.fill(a, b)
	a.remove(b)
	r.awaitLoans(a, "after RemovePeer")
	b.thaw()
	r.intrude(b, a, "its sender had been removed")
}

func replacesPeer(r *rig) {
	a, b := r.pair()
	r.use(a, b)
	b.close()
	a.remove(b)
	cfg := r.config(b.rank)
	cfg.Incarnation++
	successor := r.open(cfg)
	a.mustAdd(successor)
	successor.mustAdd(a)
	r.use(a, successor)
}
