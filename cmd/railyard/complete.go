package main

import (
	"net"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/bench"
	"github.com/railyard-mpi/railyard/internal/bench/rivals"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// What a shell is to find for itself.
var (
	files       = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	directories = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
)

var schemeNames = []string{string(store.Single), string(store.Partner), string(store.XOR), string(store.ReedSolomon)}

// addCompletion adds the subcommand that prints a shell's script, and teaches every
// other what to answer that script. It goes by what the help and the table of
// settings say, so a new flag or subcommand needs nothing here.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	for _, cmd := range commandsOf(root) {
		if cmd.Name() == "completion" { // an unknown shell would get the help as its script
			cmd.Args = func(cmd *cobra.Command, args []string) error { return asUsage(cobra.NoArgs(cmd, args)) }
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		if cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = completeArguments
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			_ = cmd.RegisterFlagCompletionFunc(f.Name, valuesOf(f)) // it fails if the flag has its own
		})
	}
}

// commandsOf returns a command and all that are below it.
func commandsOf(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, commandsOf(sub)...)
	}
	return all
}

func completeArguments(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	complete := cobra.NoFileCompletions
	switch {
	case strings.Contains(cmd.Use, "PROGRAM"), strings.Contains(cmd.Use, "FILE") && len(args) == 0:
		complete = files
	case strings.Contains(cmd.Use, "DIR") && len(args) == 0:
		complete = directories
	case strings.Contains(cmd.Use, "TEST"):
		if _, err := bench.Parse(args); err == nil || len(args) == 0 { // else a size is due
			complete = oneOf(bench.Names())
		}
	}
	return complete(cmd, args, typed)
}

func valuesOf(f *pflag.Flag) cobra.CompletionFunc {
	if v, ok := f.Value.(*settingValue); ok {
		return valuesOfSetting(v.setting)
	}
	switch placeholder, _ := pflag.UnquoteUsage(f); placeholder {
	case "DIR":
		return directories
	case "FILE":
		return files
	case "GROUPS":
		return listOf(rivals.GroupNames)
	case "SETS":
		return listOf(func() []string { return []string{rivals.Standard, rivals.Between} })
	case "SCHEMES":
		return listOf(storeRows)
	}
	return cobra.NoFileCompletions
}

func valuesOfSetting(s btl.Setting) cobra.CompletionFunc {
	switch {
	case s.Kind == btl.Choice:
		return oneOf(s.Choices)
	case s.Kind == btl.Switch:
		return oneOf([]string{"on", "off"})
	case s.Key == settings.Transports:
		return listOf(transportNames)
	case s.Key == settings.Interfaces:
		return listOf(interfaceNames)
	case s.Key == settings.CkptScheme:
		return oneOf(schemeNames)
	case s.Key == settings.CkptCache, strings.HasSuffix(s.Key, "_dir"):
		return directories
	case s.Kind == btl.Text && (strings.Contains(s.Usage, "file") || strings.Contains(s.Usage, "path")):
		return files
	}
	return cobra.NoFileCompletions
}

func oneOf(words []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return slices.DeleteFunc(slices.Clone(words), func(w string) bool { return !strings.HasPrefix(w, typed) }),
			cobra.ShellCompDirectiveNoFileComp
	}
}

// listOf completes the last item of "a,b" or "^a,b" with the words that it lacks.
func listOf(words func() []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		head := typed[:strings.LastIndexAny(typed, ",^")+1]
		listed := strings.Split(strings.ReplaceAll(head, "^", ""), ",")
		var lists []string
		for _, w := range words() {
			if !slices.Contains(listed, w) {
				lists = append(lists, head+w)
			}
		}
		return oneOf(lists)(cmd, args, typed)
	}
}

func transportNames() (names []string) {
	transports, _ := btl.Registered() // running the command reports the error
	for _, t := range transports {
		names = append(names, t.Name)
	}
	return names
}

func interfaceNames() (names []string) {
	interfaces, _ := net.Interfaces() // then there is nothing to offer
	for _, i := range interfaces {
		names = append(names, i.Name)
	}
	return names
}
