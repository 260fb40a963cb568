package mpi

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/transports/faulty"

	// The transports that every program has.
	_ "github.com/railyard-mpi/railyard/transports/netpoll"
	_ "github.com/railyard-mpi/railyard/transports/self"
	_ "github.com/railyard-mpi/railyard/transports/shm"
	_ "github.com/railyard-mpi/railyard/transports/tcp"
	_ "github.com/railyard-mpi/railyard/transports/xpmem"
)

// A config is what options and environment say, checked. It is the same for
// every rank of a RunLocal.
type config struct {
	settings   *settings.Settings
	logger     *slog.Logger
	logLevel   slog.LevelVar // of the default logger
	listener   net.Listener
	node       string
	transports []bml.Use
	interfaces func() ([]btl.Interface, error) // the host's

	sched         sched.Scheduler
	firstSequence uint32
}

// newConfig checks the options and the environment, and logs what is odd in them.
func newConfig(o *options, env settings.Environment, extra ...btl.Transport) (*config, error) {
	available, err := availableTransports(append(extra, o.plugins...))
	if err != nil {
		return nil, invalidf("%w", err)
	}
	s, err := settings.Load(env, available)
	if err != nil {
		return nil, invalidf("%w", err)
	}
	c := &config{
		settings:   s,
		logger:     o.logger,
		listener:   o.listener,
		node:       s.Text(settings.Node),
		interfaces: sync.OnceValues(settings.HostInterfaces),

		sched:         o.scheduler(),
		firstSequence: o.internal.FirstSequence,
	}
	if c.logger == nil {
		c.logger = c.stderrLogger(s.Text(settings.Log))
	}
	for _, warning := range s.Warnings {
		c.logger.Warn(warning)
	}
	if c.node == "" {
		if c.node, err = os.Hostname(); err != nil {
			return nil, fmt.Errorf("this node has no name, so set %s: %w", settings.Variable(settings.Node), err)
		}
	}
	if err := c.chooseTransports(available, o.plugins); err != nil {
		return nil, invalidf("%w", err)
	}
	return c, nil
}

func (c *config) stderrLogger(name string) *slog.Logger {
	if c.logLevel.UnmarshalText([]byte(name)) != nil { // "off"
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: &c.logLevel}))
}

// hush keeps the default log from warning, rank by rank, of a job's end whose
// cause the program will be given anyway. Someone who asked for more keeps it.
func (c *config) hush() {
	if c.logLevel.Level() == slog.LevelWarn {
		c.logLevel.Set(slog.LevelError)
	}
}

func hasTransport(transports []btl.Transport, name string) bool {
	return slices.ContainsFunc(transports, func(t btl.Transport) bool { return t.Name == name })
}

// availableTransports lays the given transports over the registered ones.
func availableTransports(given []btl.Transport) ([]btl.Transport, error) {
	all, err := btl.Registered()
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(t btl.Transport) bool { return hasTransport(given, t.Name) })
	for _, t := range given {
		t.OptIn = false
		all = append(all, t)
	}
	slices.SortStableFunc(all, func(a, b btl.Transport) int { return strings.Compare(a.Name, b.Name) })
	return all, btl.Validate(given...)
}

func (c *config) chooseTransports(available, plugins []btl.Transport) error {
	chosen, err := c.settings.ChooseTransports(available)
	if err != nil {
		return err
	}
	faults := c.settings.Text(settings.Faults)
	plan, err := faulty.Parse(faults)
	if err != nil {
		return c.settings.Blame(settings.Faults, err)
	}
	if faults != "" {
		c.logger.Warn("injecting faults on every rail", "faults", plan.String())
	}
	for _, choice := range chosen {
		t := choice.Transport
		if faults != "" && t.Name != settings.Self {
			t = faulty.Wrap(t, plan)
		}
		c.transports = append(c.transports, bml.Use{
			Transport: inEnvironment(t, c.settings.Environment),
			Named:     choice.Named || hasTransport(plugins, t.Name),
			Settings:  choice.Settings,
		})
	}
	return nil
}

// inEnvironment returns a transport that sees env in place of the process's environment.
func inEnvironment(t btl.Transport, env settings.Environment) btl.Transport {
	open := t.Open
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		own := *cfg
		own.Settings = cfg.Settings.WithEnv(env.Lookup)
		return open(ctx, &own)
	}
	return t
}

// continues reports whether the job outlives a failed rank.
func (c *config) continues() bool {
	return Recovery(c.settings.Text(settings.Recover)) == RecoverContinue
}

// forEngine returns the configuration of one rank's engine.
func (c *config) forEngine(job bootstrap.Job) (pml.Config, error) {
	s := c.settings
	logger := c.logger.With("rank", job.Rank)
	host, err := c.interfaces()
	if err != nil {
		// Some sandboxes hide the network, and shared memory does not need it.
		logger.Warn("no network rail can be opened", "error", err)
	}
	interfaces, err := s.ChooseInterfaces(host, job.OneMachine)
	if err != nil {
		return pml.Config{}, invalidf("%w", err)
	}
	checksum := pml.ChecksumAuto
	switch Checksum(s.Text(settings.Checksum)) {
	case ChecksumAlways:
		checksum = pml.ChecksumAlways
	case ChecksumNever:
		checksum = pml.ChecksumNever
	}
	return pml.Config{
		Rails: bml.Config{
			Rank:        job.Rank,
			Size:        job.Size,
			Incarnation: job.Incarnation,
			Node:        c.node,
			Secret:      job.Secret,
			Transports:  c.transports,
			Interfaces:  interfaces,
			Listener:    c.listener,
			TLS:         s.Bool(settings.TLS),
			Logger:      logger,
			PeerTimeout: s.Duration(settings.PeerTimeout),

			FirstSequence: c.firstSequence,
		},
		Checksum:        checksum,
		EagerLimit:      s.Int(settings.EagerLimit),
		PipelineLimit:   s.Int(settings.PipelineLimit),
		ChunkSize:       s.Int(settings.ChunkSize),
		UnexpectedLimit: s.Int(settings.UnexpectedLimit),
	}, nil
}
