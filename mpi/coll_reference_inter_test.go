package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// A crossing is a trial on an intercommunicator. The data of a rank are those of its place in both
// groups, one after the other.
type crossing struct {
	trial
	own, other int  // the place of each group's first rank
	roots      bool // this group has the root
}

func (x crossing) me() int { return x.own + x.c.Rank() }

// rootGiven returns the root as this rank names it.
func (x crossing) rootGiven() int {
	switch {
	case !x.roots:
		return x.root
	case x.c.Rank() == x.root:
		return mpi.Root
	}
	return mpi.ProcNull
}

// ends returns what this rank gives of two slices, of which the first is the root's and the second
// is for each rank of the other group.
func (x crossing) ends(roots, others []affine) (_, _ []affine) {
	if x.roots {
		return atRoot(x.trial, roots), nil
	}
	return nil, others
}

// theirs returns elements lo to hi of each rank of the other group.
func (x crossing) theirs(lo, hi int) (all []affine) {
	for rank := range x.c.RemoteSize() {
		all = append(all, x.data(x.other+rank, lo, hi)...)
	}
	return all
}

func (x crossing) run(ctx context.Context) (errs error) {
	n, t, root := x.n, x.trial, x.rootGiven()
	check := func(name string, want []affine, call func(recv []affine) error) {
		recv := make([]affine, len(want))
		if err := errors.Join(call(recv), sameElements(recv, want)); err != nil && errs == nil {
			errs = fmt.Errorf("%s %s of %d elements: %w", x.form, name, n, err)
		}
	}
	own := x.data(x.me(), 0, n)
	reduced := func(lo, hi int) []affine { return x.combined(x.other, x.other+x.c.RemoteSize()-1, lo, hi) }

	kept, told := x.ends(own, x.data(x.other+x.root, 0, n))
	check("Bcast", slices.Concat(kept, told), func(buf []affine) error {
		copy(buf, kept)
		return call2(ctx, t, mpi.Bcast, mpi.Ibcast, mpi.BcastInit, buf, root)
	})
	want, send := x.ends(reduced(0, n), own)
	check("Reduce", want, func(recv []affine) error {
		return call4(ctx, t, mpi.Reduce, mpi.Ireduce, mpi.ReduceInit, send, recv, composition, root)
	})
	want, _ = x.ends(x.theirs(0, n), own)
	check("Gather", want, func(recv []affine) error {
		return call3(ctx, t, mpi.Gather, mpi.Igather, mpi.GatherInit, send, recv, root)
	})
	forEach := x.data(x.me(), 0, n*x.c.RemoteSize())
	lo, hi := n*x.c.Rank(), n*x.c.Rank()+n
	send, want = x.ends(forEach, x.data(x.other+x.root, lo, hi))
	check("Scatter", want, func(recv []affine) error {
		return call3(ctx, t, mpi.Scatter, mpi.Iscatter, mpi.ScatterInit, send, recv, root)
	})
	check("Allreduce", reduced(0, n), func(recv []affine) error {
		return call3(ctx, t, mpi.Allreduce, mpi.Iallreduce, mpi.AllreduceInit, own, recv, composition)
	})
	check("Allgather", x.theirs(0, n), func(recv []affine) error {
		return call2(ctx, t, mpi.Allgather, mpi.Iallgather, mpi.AllgatherInit, own, recv)
	})
	check("Alltoall", x.theirs(lo, hi), func(recv []affine) error {
		return call2(ctx, t, mpi.Alltoall, mpi.Ialltoall, mpi.AlltoallInit, forEach, recv)
	})
	block := (1 + n/8) * x.c.RemoteSize()
	check("ReduceScatter", reduced(block*x.c.Rank(), block*x.c.Rank()+block), func(recv []affine) error {
		return call3(ctx, t, mpi.ReduceScatter, mpi.IreduceScatter, mpi.ReduceScatterInit, x.data(x.me(), 0, block*x.c.Size()), recv, composition)
	})
	// In these, rank i of either group has a block of i elements.
	var uneven, exchanged []affine
	var counts []int
	var outgoing [][]affine
	for rank := range x.c.RemoteSize() {
		counts, uneven = append(counts, rank), append(uneven, x.data(x.other+rank, 0, rank)...)
		outgoing, exchanged = append(outgoing, x.data(x.me(), rank, rank+x.c.Rank())), append(exchanged, x.data(x.other+rank, x.c.Rank(), x.c.Rank()+rank)...)
	}
	cut := func(v []affine) [][]affine {
		blocks, _ := mpi.Partition(v, counts) // none for a rank that has no such buffer
		return blocks
	}
	share := x.data(x.me(), 0, x.c.Rank())
	check("Allgatherv", uneven, func(recv []affine) error {
		return call2(ctx, t, mpi.Allgatherv, mpi.Iallgatherv, mpi.AllgathervInit, share, cut(recv))
	})
	check("Alltoallv", exchanged, func(recv []affine) error {
		return call2(ctx, t, mpi.Alltoallv, mpi.Ialltoallv, mpi.AlltoallvInit, outgoing, cut(recv))
	})
	want, send = x.ends(uneven, share)
	check("Gatherv", want, func(recv []affine) error {
		return call3(ctx, t, mpi.Gatherv, mpi.Igatherv, mpi.GathervInit, send, cut(recv), root)
	})
	send, want = x.ends(uneven, share)
	check("Scatterv", want, func(recv []affine) error {
		return call3(ctx, t, mpi.Scatterv, mpi.Iscatterv, mpi.ScattervInit, cut(send), recv, root)
	})
	return errors.Join(errs, x.form.run(ctx, func() error { return x.c.Barrier(ctx) }, x.c.Ibarrier, x.c.BarrierInit))
}

func TestCollectivesBetweenTwoGroupsMatchASerialReference(t *testing.T) {
	sim.Seeds(t, 16, func(seed uint64) error {
		ranks := 2 + int(seed%16)
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: ranks}, func(ctx context.Context, r *sim.Rank) error {
			random := rand.New(rand.NewPCG(seed, 0))
			order, divide := random.Perm(ranks), 1+random.IntN(ranks-1)
			groups, firsts := [][]int{order[:divide], order[divide:]}, []int{0, divide}
			side := min(slices.Index(order, r.Number())/divide, 1)
			group, err := r.World.Subset(ctx, groups[side])
			if err != nil {
				return err
			}
			inter, err := group.Intercomm(ctx, 0, r.World, groups[1-side][0], 0)
			for i := 0; i < 2 && err == nil; i++ {
				x := trial{c: inter, seed: seed, n: random.IntN(1 + 200*i), root: random.IntN(len(groups[i])), form: forms[r.Rand.IntN(len(forms))]}
				err = crossing{x, firsts[side], firsts[1-side], side == i}.run(ctx)
			}
			return err
		})
		return err
	})
}
