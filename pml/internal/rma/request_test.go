package rma_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestAtomicAccessesAreServedByTheTargetInTheOrderThatTheyStarted(t *testing.T) {
	j := newJob(t, 16, sharedMemory())
	fetched, missed, swapped, loaded := numbers(9, 9), numbers(9), numbers(9), numbers(9, 9)
	var ops []*op
	for _, r := range []rma.Request{
		{Action: rma.Update, Operator: add, Buf: numbers(1, 2)},
		{Action: rma.Update, Operator: add, Buf: numbers(10, 20), Old: fetched},
		{Action: rma.CompareAndSwap, Buf: numbers(1, 5), Old: missed},
		{Action: rma.CompareAndSwap, Offset: 8, Buf: numbers(22, 6), Old: swapped},
		{Action: rma.Load, Buf: loaded},
	} {
		ops = append(ops, j.origin.start(r))
	}
	j.settle()
	for _, o := range ops {
		j.expectEnd(o, nil)
	}
	j.expectBytes(slices.Concat(fetched, missed, swapped, loaded), numbers(1, 2, 11, 22, 11, 6))
	j.origin.expectStats(rma.Stats{Framed: 5})
}

// This is the first half of the package's invariant.
func TestALongUpdateGoesInWholeElementsAndTakesEffectOnceThoughFramesAreLost(t *testing.T) {
	const size = 2 * longest
	j := newJob(t, size, conntest.BestEffort())
	j.origin.lease()
	frames := 0
	j.Loses = func(f *conntest.Frame) bool {
		frames++
		return frames%7 == 0 || f.From == j.target.Number && j.Now() == 0 // so that requests are repeated
	}
	olds := [][]byte{pattern(size), pattern(size)}
	var ops []*op
	for _, old := range olds {
		ops = append(ops, j.origin.start(rma.Request{Action: rma.Update, Buf: bytes.Repeat(numbers(1), size/8), Old: old}))
	}
	j.Run(j.PeerTimeout() / 2)
	for i, o := range ops {
		j.expectEnd(o, nil)
		j.expectBytes(olds[i], bytes.Repeat(numbers(uint64(i)), size/8))
	}
	j.expectBytes(j.region, bytes.Repeat(numbers(2), size/8))
	if j.target.Endpoint.Stats().Duplicate == 0 {
		t.Error("no request has arrived twice, so the test shows little")
	}
}

func TestAnOriginLimitsTheRequestsThatAreUnanswered(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	j.origin.lease()
	for range 520 {
		j.origin.start(rma.Request{Action: rma.Update, Buf: numbers(1)})
	}
	j.expectSent(wire.KindAccess, 512)
	j.settle()
	j.expectBytes(j.region, numbers(520))
	j.expectIdle()
}

// wide is a rail that takes the longest piece in one frame.
func wide() conntest.Rail {
	rail := conntest.Trusted()
	rail.MaxPayload, rail.EagerLimit = 64<<10, 64<<10
	return rail
}

func TestAnOriginLimitsTheBytesThatItWaitsFor(t *testing.T) {
	const size = 40 * 64 << 10 // more than the target would hold at once
	j := newJob(t, size, wide())
	copy(j.region, pattern(size))
	j.origin.lease()
	got := make([]byte, size)
	o := j.origin.start(rma.Request{Action: rma.Load, Buf: got})
	j.expectSent(wire.KindAccess, 16)
	j.settle()
	j.expectEnd(o, nil)
	j.expectBytes(got, j.region)
}

func TestRequestsThatFindNoRoomGoWhenThereIsSome(t *testing.T) {
	for _, c := range []struct {
		action rma.Action
		size   int
	}{{rma.Put, piece}, {rma.Put, longest + 1}, {rma.Get, longest + 1}} {
		j := newJob(t, c.size, conntest.Trusted())
		j.origin.lease()
		buf := pattern(c.size)
		j.origin.Modules[0].SetFull(true)
		o := j.origin.start(rma.Request{Action: c.action, Buf: buf})
		if slices.ContainsFunc(j.pushes, func(b *bulk) bool { return !b.cancelled }) || o.loan.Out != 0 {
			t.Errorf("%+v has left a transfer, or %d loans", c, o.loan.Out)
		}
		j.origin.Modules[0].SetFull(false)
		j.settle()
		j.expectEnd(o, nil)
		j.expectBytes(buf, j.region)
	}
}

func TestBulkPutsDoNotUseUpTheLimitOnRequests(t *testing.T) {
	j := newJob(t, longest+1, conntest.Trusted())
	for range 520 {
		j.origin.do(rma.Request{Action: rma.Put, Buf: make([]byte, longest+1)})
	}
	j.expectIdle()
}

func TestABulkGetEndsOnlyWhenTheTargetsRailsHaveLetGoOfTheRegion(t *testing.T) {
	j := newJob(t, longest+1, conntest.Trusted())
	o := j.origin.start(rma.Request{Action: rma.Get, Buf: make([]byte, longest+1)})
	j.Settle()
	j.pushes[0].move()
	j.Settle()
	j.expectPending(o)
	j.pushes[0].pushed(nil)
	j.Settle()
	j.expectEnd(o, nil)
}

func TestATransferThatFailsEndsItsAccess(t *testing.T) {
	j := newJob(t, longest+1, conntest.Trusted())
	o := j.origin.start(rma.Request{Action: rma.Put, Buf: make([]byte, longest+1)})
	j.Settle()
	j.pushes[0].pushed(errs.ErrPeerFailed)
	j.expectEnd(o, errs.ErrPeerFailed)
}

func TestATransferThatOutlastsItsAccessDoesNotEndTheNext(t *testing.T) {
	j := newJob(t, longest+1, conntest.Trusted())
	abandoned := j.origin.start(rma.Request{Action: rma.Put, Buf: make([]byte, longest+1)})
	j.Settle()
	abandoned.access.Abandon()
	abandoned.access = nil
	next := j.origin.start(rma.Request{Action: rma.Load, Buf: numbers(0)})
	j.pushes[0].pushed(errs.ErrPeerFailed)
	j.Settle()
	j.expectEnd(next, nil)
	if abandoned.loan.Out != 0 {
		t.Error("the transfer has kept the buffer")
	}
}

func TestAReplyMayComeInParts(t *testing.T) {
	j := newJob(t, 16, conntest.Trusted())
	j.origin.lease()
	got := numbers(0, 0)
	o := j.origin.start(rma.Request{Action: rma.Get, Buf: got})
	j.target.say(j.origin, wire.Reply{Name: 1}.Encode(), numbers(1))
	j.expectPending(o)
	j.target.say(j.origin, wire.Reply{Name: 1, Last: true}.Encode(), numbers(2))
	j.expectEnd(o, nil)
	j.expectBytes(got, numbers(1, 2))
}

func TestAnAnswerThatDoesNotFitItsRequestIsAFault(t *testing.T) {
	// The access has the name 1.
	last, offer := wire.Reply{Name: 1, Last: true}.Encode(), wire.Offer{Name: 1}.Encode()
	const inBulk = longest + 1
	for name, c := range map[string]struct {
		action        rma.Action
		size, payload int
		answers       []wire.Frame
	}{
		"a reply to nothing":               {rma.Get, 8, 8, []wire.Frame{wire.Reply{Name: 2, Last: true}.Encode()}},
		"too much":                         {rma.Get, 8, 9, []wire.Frame{last}},
		"too little":                       {rma.Get, 8, 7, []wire.Frame{last}},
		"bytes for a put":                  {rma.Put, 8, 8, []wire.Frame{last}},
		"a reply to a bulk put":            {rma.Put, inBulk, 0, []wire.Frame{last}},
		"a reply before the offer":         {rma.Get, inBulk, 0, []wire.Frame{last}},
		"a reply before the transfer ends": {rma.Get, inBulk, 0, []wire.Frame{offer, last}},
		"an offer for nothing":             {rma.Get, inBulk, 0, []wire.Frame{wire.Offer{Name: 2}.Encode()}},
		"an offer for a short get":         {rma.Get, 8, 0, []wire.Frame{offer}},
		"an offer for a put":               {rma.Put, inBulk, 0, []wire.Frame{offer}},
		"two offers":                       {rma.Get, inBulk, 0, []wire.Frame{offer, offer}},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, inBulk, conntest.Trusted())
			j.origin.lease()
			buf := make([]byte, c.size)
			o := j.origin.start(rma.Request{Action: c.action, Buf: buf})
			for _, f := range c.answers {
				j.target.say(j.origin, f, pattern(c.payload))
			}
			j.origin.expectFault("request that was never made")
			j.expectPending(o)
			j.expectBytes(buf, make([]byte, c.size))
		})
	}
}

func TestAnAnswerToARequestThatHasYetToGoIsAFault(t *testing.T) {
	for _, f := range []wire.Frame{wire.Reply{Name: 1, Last: true}.Encode(), wire.Offer{Name: 1}.Encode()} {
		size := 8
		if f.Kind == wire.KindOffer {
			size = longest + 1
		}
		j := newJob(t, size, conntest.Trusted())
		j.origin.lease()
		j.origin.Modules[0].SetFull(true)
		j.origin.start(rma.Request{Action: rma.Get, Buf: make([]byte, size)})
		j.target.say(j.origin, f, nil)
		j.origin.expectFault("request that was never made")
	}
}
