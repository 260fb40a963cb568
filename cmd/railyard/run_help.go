package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/railyard-mpi/railyard/btl"
)

// A flagGroup is a heading of the help. A name that ends in a hyphen stands for all that begin so.
type flagGroup struct {
	title string
	names []string
}

func (g flagGroup) has(flag string) bool {
	return slices.ContainsFunc(g.names, func(name string) bool {
		return name == flag || strings.HasSuffix(name, "-") && strings.HasPrefix(flag, name)
	})
}

// runGroups returns the headings of railyard run. The last takes every flag that no other does.
func runGroups() []flagGroup {
	transports := flagGroup{title: "One transport each"}
	registered, _ := btl.Registered() // running reports the error
	for _, t := range registered {
		transports.names = append(transports.names, t.Name+"-")
	}
	return []flagGroup{
		{"The job", []string{"np", "tag", "env", "libmpi", "timeout", "grace", "bind", "help"}},
		{"Several machines", []string{"hosts", "hostfile", "ssh", "machines", "machine-rank", "root", "secret-file", "node", "start-timeout"}},
		{"Failures", []string{"recover", "restarts", "peer-timeout", "replay-"}},
		{"Checkpoints", []string{"save-time", "ckpt-"}},
		{"Debugging and testing", []string{"trace", "log", "nodes", "faults"}},
		transports,
		{"Networks and tuning", nil},
	}
}

// groupFlagsInHelp has the help of railyard run list its flags under headings.
func groupFlagsInHelp(cmd *cobra.Command) {
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		groups := runGroups()
		sets := make([]pflag.FlagSet, len(groups))
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			i := slices.IndexFunc(groups, func(g flagGroup) bool { return g.names == nil || g.has(f.Name) })
			sets[i].AddFlag(f)
		})
		text := fmt.Sprintf("Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		for i, g := range groups {
			text += fmt.Sprintf("\n%s:\n%s", g.title, sets[i].FlagUsages())
		}
		_, err := fmt.Fprint(cmd.OutOrStderr(), text)
		return err
	})
}
