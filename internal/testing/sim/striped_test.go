package sim

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
	"github.com/railyard-mpi/railyard/mpi"
)

// This file has copies by remote memory that are long enough to be cut into pieces.

// stripedSize returns a length that is often at or beside one at which a copy is cut otherwise.
func stripedSize(r *rand.Rand) int {
	if r.IntN(3) == 0 {
		return 1 + r.IntN(maxStriped)
	}
	return []int{32 << 10, 256 << 10, 256 << 10, 384 << 10, 768 << 10}[r.IntN(5)] + r.IntN(3) - 1
}

func stripedShape(seed uint64) fabric.Shape {
	return fabric.RandomStripedShape(rand.New(rand.NewPCG(seed, 2<<32)), outageBudget)
}

func TestRandomProgramsKeepEveryPromiseWhenStriped(t *testing.T) {
	const seeds = 40
	var pieces, refusals atomic.Int64
	ran := Seeds(t, seeds, func(seed uint64) error {
		s := writeScript(seed, true)
		result, err := Run(Config{
			Seed: seed, Ranks: s.ranks, Shape: stripedShape(seed), Launcher: Launcher(1 + s.rand.IntN(3)),
			Options: []mpi.Option{mpi.WithUnexpectedLimit(unexpectedLimit)},
		}, s.play)
		pieces.Add(int64(result.Counts[fabric.PartialCopies]))
		refusals.Add(int64(result.Counts[fabric.RefusedKeys]))
		if err != nil {
			return err
		}
		return s.ledger.checkPoison()
	})
	t.Logf("%d seeds, %v pieces after a first, %v keys refused", ran, &pieces, &refusals)
	if ran >= seeds && min(pieces.Load(), refusals.Load()) == 0 {
		t.Error("want some of each")
	}
}

// An origin puts to and gets from the whole window of the next rank, which nobody else touches.
type origin struct {
	*Rank
	*ledger
	window *mpi.Window[byte]
	target int
	model  []byte // what the target's memory should hold
}

// access makes one put or get, now and then under a context that ends meanwhile.
func (o *origin) access(ctx context.Context) (err error) {
	if o.Rand.IntN(6) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = o.WithTimeout(ctx, o.world.loop.Between(time.Microsecond, 3*time.Millisecond))
		defer cancel()
	}
	size := stripedSize(o.Rand)
	offset := o.Rand.IntN(maxStriped - size + 1)
	buf, model := slices.Clone(noise[o.Rand.IntN(1<<16):][:size]), o.model[offset:][:size]
	defer o.takeBack(buf)
	if o.Rand.IntN(3) == 0 {
		err = mpi.Get(ctx, o.window, buf, o.window.Region(o.target), offset)
		if err == nil && !bytes.Equal(buf, model) {
			return wrong("a get of %d bytes at %d did not find what was put", size, offset)
		}
	} else if err = mpi.Put(ctx, o.window, buf, o.window.Region(o.target), offset); err == nil {
		copy(model, buf)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}

func TestAStripedAccessTakesEffectWholeAndInOrder(t *testing.T) {
	Seeds(t, 20, func(seed uint64) error {
		var buffers ledger
		models := [2][]byte{make([]byte, maxStriped), make([]byte, maxStriped)}
		play := func(ctx context.Context, r *Rank) error {
			memory := make([]byte, maxStriped)
			window, err := mpi.NewWindow(ctx, r.World, memory)
			if err != nil {
				return err
			}
			if r.Rand.IntN(8) == 0 {
				r.Kill(r.Rand.IntN(200), r.Rand.IntN(3) > 0)
			}
			o := &origin{r, &buffers, window, 1 - r.number, models[1-r.number]}
			for range 12 {
				if err := o.access(ctx); err != nil {
					return err
				}
			}
			if err := window.Fence(ctx); err != nil {
				return err
			}
			r.Sleep(PeerTimeout / 4) // for whatever is still to land
			if !bytes.Equal(memory, models[r.number]) {
				return wrong("the window does not hold what was put last")
			}
			return window.Free(ctx)
		}
		_, err := Run(Config{Seed: seed, Ranks: 2, Shape: stripedShape(seed)}, func(ctx context.Context, r *Rank) error {
			if err := play(ctx, r); err != nil {
				return giveUp(r, r.World, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
		return buffers.checkPoison()
	})
}
