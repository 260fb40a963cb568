package mpi_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/railyard-mpi/railyard/mpi"
)

// This file has the trials of collectives on views, and of those between neighbours.

// spaced returns a view of a copy of v, in which each rank leaves gaps of its own width.
func (x trial) spaced(v []affine) mpi.View[affine] {
	stride := 1 + x.c.Rank()%3
	view := mpi.Strided(make([]affine, stride*len(v)), len(v), 1, stride)
	view.Unpack(v)
	return view
}

func (x trial) allSpaced(blocks [][]affine) (views []mpi.View[affine]) {
	for _, block := range blocks {
		views = append(views, x.spaced(block))
	}
	return views
}

func untyped(views []mpi.View[affine]) (all []mpi.AnyView) {
	for _, v := range views {
		all = append(all, v)
	}
	return all
}

func packed(views ...mpi.View[affine]) (all []affine) {
	for _, v := range views {
		block := make([]affine, v.Len())
		v.Pack(block)
		all = append(all, block...)
	}
	return all
}

// reductionOfViews is reduction for views.
func (x trial) reductionOfViews(ranks int, call func(send, recv mpi.View[affine]) error) error {
	return x.reduction(ranks, func(send, recv []affine) error {
		in, out := x.spaced(send), x.spaced(recv)
		if x.inPlace {
			in = out
		}
		defer out.Pack(recv)
		return call(in, out)
	})
}

// exchange returns the blocks of an exchange in which each pair of ranks has its own length.
func (x trial) exchange(sources, dests []int) (send, recv [][]affine, want []affine) {
	block := func(from, to int) []affine {
		counts, _ := x.counts(from)
		return x.data(from, to, to+counts[to])
	}
	for _, dest := range dests {
		send = append(send, block(x.c.Rank(), dest))
	}
	for _, source := range sources {
		theirs := block(source, x.c.Rank())
		recv, want = append(recv, make([]affine, len(theirs))), append(want, theirs...)
	}
	return send, recv, want
}

func ranksUpTo(n int) (ranks []int) {
	for rank := range n {
		ranks = append(ranks, rank)
	}
	return ranks
}

var viewTrials = []namedTrial{
	{"BcastView", func(ctx context.Context, x trial) error {
		return x.bcast(func(buf []affine) error {
			v := x.spaced(buf)
			defer v.Pack(buf)
			return call2(ctx, x, mpi.BcastView, mpi.IbcastView, mpi.BcastViewInit, v, x.root)
		})
	}},
	{"AllreduceView", func(ctx context.Context, x trial) error {
		return x.reductionOfViews(x.c.Size(), func(send, recv mpi.View[affine]) error {
			return call3(ctx, x, mpi.AllreduceView, mpi.IallreduceView, mpi.AllreduceViewInit, send, recv, composition)
		})
	}},
	{"ReduceView", func(ctx context.Context, x trial) error {
		return x.reductionOfViews(len(atRoot(x, ranksUpTo(x.c.Size()))), func(send, recv mpi.View[affine]) error {
			return call4(ctx, x, mpi.ReduceView, mpi.IreduceView, mpi.ReduceViewInit, send, recv, composition, x.root)
		})
	}},
	{"GathervView", func(ctx context.Context, x trial) error {
		full, blank := x.unevenBlocks()
		recv := atRoot(x, x.allSpaced(blank))
		err := call3(ctx, x, mpi.GathervView, mpi.IgathervView, mpi.GathervViewInit, x.spaced(full[x.c.Rank()]), recv, x.root)
		return errors.Join(err, sameElements(packed(recv...), slices.Concat(atRoot(x, full)...)))
	}},
	{"AllgathervView", func(ctx context.Context, x trial) error {
		full, blank := x.unevenBlocks()
		recv := x.allSpaced(blank)
		err := call2(ctx, x, mpi.AllgathervView, mpi.IallgathervView, mpi.AllgathervViewInit, x.spaced(full[x.c.Rank()]), recv)
		return errors.Join(err, sameElements(packed(recv...), slices.Concat(full...)))
	}},
	{"ScattervView", func(ctx context.Context, x trial) error {
		full, blank := x.unevenBlocks()
		recv := x.spaced(blank[x.c.Rank()])
		err := call3(ctx, x, mpi.ScattervView, mpi.IscattervView, mpi.ScattervViewInit, atRoot(x, x.allSpaced(full)), recv, x.root)
		return errors.Join(err, sameElements(packed(recv), full[x.c.Rank()]))
	}},
	{"Alltoallw", func(ctx context.Context, x trial) error {
		send, blank, want := x.exchange(ranksUpTo(x.c.Size()), ranksUpTo(x.c.Size()))
		recv := x.allSpaced(blank)
		err := call2(ctx, x, mpi.Alltoallw, mpi.Ialltoallw, mpi.AlltoallwInit, untyped(x.allSpaced(send)), untyped(recv))
		return errors.Join(err, sameElements(packed(recv...), want))
	}},
}

// neighborTrials run on one random graph, which may have loops, double edges and lone ranks.
var neighborTrials = []namedTrial{{"exchanges between neighbours", func(ctx context.Context, x trial) (err error) {
	var sources, dests []int
	random := rand.New(rand.NewPCG(x.seed, 1))
	for range 2 * x.c.Size() {
		from, to := random.IntN(x.c.Size()), random.IntN(x.c.Size())
		if to == x.c.Rank() {
			sources = append(sources, from)
		}
		if from == x.c.Rank() {
			dests = append(dests, to)
		}
	}
	if x.c, err = x.c.Graph(ctx, sources, dests); err != nil {
		return err
	}
	for _, run := range []func(context.Context, []int, []int) error{x.gatherFromNeighbors, x.exchangeEvenly, x.exchangeUnevenly} {
		if err == nil {
			err = run(ctx, sources, dests)
		}
	}
	return errors.Join(err, x.c.Free())
}}}

func (x trial) gatherFromNeighbors(ctx context.Context, sources, _ []int) error {
	even, _ := x.equalBlocks()
	uneven, _ := x.unevenBlocks()
	var blocks [][]affine
	var wantEven, wantUneven []affine
	for _, source := range sources {
		blocks = append(blocks, make([]affine, len(uneven[source])))
		wantEven, wantUneven = append(wantEven, even[source]...), append(wantUneven, uneven[source]...)
	}
	recv := make([]affine, len(wantEven))
	return errors.Join(
		call2(ctx, x, mpi.NeighborAllgather, mpi.IneighborAllgather, mpi.NeighborAllgatherInit, even[x.c.Rank()], recv),
		call2(ctx, x, mpi.NeighborAllgatherv, mpi.IneighborAllgatherv, mpi.NeighborAllgathervInit, uneven[x.c.Rank()], blocks),
		sameElements(recv, wantEven), sameElements(slices.Concat(blocks...), wantUneven))
}

func (x trial) exchangeEvenly(ctx context.Context, sources, dests []int) error {
	var send, want []affine
	for _, dest := range dests {
		send = append(send, x.data(x.c.Rank(), dest, dest+x.block())...)
	}
	for _, source := range sources {
		want = append(want, x.data(source, x.c.Rank(), x.c.Rank()+x.block())...)
	}
	recv := make([]affine, len(want))
	err := call2(ctx, x, mpi.NeighborAlltoall, mpi.IneighborAlltoall, mpi.NeighborAlltoallInit, send, recv)
	return errors.Join(err, sameElements(recv, want))
}

func (x trial) exchangeUnevenly(ctx context.Context, sources, dests []int) error {
	send, recv, want := x.exchange(sources, dests)
	views := x.allSpaced(recv)
	return errors.Join(
		call2(ctx, x, mpi.NeighborAlltoallv, mpi.IneighborAlltoallv, mpi.NeighborAlltoallvInit, send, recv),
		call2(ctx, x, mpi.NeighborAlltoallw, mpi.IneighborAlltoallw, mpi.NeighborAlltoallwInit, untyped(x.allSpaced(send)), untyped(views)),
		sameElements(slices.Concat(recv...), want), sameElements(packed(views...), want))
}
