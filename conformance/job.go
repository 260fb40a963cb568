package conformance

import (
	"context"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/contract"
	"github.com/railyard-mpi/railyard/conformance/internal/stack"
)

// surveyGroup is the job that only describes the transport's rails.
const surveyGroup = "survey"

// A job is cases of one group that run in the same processes. Its exported
// fields are what those processes are told.
type job struct {
	Harness  string
	Settings map[string]string
	Group    string
	Cases    []string
	Timeout  time.Duration
	Seed     uint64
	Setup    stack.Setup
	Rails    []contract.Rail

	kills, tidy, long bool
}

// A verdict is one process's word on a case.
type verdict struct {
	Case string
	check.Outcome
	Rails []contract.Rail // from the survey
}

func (j *job) id(name string) string { return j.Group + "/" + name }

// run plays this process's part. It stops after a failure, which may have left
// goroutines, descriptors or peers in any state.
func (j *job) run(ctx context.Context, h Harness, report func(verdict)) {
	h.Settings = j.Settings
	switch j.Group {
	case surveyGroup:
		report(j.survey(ctx, h))
	case contractGroup:
		trial := &contract.Trial{Subject: h.subject()}
		trial.Timeout, trial.Seed = j.Timeout, j.Seed
		for _, c := range contract.Cases() {
			if !slices.Contains(j.Cases, c.Name) {
				continue
			}
			outcome := check.Run(ctx, j.Timeout, func(t *check.T) { trial.Run(t, c) })
			report(verdict{Case: c.Name, Outcome: outcome})
			if outcome.Status == check.Fail {
				return
			}
		}
	default:
		cases := slices.DeleteFunc(stack.Cases(j.Setup), func(c stack.Case) bool { return !slices.Contains(j.Cases, c.Name) })
		ranks := stack.Job{Setup: j.Setup, Subject: h.subject(), Rails: j.Rails}
		ranks.Play(ctx, cases, j.Timeout, func(name string, o check.Outcome) { report(verdict{Case: name, Outcome: o}) })
	}
}

func (j *job) survey(ctx context.Context, h Harness) verdict {
	found := make(chan []contract.Rail, 1)
	v := verdict{Case: surveyGroup, Outcome: check.Run(ctx, j.Timeout, func(t *check.T) {
		rails, err := contract.Survey(t, h.subject())
		if err != nil {
			t.Skipf("%v", err)
		}
		found <- rails
	})}
	if v.Status == check.Pass {
		v.Rails = <-found
	}
	return v
}
