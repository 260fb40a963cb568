// Command railyard starts parallel Go programs, and reports on what carries
// their messages. Run "railyard help" for its subcommands.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/internal/launch"
)

func main() { os.Exit(execute(os.Args[1:])) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "railyard",
		Short:         "Run parallel Go programs that pass messages as in MPI",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v for good
	root.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(
		runCommand(nil),
		attendCommand(),
		statusCommand(),
		infoCommand(),
		checkCommand(),
		benchCommand(),
		conformCommand(),
		ckptCommand(),
	)
	addCompletion(root)
	return root
}

// A usageError is a mistake on the command line.
type usageError struct{ error }

// execute runs a command line and returns its exit code: a failed job's own, 2
// for a mistake on the command line, and 1 for any other error.
func execute(args []string) int {
	root := rootCommand()
	if len(args) > 0 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd) {
		admitPluginFlags(root, args[1:max(1, len(args)-1)]) // the last word is still being typed
		root.SetArgs(append([]string{args[0]}, spellOutNP(root, args[1:])...))
	} else {
		admitPluginFlags(root, args)
		root.SetArgs(spellOutNP(root, args))
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	failure, failed := errors.AsType[*launch.Failure](err)
	if !failed || !failure.Told {
		fmt.Fprintln(os.Stderr, "railyard:", err)
	}
	if failed {
		return failure.Code
	}
	if errors.As(err, new(usageError)) || cmd == root {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
		return 2
	}
	return 1
}
