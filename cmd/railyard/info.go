package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/internal/launch/survey"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/mpi"
)

var infoTimeout = btl.Setting{
	Key: "timeout", Kind: btl.Duration, Min: 1, Default: "15s",
	Usage: "how long PROGRAM may take to start its runtime and report",
}

func infoCommand() *cobra.Command {
	var (
		self   selfJob
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "info [flags] [PROGRAM [ARG...]]",
		Short: "Show which transports work here, and which rails ranks would use",
		Long: `Show which transports work here, their settings, and which rails ranks would use.

With PROGRAM, the transports are that program's, with its plugins and options.
It is run up to where it starts Railyard's runtime, and is ended there.

Settings can be given by the same flags as to railyard run.`,
		Example: "  railyard info\n  railyard info -n 4 --nodes a,b\n  railyard info -n 2 --transports udp --udp-loss 5 ./solver\n" +
			"  srun --mpi=pmi2 railyard info --join",
		Annotations: map[string]string{takesPluginFlags: "yes"},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // What follows PROGRAM is the program's.
	self.addFlags(cmd, 1, "start this many ranks, and show the rails of each pair (also -np)")
	flags.BoolVar(&asJSON, "json", false, "print the report as JSON")
	timeout := addSettingFlag(flags, infoTimeout.Key, infoTimeout)
	passed := addVariableFlags(flags, ofTheTeam...)
	for _, v := range passed {
		flags.Lookup(v.flag[len("--"):]).Hidden = true
	}
	show := func(report survey.Report) error {
		if asJSON {
			return writeJSON(cmd.OutOrStdout(), report)
		}
		_, err := fmt.Fprint(cmd.OutOrStdout(), report)
		return err
	}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job := launch.Config{Ranks: self.ranks, Nodes: self.nodes, Bind: true}
		limit, err := btl.ParseSettings([]btl.Setting{infoTimeout}, map[string]string{infoTimeout.Key: timeout.text})
		s, passedErr := applyPassed(&job, passed, nil)
		if err := errors.Join(err, passedErr, checkInterfaces(s)); err != nil {
			return usageError{err}
		}
		switch unknown := pluginFlagsOf(cmd); {
		case len(args) > 0 && self.member:
			return usageError{errors.New("--join and a program cannot both be given")}
		case len(args) > 0:
			job.Program, job.Args = args[0], args[1:]
			report, err := surveyProgram(cmd, job, limit.Duration(infoTimeout.Key))
			if err != nil {
				return err
			}
			return show(report)
		case len(unknown.given) > 0:
			return unknown.unread(errors.New("no program is given"))
		case !self.member:
			self.env = job.Env
			return self.start(cmd, "info", "--json="+strconv.FormatBool(asJSON))
		}
		surveyAsMember(job.Env, show)
		return nil
	}
	return cmd
}

// surveyAsMember is one rank of a job that surveys this command's own transports. Rank 0 shows the report.
func surveyAsMember(env []string, show func(survey.Report) error) {
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		engine := world.Runtime().Engine()
		// The routes are taken before the gathering, which opens paths and lets ranks leave.
		routes, err := mpi.GatherValues(ctx, world, survey.Routes(engine), 0)
		if err != nil || world.Rank() != 0 {
			return err
		}
		registered, err := btl.Registered()
		if err != nil {
			return err
		}
		transports := survey.Transports(engine, registered, settings.NewEnvironment(env, nil))
		return show(survey.Report{Transports: transports, Routes: slices.Concat(routes...)})
	}, mpi.WithEnv(env))
}
