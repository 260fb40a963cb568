package main

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/internal/launch/remote"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// An errand is what a front tells a guest.
type errand struct {
	Invitation invitation
	Shares     []int
	Machine    int
	// Loopback is valid if the job stays on the front's machine.
	Loopback netip.Addr
	// Flags, Program and Args are those of railyard run, which is run in Dir with Env added.
	Flags, Args, Env []string
	Program, Dir     string
}

// encode uses gob, since arguments need not be UTF-8.
func (e errand) encode() []byte {
	var b bytes.Buffer
	_ = gob.NewEncoder(&b).Encode(e) // every field can be encoded
	return b.Bytes()
}

// A guest is a railyard run that a front has started on this host.
type guest struct {
	errand
	arrival *remote.Arrival
}

func attendCommand() *cobra.Command {
	return &cobra.Command{
		Use: remote.Subcommand, Short: "Be the launcher on one of the hosts of railyard run --hosts", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			arrival, err := remote.Receive(os.Stdin, os.Stdout)
			if err != nil {
				return err
			}
			defer arrival.Close()
			g := &guest{arrival: arrival}
			if err := gob.NewDecoder(bytes.NewReader(arrival.Payload)).Decode(&g.errand); err != nil || len(g.Invitation.Root) == 0 {
				return fmt.Errorf("this host has another release of railyard: %w", err)
			}
			return g.run(cmd)
		},
	}
}

func (g *guest) run(cmd *cobra.Command) error {
	if err := os.Chdir(g.Dir); err != nil {
		host, _ := os.Hostname()
		here, _ := os.Getwd()
		fmt.Fprintf(os.Stderr, "railyard: %s has no directory %s, so its ranks run in %s\n", host, g.Dir, here)
	}
	for _, line := range g.Env {
		name, value, _ := strings.Cut(line, "=")
		os.Setenv(name, value)
	}
	root := &cobra.Command{Use: "railyard", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(runCommand(g))
	args := slices.Concat([]string{"run"}, g.Flags, []string{"--", cmp.Or(g.arrival.Program, g.Program)}, g.Args)
	admitPluginFlags(root, args)
	root.SetArgs(args)
	return root.ExecuteContext(cmd.Context())
}

func (g *guest) team(job *launch.Config, s *settings.Settings) (*launch.Team, error) {
	t, err := newTeam(job, s, len(g.Shares), g.Loopback)
	if err != nil {
		return nil, err
	}
	t.Shares, t.Machine, t.Root, t.Secret = g.Shares, g.Machine, g.Invitation.Root, g.Invitation.Secret
	t.Guest, t.Invited, t.Recalled = true, true, g.arrival.Gone
	// The address from which ssh has come is the likeliest of the front's.
	if i := slices.IndexFunc(t.Root, func(address string) bool {
		parsed, _ := netip.ParseAddrPort(address)
		return parsed.IsValid() && parsed.Addr() == g.arrival.Client
	}); i > 0 {
		t.Root[0], t.Root[i] = t.Root[i], t.Root[0]
	}
	// The front answers railyard status on its own machine.
	job.Status = !g.arrival.Local
	return t, nil
}
