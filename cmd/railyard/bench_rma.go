package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/bench/rma"
	"github.com/railyard-mpi/railyard/mpi"
)

func benchRMACommand() *cobra.Command {
	var (
		job    selfJob
		cfg    rma.Config
		asJSON bool
	)
	size := btl.Setting{Key: "size", Kind: btl.Size, Min: 1, Max: rma.MaxSize}
	cmd := &cobra.Command{
		Use:   "rma [flags]",
		Short: "Measure Get and Put while memory is being registered and freed",
		Long: `Measure the latency and the bandwidth of Get and Put to rank 0, from one sender
up to all the other ranks, and verify the data. Goroutines reap the completions,
and in every rank another allocates, registers and frees 2 MiB a thousand times
a second. Then show how much that churn slows Get beyond the processor time that
it takes, and whether memory grows.`,
		Example: "  railyard bench rma\n  RAILYARD_TRANSPORTS=tcp railyard bench rma -n 4 --max-size 64k --json",
		Args:    cobra.NoArgs,
	}
	job.addFlags(cmd, 2, "number of ranks (also -np)")
	own := pflag.NewFlagSet("rma", pflag.ContinueOnError)
	own.StringVar(&size.Default, "max-size", "1MiB", "`SIZE` of the longest access; the others have the powers of 4 below it")
	own.IntVar(&cfg.InFlight, "in-flight", 100, "most accesses that a sender has in flight")
	own.DurationVar(&cfg.Time, "time", 100*time.Millisecond, "time for which each figure is measured")
	own.IntVar(&cfg.Rounds, "rounds", 15, "number of turns that churn and its control take")
	own.BoolVar(&cfg.Heap, "heap", false, "use the Go heap, and not memory from mpi.Alloc")
	own.BoolVar(&asJSON, "json", false, "print the results as JSON")
	cmd.Flags().AddFlagSet(own)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := size.Check(size.Default); err != nil {
			return usageError{fmt.Errorf("--max-size: %w", err)}
		}
		values, _ := btl.ParseSettings([]btl.Setting{size}, nil) // it has just been checked
		cfg.MaxSize = values.Int(size.Key)
		if !job.member {
			if err := cfg.Check(job.ranks); err != nil {
				return usageError{err}
			}
			args := []string{"bench", "rma"}
			own.VisitAll(func(f *pflag.Flag) { args = append(args, fmt.Sprintf("--%s=%s", f.Name, f.Value)) })
			return job.start(cmd, args...)
		}
		mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
			report, err := rma.Run(ctx, world, cfg)
			switch {
			case err != nil || world.Rank() != 0:
				return err
			case asJSON:
				return writeJSON(cmd.OutOrStdout(), report)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), report)
			return err
		})
		return nil
	}
	return cmd
}
