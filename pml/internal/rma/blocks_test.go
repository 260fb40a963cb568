package rma_test

import (
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestBlocksShareFramesEvenWhereThereIsRemoteMemory(t *testing.T) {
	j := newJob(t, 16*12, networkMemory())
	var blocks []rma.Block
	want, data := make([]byte, len(j.region)), pattern(8*12)
	for i := range 12 {
		blocks = append(blocks, rma.Block{Offset: 16 * i, Len: 8})
		copy(want[16*i:], data[8*i:][:8])
	}
	j.origin.lease()
	j.origin.Modules[0].SetFull(true) // so that the first piece is kept for another try
	o := j.origin.start(rma.Request{Action: rma.Update, Blocks: blocks, Buf: data})
	j.origin.Modules[0].SetFull(false)
	j.settle()
	j.expectEnd(o, nil)
	j.expectBytes(j.region, want)
	j.expectSent(wire.KindAccess, 2)
}

func TestARequestWithOneBadBlockIsAFaultAndTouchesNothing(t *testing.T) {
	payload := func(v wire.Verb, offset uint64, length uint32, data int) []byte {
		return slices.Concat(wire.AppendBlock(wire.AppendBlock(wire.NewBlocks(v, 0), 0, 8), offset, length), pattern(data))
	}
	for name, payload := range map[string][]byte{
		"no list":              nil,
		"no blocks":            wire.NewBlocks(wire.VerbGet, 0),
		"half a list":          payload(wire.VerbGet, 8, 8, 0)[:20],
		"past the end":         payload(wire.VerbPut, 57, 8, 16),
		"an offset that wraps": payload(wire.VerbPut, 1<<64-4, 8, 16),
		"another size":         payload(wire.VerbPut, 8, 16, 24),
		"too little data":      payload(wire.VerbPut, 8, 8, 15),
		"a get with data":      payload(wire.VerbGet, 8, 8, 16),
		"a misaligned update":  payload(wire.VerbUpdate, 12, 8, 16),
		"a swap":               payload(wire.VerbSwap, 8, 8, 32),
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 64, conntest.Trusted())
			j.origin.lease()
			j.origin.say(j.target, wire.Access{Region: region0, Verb: wire.VerbBlocks, Size: 16}.Encode(), payload)
			j.target.expectFault("no lease allows")
			j.expectBytes(j.region, make([]byte, 64))
		})
	}
}

// FuzzBlocks gives a target any list of blocks. It must not panic, nor write if it finds a fault.
func FuzzBlocks(f *testing.F) {
	for verb := range wire.VerbFind + 2 {
		list := wire.AppendBlock(wire.AppendBlock(wire.NewBlocks(verb, 0), 56, 8), 0, 8)
		f.Add(list, uint8(16), uint8(0))
		f.Add(slices.Concat(list, pattern(16)), uint8(16), uint8(verb%2))
	}
	f.Fuzz(func(t *testing.T, payload []byte, size, operator uint8) {
		j := newJob(t, 64, conntest.Trusted())
		j.origin.lease()
		j.origin.Peers[j.target.Number].OnFrame = nil // it has not asked for the reply
		request := wire.Access{Region: region0, Verb: wire.VerbBlocks, Size: uint64(size), Operator: operator}
		j.origin.say(j.target, request.Encode(), payload[:min(len(payload), 200)])
		if len(j.target.Peers[j.origin.Number].Faults) > 0 {
			j.target.expectFault("no lease allows")
			j.expectBytes(j.region, make([]byte, 64))
		}
	})
}
