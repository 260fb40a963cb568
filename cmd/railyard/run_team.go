package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/foreign"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/launch/step"
	"github.com/railyard-mpi/railyard/internal/location"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// This file finds a launcher's place among others that a scheduler or a user has started.

const (
	// podIndex is the number of a pod in a Kubernetes Indexed Job.
	podIndex = "JOB_COMPLETION_INDEX"
	// maxAddresses is the most of its machine's addresses that a launcher gives the others.
	maxAddresses = 16
	// secretPatience bounds the wait for a secret that comes through a pipe.
	secretPatience = 5 * time.Minute
)

// An invitation is what the first launcher tells the others, where the user has not.
type invitation struct {
	Root   []string
	Secret []byte
}

// findTeam returns nil if this launcher is the job's only one. The caller must call leave in the end.
func findTeam(cmd *cobra.Command, job *launch.Config, s *settings.Settings) (_ *launch.Team, leave func(), err error) {
	ctx, machines := cmd.Context(), s.Int(settings.Machines)
	if machines == 1 && !s.Given(settings.Root) {
		return nil, func() {}, nil
	}
	tasks, err := step.Detect(ctx, s.Lookup)
	switch {
	case err != nil:
		return nil, tasks.Close, err
	case machines == 0 && tasks == nil:
		return nil, tasks.Close, refuseToRunAlone(cmd, s)
	case machines == 0:
		machines = tasks.Count
	}
	t, err := joinedTeam(ctx, job, s, machines, tasks)
	return t, tasks.Close, err
}

// refuseToRunAlone returns an error if there are signs of other launchers, and nothing to find them by.
func refuseToRunAlone(cmd *cobra.Command, s *settings.Settings) error {
	const fix = "give --machines, --root and --secret-file; or --machines 1, if each is to run a job of its own"
	for _, flag := range []string{"machine-rank", "root", "secret-file"} {
		if cmd.Flags().Changed(flag) {
			return usageError{fmt.Errorf("--%s needs --machines, the number of machines that run ranks", flag)}
		}
	}
	_, nested := s.Lookup(control.HandleVariable)
	index, _ := s.Lookup(podIndex)
	starter, several := foreign.Several(s.Lookup)
	switch {
	case nested:
	case several:
		return usageError{fmt.Errorf("%s has started several launchers with no way to find each other: %s", starter, fix)}
	case index != "":
		return usageError{fmt.Errorf("this is a pod of an Indexed Job (%s is set), with no way to find the others: %s", podIndex, fix)}
	}
	return nil
}

func joinedTeam(ctx context.Context, job *launch.Config, s *settings.Settings, machines int, tasks *step.Step) (*launch.Team, error) {
	var (
		given    invitation
		loopback netip.Addr
		err      error
	)
	if given.Root, loopback, err = givenRoot(s); err != nil {
		return nil, err
	}
	if given.Secret, err = givenSecret(ctx, s); err != nil {
		return nil, usageError{err}
	}
	t, err := newTeam(job, s, machines, loopback)
	if err != nil {
		return nil, err
	}
	if t.Machine, err = machineNumber(s, tasks); err != nil {
		return nil, usageError{err}
	}
	_, pod := s.Lookup(podIndex)
	t.Root, t.Secret = given.Root, given.Secret
	t.Patient, t.Complete = pod || s.Given(settings.StartTimeout), tasks != nil && tasks.Count >= machines
	if tasks != nil {
		t.Launchers = tasks.Count
	}
	switch {
	case t.Root != nil && t.Secret != nil:
		return t, nil
	case tasks == nil:
		return nil, usageError{errors.New("--machines needs --root HOST:PORT and --secret-file FILE, unless srun or mpiexec starts the launchers")}
	case !t.Complete:
		return nil, usageError{fmt.Errorf("%s has started %d launchers for %d machines", tasks.Starter, tasks.Count, machines)}
	case t.Machine != tasks.Index:
		return nil, usageError{fmt.Errorf("%s numbers the launchers: leave out --machine-rank, or give --root and --secret-file too", tasks.Starter)}
	}
	return t, invite(ctx, t, tasks)
}

// invite has the first task give the others whichever of the root and the secret the user has not.
func invite(ctx context.Context, t *launch.Team, tasks *step.Step) error {
	var shared invitation
	if tasks.Index == 0 {
		if t.Secret == nil {
			shared.Secret = control.NewSecret()
			t.Secret = shared.Secret
		}
		t.Invite = func(addresses []string) error {
			shared.Root = addresses
			text, _ := json.Marshal(shared) // it has only strings and bytes
			_, err := tasks.Share(ctx, text)
			return err
		}
		return nil
	}
	text, err := tasks.Share(ctx, nil)
	if err != nil {
		return err
	}
	if json.Unmarshal(text, &shared) != nil || len(shared.Root) == 0 || len(shared.Secret)+len(t.Secret) == 0 {
		return errors.New("the first task has shared no root and secret: give every launcher the same flags")
	}
	if t.Root == nil {
		t.Root = shared.Root
	}
	if t.Secret == nil {
		t.Secret = shared.Secret
	}
	t.Invited = true
	return nil
}

func givenRoot(s *settings.Settings) (addresses []string, loopback netip.Addr, err error) {
	if s.Text(settings.Root) == "" {
		return nil, loopback, nil
	}
	address, loopback, err := control.ParseRoot(s.Text(settings.Root))
	if err != nil {
		return nil, loopback, usageError{s.Blame(settings.Root, err)}
	}
	return []string{address}, loopback, nil
}

func givenSecret(ctx context.Context, s *settings.Settings) ([]byte, error) {
	text, path := s.Text(settings.Secret), s.Text(settings.SecretFile)
	switch {
	case text != "" && path != "":
		return nil, fmt.Errorf("there is both %s and a secret file: give only one", settings.Variable(settings.Secret))
	case text != "":
		return []byte(text), nil
	case path == "":
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, secretPatience)
	defer cancel()
	secret, err := control.ReadSecret(ctx, path)
	if err != nil {
		return nil, s.Blame(settings.SecretFile, err)
	}
	return secret, nil
}

func machineNumber(s *settings.Settings, tasks *step.Step) (int, error) {
	source, text := s.Source(settings.Variable(settings.MachineRank)), s.Text(settings.MachineRank)
	if text == "" && tasks != nil {
		return tasks.Index, nil
	}
	if text == "" {
		source = podIndex
		text, _ = s.Lookup(podIndex)
	}
	if text == "" {
		return launch.AnyMachine, nil
	}
	number, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || number < 0 {
		return 0, fmt.Errorf("%s: %.40q is not a whole number from 0", source, text)
	}
	return number, nil
}

// newTeam returns what is the same however the launchers were started. If loopback is valid, the job stays there.
func newTeam(job *launch.Config, s *settings.Settings, machines int, loopback netip.Addr) (*launch.Team, error) {
	t := &launch.Team{
		Machines: machines, Terms: terms(job, s), Addresses: []netip.Addr{loopback},
		PeerTimeout: s.Duration(settings.PeerTimeout), StartTimeout: s.Duration(settings.StartTimeout),
	}
	if loopback.IsValid() {
		return t, nil
	}
	host, err := settings.HostInterfaces()
	if err != nil {
		return nil, err
	}
	chosen, err := s.ChooseInterfaces(host, false)
	if err != nil { // Only a front gets this far, which need not have the interfaces of its hosts.
		chosen, _ = new(settings.Settings).ChooseInterfaces(host, false)
	}
	t.Addresses = nil
	for _, nic := range chosen {
		for _, prefix := range nic.Addrs {
			t.Addresses = append(t.Addresses, prefix.Addr())
		}
	}
	if len(t.Addresses) == 0 {
		return nil, errors.New("this machine has no network interface that is up")
	}
	t.Addresses = t.Addresses[:min(len(t.Addresses), maxAddresses)]
	return t, nil
}

// ofOneMachine are the settings in which the launchers of a job may differ. So may those of transports.
var ofOneMachine = []string{
	settings.Node, settings.Interfaces, settings.Log, settings.StartTimeout, settings.CkptCache, settings.CkptDomain, settings.ReplayDir,
	settings.Rank, settings.Size, settings.Root, settings.Secret, settings.SecretFile, settings.Machines, settings.MachineRank,
}

// terms returns the settings on which the launchers must agree, each in one spelling.
func terms(job *launch.Config, s *settings.Settings) []protocol.Term {
	all := []protocol.Term{
		{Name: "--timeout", Value: job.Timeout.String()}, {Name: "--grace", Value: job.Grace.String()},
		{Name: "--save-time", Value: job.SaveTime.String()}, {Name: "--restarts", Value: strconv.Itoa(job.Restarts)},
		{Name: "--nodes", Value: strconv.Quote(strings.ReplaceAll(strings.Join(job.Nodes, ","), " ", ""))},
		{Name: "--trace", Value: map[bool]string{true: "one", false: "none"}[job.Trace != ""]},
	}
	for _, e := range settings.Table() {
		value := strconv.Itoa(s.Int(e.Key))
		switch text := s.Text(e.Key); {
		case slices.Contains(ofOneMachine, e.Key):
			continue
		case (e.Key == settings.CkptDir || e.Key == settings.CkptFrom) && text != "":
			value = strconv.Quote(location.Join(location.Name(text)))
		case e.Kind == btl.Text || e.Kind == btl.Choice:
			value = strconv.Quote(strings.ToLower(strings.Join(strings.Fields(text), "")))
		case e.Kind == btl.Duration:
			value = s.Duration(e.Key).String()
		case e.Kind == btl.Switch:
			value = map[bool]string{true: "on", false: "off"}[s.Bool(e.Key)]
		}
		all = append(all, protocol.Term{Name: "--" + e.Flag(), Value: value})
	}
	return all
}
