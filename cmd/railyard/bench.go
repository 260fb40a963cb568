package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/internal/bench"
	"github.com/railyard-mpi/railyard/mpi"
)

func benchCommand() *cobra.Command {
	var (
		job     selfJob
		asJSON  bool
		profile string
	)
	cmd := &cobra.Command{
		Use:     "bench [flags] TEST SIZE... [TEST SIZE...]",
		Short:   "Measure latency, bandwidth and more",
		Long:    "Measure Railyard, and print a line \"test size value unit\" for each size. The tests:\n\n" + bench.Usage(),
		Example: "  railyard bench latency 8 64k 1M rate 8\n  RAILYARD_TRANSPORTS=tcp railyard bench -n 4 allreduce 8",
		Args:    cobra.ArbitraryArgs,
	}
	job.addFlags(cmd, 2, "number of ranks (also -np)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the results as JSON")
	cmd.Flags().StringVar(&profile, "profile", "", "write each rank's CPU profile to `FILE`.RANK")
	cmd.AddCommand(
		benchCompareCommand(),
		benchPlotCommand(),
		benchStoreCommand(),
		benchRMACommand(),
	)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cases, err := bench.Parse(args)
		if err == nil && !job.member {
			err = bench.Check(cases, job.ranks)
		}
		switch {
		case err != nil:
			return usageError{err}
		case !job.member:
			return job.start(cmd, append([]string{"bench", "--json=" + strconv.FormatBool(asJSON), "--profile=" + profile}, args...)...)
		}
		mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
			return profiled(profile, world.Rank(), func() error { return printBench(ctx, cmd, world, cases, asJSON) })
		})
		return nil
	}
	return cmd
}

func printBench(ctx context.Context, cmd *cobra.Command, world *mpi.Comm, cases []bench.Case, asJSON bool) error {
	results := []bench.Result{}
	err := bench.Run(ctx, world, cases, os.Getenv(bench.DistanceVariable), func(r bench.Result) {
		results = append(results, r)
		if !asJSON {
			fmt.Fprintln(cmd.OutOrStdout(), r)
		}
	})
	if err != nil || !asJSON || world.Rank() != 0 {
		return err
	}
	return writeJSON(cmd.OutOrStdout(), results)
}

func profiled(path string, rank int, f func() error) error {
	if path == "" {
		return f()
	}
	file, err := os.Create(fmt.Sprintf("%s.%d", path, rank))
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = f()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
