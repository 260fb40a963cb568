package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/bench/rivals"
)

// rivalsCommand completes a subcommand that times the C MPIs too, and prints a table.
func rivalsCommand(cmd *cobra.Command, run func(context.Context, rivals.Config, []string) (rivals.Table, error)) *cobra.Command {
	var (
		cfg    rivals.Config
		asJSON bool
	)
	flags := cmd.Flags()
	flags.IntVar(&cfg.Rounds, "rounds", 5, "number of rounds")
	flags.StringVar(&cfg.OpenMPI, "openmpi", "", "`DIR` in which Open MPI is installed, if it is not on PATH")
	flags.StringVar(&cfg.MPICH, "mpich", "", "`DIR` in which MPICH is installed, if it is not on PATH")
	flags.StringVar(&cfg.Libmpi, "libmpi", "", "time Railyard through its C library, which is installed in `DIR`, and not from Go")
	flags.BoolVar(&asJSON, "json", false, "print the ratio to every rival, and every sample, as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if cfg.Rounds < 1 {
			return usageError{errors.New("--rounds must be at least 1")}
		}
		if cfg.Railyard, err = os.Executable(); err != nil {
			return err
		}
		cfg.Progress = cmd.ErrOrStderr()
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		table, err := run(ctx, cfg, args)
		switch {
		case table == nil:
			return err
		case asJSON:
			return errors.Join(err, writeJSON(cmd.OutOrStdout(), table))
		}
		_, printErr := fmt.Fprint(cmd.OutOrStdout(), table)
		return errors.Join(err, printErr)
	}
	return cmd
}

func benchCompareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare [flags]",
		Short: "Time Railyard and the installed C MPIs in turn, and print the ratios",
		Long: `Time Railyard, Open MPI and MPICH in turn, for several rounds. Compare only the
samples that were taken at the same distance between the two cores. Print each
row's time over the fastest rival's, and each group's geometric mean and worst row.
It needs a C compiler, and a machine on which nothing else is running.`,
		Example: "  railyard bench compare\n  railyard bench compare --groups plain,windows --sizes standard,between",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	groups := flags.StringSlice("groups", rivals.GroupNames(), "the `GROUPS` of rows to measure")
	sizes := flags.StringSlice("sizes", []string{rivals.Standard}, "the `SETS` of sizes: standard, between (for sizes between those), or both")
	rows := flags.String("rows", "", "measure only the rows that match this regular expression")
	return rivalsCommand(cmd, func(ctx context.Context, cfg rivals.Config, _ []string) (rivals.Table, error) {
		matching, err := regexp.Compile(*rows)
		if err != nil {
			return nil, usageError{fmt.Errorf("--rows: %w", err)}
		}
		chosen, err := rivals.Select(*groups, *sizes, matching)
		if err != nil {
			return nil, usageError{err}
		}
		return rivals.Compare(ctx, cfg, chosen)
	})
}

func benchPlotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plot [flags] FILE",
		Short: "Draw latency and bandwidth against size beside the C MPIs, as SVG",
		Long: `Time latency and bandwidth on shm and tcp as "bench compare" does, at sizes that
are powers of 4. Draw each contestant's best into FILE as SVG, and print the table.
It needs a C compiler, and a machine on which nothing else is running.`,
		Example: "  railyard bench plot speed.svg\n  railyard bench plot --rounds 1 --max-size 64k quick.svg",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError{errors.New("plot needs one file to draw into, as in: railyard bench plot speed.svg")}
			}
			return nil
		},
	}
	size := addSettingFlag(cmd.Flags(), "max-size", btl.Setting{
		Key: "size", Kind: btl.Size, Min: rivals.MinSize, Max: rivals.MaxSize, Default: "4MiB", Usage: "the longest message",
	})
	return rivalsCommand(cmd, func(ctx context.Context, cfg rivals.Config, args []string) (rivals.Table, error) {
		values, err := btl.ParseSettings([]btl.Setting{size.setting}, map[string]string{"size": size.text})
		if err = errors.Join(err, checkWritable(args[0])); err != nil {
			return nil, err
		}
		table, figure, err := rivals.Sweep(ctx, cfg, values.Int("size"))
		if err != nil {
			return nil, err
		}
		return table, os.WriteFile(args[0], []byte(figure.SVG()), 0o666)
	})
}

// checkWritable finds out now, and not after minutes of measuring, that a file
// cannot be written. It leaves the file as it was.
func checkWritable(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		return errors.Join(file.Close(), os.Remove(path))
	}
	if errors.Is(err, fs.ErrExist) {
		if file, err = os.OpenFile(path, os.O_WRONLY, 0); err == nil {
			return file.Close()
		}
	}
	return err
}
