package contract

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

func strangerCases() []Case {
	return []Case{
		{"unknown-rank", rule.NotAdded, frames | peers, refusesUnknownRank},
		{"unknown-incarnation", rule.NotAdded, frames | peers, refusesOtherIncarnations},
		{"wrong-address", rule.WrongRank, frames | peers, refusesOthersFrames},
		{"stranger", rule.Stranger, frames | peers, refusesStranger},
		{"stranger-counted", rule.Refused, frames | peers | sockets, countsStranger},
		{"stray-traffic", rule.Refused, peers | sockets, dropsStrayTraffic},
		{"silent-caller", rule.SilentStranger, peers | sockets, passesSilentCallers},
		{"silent-peer", rule.SlowPeer, frames | peers | sockets, passesSilentPeer},
	}
}

// intrude has each intruder try to get frames to an end. The ledger knows that
// they must not be handed up. It returns those that were accepted.
func (r *rig) intrude(to *end, intruders ...*end) (accepted []*frame) {
	// The first round opens every intruder's path at once, which saves time.
	for _, from := range intruders {
		if f := r.frame(from, to, 1); r.try(f) {
			accepted = append(accepted, f)
		}
	}
	r.linger()
	for _, from := range intruders {
		for _, f := range r.frames(from, to, 3, 100, 0, 1<<20) {
			f.bulk = f.size > 100
			if !r.push(f) {
				break
			}
			accepted = append(accepted, f)
		}
	}
	r.linger()
	return accepted
}

// refusesUnknownRank then adds the rank. What was accepted meanwhile may have been
// kept waiting. If it was dropped, a sound rail must have said so.
func refusesUnknownRank(r *rig) {
	a, b := r.join(0), r.join(1)
	r.use(b, r.join(2, b))
	a.mustAdd(b)
	accepted := r.intrude(b, a)
	b.mustAdd(a)
	r.await(accepted...)
	r.greet(a, b)
}

// impersonate has one incarnation of a rank send to an end that has added another.
func (r *rig) impersonate(sender, added uint32) {
	cfg := r.config(0)
	cfg.Incarnation = sender
	a, b := r.open(cfg), r.join(1)
	a.mustAdd(b)
	other := a.peer()
	other.Incarnation = added
	r.harm(a, b)
	_ = b.add(other) // a module may see through it at once
	r.intrude(b, a)
}

func refusesOtherIncarnations(r *rig) {
	r.apart(func(job *rig) { job.impersonate(0, 1) })
	r.apart(func(job *rig) { job.impersonate(1, 0) })

	// A rank that was taken for dead and replaced goes on sending over its open path.
	a, old := r.openPair()
	a.remove(old)
	cfg := r.config(old.rank)
	cfg.Incarnation++
	successor, err := r.tryOpen(cfg)
	if err != nil {
		return // the old one holds its address
	}
	successor.start()
	r.introduce(a, successor)
	r.greet(a, successor)
	r.intrude(a, old)
	old.reset(a)
	r.intrude(a, old)
	r.greet(a, successor)
}

// refusesOthersFrames has the wrong rank answer at a peer's address, as happens
// when every host has a bridge with the same one.
func refusesOthersFrames(r *rig) {
	a, b := r.join(0), r.join(1)
	c := r.join(2, a)
	r.harmAll()
	misplaced := b.peer()
	misplaced.Cards = c.peer().Cards
	if a.add(misplaced) == nil {
		r.intrude(b, a)
	}
	r.greet(a, c)
}

// openStranger opens a rank whose key differs in one bit of a byte, and has it add
// the victim. It returns nil for one that cannot even open, or find its way,
// which is refused well enough.
func (r *rig) openStranger(rank, place int, victim *end) *end {
	cfg := r.config(rank)
	cfg.Key[place] ^= 1 << (place % 8)
	stranger, err := r.tryOpen(cfg)
	if err != nil {
		return nil
	}
	stranger.start()
	if stranger.add(victim.peer()) != nil {
		return nil
	}
	return stranger
}

// refusesStranger has a stranger claim a peer's rank, before that peer's path has
// opened and after. It must not get through, or harm that path.
func refusesStranger(r *rig) {
	a, b := r.pair()
	if s := r.openStranger(a.rank, len(r.key)-1, b); s != nil {
		r.intrude(b, s)
		r.greet(a, b)
		s.reset(b)
		r.intrude(b, s)
		s.close()
		r.linger()
	}
	r.greet(a, b)

	// A stranger has taken a peer's address, and answers when the victim calls.
	if s := r.openStranger(2, 0, b); s != nil && b.add(s.peer()) == nil {
		write(r, &b.to(s).harmed, true)
		r.intrude(s, b)
		r.intrude(b, s)
	}
}

func countsStranger(r *rig) {
	a := r.join(0)
	b, _ := r.joinWithDoors(1, a)
	if r.subject.LibraryListens {
		r.t.Skipf("a library owns the sockets, and may refuse a stranger in silence")
	}
	s := r.openStranger(a.rank, 0, b)
	if s == nil {
		r.t.Skipf("a stranger cannot open, or finds no way to a rank")
	}
	// A stranger that finds out first, and hangs up, has not been turned away.
	for read(r, &b.refused)+read(r, &s.to(b).failed) == 0 {
		if r.expired() {
			r.giveUp(rule.Refused, "Sink.Refused, or else a failure of the stranger's path")
		}
		r.intrude(b, s)
	}
}

// noises are what a stray program might send. Those of all ones and all zeros
// look like the longest and the shortest lengths.
func noises() [][]byte {
	all := [][]byte{nil, []byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"), check.Pattern(0, 1400), check.Pattern(1, 8000)}
	for _, size := range []int{1, 3, 7, 12, 20, 33, 50, 100} {
		all = append(all, check.Pattern(size, size), make([]byte, size), bytes.Repeat([]byte{0xFF}, size))
	}
	return all
}

// dropsStrayTraffic sends noise to the sockets on which a rank listens.
func dropsStrayTraffic(r *rig) {
	a := r.join(0)
	b, doors := r.joinWithDoors(1, a)
	r.use(a, b)
	for _, door := range doors {
		stray := r.callAt(door)
		for refused := read(r, &b.refused); !r.within(moment, func() bool { return b.refused > refused }); {
			if r.expired() {
				r.giveUp(rule.Refused, fmt.Sprintf("Sink.Refused, after noise was sent to %v", door))
			}
			say(stray, check.Pattern(2, 200))
			if r.subject.LibraryListens {
				break
			}
		}
		for _, noise := range noises() {
			stray := r.callAt(door)
			say(stray, noise)
			r.step()
			stray.Close()
			r.step()
		}
	}
	r.linger()
	r.use(a, b)
	r.use(r.join(2, b), b)
}

// silentCallers are more than a few goroutines that take turns could get past.
const silentCallers = 12

// callSilently opens connections that say nothing, or only the first bytes of something.
func (r *rig) callSilently(doors []door) {
	for _, door := range doors {
		for i := range silentCallers {
			if caller := r.callAt(door); i%3 == 2 {
				say(caller, make([]byte, i/3+1))
			}
			r.step()
		}
	}
	r.linger()
}

func passesSilentCallers(r *rig) {
	a := r.join(0)
	b, doors := r.joinWithDoors(1, a)
	c := r.join(2, b)
	r.use(c, b)
	r.callSilently(slices.DeleteFunc(doors, door.datagrams))
	start := time.Now()
	r.use(a, b)
	r.use(c, b)
	if limit := 3 * r.patience(); time.Since(start) > limit {
		r.doubt(rule.SilentStranger, fmt.Sprintf("a peer's first frames took over %v beside callers that said nothing", limit))
	}
	r.closeBesideSilence(b)
}

// closeBesideSilence closes an end while the case's silent sockets are still open.
func (r *rig) closeBesideSilence(e *end) {
	stop := context.AfterFunc(r.t.Context(), func() {
		if r.t.Failed() {
			return
		}
		r.breach(rule.CloseEnds, "rank %d: Close has not returned", e.rank)
	})
	defer stop()
	e.close()
}

// passesSilentPeer puts a socket that never answers at a peer's address, as a
// stopped process has. The second time it takes no connection either.
func passesSilentPeer(r *rig) {
	for _, takesCalls := range []bool{true, false} {
		r.apart(func(job *rig) {
			a := job.join(0)
			b, doors := job.joinWithDoors(1, a)
			b.close()
			job.occupy(doors, takesCalls)
			c := job.join(2, a)
			for _, f := range job.frames(a, b, 3, 1, btl.MaxPayloadLimit) {
				job.try(f)
				job.step()
			}
			start := time.Now()
			job.greet(a, c)
			if limit := 3 * job.patience(); time.Since(start) > limit {
				job.doubt(rule.SlowPeer, fmt.Sprintf("a peer's first frames took over %v while another did not answer", limit))
			}
			a.reset(b)
			job.awaitLoans(rule.ResetLoans, a, "after Reset of a path that was still opening")
			// The dial that was reset is not reported, nor taken for the next.
			failed := read(job, &a.to(b).failed)
			for range 2 {
				a.reset(b)
				job.try(job.frame(a, b, btl.MaxPayloadLimit))
			}
			job.linger()
			if read(job, &a.to(b).failed) > failed && takesCalls && !job.subject.LibraryListens {
				job.doubt(rule.ResetSilent, "Sink.Fail came at once for a dial that followed a Reset, although its peer was only silent")
			}
			job.closeBesideSilence(a)
		})
	}
}
