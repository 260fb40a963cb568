package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/mpi"
)

// The two ends of a pair seldom agree here, and some stripe over unlike rails.
func TestAProgramWorksWhateverItsRailPolicySays(t *testing.T) {
	transports := []string{"local", "tcp"}
	if runtime.GOOS == "linux" {
		transports = append(transports, "shm")
	}
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			priorities := func(rank, peer, rails int) (each []int) {
				random := rand.New(rand.NewPCG(seed, uint64(rank<<8|peer)))
				for range rails {
					each = append(each, random.IntN(3))
				}
				return each
			}
			policy := func(pair bml.Pair, rails []bml.RailState) []int { return priorities(pair.Rank, pair.Peer, len(rails)) }
			expectCause(t, mpi.RunLocal(t.Context(), 3, func(ctx context.Context, c *mpi.Comm) error {
				next := (c.Rank() + 1) % c.Size()
				paths := slices.DeleteFunc(c.Runtime().Paths(next), func(p mpi.PathState) bool { return p.Role == bml.Unreachable })
				given := priorities(c.Rank(), next, len(paths))
				for i, p := range paths {
					expectEqual(t, p.Role == bml.Active, given[i] == slices.Max(given))
				}
				return errors.Join(passToken(ctx, c), sumRanks(ctx, c, 1<<17), putToNext(ctx, c, 1<<17))
			}, mpi.WithEnv(nil), mpi.WithTransports(transports...), mpi.WithRailPolicy(policy)), nil)
		})
	}
}
