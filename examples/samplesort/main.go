// Samplesort sorts random keys that are spread over the ranks, so that each rank
// ends with a sorted run and the runs follow each other in rank order.
//
//	railyard run -n 4 ./examples/samplesort
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/railyard-mpi/railyard/mpi"
)

const maxKeys = 1 << 30

func main() {
	count := flag.Int("keys", 1000000, "how many keys each rank starts with")
	flag.Parse()

	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		if *count < 0 || *count > maxKeys {
			return fmt.Errorf("-keys is %d, and must be from 0 to %d", *count, maxKeys)
		}
		random := rand.New(rand.NewPCG(1, uint64(world.Rank())))
		keys := make([]uint64, *count)
		for i := range keys {
			keys[i] = random.Uint64()
		}
		keys, err := sampleSort(ctx, world, keys)
		if err != nil {
			return err
		}
		line := fmt.Sprintf("rank %d: %d keys", world.Rank(), len(keys))
		if len(keys) > 0 {
			line += fmt.Sprintf(" from %016x to %016x", keys[0], keys[len(keys)-1])
		}
		lines, err := mpi.GatherValues(ctx, world, line, 0)
		for _, line := range lines {
			fmt.Println(line)
		}
		return err
	})
}

// sampleSort reorders keys, and returns this rank's run of all the ranks' keys.
func sampleSort(ctx context.Context, c *mpi.Comm, keys []uint64) ([]uint64, error) {
	slices.Sort(keys)
	splitters, err := chooseSplitters(ctx, c, keys)
	if err != nil {
		return nil, err
	}

	// Rank i gets the keys from splitter i-1 up to splitter i.
	send := make([][]uint64, c.Size())
	for rank := range send {
		n := len(keys)
		if rank < len(splitters) {
			n, _ = slices.BinarySearch(keys, splitters[rank])
		}
		send[rank], keys = keys[:n], keys[n:]
	}
	run, _, err := mpi.AlltoallSlices(ctx, c, send)
	if err != nil {
		return nil, err
	}
	slices.Sort(run)
	return run, nil
}

// chooseSplitters returns, on every rank, the keys that cut a sample of all the
// ranks' sorted keys into equal parts. If there are no keys it returns none.
func chooseSplitters(ctx context.Context, c *mpi.Comm, sorted []uint64) ([]uint64, error) {
	const oversampling = 16
	samples, err := mpi.AllgatherValues(ctx, c, quantiles(sorted, oversampling*c.Size()))
	if err != nil {
		return nil, err
	}
	all := slices.Concat(samples...)
	slices.Sort(all)
	return quantiles(all, c.Size()), nil
}

// quantiles returns the keys that cut sorted into equal parts.
func quantiles(sorted []uint64, parts int) []uint64 {
	var cuts []uint64
	for i := 1; i < parts && len(sorted) > 0; i++ {
		cuts = append(cuts, sorted[i*len(sorted)/parts])
	}
	return cuts
}
