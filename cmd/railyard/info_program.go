package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/internal/launch/plugins"
	"github.com/railyard-mpi/railyard/internal/launch/survey"
)

// surveyGrace is short, since the ranks of a survey have nothing to finish.
const surveyGrace = 100 * time.Millisecond

// errSurveyed is why a job is ended whose survey is complete.
var errSurveyed = errors.New("the survey is complete")

// A caller is a rank that waits to be surveyed.
type caller struct {
	line  *plugins.Line
	rank  int
	flags []plugins.Flag
}

// surveyProgram starts a program's ranks, has them report on their transports, and ends them.
// The time limit counts from their start.
func surveyProgram(cmd *cobra.Command, job launch.Config, limit time.Duration) (survey.Report, error) {
	job.Stdout, job.Grace, job.Recover = io.Discard, surveyGrace, launch.RecoverNone
	j := newPluginJob(cmd, job)
	callers := make(chan caller)
	j.accepted = func(line *plugins.Line, hello plugins.Hello, flags []plugins.Flag) {
		select {
		case callers <- caller{line, hello.Rank, flags}:
		case <-j.ctx.Done():
		}
		<-j.ctx.Done() // the line is the survey's until then
	}
	reports := make(chan survey.Report, 1)
	j.starting = func() { go conductSurvey(j, callers, limit, reports) }
	err := j.run()
	switch {
	case errors.Is(err, errSurveyed):
		return <-reports, nil
	case err == nil:
		err = fmt.Errorf("%s exited before it had reported", job.Program)
	}
	return survey.Report{}, err
}

// conductSurvey ends the job, with errSurveyed once it has sent the report.
func conductSurvey(j *pluginJob, callers <-chan caller, limit time.Duration, reports chan<- survey.Report) {
	late := func(rank, what string) error {
		return fmt.Errorf("%s%s did not %s within %v; --timeout sets how long to wait", rank, j.Program, what, limit)
	}
	ctx, cancel := context.WithTimeout(j.ctx, limit)
	defer cancel()
	ranks := make([]*caller, j.Ranks)
	for missing := j.Ranks; missing > 0; {
		select {
		case c := <-callers:
			// Of the runtimes that one rank starts, the first is surveyed and the others wait.
			if c.rank >= 0 && c.rank < j.Ranks && ranks[c.rank] == nil {
				ranks[c.rank] = &c
				missing--
			}
		case <-ctx.Done():
			which := ""
			if missing < j.Ranks {
				which = fmt.Sprintf("%d of the %d ranks of ", missing, j.Ranks)
			}
			j.end(late(which, "start Railyard's runtime"))
			return
		}
	}
	defer context.AfterFunc(ctx, func() { j.end(late("", "open its transports and close them again")) })()
	report, err := surveyRanks(ranks)
	if errors.Is(err, errHungUp) {
		<-j.ctx.Done() // the launcher knows better what has become of that rank
		return
	}
	if err == nil {
		reports <- report
		err = errSurveyed
	}
	j.end(err)
}

// errHungUp says that a rank's line has broken.
var errHungUp = errors.New("a rank has hung up")

// surveyRanks takes the ranks through the steps that package plugins lists.
func surveyRanks(ranks []*caller) (report survey.Report, err error) {
	secret := []byte(rand.Text())
	cards, err := round(ranks, func(c *caller) error {
		return c.line.Reply(plugins.Answer{Flags: c.flags, Ranks: len(ranks), Secret: secret})
	})
	if err != nil {
		return report, err
	}
	parts, err := round(ranks, func(c *caller) error {
		for _, card := range cards {
			if err := c.line.Send(card); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return report, err
	}
	report.Transports = parts[0].Report.Transports
	for _, part := range parts {
		report.Routes = append(report.Routes, part.Report.Routes...)
	}
	_, err = round(ranks, func(c *caller) error { return c.line.Send(plugins.Step{}) })
	return report, err
}

// round tells each rank something, and returns the next step of each.
func round(ranks []*caller, tell func(*caller) error) ([]plugins.Step, error) {
	for _, c := range ranks {
		if err := tell(c); err != nil {
			return nil, errHungUp
		}
	}
	steps := make([]plugins.Step, len(ranks))
	for i, c := range ranks {
		step, err := c.line.Receive()
		if err != nil {
			return nil, errHungUp
		}
		if step.Error != "" {
			return nil, fmt.Errorf("rank %d cannot start: %s", i, step.Error)
		}
		steps[i] = step
	}
	return steps, nil
}
