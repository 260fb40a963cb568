package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	_ "github.com/railyard-mpi/railyard/bootstrap/pmix" // so that mpirun and srun --mpi=pmix can start a check
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/check"
)

var (
	checkMaxSize = btl.Setting{
		Key: "max_size", Kind: btl.Size, Min: check.MinSize, Max: check.MaxSize, Default: "64MiB",
		Usage: "length of the longest message",
	}
	checkTime    = btl.Setting{Key: "time", Kind: btl.Duration, Min: 1, Default: "100ms", Usage: "time for which each figure is measured"}
	checkTimeout = btl.Setting{Key: "timeout", Kind: btl.Duration, Min: 1, Default: "15s", Usage: "time after which a step has failed"}
)

func checkCommand() *cobra.Command {
	var (
		job    selfJob
		path   string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "check [flags]",
		Short: "Check each rail between two nodes, and write a report",
		Long: `Check each rail between two ranks, one at a time: that every byte arrives, that a
message survives the rail's failure, and how fast it is. Then print a table, and
write a report to attach to a bug. The exit code is not 0 if a check has failed.

Start it as two ranks under your scheduler, one on each node. With no launcher it
starts both on this machine. It takes its settings from RAILYARD_* variables.`,
		Example: "  srun --mpi=pmi2 -N2 --ntasks-per-node=1 railyard check\n  mpiexec -n 2 -ppn 1 railyard check\n" +
			"  RAILYARD_TRANSPORTS=ofi,tcp railyard check --report ofi.txt",
		Args: func(cmd *cobra.Command, args []string) error { return asUsage(cobra.NoArgs(cmd, args)) },
	}
	job.addFlags(cmd, 2, "number of ranks, which must be 2 (also -np)")
	flags := cmd.Flags()
	flags.Lookup("join").Hidden = true // a launcher is found without it
	flags.StringVar(&path, "report", "railyard-check.txt", "write the report to `FILE`, on rank 0's node")
	flags.BoolVar(&asJSON, "json", false, "print the report as JSON, in place of the table")
	maxSize := addSettingFlag(flags, "max-size", checkMaxSize)
	each := addSettingFlag(flags, "time", checkTime)
	timeout := addSettingFlag(flags, "timeout", checkTimeout)

	show := func(report *check.Report) error {
		if asJSON {
			return writeJSON(cmd.OutOrStdout(), report)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "%sThe report is in %s.\n", report.Summary(), path)
		return err
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		values, err := btl.ParseSettings([]btl.Setting{checkMaxSize, checkTime, checkTimeout},
			map[string]string{checkMaxSize.Key: maxSize.text, checkTime.Key: each.text, checkTimeout.Key: timeout.text})
		if err := errors.Join(err, check.ValidateRanks(job.ranks)); err != nil {
			return usageError{err}
		}
		limits := check.Limits{MaxSize: values.Int(checkMaxSize.Key), Time: values.Duration(checkTime.Key), Timeout: values.Duration(checkTimeout.Key)}
		env := os.Environ()
		launched := job.member || check.Launcher(env) != ""
		switch {
		case limits.Time > limits.Timeout/2:
			return usageError{fmt.Errorf("--time %v does not fit into a step: give a --timeout of at least twice that", limits.Time)}
		case launched && job.nodes != nil:
			return usageError{errors.New("--nodes is for ranks that this command starts, and a launcher has started these")}
		case !launched:
			return job.start(cmd, "check", "--report="+path, "--json="+strconv.FormatBool(asJSON),
				"--max-size="+maxSize.text, "--time="+each.text, "--timeout="+timeout.text)
		}
		boot, err := check.Join(cmd.Context(), env)
		if err != nil {
			return err
		}
		return check.Run(cmd.Context(), boot, check.Config{Limits: limits, Env: env, Version: version(), Path: path, Show: show})
	}
	return cmd
}
