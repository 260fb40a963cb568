package lifecycle

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/launch/plugins"
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/pml"
)

// Options is what a program has chosen for its ranks.
type Options struct {
	// Env holds the variables, with the program's own settings laid over them.
	Env settings.Environment
	// Plugins and Offered take the place of registered transports with the same names. A
	// plugin that is chosen must open, as if it had been named.
	Plugins, Offered []btl.Transport
	Policy           bml.Policy
	Listener         net.Listener
	// Logger is nil for standard error.
	Logger *slog.Logger

	// Scheduler and FirstSequence are for test rigs.
	Scheduler     sched.Scheduler
	FirstSequence uint32
}

// A Config is what options and environment say, checked. The ranks of one process can share it.
type Config struct {
	opts       Options
	settings   *settings.Settings
	logger     *slog.Logger
	logLevel   slog.LevelVar // of the default logger
	node       string
	transports []bml.Use
	leftOut    map[string]string
	interfaces func() ([]btl.Interface, error) // the host's
}

// NewConfig checks the options and the environment, and logs what is odd in them.
// Under `railyard info PROGRAM` it reports on the transports instead, and does not return.
func NewConfig(o Options) (*Config, error) {
	available, unusable := availableTransports(o)
	call, err := plugins.Dial(available, unusable)
	switch {
	case unusable != nil: // a command that has asked ends the process instead of answering
		return nil, invalidf("%w", unusable)
	case err != nil:
		return nil, err
	case call != nil:
		return configOnCall(call, o, available)
	}
	return newConfig(o, available)
}

func newConfig(o Options, available []btl.Transport) (*Config, error) {
	s, err := settings.Load(o.Env, available)
	if err != nil {
		return nil, invalidf("%w", err)
	}
	c := &Config{
		opts:       o,
		settings:   s,
		logger:     o.Logger,
		node:       s.Text(settings.Node),
		interfaces: sync.OnceValues(settings.HostInterfaces),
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
	if err := c.chooseTransports(available); err != nil {
		return nil, invalidf("%w", err)
	}
	return c, nil
}

// Settings returns the value of every setting.
func (c *Config) Settings() *settings.Settings { return c.settings }

func (c *Config) stderrLogger(name string) *slog.Logger {
	if c.logLevel.UnmarshalText([]byte(name)) != nil { // "off"
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: &c.logLevel}))
}

// Hush keeps the default log from warning, rank by rank, of a job's end whose
// cause the program will be given anyway. Someone who asked for more keeps it.
func (c *Config) Hush() {
	if c.logLevel.Level() == slog.LevelWarn {
		c.logLevel.Set(slog.LevelError)
	}
}

// ForEngine returns the configuration of one rank's engine. The engine answers the job's
// launcher, if there is one.
func (c *Config) ForEngine(job bootstrap.Job) (pml.Config, error) {
	if job.Size < 1 || job.Size > bootstrap.MaxRanks || job.Rank < 0 || job.Rank >= job.Size || len(job.Secret) == 0 {
		return pml.Config{}, invalidf("the bootstrap gives rank %d of %d and a secret of %d bytes: a job needs a secret and from 1 to %d ranks, numbered from 0",
			job.Rank, job.Size, len(job.Secret), bootstrap.MaxRanks)
	}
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
	return pml.Config{
		Rails: bml.Config{
			Rank:        job.Rank,
			Size:        job.Size,
			Incarnation: job.Incarnation,
			Node:        c.node,
			Secret:      job.Secret,
			Transports:  c.transports,
			LeftOut:     c.leftOut,
			Policy:      c.opts.Policy,
			Interfaces:  interfaces,
			Excluded:    s.ExcludedInterfaces(),
			Listener:    c.opts.Listener,
			TLS:         s.Text(settings.TLS) == "on",
			NoTLS:       s.Text(settings.TLS) == "off",
			Logger:      logger,
			PeerTimeout: s.Duration(settings.PeerTimeout),

			FirstSequence: c.opts.FirstSequence,
		},
		Checksum:        c.checksum(),
		EagerLimit:      s.Int(settings.EagerLimit),
		PipelineLimit:   s.Int(settings.PipelineLimit),
		ChunkSize:       s.Int(settings.ChunkSize),
		UnexpectedLimit: s.Int(settings.UnexpectedLimit),

		OnOpen: func(e *pml.Engine) { answerLauncher(job, e) },
		OnGivenUp: func(rank int, incarnation uint32, cause error) {
			launcherOf(job).GivenUp(rank, incarnation, cause.Error())
		},
		Internal: plumbing.Config{Scheduler: c.opts.Scheduler},
	}, nil
}

func (c *Config) checksum() pml.Checksum {
	switch c.settings.Text(settings.Checksum) {
	case pml.ChecksumAlways.String():
		return pml.ChecksumAlways
	case pml.ChecksumNever.String():
		return pml.ChecksumNever
	}
	return pml.ChecksumAuto
}

// invalidf returns an error that wraps pml.ErrInvalid.
func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", pml.ErrInvalid, fmt.Errorf(format, args...))
}
