package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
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
		RunE:               conform,
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		if err := conform(cmd, []string{"--help"}); err != nil {
			cmd.PrintErrln(err)
		}
	})
	return cmd
}

func conform(cmd *cobra.Command, args []string) error {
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
	err = conformance.Command(ctx, args, cmd.OutOrStdout(), harnesses...)
	if errors.Is(err, conformance.ErrUsage) {
		return usageError{err}
	}
	return err
}
