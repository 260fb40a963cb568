// Package rma measures one-sided access. Rank 0 is the target and the others
// send, while a goroutine in every rank registers and frees memory.
package rma

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

// The limits of a Config.
const (
	MaxSize     = 1 << 26
	MaxInFlight = 10_000
	MaxRounds   = 1000
)

// Config says what to measure.
type Config struct {
	// MaxSize is the longest access. The others have the powers of 4 below it.
	MaxSize int
	// InFlight is the most accesses that a sender has started and not reaped.
	InFlight int
	// Time is how long each figure is measured for.
	Time time.Duration
	// Rounds is how often churn and its control take turns.
	Rounds int
	// Heap puts the windows and the buffers on the Go heap, and not in memory
	// from mpi.Alloc.
	Heap bool
}

// Check reports what is wrong with measuring cfg on so many ranks.
func (cfg Config) Check(ranks int) error {
	switch {
	case ranks < 2:
		return fmt.Errorf("a target and a sender make 2 ranks, not %d", ranks)
	case cfg.MaxSize < 1 || cfg.MaxSize > MaxSize:
		return fmt.Errorf("the longest access must have from 1 to %d bytes, not %d", MaxSize, cfg.MaxSize)
	case cfg.InFlight < 1 || cfg.InFlight > MaxInFlight:
		return fmt.Errorf("from 1 to %d accesses can be in flight, not %d", MaxInFlight, cfg.InFlight)
	case cfg.Time <= 0:
		return fmt.Errorf("the time for a figure must be above zero, not %v", cfg.Time)
	case cfg.Rounds < 1 || cfg.Rounds > MaxRounds:
		return fmt.Errorf("the rounds must be from 1 to %d, not %d", MaxRounds, cfg.Rounds)
	}
	return nil
}

func (cfg Config) sizes() (sizes []int) {
	for size := 1; size < cfg.MaxSize; size *= 4 {
		sizes = append(sizes, size)
	}
	return append(sizes, cfg.MaxSize)
}

// Run measures, and fails if any data is wrong. Every rank calls it with the same
// Config, and gets the same report.
func Run(ctx context.Context, world *mpi.Comm, cfg Config) (*Report, error) {
	if err := cfg.Check(world.Size()); err != nil {
		return nil, err
	}
	r, err := newRig(ctx, world, cfg)
	if err != nil {
		return nil, err
	}
	report := &Report{Ranks: world.Size(), Heap: cfg.Heap}
	_, err = during(r.register, func() (err error) {
		report.Speeds, err = r.sweep()
		return err
	})
	if err == nil {
		report.Churn, err = r.studyChurn()
	}
	if err != nil {
		return nil, err
	}
	stats := world.Runtime().Dump().Stats
	ways := []uint64{stats.AccessesDirect, stats.AccessesFramed}
	err = mpi.Allreduce(ctx, world, ways, ways, mpi.Sum)
	report.Direct, report.Framed = ways[0], ways[1]
	return report, errors.Join(err, r.close())
}

// sweep measures each access at each size, from each number of senders.
func (r *rig) sweep() (speeds []Speed, err error) {
	for senders := 1; senders < r.world.Size(); senders++ {
		for _, op := range []operation{get, put} {
			for _, size := range r.cfg.sizes() {
				alone, err := r.rate(load{op, senders, size, 1})
				if err != nil {
					return nil, err
				}
				inFlight := r.inFlight(size)
				many, err := r.rate(load{op, senders, size, inFlight})
				if err != nil {
					return nil, err
				}
				speeds = append(speeds, Speed{
					Op: string(op), Senders: senders, Size: size, LatencyMicros: 1e6 * float64(senders) / alone,
					InFlight: inFlight, MillionsPerSecond: many / 1e6, MBPerSecond: many * float64(size) / 1e6,
				})
			}
		}
	}
	return speeds, nil
}
