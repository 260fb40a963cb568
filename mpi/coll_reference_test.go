package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/railyard-mpi/railyard/mpi"
)

// An affine is the map x → A·x + B, and a count. Composing them is associative
// and not commutative, and their size is no power of two.
type affine struct{ A, B, Count uint32 }

func (f affine) then(g affine) affine { return affine{g.A * f.A, g.A*f.B + g.B, f.Count + g.Count} }

func compose(acc, in []affine) {
	for i, g := range in {
		acc[i] = acc[i].then(g)
	}
}

var composition = mpi.Op[affine](compose)

// A trial is one rank's part in comparing one collective with a serial
// computation. Every rank can compute every other's data from the seed.
type trial struct {
	c       *mpi.Comm
	seed    uint64
	n       int // elements in the whole vector
	root    int
	inPlace bool // ranks choose this independently
	form    form // and this
}

// combined returns elements lo to hi of the reduction of the vectors of ranks
// first to last.
//
// It touches only memory of its own, so the race detector need not slow it down.
//
//go:norace
func (x trial) combined(first, last, lo, hi int) []affine {
	v := make([]affine, hi-lo)
	for i := range v {
		f := affine{A: 1}
		for rank := first; rank <= last; rank++ {
			h := (x.seed + uint64(rank)<<32 + uint64(lo+i)) * 0x9e3779b97f4a7c15
			f = f.then(affine{uint32(h>>32) | 1, uint32(h >> 16), 1})
		}
		v[i] = f
	}
	return v
}

func (x trial) data(rank, lo, hi int) []affine     { return x.combined(rank, rank, lo, hi) }
func (x trial) reduced(ranks, lo, hi int) []affine { return x.combined(0, ranks-1, lo, hi) }

// block is the length of each rank's share, where they are equal.
func (x trial) block() int { return (x.n + x.c.Size() - 1) / x.c.Size() }

// counts returns uneven lengths, some of them zero, that depend on salt.
func (x trial) counts(salt int) (counts []int, total int) {
	random := rand.New(rand.NewPCG(x.seed, uint64(salt)))
	for range x.c.Size() {
		n := random.IntN(3*x.block()+1) * min(random.IntN(5), 1)
		counts, total = append(counts, n), total+n
	}
	return counts, total
}

// blocks returns data of each rank, and blank slices of the same lengths.
func (x trial) blocks(length func(rank int) int) (full, blank [][]affine) {
	for rank := range x.c.Size() {
		full, blank = append(full, x.data(rank, 0, length(rank))), append(blank, make([]affine, length(rank)))
	}
	return full, blank
}

func (x trial) equalBlocks() (full [][]affine, blank []affine) {
	full, _ = x.blocks(func(int) int { return x.block() })
	return full, make([]affine, x.block()*x.c.Size())
}

func (x trial) unevenBlocks() (full, blank [][]affine) {
	counts, _ := x.counts(0)
	return x.blocks(func(rank int) int { return counts[rank] })
}

// placed returns send or, in place, a copy of it in home.
func (x trial) placed(send, home []affine) []affine {
	if !x.inPlace {
		return send
	}
	return home[:copy(home, send)]
}

// atRoot returns v on the root, and nil elsewhere.
func atRoot[T any](x trial, v []T) []T {
	if x.c.Rank() != x.root {
		return nil
	}
	return v
}

// reduction runs call on this rank's vector, and checks the result against that
// over the first ranks, unless there are none. Only the result may be written.
func (x trial) reduction(ranks int, call func(send, recv []affine) error) error {
	own, recv := x.data(x.c.Rank(), 0, x.n), make([]affine, x.n)
	send := x.placed(own, recv)
	want := slices.Clone(recv)
	if ranks > 0 {
		want = x.reduced(ranks, 0, x.n)
	}
	err := call(send, recv)
	return errors.Join(err, sameElements(recv, want), sameElements(own, x.data(x.c.Rank(), 0, x.n)))
}

func (x trial) reduceScatter(counts []int, total int, call func(send, recv []affine) error) error {
	lo := 0
	for _, n := range counts[:x.c.Rank()] {
		lo += n
	}
	hi := lo + counts[x.c.Rank()]
	send, recv := x.data(x.c.Rank(), 0, total), make([]affine, hi-lo)
	if x.inPlace {
		start := lo * int(x.seed%2) // in its own block, or at the front as in C
		recv = send[start:][:hi-lo]
	}
	err := call(send, recv)
	return errors.Join(err, sameElements(recv, x.reduced(x.c.Size(), lo, hi)))
}

func (x trial) bcast(call func(buf []affine) error) error {
	buf := make([]affine, x.n)
	copy(atRoot(x, buf), x.data(x.root, 0, x.n))
	err := call(buf)
	return errors.Join(err, sameElements(buf, x.data(x.root, 0, x.n)))
}

func sameElements[T comparable](got, want []T) error {
	if len(got) != len(want) {
		return fmt.Errorf("got %d elements, want %d", len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			return fmt.Errorf("element %d is %v, want %v", i, got[i], want[i])
		}
	}
	return nil
}

func waitCollective(ctx context.Context, r mpi.Request) error { return mpi.WaitAll(ctx, r) }

type namedTrial struct {
	name string
	run  func(ctx context.Context, x trial) error
}

var collectiveTrials = []namedTrial{
	{"Barrier", func(ctx context.Context, x trial) error {
		return x.form.run(ctx, func() error { return x.c.Barrier(ctx) }, x.c.Ibarrier, x.c.BarrierInit)
	}},
	{"Bcast", func(ctx context.Context, x trial) error {
		return x.bcast(func(buf []affine) error { return call2(ctx, x, mpi.Bcast, mpi.Ibcast, mpi.BcastInit, buf, x.root) })
	}},
	{"Allreduce", func(ctx context.Context, x trial) error {
		return x.reduction(x.c.Size(), func(send, recv []affine) error {
			return call3(ctx, x, mpi.Allreduce, mpi.Iallreduce, mpi.AllreduceInit, send, recv, composition)
		})
	}},
	{"Reduce", func(ctx context.Context, x trial) error {
		ranks := len(atRoot(x, make([]struct{}, x.c.Size())))
		return x.reduction(ranks, func(send, recv []affine) error {
			return call4(ctx, x, mpi.Reduce, mpi.Ireduce, mpi.ReduceInit, send, atRoot(x, recv), composition, x.root)
		})
	}},
	{"Scan", func(ctx context.Context, x trial) error {
		return x.reduction(x.c.Rank()+1, func(send, recv []affine) error {
			return call3(ctx, x, mpi.Scan, mpi.Iscan, mpi.ScanInit, send, recv, composition)
		})
	}},
	{"Exscan", func(ctx context.Context, x trial) error {
		return x.reduction(x.c.Rank(), func(send, recv []affine) error {
			return call3(ctx, x, mpi.Exscan, mpi.Iexscan, mpi.ExscanInit, send, recv, composition)
		})
	}},
	{"ReduceScatter", func(ctx context.Context, x trial) error {
		counts := slices.Repeat([]int{x.block()}, x.c.Size())
		return x.reduceScatter(counts, x.block()*x.c.Size(), func(send, recv []affine) error {
			return call3(ctx, x, mpi.ReduceScatter, mpi.IreduceScatter, mpi.ReduceScatterInit, send, recv, composition)
		})
	}},
	{"ReduceScatterv", func(ctx context.Context, x trial) error {
		counts, total := x.counts(0)
		return x.reduceScatter(counts, total, func(send, recv []affine) error {
			return call4(ctx, x, mpi.ReduceScatterv, mpi.IreduceScatterv, mpi.ReduceScattervInit, send, recv, counts, composition)
		})
	}},
	{"Gather", func(ctx context.Context, x trial) error {
		full, recv := x.equalBlocks()
		err := call3(ctx, x, mpi.Gather, mpi.Igather, mpi.GatherInit, x.placed(full[x.c.Rank()], recv[x.c.Rank()*x.block():]), atRoot(x, recv), x.root)
		return errors.Join(err, sameElements(atRoot(x, recv), atRoot(x, slices.Concat(full...))))
	}},
	{"Gatherv", func(ctx context.Context, x trial) error {
		full, recv := x.unevenBlocks()
		err := call3(ctx, x, mpi.Gatherv, mpi.Igatherv, mpi.GathervInit, x.placed(full[x.c.Rank()], recv[x.c.Rank()]), atRoot(x, recv), x.root)
		return errors.Join(err, sameElements(slices.Concat(atRoot(x, recv)...), slices.Concat(atRoot(x, full)...)))
	}},
	{"Scatter", func(ctx context.Context, x trial) error {
		full, _ := x.equalBlocks()
		send, recv := slices.Concat(full...), make([]affine, x.block())
		if x.inPlace {
			recv = send[:x.block()]
		}
		err := call3(ctx, x, mpi.Scatter, mpi.Iscatter, mpi.ScatterInit, atRoot(x, send), recv, x.root)
		return errors.Join(err, sameElements(recv, full[x.c.Rank()]))
	}},
	{"Scatterv", func(ctx context.Context, x trial) error {
		full, recv := x.unevenBlocks()
		err := call3(ctx, x, mpi.Scatterv, mpi.Iscatterv, mpi.ScattervInit, atRoot(x, full), recv[x.c.Rank()], x.root)
		return errors.Join(err, sameElements(recv[x.c.Rank()], full[x.c.Rank()]))
	}},
	{"Allgather", func(ctx context.Context, x trial) error {
		full, recv := x.equalBlocks()
		err := call2(ctx, x, mpi.Allgather, mpi.Iallgather, mpi.AllgatherInit, x.placed(full[x.c.Rank()], recv[x.c.Rank()*x.block():]), recv)
		return errors.Join(err, sameElements(recv, slices.Concat(full...)))
	}},
	{"Allgatherv", func(ctx context.Context, x trial) error {
		full, recv := x.unevenBlocks()
		err := call2(ctx, x, mpi.Allgatherv, mpi.Iallgatherv, mpi.AllgathervInit, x.placed(full[x.c.Rank()], recv[x.c.Rank()]), recv)
		return errors.Join(err, sameElements(slices.Concat(recv...), slices.Concat(full...)))
	}},
	{"Alltoall", func(ctx context.Context, x trial) error {
		var want []affine
		for rank := range x.c.Size() {
			want = append(want, x.data(rank, x.c.Rank()*x.block(), (x.c.Rank()+1)*x.block())...)
		}
		recv := make([]affine, len(want))
		err := call2(ctx, x, mpi.Alltoall, mpi.Ialltoall, mpi.AlltoallInit, x.placed(x.data(x.c.Rank(), 0, len(want)), recv), recv)
		return errors.Join(err, sameElements(recv, want))
	}},
	{"Alltoallv", func(ctx context.Context, x trial) error {
		var send, recv, want [][]affine
		own, _ := x.counts(x.c.Rank())
		for rank, n := range own {
			theirs, _ := x.counts(rank)
			m := theirs[x.c.Rank()]
			room := make([]affine, max(n, m))
			send, recv = append(send, x.placed(x.data(x.c.Rank(), rank, rank+n), room)), append(recv, room[:m])
			want = append(want, x.data(rank, x.c.Rank(), x.c.Rank()+m))
		}
		err := call2(ctx, x, mpi.Alltoallv, mpi.Ialltoallv, mpi.AlltoallvInit, send, recv)
		return errors.Join(err, sameElements(slices.Concat(recv...), slices.Concat(want...)))
	}},
}

// tryCollectives compares every collective with the serial reference, at each of the given lengths,
// on a random placement.
func tryCollectives(ctx context.Context, c *mpi.Comm, seed uint64, lengths ...int) error {
	return tryEach(ctx, c, slices.Concat(collectiveTrials, sumTrials, viewTrials, neighborTrials), seed, lengths...)
}

func tryEach(ctx context.Context, c *mpi.Comm, trials []namedTrial, seed uint64, lengths ...int) error {
	random := rand.New(rand.NewPCG(seed, uint64(c.Size())))
	for _, n := range lengths {
		if err := c.Pretend(ctx, random); err != nil {
			return err
		}
		for _, each := range trials {
			x := trial{c: c, seed: random.Uint64(), n: n, root: random.IntN(c.Size())}
			own := rand.New(rand.NewPCG(x.seed, uint64(c.Rank())))
			x.inPlace, x.form = own.IntN(2) == 0, forms[own.IntN(len(forms))]
			if err := each.run(ctx, x); err != nil {
				return fmt.Errorf("seed %d: %s %s of %d elements, root %d, in place %v: %w", seed, x.form, each.name, n, x.root, x.inPlace, err)
			}
		}
	}
	return nil
}
