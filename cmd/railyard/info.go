package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/cmd/railyard/internal/survey"
	"github.com/railyard-mpi/railyard/mpi"
)

func infoCommand() *cobra.Command {
	var (
		job    selfJob
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:     "info [flags]",
		Short:   "Show which transports work here, and which rails ranks would use",
		Example: "  railyard info\n  railyard info -n 4 --nodes a,b\n  srun --mpi=pmi2 railyard info --join",
		Args:    cobra.NoArgs,
	}
	job.addFlags(cmd, 1, "start this many ranks, and show the rails of each pair (also -np)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !job.member {
			return job.start(cmd, "info", "--json="+strconv.FormatBool(asJSON))
		}
		mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
			report, err := survey.Take(ctx, world)
			switch {
			case err != nil || world.Rank() != 0:
			case asJSON:
				err = writeJSON(cmd.OutOrStdout(), report)
			default:
				_, err = fmt.Fprint(cmd.OutOrStdout(), report)
			}
			return err
		})
		return nil
	}
	return cmd
}
