package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/launch/survey"
	"github.com/railyard-mpi/railyard/internal/lifecycle"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/pml"
)

// startPatience is the least time that the first opening of the transports gets, since it may load libraries.
const startPatience = 30 * time.Second

// A greeting is what a rank publishes through the launcher. So the report describes both hosts
// even if no rail works, and a rank that cannot start need not have the launcher kill the other.
type greeting struct {
	Host   Host
	Limits Limits
	Card   []byte // of the control channel
	// Problem is why the rank cannot start, and Refusal is why it cannot write the report.
	Problem, Refusal string
}

// meet opens the control channel. refusal is the error of writing the report, or nil.
func (c *checker) meet(ctx context.Context, boot bootstrap.Bootstrap, refusal error) error {
	c.control = &control{rank: c.job.Rank, lost: errors.New("the ranks have not met")}
	own := greeting{Limits: c.cfg.Limits}
	if refusal != nil {
		own.Refusal = refusal.Error()
	} else if err := c.openControl(ctx); err != nil {
		own.Problem = err.Error()
	} else {
		own.Card = c.control.engine.Card()
	}
	own.Host = c.report.Hosts[c.job.Rank]

	both, err := c.greet(ctx, boot, own)
	switch {
	case refusal != nil:
		return fmt.Errorf("%w: %w", errNoReport, refusal)
	case err != nil && own.Problem != "":
		return fmt.Errorf("rank %d cannot start: %s", c.job.Rank, own.Problem)
	case err != nil:
		return fmt.Errorf("the ranks did not meet: %w", err)
	case both[0].Refusal != "": // a launcher may kill rank 0 before it has said why
		return fmt.Errorf("%w: %s", errNoReport, both[0].Refusal)
	}
	c.cfg.Limits, c.report.Limits = both[0].Limits, both[0].Limits
	c.report.Hosts = [2]Host{both[0].Host, both[1].Host}
	c.report.OneNode = both[0].Host.Node != "" && both[0].Host.Node == both[1].Host.Node
	c.report.OneMachine = c.job.OneMachine
	for rank, g := range both {
		if g.Problem != "" {
			return fmt.Errorf("rank %d cannot start: %s", rank, g.Problem)
		}
	}
	return c.control.connect(both[1-c.job.Rank].Card, c.cfg.Timeout)
}

// openControl reads the settings, and opens this rank's end of the control channel.
func (c *checker) openControl(ctx context.Context) (err error) {
	env := environment(c.cfg.Env)
	if c.settings, err = lifecycle.NewConfig(lifecycle.Options{Env: env, Logger: slog.New(c.log.handler())}); err != nil {
		return err
	}
	cfg, err := c.settings.ForEngine(c.job)
	if err != nil {
		return err
	}
	host := &c.report.Hosts[c.job.Rank]
	host.Node = cfg.Rails.Node
	sched.KeepSpareProc()
	c.control.engine, err = bounded(ctx, max(c.cfg.Timeout, startPatience), func(ctx context.Context) (*pml.Engine, error) {
		return pml.New(ctx, forControl(cfg))
	})
	if err != nil {
		return err
	}
	registered, err := btl.Registered()
	host.Transports = survey.Transports(c.control.engine, registered, env)
	return err
}

// environment returns the user's settings. A check replaces no rank, whatever the user's jobs do.
func environment(env []string) settings.Environment {
	return settings.NewEnvironment(env, []settings.Override{{Option: "railyard check", Variable: settings.Variable(settings.Recover), Value: "none"}})
}

// Join finds the job that a launcher has made this process a rank of.
func Join(ctx context.Context, env []string) (bootstrap.Bootstrap, error) {
	return bootstrap.Detect(ctx, environment(env).Lookup)
}

// greet publishes this rank's greeting, and returns those of both.
func (c *checker) greet(ctx context.Context, boot bootstrap.Bootstrap, own greeting) (both [2]greeting, err error) {
	if c.settings != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cmp.Or(c.settings.Settings().Duration(settings.StartTimeout), sched.Forever/2))
		defer cancel()
	}
	card, err := json.Marshal(own)
	if err != nil {
		return both, err
	}
	if err := boot.Put(ctx, card); err != nil {
		return both, err
	}
	if err := boot.Fence(ctx); err != nil {
		return both, err
	}
	cards, err := boot.Get(ctx, []int{0, 1})
	if err != nil {
		return both, err
	}
	for rank := range both {
		if err := json.Unmarshal(cards[rank], &both[rank]); err != nil {
			return both, fmt.Errorf("rank %d is not running railyard check: %w", rank, err)
		}
	}
	return both, nil
}
