// Train fits a small neural network by data-parallel gradient descent. Every
// rank holds the whole model and a share of the samples. An allreduce sums their
// gradients and gives each the same bits, so the copies never drift apart.
//
// The gradient is computed in buckets. Each has a persistent allreduce of its own,
// which travels while the next bucket is computed.
//
//	railyard run -n 4 ./examples/train
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/railyard-mpi/railyard/mpi"
)

const (
	rate       = 0.3
	momentum   = 0.9
	maxSamples = 1 << 26
	// A bucket has the gradient of this many hidden units. It divides their number.
	bucketUnits = 8
)

func main() {
	samples := flag.Int("samples", 4096, "the size of the training set, over all ranks")
	steps := flag.Int("steps", 500, "how many steps of gradient descent to take")
	flag.Parse()

	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		_, _, err := train(ctx, world, *samples, *steps, os.Stdout)
		return err
	})
}

// train returns the model, and the share of the samples that it labelled rightly
// in the last step.
func train(ctx context.Context, c *mpi.Comm, samples, steps int, out io.Writer) (m model, accuracy float64, err error) {
	if samples < 1 || samples > maxSamples || steps < 1 {
		return nil, 0, fmt.Errorf("-samples must be from 1 to %d, and -steps at least 1", maxSamples)
	}
	var shard []sample
	for i := c.Rank(); i < samples; i += c.Size() {
		shard = append(shard, newSample(i))
	}
	m = newModel()
	velocity := make([]float64, len(m))
	misses := make([]float64, len(shard))

	// The sums are the gradient and two statistics. Their tail, from the output's
	// bias on, is known after the forward pass, and so leaves first.
	sums := make([]float64, len(m)+2)
	gradient, tail := sums[:len(m)], sums[4*hidden:]
	bias, loss, correct := &tail[0], &tail[1], &tail[2]
	allreduces := []*mpi.Persistent{mpi.AllreduceInit(c, tail, tail, mpi.Sum)}
	for bucket := range slices.Chunk(gradient[:4*hidden], 4*bucketUnits) {
		allreduces = append(allreduces, mpi.AllreduceInit(c, bucket, bucket, mpi.Sum))
	}

	for step := 1; step <= steps; step++ {
		clear(tail)
		for i, s := range shard {
			miss, l := m.forward(s)
			misses[i] = miss
			*bias += miss
			*loss += l
			if math.Abs(miss) < 0.5 {
				*correct++
			}
		}
		if err := allreduces[0].Start(); err != nil {
			return nil, 0, err
		}
		for bucket, allreduce := range allreduces[1:] {
			for unit := range bucketUnits {
				m.backward(bucket*bucketUnits+unit, shard, misses, gradient)
			}
			if err := allreduce.Start(); err != nil {
				return nil, 0, err
			}
		}
		if err := mpi.WaitAllPersistent(ctx, allreduces...); err != nil {
			return nil, 0, err
		}
		for i, g := range gradient {
			velocity[i] = momentum*velocity[i] - rate*g/float64(samples)
			m[i] += velocity[i]
		}
		accuracy = *correct / float64(samples)
		if c.Rank() == 0 && (step%50 == 0 || step == steps) {
			fmt.Fprintf(out, "step %4d  loss %.4f  accuracy %.1f%%\n", step, *loss/float64(samples), 100*accuracy)
		}
	}
	return m, accuracy, nil
}
