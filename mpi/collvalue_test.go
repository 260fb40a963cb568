package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

type letter struct {
	From, To int
	Pages    map[string]string
}

// newLetter returns values of very different lengths.
func newLetter(from, to int) letter {
	return letter{from, to, map[string]string{"text": strings.Repeat("é", from%3*20000+to)}}
}

func TestCollectivesCarryValues(t *testing.T) {
	for _, ranks := range []int{1, 2, 5, 9} {
		mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) (errs error) {
			me, root := world.Rank(), ranks/2
			var outgoing, incoming, toRoot, gathered []letter
			digits := ""
			for rank := range ranks {
				outgoing, incoming = append(outgoing, newLetter(me, rank)), append(incoming, newLetter(rank, me))
				toRoot, digits = append(toRoot, newLetter(rank, root)), digits+fmt.Sprint(rank)
			}
			if me == root {
				gathered = toRoot
			}
			expect := func(name string, want any) func(any, error) {
				return func(got any, err error) {
					if err != nil || !reflect.DeepEqual(got, want) {
						errs = errors.Join(errs, fmt.Errorf("%s gave the wrong result", name), err)
					}
				}
			}
			expect("BcastValue", newLetter(root, 0))(mpi.BcastValue(ctx, world, outgoing[0], root))
			expect("BcastValue", struct{}{})(mpi.BcastValue(ctx, world, struct{}{}, root))
			expect("GatherValues", gathered)(mpi.GatherValues(ctx, world, outgoing[root], root))
			expect("ScatterValues", incoming[root])(mpi.ScatterValues(ctx, world, outgoing, root))
			expect("AllgatherValues", toRoot)(mpi.AllgatherValues(ctx, world, outgoing[root]))
			expect("AlltoallValues", incoming)(mpi.AlltoallValues(ctx, world, outgoing))
			expect("AllreduceValue", digits)(mpi.AllreduceValue(ctx, world, fmt.Sprint(me), func(acc, in string) string { return acc + in }))
			return errs
		})
	}
}

func TestAValueThatCannotBeEncodedFailsItsCollectiveAndNoMore(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		var v any = "fine"
		if world.Rank() == 1 {
			v = make(chan int)
		}
		_, bcastErr := mpi.BcastValue(ctx, world, v, 1)
		_, allgatherErr := mpi.AllgatherValues(ctx, world, v)
		_, typeErr := mpi.BcastValue(ctx, world, func() {}, 0)
		return errors.Join(failsWith(bcastErr, mpi.ErrInvalid), failsWith(allgatherErr, mpi.ErrInvalid), failsWith(typeErr, mpi.ErrInvalid), world.Barrier(ctx))
	})
}
