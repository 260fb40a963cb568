package lifecycle

import (
	"context"
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/launch/plugins"
	"github.com/railyard-mpi/railyard/internal/launch/survey"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/pml"
)

// This file is the program's side of what package plugins describes.

// configOnCall makes the configuration as the railyard command has said in a call. In a survey
// it returns only if the command has gone without ending this process.
func configOnCall(call *plugins.Call, o Options, available []btl.Transport) (*Config, error) {
	defer call.Close()
	var flags []settings.Override
	for _, f := range call.Flags {
		flags = append(flags, settings.Override{Option: f.Name, Variable: settings.Variable(f.Transport, f.Key), Value: f.Value})
	}
	o.Env = o.Env.WithFlags(flags)
	c, err := newConfig(o, available)
	if err == nil {
		c.warnOfIdleFlags(call.Flags)
	}
	if call.Ranks == 0 {
		return c, err
	}
	if err == nil {
		err = c.survey(call, available)
	}
	var last plugins.Step
	if err != nil {
		last.Error = err.Error()
	}
	for err = call.Send(last); err == nil; {
		_, err = call.Receive()
	}
	return nil, errors.New("this process was started only for railyard info, which has gone")
}

// warnOfIdleFlags logs each flag that is sound, and has no effect.
func (c *Config) warnOfIdleFlags(flags []plugins.Flag) {
	for _, f := range flags {
		source := c.settings.Source(settings.Variable(f.Transport, f.Key))
		switch {
		case !slices.ContainsFunc(c.transports, func(use bml.Use) bool { return use.Transport.Name == f.Transport }):
			c.logger.Warn(f.Name + " has no effect, since the transport " + f.Transport + " is not used; --transports chooses them")
		case source != f.Name:
			c.logger.Warn(f.Name + " has no effect, since the program sets the same with " + source)
		}
	}
}

// survey opens the transports as a job would, and tells the command what they can do.
func (c *Config) survey(call *plugins.Call, available []btl.Transport) error {
	cfg, err := c.ForEngine(bootstrap.Job{Rank: call.Rank, Size: call.Ranks, Secret: call.Secret, OneMachine: true})
	if err != nil {
		return err
	}
	engine, err := pml.New(context.Background(), cfg)
	if err != nil {
		return err
	}
	defer engine.Abort()
	if err := call.Send(plugins.Step{Card: engine.Card()}); err != nil {
		return err
	}
	cards := make([][]byte, call.Ranks)
	for i := range cards {
		step, err := call.Receive()
		if err != nil {
			return err
		}
		cards[i] = step.Card
	}
	if err := engine.AddPeers(cards...); err != nil {
		return err
	}
	part := survey.Report{Routes: survey.Routes(engine)}
	if call.Rank == 0 {
		part.Transports = survey.Transports(engine, available, c.settings.Environment)
	}
	if err := call.Send(plugins.Step{Report: part}); err != nil {
		return err
	}
	_, err = call.Receive() // the others may still be looking at this rank's rails
	return err
}
