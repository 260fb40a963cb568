// Train fits a small neural network by data-parallel gradient descent. Every
// rank holds the whole model and a share of the samples. An allreduce sums their
// gradients and gives each the same bits, so the copies never drift apart.
//
//	railyard run -n 4 ./examples/train
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/railyard-mpi/railyard/mpi"
)

const (
	rate       = 0.3
	momentum   = 0.9
	maxSamples = 1 << 26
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

	// One allreduce carries the gradient and the two statistics.
	sums := make([]float64, len(m)+2)
	gradient, loss, correct := sums[:len(m)], &sums[len(m)], &sums[len(m)+1]
	for step := 1; step <= steps; step++ {
		clear(sums)
		for _, s := range shard {
			l, right := m.learn(s, gradient)
			*loss += l
			if right {
				*correct++
			}
		}
		if err := mpi.Allreduce(ctx, c, sums, sums, mpi.Sum); err != nil {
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
