package main

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance"
	"github.com/railyard-mpi/railyard/transports/netpoll"
	"github.com/railyard-mpi/railyard/transports/ofi"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

func conformCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "conform [flags] [TRANSPORT...]",
		Short: "Prove transports, and the stack on top of them",
		// The flags are those of the runner that plugins share.
		DisableFlagParsing: true,
		RunE:               func(cmd *cobra.Command, args []string) error { return conform(cmd.OutOrStdout(), args) },
		ValidArgsFunction:  completeConform,
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		if err := conform(cmd.OutOrStdout(), []string{"--help"}); err != nil {
			cmd.PrintErrln(err)
		}
	})
	return cmd
}

func conform(out io.Writer, args []string) error {
	transports, err := btl.Registered()
	if err != nil {
		return err
	}
	var harnesses []conformance.Harness
	for _, t := range transports {
		h := conformance.Harness{New: func() btl.Transport { return t }}
		if t.Name == tcp.Transport().Name || t.Name == netpoll.Transport().Name {
			h = conformance.Sockets(h.New)
		}
		h.LibraryListens = t.Name == ofi.Transport().Name
		harnesses = append(harnesses, h)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err = conformance.Command(ctx, args, out, harnesses...)
	if errors.Is(err, conformance.ErrUsage) {
		return usageError{err}
	}
	return err
}

// conformFlags reads the runner's flags from its help. Each gives the word that
// stands for its value, or "" if it takes none.
func conformFlags() map[string]string {
	var help strings.Builder
	_ = conform(&help, []string{"--help"}) // running the command reports the error
	flags := make(map[string]string)
	for _, m := range regexp.MustCompile(`(?m)^ +(--\S+) (\w*)`).FindAllStringSubmatch(help.String(), -1) {
		flags[m[1]] = m[2]
	}
	return flags
}

func completeConform(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	flags, words := conformFlags(), transportNames()
	switch {
	case len(args) > 0 && flags[args[len(args)-1]] != "":
		words = nil
	case strings.HasPrefix(typed, "-"):
		words = slices.Sorted(maps.Keys(flags))
	}
	return oneOf(slices.DeleteFunc(words, func(w string) bool { return slices.Contains(args, w) }))(cmd, args, typed)
}
