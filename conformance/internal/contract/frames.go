package contract

import (
	"bytes"
	"math"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

func frameCases() []Case {
	return []Case{
		{"longest-header", rule.LongestHeader, frames, carriesLongestHeader},
		{"longest-frame", rule.LongestPayload, frames, carriesLongestFrame},
		{"sizes", rule.Lengths, frames | alsoAsleep, carriesEverySize},
		{"any-bytes", rule.AnyBytes, frames, carriesAnyBytes},
		{"dial-both", rule.Opens, frames | peers | alsoAsleep, opensFromBothEnds},
		{"own-header", rule.OwnHeader, frames, leavesHeader},
		{"own-payload", rule.Copied, frames, leavesPayload},
		{"loans", rule.Borrowed, frames, handsBackLoans},
		{"loans-same-token", rule.Tokens, frames, countsLoansNotTokens},
		{"place-discard", rule.Discard, frames | polled, discards},
		{"place-again", rule.PlaceAgain, frames | polled, asksAgain},
		{"quiesce", rule.Quiesce, frames, movesWhileQuiesced},
	}
}

// mixed holds sizes that a module is likely to treat differently.
var (
	mixed           = []int{0, 1, 40, 200, 1000, 5000, 70000}
	mixedAndLongest = slices.Concat(mixed, []int{btl.MaxPayloadLimit})
)

func carriesLongestHeader(r *rig) {
	a, b := r.pair()
	r.deliver(r.frameWith(a, b, r.longestHeader(), 0))
}

func carriesLongestFrame(r *rig) {
	a, b := r.pair()
	plain, bulk := r.frameWith(a, b, r.longestHeader(), btl.MaxPayloadLimit), r.frameWith(a, b, r.longestHeader(), btl.MaxPayloadLimit)
	bulk.bulk = true
	r.deliver(withMore(r.frame(a, b, 100))[0], plain, bulk)
}

func carriesEverySize(r *rig) {
	a, b := r.pair()
	longest := r.longestHeader()
	limits := []int{1, r.Info.EagerLimit, r.Info.ChunkSize, r.Info.MaxPayload}
	for n := 32; n < r.Info.MaxPayload; n *= 2 {
		limits = append(limits, n)
	}
	var sizes []int
	for _, n := range limits {
		sizes = append(sizes, max(0, n-1), n, min(n+1, r.Info.MaxPayload))
	}
	slices.Sort(sizes)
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

	// With the module's own bytes before it, some frame exactly fills each buffer
	// of a usual size. Nothing follows it that could push it along.
	const overhead = 100
	sweep := func(from, to int) {
		for size := max(0, from); size <= min(to, r.Info.MaxPayload); size++ {
			f := r.frame(a, b, size)
			f.bulk = size%4 == 3
			r.deliver(f)
		}
	}
	if r.sleepy {
		return
	}
	sweep(0, 260)
	for _, buffer := range []int{512, 1 << 10, 1500, 2 << 10, 4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10} {
		sweep(buffer-overhead, buffer)
	}
}

// carriesAnyBytes sends what could be taken for a module's own marks, and what compresses.
func carriesAnyBytes(r *rig) {
	a, b := r.openPair()
	var batch []*frame
	for range math.MaxUint8 + 1 {
		batch = append(batch, r.frameWith(a, b, 1, 0))
	}
	for _, content := range []int{check.Zeros, check.Ones, check.Text} {
		for i, size := range mixedAndLongest {
			plain, bulk := r.enter(a, b, check.Pattern(content, usualHeader+i), size), r.frame(a, b, size)
			plain.seed, bulk.seed, bulk.bulk = content, content, true
			batch = append(batch, plain, bulk)
		}
	}
	// Two frames that are the same are still two frames.
	twin := r.enter(a, b, bytes.Repeat([]byte{1}, usualHeader), 10)
	r.deliver(append(batch, twin)...)
	r.unaided(rule.AnyBytes, func() []*frame {
		r.mu.Lock()
		twin.accepted, twin.arrived = twin.accepted-twin.arrived, 0
		if r.Info.Delivery == btl.BestEffort {
			twin.accepted++ // the first may yet be repeated
		}
		r.mu.Unlock()
		r.send(twin)
		return []*frame{twin}
	})
}

// opensFromBothEnds sends on every path of a fresh job at once: first from one
// goroutine, and then from one for each rank, so that the dials race.
func opensFromBothEnds(r *rig) {
	everyPath := func(job *rig, from *end, ends []*end) (batch []*frame) {
		for _, to := range ends {
			if to != from {
				batch = append(batch, job.frame(from, to, 100))
			}
		}
		return batch
	}
	r.apart(func(job *rig) {
		var batch []*frame
		ends := job.ranks(jobSize)
		for _, a := range ends {
			batch = append(batch, everyPath(job, a, ends)...)
		}
		job.deliverAtOnce(batch)
		job.linger()
	})
	for range 3 {
		r.apart(func(job *rig) {
			ends := job.ranks(jobSize)
			job.inParallel(ends, func(d *driver, a *end) { d.deliverAtOnce(everyPath(job, a, ends)) })
		})
	}
}

// deliverHeld sends frames that the module may hold back, and then frames that
// must wait for room. That is when it is most tempted to keep what is not its own.
func (r *rig) deliverHeld(sizes ...int) {
	a, b := r.pair()
	for range 2 { // while the path opens, and when it is open
		batch := withMore(r.frames(a, b, 3*len(sizes), sizes...)...)
		r.send(batch...)
		a.flush()
		r.await(batch...)
	}
	count := 0
	accepted, _ := r.fillWith(a, b, func(f *frame) {
		count++
		f.more = count%5 < 2
	}, slices.Concat(sizes, []int{2000, 12000})...)
	r.drain(a, b, accepted)
}

func leavesHeader(r *rig)  { r.deliverHeld(0) }
func leavesPayload(r *rig) { r.deliverHeld(mixed...) }

// lendMuch sends frames that a module which ever borrows would, to several peers,
// and waits for them to be handed back.
func (r *rig) lendMuch(token *btl.Token) {
	a, spokes := r.openStar()
	var batch []*frame
	for _, b := range spokes {
		batch = append(batch, r.frames(a, b, 10, 1<<20, 1000, 70000, 0, 5000)...)
	}
	for i, f := range batch {
		f.token, f.bulk = token, i%2 == 0
	}
	r.deliver(batch...)
	r.settleLoans(a)
	filling, _ := r.fillWith(a, spokes[0], func(f *frame) { f.token, f.bulk = token, true }, btl.MaxPayloadLimit)
	r.drain(a, spokes[0], filling)
	r.settleLoans(a)
	if read(r, &a.borrowed) == 0 {
		r.t.Skipf("the module copied every payload")
	}
	r.linger()
}

func handsBackLoans(r *rig) { r.lendMuch(nil) }

func countsLoansNotTokens(r *rig) {
	for _, token := range []btl.Token{0, math.MaxUint64} {
		r.apart(func(job *rig) { job.lendMuch(&token) })
	}
}

// placeWith drains full paths into a placer that change has set up.
func (r *rig) placeWith(change func(*placer)) placer {
	a, b := r.openPair()
	r.mu.Lock()
	change(&b.placer)
	r.mu.Unlock()
	for _, sizes := range [][]int{{btl.MaxPayloadLimit}, {btl.MaxPayloadLimit, 70000, 100, 5000}, {100003}, {30011, 50021}} {
		accepted, _ := r.fillWith(a, b, func(f *frame) { f.bulk = true }, sizes...)
		r.drain(a, b, accepted)
		r.greet(a, b)
	}
	if read(r, &b.placer.asked) == 0 {
		r.t.Skipf("the module hands up every frame whole")
	}
	return read(r, &b.placer)
}

func discards(r *rig) { r.placeWith(func(p *placer) { p.discard = true }) }

func asksAgain(r *rig) {
	if r.placeWith(func(p *placer) { p.withdraw = true }).withdrawn == 0 {
		r.t.Skipf("the module placed each payload with one read")
	}
}

// movesWhileQuiesced changes state with frames on their way, and opens a path in each.
func movesWhileQuiesced(r *rig) {
	a, b := r.pair()
	for i, method := range []struct {
		name string
		call func(btl.Module)
	}{{"Quiesce", btl.Module.Quiesce}, {"Resume", btl.Module.Resume}} {
		accepted, _ := r.fill(a, b)
		a.each(method.name, method.call)
		if b != a {
			b.each(method.name, method.call)
			r.greet(r.join(2+i, a), a)
		}
		r.drain(a, b, accepted)
		r.deliver(r.frames(a, b, len(mixed), mixed...)...)
		r.greet(b, a)
	}
}
