package contract

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
)

// A driver makes the calls that keep some ends going while a case waits. The
// rig's own drives them all.
type driver struct {
	t    *check.T
	r    *rig
	solo *end // if not nil, the only end that it drives

	// sleepy polls a module only when it has said that there is work.
	sleepy bool
	// sleepsThroughSends leaves an end armed when it sends, as happens when one
	// goroutine sends while another is parked.
	sleepsThroughSends bool
}

// only returns a driver for one end, so that each can have its own goroutine.
func (r *rig) only(e *end) *driver { return &driver{t: r.t, r: r, solo: e, sleepy: r.sleepy} }

func (d *driver) step() (worked bool) {
	d.r.mu.Lock()
	ends := slices.DeleteFunc(slices.Clone(d.r.ends), func(e *end) bool {
		return e.closed || d.solo != e && (d.solo != nil || e.gate != nil) || len(e.polled) == 0
	})
	d.r.mu.Unlock()
	for _, e := range ends {
		if d.sleepy {
			worked = e.doze() || worked
		} else {
			worked = e.poll(idlePolls) || worked
		}
	}
	return worked
}

// drive steps until cond, which it calls under r.mu, or the case's end.
func (d *driver) drive(cond func() bool) bool {
	const eagerSteps = 20
	for steps := 0; ; steps++ {
		d.r.mu.Lock()
		met := cond()
		d.r.mu.Unlock()
		switch {
		case met:
			return true
		case d.t.Context().Err() != nil:
			return false
		case d.step() && steps%1024 != 1023: // a module that is always busy must not starve the rest
		case steps < eagerSteps:
			runtime.Gosched()
		default:
			time.Sleep(500 * time.Microsecond)
		}
	}
}

// until is drive, and fails the case if the awaited thing never happens.
func (d *driver) until(what string, cond func() bool) {
	if !d.drive(cond) {
		d.giveUp(what)
	}
}

func (d *driver) giveUp(what string) {
	if d.sleepy {
		what += ", polling only after Sink.Wake or a busy Arm"
	}
	if trouble := read(d.r, &d.r.trouble); trouble != "" {
		what += "; the last trouble was that " + trouble
	}
	d.t.Fatalf("gave up waiting for %s", what)
}

// linger drives for long enough to give what must not happen its chance. On a
// slow machine that can miss a fault, but never invents one.
func (d *driver) linger() { d.lingerUnless(func() bool { return false }) }

func (d *driver) lingerUnless(cond func() bool) (met bool) {
	deadline := time.Now().Add(15 * time.Millisecond)
	d.step()
	d.drive(func() bool {
		met = cond()
		return met || time.Now().After(deadline)
	})
	return met
}

// try offers f once. If that gave Full, heard says whether the module has since
// called Sink.Room or Sink.Fail.
func (d *driver) try(f *frame) (accepted bool, heard func() bool) {
	answers := func() int { return f.from.rooms[f.to.rank] + f.from.failed[f.to.rank] }
	d.r.mu.Lock()
	before := answers()
	d.r.mu.Unlock()
	if f.from.offer(f) != btl.Full {
		return true, nil
	}
	f.from.flush()
	return false, func() bool { return answers() > before }
}

// send offers the frames until each has been accepted.
func (d *driver) send(frames ...*frame) {
	for _, f := range frames {
		for tries := 1; ; tries++ {
			accepted, heard := d.try(f)
			if accepted {
				break
			}
			d.until(fmt.Sprintf("Sink.Room or Sink.Fail at rank %d, after Send answered Full", f.from.rank), heard)
			if d.t.Context().Err() != nil {
				d.giveUp(fmt.Sprintf("Send to accept %v", f))
			}
			d.step()
			if tries > 3 {
				time.Sleep(time.Millisecond)
			}
		}
	}
}

// push offers a frame that may never be accepted, for a little while.
func (d *driver) push(f *frame) {
	for range 3 {
		if accepted, heard := d.try(f); accepted || !d.lingerUnless(heard) {
			return
		}
	}
}

// await waits for frames that were sent, and sends again only those whose loss
// the rail's promises allow.
func (d *driver) await(frames ...*frame) {
	missing := slices.Clone(frames)
	for {
		var again []*frame
		met := d.drive(func() bool {
			missing = slices.DeleteFunc(missing, func(f *frame) bool { return f.arrived > 0 })
			for _, f := range missing {
				if f.excused(d.r) && time.Since(f.sent) > resendAfter {
					again = append(again, f)
				}
			}
			return len(missing) == 0 || len(again) > 0
		})
		if len(missing) == 0 {
			return
		}
		if !met || d.t.Context().Err() != nil {
			d.giveUp(fmt.Sprintf("%d of %d frames that a %v rail had accepted, first %v",
				len(missing), len(frames), d.r.Info.Delivery, missing[0]))
		}
		for _, f := range again {
			d.send(f)
			f.from.flush()
			d.step()
		}
	}
}

func (d *driver) deliver(frames ...*frame) {
	d.send(frames...)
	d.await(frames...)
}

// greet passes a frame each way.
func (d *driver) greet(a, b *end) {
	d.deliver(d.r.frame(a, b, 1))
	d.deliver(d.r.frame(b, a, 1))
}

// Limits on what fill sends to a module that never says Full.
const (
	fillBytes  = 24 << 20
	fillFrames = 2048
)

// fill freezes b and sends it bulk frames until the path stays full. It returns
// those accepted, and a test for the answer to the last Full, which is nil if
// there never was one.
func (d *driver) fill(a, b *end) (accepted []*frame, heard func() bool) {
	b.freeze()
	for bytes := 0; bytes < fillBytes && len(accepted) < fillFrames; {
		f := d.r.frame(a, b, btl.MaxPayloadLimit)
		f.bulk = true
		ok, answered := d.try(f)
		bytes += f.size
		if ok {
			accepted = append(accepted, f)
			continue
		}
		heard = answered
		if !d.lingerUnless(heard) {
			break
		}
	}
	return accepted, heard
}

// awaitLoans waits until e's module has handed everything back.
func (d *driver) awaitLoans(e *end, when string) {
	d.until(fmt.Sprintf("rank %d's lent buffers to be handed back %s", e.rank, when), func() bool { return len(e.loans) == 0 })
}
