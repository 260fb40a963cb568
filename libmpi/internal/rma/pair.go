package rma

import (
	"context"
	"iter"

	"github.com/railyard-mpi/railyard/libmpi/internal/scratch"
	"github.com/railyard-mpi/railyard/mpi"
)

// This file has the atomic accesses to pairs that are not plain runs of bytes.

// An element is how a predefined type lies in memory. A pair may have a gap between its two parts,
// which is not in its packed form, and which no access may change.
type element struct {
	size       int // in memory, with the gap
	gapAt, gap int
}

// pairOf returns the layout of a pair whose parts have such sizes. An integer is aligned to its size.
func pairOf(value, index int) element {
	e := element{size: roundUp(value, index) + index, gap: roundUp(value, index) - value}
	if e.gap > 0 {
		e.gapAt = value
	}
	return e
}

// around turns a function of packed elements into one of elements as they lie in memory.
func (e element) around(combine func(acc, in []byte)) func(acc, in []byte) {
	if e.gap == 0 {
		return combine
	}
	return func(acc, in []byte) {
		packed := e.packedSize(len(acc))
		both := make([]byte, 2*packed) // The runtime passes no more than a frame holds.
		e.closeGaps(both[:packed], acc)
		e.closeGaps(both[packed:], in)
		combine(both[:packed], both[packed:])
		e.openGaps(acc, both[:packed])
	}
}

// packedSize returns the packed size of elements that take so many bytes with their gaps, and
// spreadSize is its reverse.
func (e element) packedSize(spread int) int { return spread / e.size * (e.size - e.gap) }
func (e element) spreadSize(packed int) int { return packed / (e.size - e.gap) * e.size }

func (e element) closeGaps(packed, spread []byte) {
	for ; len(spread) > 0; packed, spread = packed[e.size-e.gap:], spread[e.size:] {
		copy(packed, spread[:e.gapAt])
		copy(packed[e.gapAt:], spread[e.gapAt+e.gap:e.size])
	}
}

// openGaps leaves the gaps as they are.
func (e element) openGaps(spread, packed []byte) {
	for ; len(spread) > 0; packed, spread = packed[e.size-e.gap:], spread[e.size:] {
		copy(spread[:e.gapAt], packed)
		copy(spread[e.gapAt+e.gap:e.size], packed[e.gapAt:])
	}
}

// starts turns the blocks of elements into one block for each, gap and all.
func (e element) starts(blocks iter.Seq2[int, int]) iter.Seq2[int, int] {
	return func(yield func(offset, length int) bool) {
		next := 0 // how many bytes of data there are before the next element
		for offset, length := range blocks {
			for ; next < length; next += e.size - e.gap {
				if !yield(offset+next, e.size) {
					return
				}
			}
			next -= length
		}
	}
}

// accessGapped starts an atomic access to pairs that have a gap, such as MPI_SHORT_INT. Each must be
// one block to be atomic, so the buffers are copied with gaps too.
func (w *Window) accessGapped(ctx context.Context, a *Access, p *Progress, base int) error {
	e, spread := a.Operator.element, *a
	size := e.spreadSize(len(a.Buf))
	space, err := scratch.Get(size + e.spreadSize(len(a.Old)))
	if err != nil {
		return err
	}
	clear(space.Bytes) // The gaps travel, and must not have what the memory held before.
	spread.Buf = space.Bytes[:size]
	e.openGaps(spread.Buf, a.Buf)
	if a.Old != nil {
		spread.Old = space.Bytes[size:]
	}
	err = w.scatter(ctx, &spread, p, base, e.starts(a.Type.Blocks(a.Count)))
	result, fetched := a.Old, spread.Old
	if a.Action == mpi.ActionAtomicGet {
		result, fetched = a.Buf, spread.Buf
	}
	if err != nil {
		fetched = nil
	}
	w.Defer(p, a.Rank, len(space.Bytes), func() {
		e.closeGaps(result, fetched)
		space.Release()
	})
	return err
}
