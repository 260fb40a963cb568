package contract

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// try offers f once, and flushes if that gave Full, as the stack does.
func (d *driver) try(f *frame) (accepted bool) {
	if f.from.offer(f) != btl.Full {
		return true
	}
	f.from.flush()
	return false
}

// answered returns a condition: that a owes no answer for its path to b.
func answered(a, b *end) func() bool { return func() bool { return !a.path(b.rank).owed } }

// awaitAnswer waits for what a owes for its path to b, if anything.
func (d *driver) awaitAnswer(a, b *end, when string) {
	if !d.drive(answered(a, b)) {
		d.giveUp(rule.Room, fmt.Sprintf("Sink.Room or Sink.Fail at rank %d for rank %d, %s%s", a.rank, b.rank, when, d.r.troubleBetween(a, b)))
	}
}

// send offers the frames until each has been accepted.
func (d *driver) send(frames ...*frame) {
	for _, f := range frames {
		for tries := 1; !d.try(f); tries++ {
			d.awaitAnswer(f.from, f.to, "after Send answered Full")
			if d.expired() {
				d.giveUp(rule.Opens, fmt.Sprintf("Send to accept %v%s", f, d.r.troubleBetween(f.from, f.to)))
			}
			d.step()
			if tries > 3 {
				time.Sleep(time.Millisecond)
			}
		}
	}
}

// push offers a frame that may never be accepted, for a little while.
func (d *driver) push(f *frame) (accepted bool) {
	for range 3 {
		if d.try(f) {
			return true
		}
		if !d.within(2*moment, answered(f.from, f.to)) {
			break
		}
	}
	return false
}

// resendAfter is how long a frame that may have been lost is waited for.
const resendAfter = 5 * time.Millisecond

// await waits for frames that were sent, and sends again only those whose loss
// the rail's promises allow.
func (d *driver) await(frames ...*frame) {
	missing := slices.Clone(frames)
	lost := func(f *frame) bool { return f.arrived == 0 && f.excused() && time.Since(f.sent) > resendAfter }
	for {
		var again []*frame
		d.drive(func() bool {
			for len(missing) > 0 && missing[0].arrived > 0 {
				missing = missing[1:]
			}
			if len(missing) > 0 && lost(missing[0]) {
				again = slices.DeleteFunc(slices.Clone(missing), func(f *frame) bool { return !lost(f) })
			}
			return len(missing) == 0 || len(again) > 0
		})
		if len(missing) == 0 {
			return
		}
		if d.expired() {
			d.giveUpOn(d.r.promise(), missing[0])
		}
		// So few that a link which lost them for lack of room can take them all.
		const burst = 64
		for _, f := range again[:min(len(again), burst)] {
			d.send(f)
			f.from.flush()
		}
	}
}

func (d *driver) giveUpOn(rule string, f *frame) {
	d.giveUp(rule, fmt.Sprintf("%v, which a %v rail had accepted%s", f, d.r.Info.Delivery, d.r.troubleBetween(f.from, f.to)))
}

func (d *driver) deliver(frames ...*frame) {
	d.send(frames...)
	d.await(frames...)
}

// deliverAtOnce offers every frame before it waits for anything. It offers one
// again only after the answer to its Full.
func (d *driver) deliverAtOnce(frames []*frame) {
	refused := slices.DeleteFunc(slices.Clone(frames), func(f *frame) bool { return f.from.offer(f) != btl.Full })
	for _, f := range refused {
		d.awaitAnswer(f.from, f.to, "after Send answered Full")
	}
	d.send(refused...)
	d.await(frames...)
}

// greet passes a frame each way.
func (d *driver) greet(a, b *end) {
	d.deliver(d.r.frame(a, b, 1))
	d.deliver(d.r.frame(b, a, 1))
}

// unaided waits for the frames of an experiment, with no further call but Poll,
// since sending one again could hide the fault. Where a loss is excused it
// repeats the whole experiment, until each of its frames has arrived in some round.
func (d *driver) unaided(rule string, experiment func() []*frame) {
	var seen []bool
	for wait := resendAfter; ; wait = min(2*wait, 8*moment) {
		batch := experiment()
		if seen == nil {
			seen = make([]bool, len(batch))
		}
		deadline := time.Now().Add(wait)
		d.drive(func() bool {
			for i, f := range batch {
				seen[i] = seen[i] || f.arrived > 0
			}
			i := slices.Index(seen, false)
			return i < 0 || batch[i].excused() && time.Now().After(deadline)
		})
		switch i := slices.Index(seen, false); {
		case i < 0:
			return
		case d.expired():
			d.giveUpOn(rule, batch[i])
		}
	}
}

// fill freezes b and sends it the longest frames until the path stays full, if it
// ever does. It returns those accepted, and whether Send ever answered Full.
func (d *driver) fill(a, b *end) (accepted []*frame, full bool) {
	return d.fillWith(a, b, func(f *frame) { f.bulk = true }, btl.MaxPayloadLimit)
}

// fillWith is fill for frames whose sizes go round the given ones, and which shape changes.
func (d *driver) fillWith(a, b *end, shape func(*frame), sizes ...int) (accepted []*frame, full bool) {
	const maxBytes = 24 << 20
	maxOffers := 10000
	if d.r.Info.Delivery == btl.BestEffort {
		maxOffers = 2000
	}
	b.freeze()
	for offers, bytes := 0, 0; bytes < maxBytes && offers < maxOffers && !d.expired(); offers++ {
		f := d.r.frame(a, b, sizes[offers%len(sizes)])
		shape(f)
		bytes += f.size
		if d.try(f) {
			accepted = append(accepted, f)
			continue
		}
		full = true
		if !d.within(cmp.Or(d.fullFor, moment), answered(a, b)) {
			break
		}
	}
	a.flush()
	return accepted, full
}

// drain thaws b, and waits for what fill had sent and for the answer to its last Full.
func (d *driver) drain(a, b *end, accepted []*frame) {
	b.thaw()
	d.awaitAnswer(a, b, "after a full path had been drained")
	d.awaitAll(accepted)
}

// awaitAll is await for a flood, of which a best-effort rail may have lost most.
// There it waits for the first and the last few.
func (d *driver) awaitAll(flood []*frame) {
	const few = 16
	if d.r.Info.Delivery == btl.BestEffort && len(flood) > 2*few {
		flood = slices.Concat(flood[:few], flood[len(flood)-few:])
	}
	d.await(flood...)
}

// awaitLoans waits until e's module has handed everything back, as the rule promises.
func (d *driver) awaitLoans(rule string, e *end, when string) {
	d.until(rule, fmt.Sprintf("rank %d's lent buffers to be handed back %s", e.rank, when), func() bool { return len(e.loans) == 0 })
}

// settleLoans is awaitLoans for frames that have arrived.
func (d *driver) settleLoans(e *end) { d.awaitLoans(rule.Loans, e, "once their frames had arrived") }
