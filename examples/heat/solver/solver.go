// Package solver finds the steady temperature of a square plate with a hot
// spot on its top edge, a warm left edge, and the rest of its edges cold.
//
// Each rank holds a band of rows, with a copy of the row above and the row below
// it. The method is red-black successive over-relaxation: the cells are colored
// like a chessboard, and all those of one color are updated from the other's,
// so the order within a color does not matter.
//
// The result has the same bits for any number of ranks, on any processor. That
// takes three things: the coloring; a residual that is a maximum, which unlike
// a sum does not depend on the order of its operands; and no fused multiply-add.
package solver

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

// MaxSize is the greatest [Config.Size].
const MaxSize = 1 << 14

// The residual is found, and progress reported, once in this many iterations.
const checkEvery = 10

// Config describes a problem. It must be the same on every rank.
type Config struct {
	// Size is the number of cells along each side, from 1 to MaxSize.
	Size int
	// The solver stops when the residual, the most that any cell differs from
	// the mean of its neighbours, is at most Tolerance, or after MaxIterations.
	Tolerance     float64
	MaxIterations int
	// Progress, unless nil, is called on rank 0 whenever the residual is found.
	Progress func(iteration int, residual float64)
	// Checkpoints, unless nil, has the solver go on from the last checkpoint,
	// and save whenever that is due. Resumed, unless nil, is then told on rank 0.
	Checkpoints *ckpt.Manager
	Resumed     func(iteration int)
}

// A Result is the state in which the solver stopped.
type Result struct {
	Size       int
	Iterations int
	Residual   float64
	Converged  bool
	// Grid holds the temperatures, from 0 to 1, row by row from the top. It
	// is nil except on rank 0.
	Grid []float64
}

// Digest returns a fingerprint of the grid's bits.
func (r Result) Digest() string {
	sum := sha256.New()
	var cell [8]byte
	for _, t := range r.Grid {
		binary.LittleEndian.PutUint64(cell[:], math.Float64bits(t))
		sum.Write(cell[:])
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

// Solve is called by every rank of c.
func Solve(ctx context.Context, c *mpi.Comm, cfg Config) (Result, error) {
	switch {
	case cfg.Size < 1 || cfg.Size > MaxSize:
		return Result{}, fmt.Errorf("the size is %d, and must be from 1 to %d", cfg.Size, MaxSize)
	case cfg.Tolerance < 0 || math.IsNaN(cfg.Tolerance):
		return Result{}, fmt.Errorf("the tolerance is %v, and must be 0 or more", cfg.Tolerance)
	case cfg.MaxIterations < 1:
		return Result{}, fmt.Errorf("the number of iterations is %d, and must be at least 1", cfg.MaxIterations)
	}
	b := newBand(cfg.Size, c.Rank(), c.Size())
	result := Result{Size: cfg.Size}
	if err := resume(ctx, c, &cfg, b, &result); err != nil {
		return Result{}, err
	}
	for !result.Converged && result.Iterations < cfg.MaxIterations {
		for color := range 2 {
			// A checkpoint meets these receives, which have not been waited for.
			// A restart comes round to post them again, and repeats no send.
			b.expectHalos(c)
			if color == 0 && result.Iterations%checkEvery == 0 {
				if err := saveIfDue(ctx, cfg.Checkpoints); err != nil {
					return Result{}, err
				}
			}
			b.relax(color)
			if err := b.exchangeHalos(ctx, c); err != nil {
				return Result{}, err
			}
		}
		result.Iterations++
		if result.Iterations%checkEvery != 0 && result.Iterations < cfg.MaxIterations {
			continue
		}
		residual, err := mpi.AllreduceOne(ctx, c, b.residual(), mpi.Max)
		if err != nil {
			return Result{}, err
		}
		result.Residual, result.Converged = residual, residual <= cfg.Tolerance
		if c.Rank() == 0 && cfg.Progress != nil {
			cfg.Progress(result.Iterations, result.Residual)
		}
	}
	var err error
	result.Grid, err = b.gather(ctx, c)
	return result, err
}
