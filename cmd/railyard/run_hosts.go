package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/hosts"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/launch/remote"
	"github.com/railyard-mpi/railyard/internal/settings"
)

const (
	// relaunchPause is the time between two attempts to start a lost host's launcher again.
	relaunchPause = 2 * time.Second
	// cleanUpTime is how long the hosts' launchers get to exit, once the job has ended.
	cleanUpTime = 3 * time.Second
)

// A front is railyard run with --hosts. It holds the job's root and its standard streams, and
// starts a guest on each host, which runs the ranks.
type front struct {
	list, file, ssh string
	exports         []string

	// hosts has those with ranks, the spares, and then those that got no ranks. used counts all but the last.
	hosts   []hosts.Host
	used    atomic.Int64
	errand  errand
	starter *remote.Starter
	// sessions lasts as long as the guests are wanted, and fail ends the job's start.
	sessions context.Context
	fail     context.CancelCauseFunc
	running  sync.WaitGroup
	// started is true once the first ranks have been, and ended once the job has.
	started, ended atomic.Bool
}

// frontFlags are those that the guests do not get.
var frontFlags = []string{"hosts", "hostfile", "ssh", "env", "machines", "root"}

func (f *front) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.list, "hosts", "", "run on these `HOSTS` through ssh, as in a,b:4, where 4 is the most ranks for b")
	flags.StringVar(&f.file, "hostfile", "", "the same, from a host `FILE` of Open MPI, MPICH or PBS")
	flags.StringVar(&f.ssh, "ssh", "ssh", "the `COMMAND` that reaches those hosts, with any options")
	flags.StringArrayVarP(&f.exports, "env", "x", nil, "give the ranks on every host a variable, as `NAME` or NAME=VALUE")
}

func (*front) wanted(flags *pflag.FlagSet) bool {
	return flags.Changed("hosts") || flags.Changed("hostfile")
}

func (f *front) run(cmd *cobra.Command, job launch.Config, s *settings.Settings) error {
	shares, err := f.deal(cmd.Flags(), job.Ranks, s.Int(settings.Machines))
	if err != nil {
		return usageError{err}
	}
	root, loopback, err := givenRoot(s)
	local := !slices.ContainsFunc(f.hosts, func(h hosts.Host) bool { return !remote.IsLocal(h) })
	switch {
	case err != nil:
		return err
	case loopback.IsValid() && !local:
		return usageError{s.Blame(settings.Root, errors.New("other hosts cannot reach this machine at a loopback address"))}
	case root == nil && local:
		loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	t, err := newTeam(&job, s, len(shares), loopback)
	if err != nil {
		return err
	}
	t.Launchers = int(f.used.Load()) + 1
	t.Machine, t.Shares, t.Root, t.Secret = launch.Front, shares, root, control.NewSecret()
	e := errand{Invitation: invitation{root, t.Secret}, Shares: shares, Loopback: loopback, Flags: guestFlags(cmd), Program: job.Program, Args: job.Args}
	e.Env = slices.DeleteFunc(slices.Clone(job.Env), func(line string) bool { return !f.exported(line) })
	e.Dir, _ = os.Getwd() // the guests then stay in their home directories

	ctx, fail := context.WithCancelCause(cmd.Context())
	sessions, hangUp := context.WithCancel(cmd.Context())
	f.sessions, f.fail = sessions, fail
	t.Invite = func(addresses []string) error {
		e.Invitation.Root = append(e.Invitation.Root, addresses...)
		return nil
	}
	t.Dispatch = func(executable string) error { return f.dispatch(e, executable) }
	t.Started = func() { f.started.Store(true) }
	t.Vacated = func(machine int) {
		if f.started.Load() {
			f.running.Go(func() { f.relaunch(machine) })
			f.running.Go(f.addSpare)
		}
	}
	job.Team = t
	err = runJob(ctx, job)
	f.ended.Store(true)
	if f.started.Load() {
		defer time.AfterFunc(cleanUpTime, hangUp).Stop()
	} else {
		hangUp()
	}
	f.running.Wait()
	hangUp()
	fail(nil)
	return err
}

// deal reads the hosts, and returns the ranks of each that is no spare.
func (f *front) deal(flags *pflag.FlagSet, ranks, machines int) (shares []int, err error) {
	var all []hosts.Host
	switch {
	case flags.Changed("hosts") && flags.Changed("hostfile"):
		err = errors.New("--hosts and --hostfile cannot both be given")
	case flags.Changed("machine-rank") || flags.Changed("secret-file") || flags.Changed("node"):
		err = errors.New("with --hosts or --hostfile, each host gets its number, its name and a secret by itself: leave out --machine-rank, --node and --secret-file")
	case len(strings.Fields(f.ssh)) == 0:
		err = errors.New("--ssh names no command")
	case flags.Changed("hosts"):
		all, err = hosts.Parse(f.list)
	default:
		all, err = hosts.ReadFile(f.file)
	}
	if err != nil {
		return nil, err
	}
	if machines == 0 {
		machines = len(all)
	}
	if machines > len(all) {
		return nil, fmt.Errorf("%d machines are wanted, and there are only %d hosts", machines, len(all))
	}
	dealt, err := hosts.Deal(all[:machines], ranks)
	var idle []hosts.Host
	for i, share := range dealt {
		if share > 0 {
			f.hosts, shares = append(f.hosts, all[i]), append(shares, share)
		} else {
			idle = append(idle, all[i])
		}
	}
	f.hosts = slices.Concat(f.hosts, all[machines:], idle)
	f.used.Store(int64(len(f.hosts) - len(idle)))
	return shares, err
}

// exported reports whether the guests get a line of the environment. They get Railyard's
// settings, those of Go's runtime and of libfabric, and what the user names.
func (f *front) exported(line string) bool {
	name, _, _ := strings.Cut(line, "=")
	if key, ours := strings.CutPrefix(name, settings.Prefix); ours {
		own := []string{settings.Node, settings.Rank, settings.Size, settings.Root, settings.Secret, settings.SecretFile, settings.Machines, settings.MachineRank}
		return !slices.Contains(own, strings.ToLower(key)) && !strings.HasPrefix(key, "LAUNCHER_")
	}
	return strings.HasPrefix(name, "FI_") || slices.Contains([]string{"GODEBUG", "GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GOTRACEBACK"}, name) ||
		slices.ContainsFunc(f.exports, func(export string) bool { return export == name || strings.HasPrefix(export, name+"=") })
}

func guestFlags(cmd *cobra.Command) (words []string) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains(frontFlags, flag.Name) {
			words = append(words, "--"+flag.Name+"="+flag.Value.String())
		}
	})
	return words
}

// dispatch starts the guests.
func (f *front) dispatch(e errand, executable string) error {
	self, err := os.Executable()
	if err == nil && executable != "" {
		executable, err = filepath.Abs(executable)
	}
	if err == nil {
		f.starter, err = remote.NewStarter(remote.Errand{Self: self, Program: executable}, strings.Fields(f.ssh))
	}
	if err != nil {
		return err
	}
	f.errand = e
	for machine := range int(f.used.Load()) {
		f.running.Go(func() {
			// Once the job has started, the root knows best what has become of a guest.
			if err := f.visit(machine); err != nil && !f.started.Load() && machine < len(e.Shares) {
				f.fail(protocol.Failed(1, err))
			} else if err != nil && !hasRun(err) && f.sessions.Err() == nil {
				fmt.Fprintln(os.Stderr, "railyard: there is one spare less:", err)
			}
		})
	}
	return nil
}

// visit runs a guest until it exits.
func (f *front) visit(machine int) error {
	e := f.errand
	e.Machine = machine
	return f.starter.Run(f.sessions, f.hosts[machine], e.encode(), os.Stderr)
}

// relaunch starts another guest on a host whose guest is lost, as soon as that can be done.
func (f *front) relaunch(machine int) {
	for told := false; !f.ended.Load(); told = true {
		err := f.visit(machine)
		if err == nil || hasRun(err) || f.sessions.Err() != nil {
			return
		}
		if !told {
			fmt.Fprintf(os.Stderr, "railyard: %v; trying again\n", err)
		}
		select {
		case <-time.After(relaunchPause):
		case <-f.sessions.Done():
		}
	}
}

// addSpare starts a guest on the next host that has had none, and can be reached.
func (f *front) addSpare() {
	for !f.ended.Load() {
		machine := int(f.used.Add(1)) - 1
		if machine >= len(f.hosts) {
			return
		}
		if err := f.visit(machine); err == nil || hasRun(err) {
			return
		}
	}
}

// hasRun reports whether an error is that of a guest that has started.
func hasRun(err error) bool {
	return errors.Is(err, remote.ErrDisconnected) || errors.As(err, new(*remote.ExitError))
}
