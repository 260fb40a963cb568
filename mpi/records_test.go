package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// composing returns an operation on permutations of n things. It does not commute, and a piece of a
// record means nothing to it.
func composing(n int) mpi.Op[uint16] {
	return mpi.Records(n, func(acc, in []uint16) {
		for i := range acc {
			acc[i] = in[i/n*n+int(acc[i])]
		}
	})
}

// composed returns the reduction of the permutations of ranks 0 to end-1, and those of the last.
func composed(n, records, end int) (all, last []uint16) {
	for rank := range end {
		random := rand.New(rand.NewPCG(uint64(rank), 0))
		last = nil
		for range records {
			for _, to := range random.Perm(n) {
				last = append(last, uint16(to))
			}
		}
		if rank == 0 {
			all = slices.Clone(last)
		} else {
			composing(n)(all, last)
		}
	}
	return all, last
}

func TestAReductionOfRecordsNeverCutsOne(t *testing.T) {
	sim.Seeds(t, 8, func(seed uint64) error {
		n, each := []int{1, 7, 1001, 20011}[seed%4], []int{5, 1500, 11, 1}[seed%4]
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 3 + int(seed/4%2), Calm: true}, func(ctx context.Context, r *sim.Rank) error {
			c, op := r.World, composing(n)
			if err := c.Pretend(ctx, rand.New(rand.NewPCG(seed, 1))); err != nil {
				return err
			}
			records, block := each*c.Size(), each*n
			whole, _ := composed(n, records, c.Size())
			before, _ := composed(n, records, c.Rank())
			upTo, own := composed(n, records, c.Rank()+1)
			got := make([]uint16, len(own))
			var errs []error
			check := func(name string, err error, want []uint16) {
				if err != nil || !slices.Equal(got[:len(want)], want) {
					errs = append(errs, errors.Join(err, fmt.Errorf("%s of records of %d is wrong", name, n)))
				}
				clear(got)
			}
			check("Allreduce", mpi.Allreduce(ctx, c, own, got, op), whole)
			check("Iallreduce", waitCollective(ctx, mpi.Iallreduce(c, own, got, op)), whole)
			check("Scan", mpi.Scan(ctx, c, own, got, op), upTo)
			check("Exscan", mpi.Exscan(ctx, c, own, got, op), before)
			check("ReduceScatter", mpi.ReduceScatter(ctx, c, own, got[:block], op), whole[c.Rank()*block:][:block])

			counts := make([]int, c.Size())
			counts[0], counts[2] = n, len(own)-n
			blocks, _ := mpi.Partition(whole, counts)
			p := mpi.ReduceScattervInit(c, own, got[:counts[c.Rank()]], counts, op)
			check("ReduceScattervInit", errors.Join(p.Start(), mpi.WaitAllPersistent(ctx, p)), blocks[c.Rank()])

			if c.Rank() != 1 {
				whole = nil
			}
			check("Reduce", mpi.Reduce(ctx, c, own, got, op, 1), whole)
			return errors.Join(errs...)
		})
		return err
	})
}

func TestPartOfARecordIsRefusedAndRevokesNothing(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		op, buf := composing(3), make([]uint16, 6)
		view := mpi.Strided(buf, 2, 1, 2)
		var errs []error
		for _, err := range []error{
			mpi.Allreduce(ctx, c, buf[:4], buf[:4], op),
			mpi.Reduce(ctx, c, buf[:4], buf[:4], op, 0),
			mpi.ReduceScatter(ctx, c, buf[:4], buf[:2], op),
			mpi.ReduceScatterv(ctx, c, buf, buf[:2+2*c.Rank()], []int{2, 4}, op),
			mpi.AllreduceView(ctx, c, view, view, op),
			mpi.Allreduce(ctx, c, buf, buf, composing(0)),
			mpi.Allreduce(ctx, c, buf, buf, composing(-3)),
			mpi.Allreduce(ctx, c, buf, buf, mpi.Records[uint16](3, nil)),
		} {
			errs = append(errs, failsWith(err, mpi.ErrInvalid))
		}
		return errors.Join(append(errs, c.Barrier(ctx))...)
	})
}

func TestAFunctionDoesNotInheritTheWidthOfOneThatWasCollected(t *testing.T) {
	mpitest.Run(t, 1, func(ctx context.Context, c *mpi.Comm) error {
		buf := make([]uint16, 2)
		for range 3 {
			for range 1000 {
				composing(3)
			}
			runtime.GC()
			for range 1000 {
				sum := mpi.Op[uint16](mpi.Sum[uint16])
				plain := func(acc, in []uint16) { sum(acc[:len(buf)], in) }
				if err := errors.Join(mpi.Allreduce(ctx, c, buf, buf, plain), mpi.Allreduce(ctx, c, buf, buf, composing(2))); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
