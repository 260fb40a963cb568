package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/mpi"
)

// These trials use a built-in operation, which may take its operands in any order. They repeat each
// call with new data, since a repeated call takes a shorter way.

// sums fills v with the sums over the ranks from first up to end, for the elements from lo on.
//
//go:norace
func (x trial) sums(v []uint64, first, end, lo int) []uint64 {
	clear(v)
	for rank := first; rank < end; rank++ {
		for i := range v {
			h := (x.seed + uint64(rank)<<32 + uint64(lo+i)) * 0x9e3779b97f4a7c15
			v[i] += h ^ h>>29
		}
	}
	return v
}

// repeat gives call a vector of n elements, and wants the sums over so many ranks from element lo on in recv.
func (x trial) repeat(n int, recv []uint64, ranks, lo int, call func(send, recv []uint64) error) error {
	send, want := make([]uint64, n), make([]uint64, len(recv))
	if x.inPlace && len(recv) == n {
		send = recv
	}
	for round := range 3 {
		x.seed++
		err := call(x.sums(send, x.c.Rank(), x.c.Rank()+1, 0), recv)
		if err = errors.Join(err, sameElements(recv, x.sums(want, 0, ranks, lo))); err != nil {
			return fmt.Errorf("round %d: %w", round, err)
		}
	}
	return nil
}

var sumOp = mpi.Op[uint64](mpi.Sum[uint64])

var sumTrials = []namedTrial{
	{"Allreduce by Sum", func(ctx context.Context, x trial) error {
		return x.repeat(x.n, make([]uint64, x.n), x.c.Size(), 0, func(send, recv []uint64) error {
			return call3(ctx, x, mpi.Allreduce, mpi.Iallreduce, mpi.AllreduceInit, send, recv, sumOp)
		})
	}},
	{"Allreduce by Sum, started again and again", func(ctx context.Context, x trial) error {
		var p *mpi.Persistent
		err := x.repeat(x.n, make([]uint64, x.n), x.c.Size(), 0, func(send, recv []uint64) error {
			if p == nil {
				p = mpi.AllreduceInit(x.c, send, recv, mpi.Sum)
			}
			return errors.Join(p.Start(), mpi.WaitAllPersistent(ctx, p))
		})
		return errors.Join(err, p.Free())
	}},
	{"Reduce by Sum", func(ctx context.Context, x trial) error {
		return x.repeat(x.n, atRoot(x, make([]uint64, x.n)), x.c.Size(), 0, func(send, recv []uint64) error {
			return call4(ctx, x, mpi.Reduce, mpi.Ireduce, mpi.ReduceInit, send, recv, sumOp, x.root)
		})
	}},
	{"ReduceScatter by Sum", func(ctx context.Context, x trial) error {
		return x.repeat(x.block()*x.c.Size(), make([]uint64, x.block()), x.c.Size(), x.block()*x.c.Rank(), func(send, recv []uint64) error {
			return call3(ctx, x, mpi.ReduceScatter, mpi.IreduceScatter, mpi.ReduceScatterInit, send, recv, sumOp)
		})
	}},
	{"Scan by Sum", func(ctx context.Context, x trial) error {
		return x.repeat(x.n, make([]uint64, x.n), x.c.Rank()+1, 0, func(send, recv []uint64) error {
			return call3(ctx, x, mpi.Scan, mpi.Iscan, mpi.ScanInit, send, recv, sumOp)
		})
	}},
	{"Bcast, again and again", func(ctx context.Context, x trial) error {
		x.inPlace = true
		return x.repeat(x.n, make([]uint64, x.n), 1, 0, func(_, buf []uint64) error {
			return call2(ctx, x, mpi.Bcast, mpi.Ibcast, mpi.BcastInit, buf, 0)
		})
	}},
	{"twelve at once", func(ctx context.Context, x trial) error {
		var requests []mpi.Request
		var got, want [][]uint64
		for i := range 6 {
			x.seed++
			n, root := x.n>>(i%3*3), (x.root+i)%x.c.Size()
			sum := x.sums(make([]uint64, n), x.c.Rank(), x.c.Rank()+1, 0)
			told := slices.Clone(sum)
			requests = append(requests, mpi.Iallreduce(x.c, sum, sum, mpi.Sum), mpi.Ibcast(x.c, told, root))
			got = append(got, sum, told)
			want = append(want, x.sums(make([]uint64, n), 0, x.c.Size(), 0), x.sums(make([]uint64, n), root, root+1, 0))
		}
		if x.inPlace {
			slices.Reverse(requests)
		}
		err := mpi.WaitAll(ctx, requests...)
		return errors.Join(err, sameElements(slices.Concat(got...), slices.Concat(want...)))
	}},
}
