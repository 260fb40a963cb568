package mpi_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// The indexes of testOperators.
const (
	sumOf64 = iota
	sumOf16
	countThree
)

// testOperators has one whose elements are three bytes. Each counts by itself, so a torn one shows.
func testOperators() []mpi.Operator {
	return []mpi.Operator{
		sumOf64: mpi.OperatorOf[int64](mpi.AtomicSum), sumOf16: mpi.OperatorOf[uint16](mpi.AtomicSum),
		countThree: mpi.NewOperator(3, mpi.Sum[byte]),
	}
}

func byteWindow(ctx context.Context, c *mpi.Comm, size int) (*mpi.Window[byte], []byte, error) {
	w, memory, err := allocWindow[byte](ctx, c, size)
	if err != nil {
		return nil, nil, err
	}
	return w, memory, mpi.DefineOperators(ctx, w, testOperators())
}

// mappedAndFramed runs three ranks, of which the last sends frames.
func mappedAndFramed(t *testing.T, f func(context.Context, *mpi.Comm) error) {
	t.Run("local", func(t *testing.T) { mpitest.Run(t, 3, f, withoutMappingsAt(2)) })
	t.Run("tcp", func(t *testing.T) { mpitest.Run(t, 3, f, mpitest.Options(mpi.WithEnv(nil), mpi.WithTransports("tcp"))) })
}

func TestOperatorsOfManySizesAreAtomicAtAnyOffset(t *testing.T) {
	const rounds = 60
	one := binary.NativeEndian.AppendUint64(nil, 1)
	mappedAndFramed(t, func(ctx context.Context, c *mpi.Comm) error {
		w, memory, err := byteWindow(ctx, c, 32)
		if err != nil {
			return err
		}
		for range rounds {
			old := make([]byte, 6)
			for _, a := range []mpi.Access{
				{Offset: 0, Buf: one, Operator: sumOf64},
				{Offset: 9, Buf: one, Operator: sumOf64},
				{Offset: 17, Buf: []byte{1, 1, 1}, Operator: countThree},
				{Offset: 17, Buf: []byte{0, 0, 0, 1, 1, 1}, Old: old, Blocks: []mpi.Block{{Len: 3}, {Offset: 4, Len: 3}}, Operator: countThree},
			} {
				a.Action, a.Region = mpi.ActionAccumulate, w.Region(0)
				if !a.Try(w) {
					a.Start(w)
				}
			}
			if err := w.Flush(ctx, 0); err != nil {
				return err
			}
			if old[0] == 0 || old[0] != old[2] || old[3] != old[5] {
				return fmt.Errorf("the old elements are torn, or out of order: %v", old)
			}
		}
		if err := w.Free(ctx); err != nil || c.Rank() != 0 {
			return err
		}
		const n = 3 * rounds
		sum := binary.NativeEndian.AppendUint64(nil, n)
		if want := slices.Concat(sum, []byte{0}, sum, []byte{n, n, n, 0, n, n, n}, make([]byte, 8)); !bytes.Equal(memory, want) {
			return fmt.Errorf("the memory has %v; want %v", memory, want)
		}
		return nil
	})
}

// shuffledBlocks covers about half of so many bytes with whole elements of three bytes. A few blocks
// are longer than a frame.
func shuffledBlocks(random *rand.Rand, size int) (blocks []mpi.Block, total int) {
	for at := 0; ; {
		n := 3 * (1 + random.IntN(20))
		if random.IntN(2000) == 0 {
			n *= 2000
		}
		at += random.IntN(60)
		if at+n > size {
			break
		}
		blocks = append(blocks, mpi.Block{Offset: at, Len: n})
		at, total = at+n, total+n
	}
	random.Shuffle(len(blocks), func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
	return blocks, total
}

func TestEachActionReachesScatteredBlocksAndNothingElse(t *testing.T) {
	mappedAndFramed(t, scatterAndCheck(600<<10))
}

func TestScatteredBlocksSurviveTheFaultsOfANetwork(t *testing.T) {
	sim.Seeds(t, 6, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed}, func(ctx context.Context, r *sim.Rank) error {
			return scatterAndCheck(20<<10)(ctx, r.World)
		})
		return err
	})
}

func TestASearchOrAScatteredAccessEndsWhenItsTargetDies(t *testing.T) {
	sim.Seeds(t, 6, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 2}, func(ctx context.Context, r *sim.Rank) error {
			const size, address = 8 << 10, 100
			c := r.World
			w, _, err := byteWindow(ctx, c, size)
			if err == nil {
				err = errors.Join(w.Publish(w.Region(c.Rank()), address), c.Barrier(ctx))
			}
			if err == nil && c.Rank() == 1 {
				err = lastOf2(mpi.Recv[byte](ctx, c, nil, 0, 0))
				r.Kill(r.Rand.IntN(50), sim.WithProof)
				return errors.Join(err, lastOf2(mpi.Recv[byte](ctx, c, nil, 0, 0)))
			}
			blocks, total := shuffledBlocks(r.Rand, size)
			a := mpi.Access{Action: mpi.ActionAccumulate, Blocks: blocks, Buf: make([]byte, total), Old: make([]byte, total), Operator: countThree}
			err = errors.Join(err, mpi.Send[byte](ctx, c, nil, 1, 0))
			for err == nil {
				a.Region, a.Offset, err = w.Find(ctx, 1, address)
				if err == nil {
					err = a.Do(ctx, w)
				}
			}
			_ = w.Free(ctx) // its fence fails too
			return failsWith(err, mpi.ErrPeerFailed)
		})
		return err
	})
}

// scatterAndCheck has each rank try every action on blocks among so many bytes of the next rank's.
func scatterAndCheck(size int) func(context.Context, *mpi.Comm) error {
	const offset = 5
	return func(ctx context.Context, c *mpi.Comm) error {
		w, _, err := byteWindow(ctx, c, offset+size)
		if err != nil {
			return err
		}
		random := rand.New(rand.NewPCG(1, uint64(c.Rank())))
		blocks, total := shuffledBlocks(random, size)
		data, old, got, loaded := make([]byte, total), make([]byte, total), make([]byte, total), make([]byte, total)
		tripled, want, whole := make([]byte, total), make([]byte, offset+size), make([]byte, offset+size)
		for i := range data {
			data[i] = byte(random.Uint32())
			tripled[i] = 3 * data[i]
		}
		rest := tripled
		for _, b := range blocks {
			rest = rest[copy(want[offset+b.Offset:][:b.Len], rest):]
		}
		next := w.Region((c.Rank() + 1) % c.Size())
		for _, a := range []mpi.Access{
			{Action: mpi.ActionPut, Buf: data},
			{Action: mpi.ActionAccumulate, Buf: data, Old: old},
			{Action: mpi.ActionAccumulate, Buf: data},
			{Action: mpi.ActionGet, Buf: got},
			{Action: mpi.ActionAtomicGet, Buf: loaded},
		} {
			a.Region, a.Offset, a.Blocks, a.Operator = next, offset, blocks, countThree
			err = errors.Join(err, a.Do(ctx, w))
		}
		err = errors.Join(err, mpi.Get(ctx, w, whole, next, 0), w.Free(ctx))
		right := []bool{bytes.Equal(old, data), bytes.Equal(got, tripled), bytes.Equal(loaded, tripled), bytes.Equal(whole, want)}
		if slices.Contains(right, false) {
			return errors.Join(err, fmt.Errorf("which of the fetch, the get, the atomic get and the region are right: %v", right))
		}
		return err
	}
}

func TestABadAccessToBytesIsRefusedAndTouchesNothing(t *testing.T) {
	memory, buf := make([]byte, 16), []byte{1, 2, 3, 4, 5, 6}
	w, region := soleWindow(t, memory)
	atomic := mpi.Access{Action: mpi.ActionAccumulate, Region: region, Buf: buf, Operator: sumOf16}
	expectCause(t, atomic.Do(t.Context(), w), mpi.ErrInvalid, "DefineOperators")
	expectCause(t, mpi.DefineOperators(t.Context(), w, testOperators()), nil)
	for name, a := range map[string]mpi.Access{
		"an unknown action":      {Action: 255},
		"an unknown operator":    {Action: mpi.ActionAtomicGet, Operator: countThree + 1},
		"part of an element":     {Action: mpi.ActionAccumulate, Operator: sumOf64},
		"buffers that overlap":   {Action: mpi.ActionAccumulate, Operator: sumOf16, Old: buf},
		"past the end":           {Action: mpi.ActionPut, Offset: 11},
		"a block past the end":   {Action: mpi.ActionPut, Blocks: []mpi.Block{{Len: 3}, {Offset: 14, Len: 3}}},
		"a block that wraps":     {Action: mpi.ActionPut, Offset: 4, Blocks: []mpi.Block{{Offset: math.MaxInt - 7, Len: 6}}},
		"a block before":         {Action: mpi.ActionPut, Offset: 4, Blocks: []mpi.Block{{Offset: -1, Len: 6}}},
		"an empty block":         {Action: mpi.ActionPut, Blocks: []mpi.Block{{}, {Len: 6}}},
		"too few blocks":         {Action: mpi.ActionPut, Blocks: []mpi.Block{{Len: 5}}},
		"an element in two":      {Action: mpi.ActionAccumulate, Operator: sumOf16, Blocks: []mpi.Block{{Len: 3}, {Offset: 4, Len: 3}}},
		"a swap that has blocks": {Action: mpi.ActionCompareAndSwap, Operator: countThree, Old: make([]byte, 3), Blocks: []mpi.Block{{Len: 6}}},
	} {
		t.Run(name, func(t *testing.T) {
			a.Region, a.Buf = region, buf
			expectCause(t, a.Do(t.Context(), w), mpi.ErrInvalid)
			expectEqual(t, a.Try(w), false)
			_, err := a.Start(w).Wait(t.Context())
			expectCause(t, err, mpi.ErrInvalid)
			expectEqual(t, memory, make([]byte, 16))
		})
	}
	swap := mpi.Access{Action: mpi.ActionCompareAndSwap, Region: region, Offset: 13, Buf: []byte{0, 0, 0, 7, 8, 9}, Old: buf[:3], Operator: countThree}
	expectCause(t, swap.Do(t.Context(), w), nil)
	expectEqual(t, slices.Concat(memory[12:], buf[:3]), []byte{0, 7, 8, 9, 0, 0, 0})
	expectEqual(t, swap.Try(w), true)
	expectEqual(t, buf[:3], []byte{7, 8, 9})
}

func TestOperatorsThatDifferOrAreNotSoundAreRefusedOnEveryRank(t *testing.T) {
	sum := mpi.OperatorOf[int32](mpi.AtomicSum)
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		for i, odd := range [][]mpi.Operator{
			nil, {mpi.OperatorOf[float32](mpi.AtomicSum)}, {mpi.OperatorOf[float32](mpi.AtomicXor)},
			{mpi.NewOperator(65, mpi.Sum[byte])}, {mpi.NewOperator(4, nil)}, slices.Repeat([]mpi.Operator{sum}, 249),
		} {
			w, err := mpi.NewWindow[byte](ctx, c, nil)
			if err != nil {
				return err
			}
			err = mpi.DefineOperators(ctx, w, [][]mpi.Operator{{sum}, odd}[c.Rank()])
			if !errors.Is(err, mpi.ErrInvalid) {
				t.Errorf("list %d gave %v at rank %d", i, err, c.Rank())
			}
			// A refusal leaves nothing behind, so there is room for a full list.
			err = mpi.DefineOperators(ctx, w, slices.Repeat([]mpi.Operator{sum}, 248))
			if err := errors.Join(err, w.Free(ctx)); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestNonblockingFetchesKeepTheirOrder(t *testing.T) {
	mappedAndFramed(t, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewWindow(ctx, c, []int{1})
		if err != nil {
			return err
		}
		got, next := make([]int, 3), w.Region((c.Rank()+1)%c.Size())
		mpi.IgetAccumulate(w, []int{2}, got[:1], next, 0, mpi.AtomicSum)
		mpi.IgetAccumulate(w, []int{5}, got[1:2], next, 0, mpi.AtomicProd)
		mpi.IatomicGet(w, got[2:], next, 0)
		err = w.Free(ctx)
		if !slices.Equal(got, []int{1, 3, 15}) {
			return errors.Join(err, fmt.Errorf("got %v", got))
		}
		return err
	})
}
