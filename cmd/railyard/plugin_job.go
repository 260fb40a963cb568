package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/internal/launch/plugins"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// A pluginJob is a job whose program is asked for its transports before it does its work.
type pluginJob struct {
	launch.Config
	flags pluginFlags
	// starting, if not nil, is called just before the ranks start.
	starting func()
	// accepted goes on with a call whose flags are sound.
	accepted func(*plugins.Line, plugins.Hello, []plugins.Flag)

	ctx context.Context
	// end ends the job. The first cause is what run returns.
	end context.CancelCauseFunc
	// vouched is set once a process has had a setting for every flag. A runtime that starts
	// later, such as a second one in the same program, may then have fewer transports.
	vouched atomic.Bool
}

func newPluginJob(cmd *cobra.Command, job launch.Config) *pluginJob {
	j := &pluginJob{Config: job, flags: pluginFlagsOf(cmd)}
	j.ctx, j.end = context.WithCancelCause(cmd.Context())
	return j
}

// run runs the job. It is an error if the program never says what transports it has.
func (j *pluginJob) run() error {
	server, err := plugins.Serve(j.answer, j.end)
	if err != nil {
		return err
	}
	defer server.Close()
	defer j.end(nil)
	j.LauncherEnv = []string{server.Env()}
	j.Inspect = func(executable string) error {
		err := j.inspect(executable)
		if err != nil {
			j.end(err)
		}
		return err
	}
	placed := j.Team == nil
	j.Placed = func() { placed = true }
	err = runJob(j.ctx, j.Config)
	failure, failed := errors.AsType[*launch.Failure](err)
	switch {
	case j.ctx.Err() != nil && j.Team != nil:
		return err // which all launchers have
	case j.ctx.Err() != nil:
		return context.Cause(j.ctx)
	case j.vouched.Load() || !placed:
		return err
	case err == nil:
		return j.flags.unread(fmt.Errorf("%s exited without starting Railyard's runtime", j.Program))
	case !failed:
		return err
	case failure.Rank < 0 && (failure.Code == launch.CodeNotFound || failure.Code == launch.CodeCannotRun):
		return j.flags.unread(err) // a flag that takes no value may have taken the program for one
	case failure.Rank >= 0:
		return fmt.Errorf("%s ended before it started Railyard's runtime: %w", j.Program, err)
	}
	return err
}

func (j *pluginJob) inspect(executable string) error {
	calls, err := plugins.WillCall(executable)
	if err != nil {
		return j.flags.unread(fmt.Errorf("%s cannot be read, to see whether it is a Railyard program: %w", j.Program, err))
	}
	if !calls {
		return j.flags.unread(fmt.Errorf("%s is not a Railyard program that can be asked for its transports, so it was not run. "+
			"That takes the executable itself and no script, built with this release, on package mpi or startup", j.Program))
	}
	if j.starting != nil {
		j.starting()
	}
	return nil
}

func (j *pluginJob) answer(line *plugins.Line, hello plugins.Hello) {
	if hello.Error != "" {
		j.end(fmt.Errorf("%s cannot start: %s", j.Program, hello.Error))
		return
	}
	flags, err := j.flags.check(hello.Settings, j.vouched.Load())
	switch {
	case err != nil && j.Team != nil:
		j.end(protocol.Failed(protocol.CodeUsage, err))
		return
	case err != nil:
		j.end(usageError{err})
		return
	}
	j.vouched.Store(true)
	j.accepted(line, hello, flags)
}

// runWithPluginFlags runs a job that has been given flags which only its program can know.
func runWithPluginFlags(cmd *cobra.Command, job launch.Config) error {
	j := newPluginJob(cmd, job)
	j.accepted = func(line *plugins.Line, _ plugins.Hello, flags []plugins.Flag) {
		_ = line.Reply(plugins.Answer{Flags: flags}) // if the rank has died, the launcher says so
	}
	return j.run()
}
