package erasure

import (
	"context"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/blob"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// depth is the number of steps in flight. It lets a member run ahead of the
// others, and is small enough for the blocks to stay in the processor's cache.
const depth = 8

// An Encoder computes parity. It keeps its buffers from one use to the next:
// (depth+1)×(Parity+1) blocks at most, whatever the size of the data or the set.
type Encoder struct {
	Team team.Team

	blockSize int64
	steps     [depth]step
	sums      [format.MaxParity][]byte
}

// Resize sets the size of a block. It must precede the first Encode.
func (e *Encoder) Resize(blockSize int64) {
	if blockSize != e.blockSize {
		*e = Encoder{Team: e.Team, blockSize: blockSize}
	}
}

// In step i every member sends its block i to those that hold the parity of that
// block's stripe, and receives one block for each stripe whose parity it holds.
type step struct {
	scratch  []byte
	sends    []team.Transfer
	receives [format.MaxParity]team.Transfer // nil for a block of no length
	in       [format.MaxParity][]byte
}

// Encode is a reduce-scatter among the members of a set, of which the caller is
// number me. It takes the blocks of part, which so get written, and writes to
// parity. parts has the size of each rank's part. A failure of either writer
// stays there and holds nobody up; the error is that of the team alone.
func (e *Encoder) Encode(ctx context.Context, set *format.Set, me int, parts []int64, part, parity *blob.Writer) error {
	z := sizes{set, parts, e.blockSize}
	steps, paritySize := z.rows()*int64(set.Data), z.parity(me)
	for i := range steps + depth - 1 {
		if i < steps {
			e.start(z, Cell{me, false, i}, part)
		}
		if due := i - (depth - 1); due >= 0 {
			if err := e.finish(ctx, set, due, paritySize, parity); err != nil {
				err = e.Team.Fail(err)
				e.drain(ctx)
				return err
			}
		}
	}
	return nil
}

// block returns a buffer of a block's size, made on first use.
func (e *Encoder) block(buf *[]byte) []byte {
	if *buf == nil {
		*buf = make([]byte, e.blockSize)
	}
	return (*buf)[:e.blockSize]
}

func (e *Encoder) start(z sizes, mine Cell, part *blob.Writer) {
	st, set := &e.steps[mine.Block%depth], z.set
	own, position := stripeOf(set, mine)
	for p := range set.Parity {
		held, _ := stripeOf(set, Cell{mine.Member, true, own.row*int64(set.Parity) + int64(p)})
		from := held.cell(position)
		st.in[p] = e.block(&st.in[p])[:z.data(from)]
		if len(st.in[p]) > 0 {
			st.receives[p] = e.Team.Receive(e.Team.Channel, set.Members[from.Member].Rank, st.in[p])
		}
	}
	if z.data(mine) == 0 {
		return
	}
	out := part.Block(mine.Block, e.block(&st.scratch))
	for p := range set.Parity {
		st.sends = append(st.sends, e.Team.Send(e.Team.Channel, set.Members[own.cell(p).Member].Rank, out))
	}
}

func (e *Encoder) finish(ctx context.Context, set *format.Set, i, paritySize int64, parity *blob.Writer) error {
	st, j := &e.steps[i%depth], int(i%int64(set.Data))
	for p := range set.Parity {
		if err := wait(ctx, &st.receives[p]); err != nil {
			return err
		}
		in, sum := st.in[p], e.block(&e.sums[p])
		switch c := coefficient(p, j); {
		case j > 0:
			addScaled(sum, in, c)
		case c == 1: // the block is the sum so far, with no copy
			st.in[p], sum = sum, e.block(&in)
			e.sums[p] = sum
			clear(sum[len(in):])
		default:
			clear(sum)
			addScaled(sum, in, c)
		}
		if j == set.Data-1 {
			block := i/int64(set.Data)*int64(set.Parity) + int64(p)
			_, _ = parity.Write(sum[:blob.Length(paritySize, e.blockSize, block)]) // its error stays
		}
	}
	for k := range st.sends {
		if err := wait(ctx, &st.sends[k]); err != nil {
			return err
		}
	}
	st.sends = st.sends[:0]
	return ctx.Err()
}

// wait ends a transfer, if there is one, and forgets it.
func wait(ctx context.Context, t *team.Transfer) (err error) {
	if *t != nil {
		err = (*t).Wait(ctx)
		*t = nil
	}
	return err
}

// drain gets back the buffers of the transfers that a failure left, some of which
// are the program's own memory.
func (e *Encoder) drain(ctx context.Context) {
	for i := range e.steps {
		st := &e.steps[i]
		for _, t := range append(st.sends, st.receives[:]...) {
			_ = wait(ctx, &t) // the first failure has been reported
		}
		st.sends, st.receives = nil, [format.MaxParity]team.Transfer{}
	}
}
