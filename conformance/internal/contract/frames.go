package contract

import (
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

func frameCases() []Case {
	return []Case{
		{"sizes", "The peer's sink gets Header and Payload with the same lengths", frames, carriesEverySize},
		{"dial-both", "The first Send on a path, or the first after it failed, opens it.", frames | peers, opensFromBothEnds},
		{"own-header", "f and f.Header are the caller's again when Send returns", frames, leavesHeader},
		{"own-payload", "Copied means that the frame was accepted, and the payload is the caller's again.", frames, leavesPayload},
		{"loans", "Every lent buffer is handed back with [Sink.Done], exactly once", frames, handsBackLoans},
		{"loans-same-token", "It means nothing to a module, and several loans may have the same one.", frames, countsLoansNotTokens},
		{"flush", "Flush sends on their way the frames that were held back for Frame.More.", frames, flushes},
		{"more", "The module may hold this one back until Flush, or until a frame without More on this path.", frames, releasesHeldFrames},
		{"never-blocks", "Send offers a frame for a peer that the module reaches, and never blocks.", frames, neverBlocks},
		{"full-room", "The module will call Sink.Room or Sink.Fail for the path, unless the path is reset first.", frames, tellsOfRoom},
		{"slow-sink", "such a module must not call it from inside Send, or while holding a lock that Send needs", frames | eventDriven, sendsBesideSlowSink},
		{"polled-calls", "A polled module calls Frame, Place and Placed only from inside Poll", frames | polled, callsOnlyFromPoll},
		{"place-discard", "The answer is either size bytes long, or nil, which means discard.", frames | polled, discards},
		{"place-again", "the module asks again before the next, and may get nil where it had got a buffer before", frames | polled, asksAgain},
		{"concurrent", "Calls to one module never overlap and never nest", frames | peers, worksConcurrently},
		{"quiesce", "Frames must keep moving in between.", frames, movesWhileQuiesced},
	}
}

// mixed holds sizes that a module is likely to treat differently.
var mixed = []int{0, 1, 40, 200, 1000, 5000, 70000}

func carriesEverySize(r *rig) {
	a, b := r.pair()
	limits := []int{1, r.Info.EagerLimit, r.Info.ChunkSize, r.Info.MaxPayload}
	for n := 32; n < min(r.Info.MaxPayload, 1<<17); n *= 2 {
		limits = append(limits, n)
	}
	var sizes []int
	for _, n := range limits {
		sizes = append(sizes, max(0, n-1), n, min(n+1, r.Info.MaxPayload))
	}
	slices.Sort(sizes)
	longest := btl.MaxHeader - r.Info.HeaderBytes
	for _, size := range slices.Compact(sizes) {
		plain, bulk := r.frameWith(a, b, longest, size), r.frameWith(a, b, longest, size)
		bulk.bulk = true
		r.deliver(plain, bulk, r.frameWith(b, a, 1, size))
	}
	var batch []*frame
	for header := 1; header <= longest; header++ {
		batch = append(batch, r.frameWith(a, b, header, 0), r.frameWith(a, b, header, header))
	}
	r.deliver(batch...)
}

func opensFromBothEnds(r *rig) {
	ends := r.ranks(jobSize)
	var accepted, refused []*frame
	for _, a := range ends {
		for _, b := range ends {
			if a == b {
				continue
			}
			if f := r.frame(a, b, 100); a.offer(f) == btl.Full {
				refused = append(refused, f)
			} else {
				accepted = append(accepted, f)
			}
		}
	}
	r.deliver(refused...)
	r.await(accepted...)
}

// held returns frames that the module may hold back, which is when it is most
// tempted to keep what is not its own.
func (r *rig) held(a, b *end, sizes ...int) []*frame {
	batch := r.frames(a, b, 3*len(sizes), sizes...)
	for _, f := range batch {
		f.more = true
	}
	r.send(batch...)
	return batch
}

func (r *rig) deliverHeld(sizes ...int) {
	a, b := r.openPair()
	batch := r.held(a, b, sizes...)
	a.flush()
	r.await(batch...)
}

func leavesHeader(r *rig)  { r.deliverHeld(0) }
func leavesPayload(r *rig) { r.deliverHeld(mixed...) }
func flushes(r *rig)       { r.deliverHeld(1) }

func releasesHeldFrames(r *rig) {
	a, b := r.openPair()
	batch := r.held(a, b, 1)
	r.deliver(r.frame(a, b, 1))
	r.await(batch...)
}

// lendMuch sends frames that a module which ever borrows would, and waits for
// them to be handed back.
func (r *rig) lendMuch(token btl.Token) {
	a, b := r.openPair()
	batch := r.frames(a, b, 12, 1<<20, 1000, 70000)
	for i, f := range batch {
		f.token, f.bulk = token, i%2 == 0
	}
	r.deliver(batch...)
	filling, _ := r.fill(a, b)
	b.thaw()
	r.await(filling...)
	r.awaitLoans(a, "once their frames had arrived")
	if read(r, &a.borrowed) == 0 {
		r.t.Skipf("the module copied every payload")
	}
	r.linger()
}

func handsBackLoans(r *rig)       { r.lendMuch(0) }
func countsLoansNotTokens(r *rig) { r.lendMuch(1<<64 - 1) }

// neverBlocks leaves it to the watchdog to find a call that waits for the peer.
func neverBlocks(r *rig) {
	a, b := r.openPair()
	r.fill(a, b)
	for _, f := range r.frames(a, b, 4*len(mixed), mixed...) {
		r.try(f)
	}
}

func tellsOfRoom(r *rig) {
	a, b := r.openPair()
	for range 2 {
		accepted, heard := r.fill(a, b)
		if heard == nil {
			r.t.Skipf("the module took %d frames for a peer that was not reading, and never answered Full", len(accepted))
		}
		b.thaw()
		r.until("Sink.Room or Sink.Fail, after a full path had been drained", heard)
		r.await(accepted...)
		r.greet(a, b)
	}
}

func sendsBesideSlowSink(r *rig) {
	a, b := r.openPair()
	b.freeze()
	var inbound []*frame
	for stalled := false; !stalled; {
		if r.t.Context().Err() != nil {
			r.giveUp("a frame to be handed up")
		}
		inbound = append(inbound, r.frame(a, b, 1))
		r.push(inbound[len(inbound)-1])
		stalled = r.lingerUnless(func() bool { return b.stalled > 0 })
	}
	for _, f := range r.frames(b, a, len(mixed), mixed...) {
		r.try(f)
	}
	b.flush()
	b.thaw()
	r.greet(a, b)
}

func callsOnlyFromPoll(r *rig) {
	a, b := r.openPair()
	b.freeze()
	first := r.frame(a, b, 1)
	r.send(first)
	r.linger()
	// Each of these gives the module a chance to hand up what is waiting.
	r.try(r.frame(b, a, 1))
	b.flush()
	b.arm()
	b.thaw()
	r.await(first)
}

// placeWith drains a full path into a placer that change has set up.
func (r *rig) placeWith(change func(*placer)) placer {
	a, b := r.openPair()
	accepted, _ := r.fill(a, b)
	r.mu.Lock()
	change(&b.placer)
	r.mu.Unlock()
	b.thaw()
	r.await(accepted...)
	r.greet(a, b)
	if read(r, &b.placer.asked) == 0 {
		r.t.Skipf("the module hands up every frame whole")
	}
	return read(r, &b.placer)
}

func discards(r *rig) { r.placeWith(func(p *placer) { p.discard = true }) }

func asksAgain(r *rig) {
	if r.placeWith(func(p *placer) { p.withdraw = true }).withdrawn == 0 {
		r.t.Skipf("the module placed each payload within one Poll")
	}
}

// worksConcurrently gives each rank its own goroutines, one after another, so
// that modules run at once and none can count on a goroutine or a thread.
func worksConcurrently(r *rig) {
	ends := r.ranks(jobSize)
	for range 4 {
		var ranks []func()
		finished := 0
		for _, a := range ends {
			var batch []*frame
			for _, b := range ends {
				if a != b {
					batch = append(batch, r.frames(a, b, 2*len(mixed), mixed...)...)
				}
			}
			ranks = append(ranks, func() {
				d := r.only(a)
				d.deliver(batch...)
				r.mu.Lock()
				finished++
				r.mu.Unlock()
				d.until("the other ranks' frames", func() bool { return finished == len(ends) })
			})
		}
		r.t.Together(ranks...)
	}
}

func movesWhileQuiesced(r *rig) {
	a, b := r.pair()
	for _, method := range []struct {
		name string
		call func(btl.Module)
	}{{"Quiesce", btl.Module.Quiesce}, {"Resume", btl.Module.Resume}} {
		a.each(method.name, method.call)
		if b != a {
			b.each(method.name, method.call)
		}
		r.deliver(r.frames(a, b, len(mixed), mixed...)...)
		r.greet(b, a)
	}
}
