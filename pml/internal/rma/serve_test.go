package rma_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestAReplyThatWaitsHasTheBytesThatTheRegionHadWhenItsRequestCame(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	j.origin.lease()
	j.target.Modules[0].SetFull(true)
	got := make([]byte, 8*5)
	for i := range 5 {
		copy(j.region, numbers(uint64(i+1)))
		j.origin.start(rma.Request{Action: rma.Get, Buf: got[8*i:][:8]})
		j.Settle()
	}
	j.target.Modules[0].SetFull(false)
	j.Settle()
	j.expectBytes(got, numbers(1, 2, 3, 4, 5))
}

func TestAReplyThatAModuleHasBorrowedIsNotWrittenOverByTheNext(t *testing.T) {
	j := newJob(t, 16, conntest.Trusted())
	copy(j.region, numbers(1, 2))
	j.origin.lease()
	j.target.Modules[0].Borrows = true
	got := numbers(0, 0)
	for offset := 0; offset < 16; offset += 8 {
		j.origin.start(rma.Request{Action: rma.Get, Offset: offset, Buf: got[offset:][:8]})
		j.Only(wire.KindAccess).Deliver()
	}
	j.Settle()
	j.expectBytes(got, numbers(1, 2))
}

func TestAReplyThatIsTooLongForAFrameGoesInSeveral(t *testing.T) {
	j := newJob(t, 2500, conntest.Trusted())
	copy(j.region, pattern(2500))
	j.origin.lease()
	j.origin.say(j.target, wire.Access{Region: region0, Verb: wire.VerbGet, Size: 2500}.Encode(), nil)
	var got []byte
	var last []bool
	for _, f := range j.Held(wire.KindReply) {
		got = append(got, f.Payload...)
		last = append(last, wire.DecodeReply(f.Header).Last)
	}
	j.expectBytes(got, j.region)
	if !slices.Equal(last, []bool{false, false, true}) {
		t.Errorf("which are marked as the last: %v", last)
	}
}

func TestARequestThatNoLeaseAllowsIsAFaultAndTouchesNothing(t *testing.T) {
	const size = 128 << 10
	for name, c := range map[string]struct {
		m       wire.Access
		payload int
	}{
		"another window":          {wire.Access{Region: wire.RegionID{Window: 8}, Verb: wire.VerbPut, Size: 8}, 8},
		"another region":          {wire.Access{Region: wire.RegionID{Window: windowID, Number: 1}, Verb: wire.VerbPut, Size: 8}, 8},
		"no verb":                 {wire.Access{Region: region0, Size: 8}, 8},
		"no bytes":                {wire.Access{Region: region0, Verb: wire.VerbGet}, 0},
		"past the end":            {wire.Access{Region: region0, Verb: wire.VerbPut, Offset: size - 7, Size: 8}, 8},
		"an offset that wraps":    {wire.Access{Region: region0, Verb: wire.VerbPut, Offset: 1<<64 - 4, Size: 8}, 8},
		"a size that wraps":       {wire.Access{Region: region0, Verb: wire.VerbGetBulk, Offset: 8, Size: 1<<64 - 4}, 0},
		"a long bulk get":         {wire.Access{Region: region0, Verb: wire.VerbGetBulk, Size: 1<<20 + 8}, 0},
		"a put of another length": {wire.Access{Region: region0, Verb: wire.VerbPut, Size: 8}, 9},
		"a get with a payload":    {wire.Access{Region: region0, Verb: wire.VerbGet, Size: 8}, 8},
		"too long a get":          {wire.Access{Region: region0, Verb: wire.VerbGet, Size: size}, 0},
		"bulk with a payload":     {wire.Access{Region: region0, Verb: wire.VerbPutBulk, Size: 8}, 8},
		"a misaligned update":     {wire.Access{Region: region0, Verb: wire.VerbUpdate, Offset: 4, Size: 8}, 8},
		"half an element":         {wire.Access{Region: region0, Verb: wire.VerbFetch, Size: 4}, 4},
		"a short operand":         {wire.Access{Region: region0, Verb: wire.VerbUpdate, Size: 16}, 8},
		"a nil operator":          {wire.Access{Region: region0, Verb: wire.VerbUpdate, Size: 8, Operator: add + 1}, 8},
		"an unknown operator":     {wire.Access{Region: region0, Verb: wire.VerbFetch, Size: 8, Operator: 255}, 8},
		"a swap of two elements":  {wire.Access{Region: region0, Verb: wire.VerbSwap, Size: 16}, 32},
		"half a swap":             {wire.Access{Region: region0, Verb: wire.VerbSwap, Size: 8}, 8},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, size, conntest.Trusted())
			j.origin.lease()
			j.origin.say(j.target, c.m.Encode(), c.m.Spill(pattern(c.payload)))
			j.target.expectFault("no lease allows")
			j.expectBytes(j.region, make([]byte, size))
			j.expectSent(wire.KindReply, 0)
		})
	}
}

func TestARankThatIsNoMemberGetsNoLeaseAndNoService(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	j.target.stranger = j.origin.Number
	j.origin.say(j.target, wire.AskLease{Region: region0}.Encode(), nil)
	j.expectSent(wire.KindDenyLease, 1)
	j.origin.say(j.target, wire.Access{Region: region0, Verb: wire.VerbPut, Size: 8}.Encode(), numbers(1))
	j.target.expectFault("no lease allows")
	j.expectBytes(j.region, numbers(0))
}

func TestAnOriginThatAsksForTooMuchAtOnceIsAtFault(t *testing.T) {
	for verb, allowed := range map[wire.Verb]int{wire.VerbGet: 33, wire.VerbGetBulk: 513} {
		j := newJob(t, 64<<10, wide())
		j.origin.lease()
		j.target.Modules[0].SetFull(true)
		request := wire.Access{Region: region0, Verb: verb, Size: 64 << 10}.Encode()
		for range allowed {
			j.origin.say(j.target, request, nil)
		}
		if faults := j.target.Peers[1].Faults; len(faults) > 0 {
			t.Fatalf("too soon: %q", faults)
		}
		j.origin.say(j.target, request, nil)
		j.target.expectFault("too many")
	}
}

func TestAnOriginThatAsksForLeasesWithoutEndIsAtFault(t *testing.T) {
	j := newJob(t, 8, conntest.Trusted())
	ask := wire.AskLease{Region: region0}.Encode()
	h := new(wire.Buffer).Build(0, 0, &ask)
	for range 1<<20 + 1 {
		j.target.peers[1].Handle(ask.Kind, h, nil)
	}
	j.target.expectFault("faster than it takes the answers")
}

// fuzzedFrame makes a frame out of seven bytes: its kind, five for its fields, and the length of its payload.
func fuzzedFrame(b []byte) (wire.Frame, []byte) {
	region, name, flag := wire.RegionID{Window: windowID, Number: uint64(b[3])}, uint32(b[2]), b[1]&1 != 0
	offset, size := uint64(int8(b[4])), uint64(int8(b[5]))
	frames := []wire.Frame{
		wire.Lease{Region: region, Size: 4 * size, Signature: element.Signature + uint32(offset), ElementSize: element.Size}.Encode(),
		wire.AskLease{Region: region}.Encode(),
		wire.ReturnLease{Region: region}.Encode(),
		wire.DenyLease{Region: region, Closing: flag}.Encode(),
		wire.RecallLease{Region: region, Closing: flag}.Encode(),
		wire.Reply{Name: name, Last: flag}.Encode(),
		wire.Offer{Name: name, Send: uint32(offset)}.Encode(),
	}
	f := wire.Access{Region: region, Offset: offset, Size: size, Name: name, Verb: wire.Verb(int(b[0]) - len(frames)), Operator: b[1]}.Encode()
	if int(b[0]) < len(frames) {
		f = frames[b[0]]
	}
	return f, bytes.Repeat([]byte{0xaa}, int(b[6]))
}

// FuzzFrames gives any one-sided frames to a rank that has a region, and accesses of its own
// under way. It must not panic, touch other memory, or end an access twice.
func FuzzFrames(f *testing.F) {
	lease := []byte{0, 0, 0, 0, 0, 64, 0}
	for kind := range byte(16) {
		for name := range byte(5) {
			f.Add(slices.Concat(lease, []byte{kind, 1, name, 0, 8, 8, 8, kind, 0, name, 0, 60, 8, 0, kind, 9, name, 1, 0xff, 0xff, 16}))
			f.Add(slices.Concat(lease, []byte{kind, 0, name, 0, 56, 8, 8, kind, 1, name, 0, 56, 8, 16}))
		}
	}
	f.Fuzz(func(t *testing.T, frames []byte) {
		rail := conntest.Trusted()
		rail.EagerLimit, rail.PipelineLimit = 8, 8
		j := newJob(t, 0, rail)
		// The region and the accesses' buffers have a guard on either side.
		memory := make([]byte, 8*64)
		region, buffers := memory[64:128], memory[192:448]
		victim := j.origin
		if _, err := victim.window.Attach(region); err != nil {
			t.Fatal(err)
		}
		j.target.Peers[victim.Number].OnFrame = nil // the fuzzer answers for it
		ops := []*op{
			victim.start(rma.Request{Action: rma.Load, Buf: buffers[:8]}),
			victim.start(rma.Request{Action: rma.Get, Buf: buffers[8:32]}),
			victim.start(rma.Request{Action: rma.CompareAndSwap, Buf: buffers[32:48], Old: buffers[248:]}),
			victim.start(rma.Request{Action: rma.Get, Buf: buffers[64:200]}),
		}
		for b := range slices.Chunk(frames[:len(frames)/7*7], 7) {
			frame, payload := fuzzedFrame(b)
			j.target.Peers[victim.Number].Conn.Send(&reliable.Outgoing{Frame: frame, Payload: payload})
			j.settle()
		}
		j.expectBytes(slices.Concat(memory[:64], memory[128:192], memory[448:]), make([]byte, 3*64))
		for _, o := range ops {
			if len(o.ends) > 1 {
				t.Errorf("an access has ended with %v", o.ends)
			}
		}
	})
}
