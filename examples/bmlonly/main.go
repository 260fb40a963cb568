// Command bmlonly is a messaging layer of its own on package bml, with no pml.Engine, and a program
// that uses it. A counter goes round a ring of ranks by tcp. Half way, tcp starts to lose every
// frame without an error, and the counter goes on by another rail.
//
// Usage:
//
//	railyard run -n 3 bmlonly
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/startup"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

const laps = 4

func main() {
	ctx := context.Background()
	boot, err := bootstrap.Detect(ctx, nil)
	if err == nil {
		err = run(ctx, boot, startup.Options{}, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bmlonly:", err)
		os.Exit(1)
	}
}

// run is the life of one rank.
func run(ctx context.Context, boot bootstrap.Bootstrap, opts startup.Options, out io.Writer) error {
	var wire cable
	opts.Plugins = append(opts.Plugins, wire.carry(tcp.Transport()))
	opts.RailPolicy = preferTCP
	l, err := join(ctx, boot, opts)
	if err == nil {
		err = count(ctx, l, boot.Job(), &wire, out)
		if err == nil {
			return errors.Join(l.close(ctx), boot.Close(ctx))
		}
		err = errors.Join(err, l.rails.Close())
	}
	return errors.Join(err, boot.Abort(1, err.Error()))
}

func join(ctx context.Context, boot bootstrap.Bootstrap, opts startup.Options) (*layer, error) {
	cfg, err := startup.Config(boot.Job(), opts)
	if err != nil {
		return nil, err
	}
	return open(ctx, cfg.Rails, func(card []byte) ([][]byte, error) {
		if err := boot.Put(ctx, card); err != nil {
			return nil, err
		}
		if err := boot.Fence(ctx); err != nil {
			return nil, err
		}
		all := make([]int, boot.Job().Size)
		for rank := range all {
			all[rank] = rank
		}
		return boot.Get(ctx, all)
	})
}

func preferTCP(_ bml.Pair, rails []bml.RailState) (priorities []int) {
	for _, rail := range rails {
		priority := rail.Info.Priority
		if strings.HasPrefix(rail.Name, "tcp ") {
			priority = btl.PriorityProcess
		}
		priorities = append(priorities, priority)
	}
	return priorities
}

// count has each rank add a byte to a message and pass it on, lap after lap.
func count(ctx context.Context, l *layer, job bootstrap.Job, wire *cable, out io.Writer) (err error) {
	next, previous := (job.Rank+1)%job.Size, (job.Rank+job.Size-1)%job.Size
	var counter message
	for lap := int32(1); lap <= laps; lap++ {
		if job.Rank != 0 {
			if counter, err = l.receive(ctx, previous, lap); err != nil {
				return err
			}
		}
		wire.cut = lap > laps/2
		if err := l.send(next, lap, append(counter.payload, 0)); err != nil {
			return err
		}
		if job.Rank == 0 {
			if counter, err = l.receive(ctx, previous, lap); err != nil {
				return err
			}
			fmt.Fprintf(out, "lap %d: %d hops, by %s\n", lap, len(counter.payload), counter.transport)
		}
	}
	return nil
}
