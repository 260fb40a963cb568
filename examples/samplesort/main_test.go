package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

func TestTheRunsAreTheKeysInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		counts   []int
		distinct uint64
		longest  int
	}{
		"one rank":      {[]int{100}, 1 << 60, 100},
		"even shares":   {[]int{5000, 5000, 5000, 5000}, 1 << 60, 5500},
		"uneven shares": {[]int{0, 3000, 1, 40, 0}, 1 << 60, 3041},
		"equal keys":    {[]int{50, 50, 50}, 2, 150},
		"no keys":       {[]int{0, 0, 0}, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			runs := make([][]uint64, len(c.counts))
			for rank, n := range c.counts {
				for range n {
					runs[rank] = append(runs[rank], random.Uint64N(c.distinct))
				}
			}
			want := slices.Sorted(slices.Values(slices.Concat(runs...)))
			err := mpi.RunLocal(t.Context(), len(runs), func(ctx context.Context, world *mpi.Comm) (err error) {
				runs[world.Rank()], err = sampleSort(ctx, world, runs[world.Rank()])
				return err
			})
			if err != nil || !slices.Equal(slices.Concat(runs...), want) {
				t.Fatalf("the keys are not sorted: %v", err)
			}
			for rank, run := range runs {
				if len(run) > c.longest {
					t.Errorf("rank %d has %d keys, want at most %d", rank, len(run), c.longest)
				}
			}
		})
	}
}
