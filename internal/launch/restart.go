package launch

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/status"
	"github.com/railyard-mpi/railyard/internal/trace"
)

// This file is the launcher's part in checkpoints: starting a job again, and
// giving one time to save.

// runWithRestarts runs a job, and under RecoverRestart or RecoverReplay again each time that
// a rank makes it fail. Nothing is left of one run when the next begins.
func runWithRestarts(ctx context.Context, c *Config, p *program, g *guard, timeline *trace.Writer) *Failure {
	began, done := time.Now(), make(chan struct{})
	defer close(done)
	input := newStdin(c.Stdin, c.Recover == RecoverRestart || c.Recover == RecoverReplay, done)
	requests := make(inquiries)
	if c.Status {
		// A job runs as well unseen.
		if stop, err := status.Serve(requests.ask); err == nil {
			defer stop()
		}
	}
	checkpoints := false // an earlier run has had a manager open
	for restarts := 0; ; restarts++ {
		j := newJob(c, p, g)
		j.launched, j.input, j.inquiries, j.timeline, j.restarts = began, input, requests, timeline, restarts
		f := j.run(ctx)
		unopened := slices.ContainsFunc(j.ranks, func(r *rank) bool { return !r.opened }) || len(j.ranks) < c.Ranks
		if f != nil && f.Code == codeSignalBase+int(syscall.SIGTERM) && checkpoints && unopened {
			return stoppedAtCheckpoint() // it had nothing to save yet
		}
		checkpoints = checkpoints || !unopened
		again := c.Recover == RecoverRestart || c.Recover == RecoverReplay && !j.replays.spent
		if f == nil || f.Rank < 0 || !again || j.hurried || j.stopping {
			return f
		}
		switch {
		case slices.ContainsFunc(j.ranks, func(r *rank) bool { return r.futile }):
			return f.and("starting the job again would not help")
		case input.spent():
			return f.and("the job is not started again, since it has read over %d MiB of an input that cannot be rewound", maxTape>>20)
		case restarts == c.Restarts:
			return f.and("giving up after %d restarts", restarts)
		}
		fmt.Fprintf(c.Stderr, "railyard: %v; starting the job again (%d of %d)\n", f, restarts+1, c.Restarts)
		if c.Lost != nil {
			c.Lost(f)
		}
	}
}

// askToStop passes a SIGTERM on to the ranks that will save and stop for it, and
// reports whether there are any. The job goes on as usual until their time is up.
func (j *job) askToStop() bool {
	if j.stopping {
		return true
	}
	for _, r := range j.ranks {
		// A rank may have had its own SIGTERM, and have stopped already.
		if r.saving != 0 && !r.exited || r.stopped != 0 {
			j.stopping = true
			r.askToStop()
		}
	}
	if j.stopping {
		late := interrupted(syscall.SIGTERM)
		late.Reason += fmt.Sprintf(", and had not stopped after %v", j.SaveTime)
		j.after(j.SaveTime, func() { j.interrupt(late, syscall.SIGTERM) })
	}
	return j.stopping
}

// saves hears which process of a rank answers SIGTERM by saving, or 0. One that has missed
// the request to stop gets it now, since the others cannot save without it.
func (j *job) saves(r *rank, pid int) {
	r.saving, r.opened = pid, true
	if pid != 0 && j.stopping && j.ending == 0 {
		r.askToStop()
	}
}

func (r *rank) askToStop() {
	if !r.asked && !r.exited {
		r.asked = true
		r.group.signalMember(r.saving, syscall.SIGTERM) // a wrapper would die of it, and take the rank along
	}
}

// result returns why the job did not run to its end, or nil.
func (j *job) result() *Failure {
	f := j.replays.explain(j.verdict.result(j.ranks))
	stopped := slices.IndexFunc(j.ranks, func(r *rank) bool { return r.stopped != 0 })
	switch {
	case f != nil || stopped < 0:
		return f
	case j.ranks[stopped].stopped == control.CodeHalted:
		return &Failure{Rank: -1, Code: control.CodeHalted, Reason: "the job has been halted at a checkpoint; run it again to go on"}
	}
	return stoppedAtCheckpoint()
}

func stoppedAtCheckpoint() *Failure {
	return &Failure{Rank: -1, Code: control.CodeStopped, Reason: "the job has stopped at a checkpoint; run it again to go on"}
}
