package conformance

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/contract"
	"github.com/railyard-mpi/railyard/conformance/internal/stack"
)

// Options adjust a run. The zero value runs every quick case.
type Options struct {
	// Match chooses cases by their IDs. nil chooses all.
	Match func(id string) bool
	// Timeout bounds each case. The default is 30 s, and a long case gets 20
	// times as much.
	Timeout time.Duration
	// Long also runs the cases that need minutes, and 12 GiB of memory. It
	// makes the explorer and contract/long-idle go on for a minute or two.
	Long bool
	// FailFast ends the run at the first failure. The report lacks the cases that had not ended.
	FailFast bool
	// Seed chooses the first script of the explorer.
	Seed uint64
}

const (
	defaultTimeout = 30 * time.Second
	longFactor     = 20
)

// Run runs the suite on one transport. If [Serve] has a harness of this name, the
// cases run in processes of their own, where not even a crash ends the run.
// Otherwise they run in this one, and those that need several are skipped.
//
// A failed case is a result. The error is for a harness that cannot be used, or
// is ctx's, and then the report holds the cases that had ended.
func Run(ctx context.Context, h Harness, o Options) (Report, error) {
	h, err := h.resolve()
	if err != nil {
		return nil, err
	}
	if isWorker() {
		// Going on would start this program again, without end.
		return nil, errors.New("conformance: call Serve with every harness before anything else")
	}
	if o.Timeout < 0 {
		return nil, errors.New("conformance: the timeout is negative")
	}
	o.Timeout = cmp.Or(o.Timeout, defaultTimeout)
	if o.Match == nil {
		o.Match = func(string) bool { return true }
	}
	r := &runner{harness: h, Options: o, isolated: isServed(h.Name), outcomes: make(map[string]check.Outcome)}
	running, stop := context.WithCancel(ctx)
	defer stop()
	r.stop = stop
	var beside sync.WaitGroup
	r.runContract(running, &beside)
	for _, setup := range stack.Setups() {
		r.runStack(running, setup)
	}
	beside.Wait()

	var report Report
	for _, c := range Cases() {
		if o, ok := r.outcomes[c.ID]; ok {
			report = append(report, Result{h.Name, c, Status(o.Status), o.Detail, o.Elapsed})
		}
	}
	return report, ctx.Err()
}

// A runner deals the chosen cases out to jobs, and gathers what came of them.
type runner struct {
	Options
	harness  Harness
	isolated bool
	survey   *verdict
	stop     func() // ends the run

	mu       sync.Mutex
	outcomes map[string]check.Outcome // by ID
}

// runContract leaves the lengthy cases, and half the others, running beside what follows, if they can
// have processes of their own.
func (r *runner) runContract(ctx context.Context, beside *sync.WaitGroup) {
	shared := job{Group: contractGroup}
	for _, c := range contract.Cases() {
		alone := job{Group: contractGroup, Cases: []string{c.Name}, long: r.Long}
		switch {
		case !r.Match(shared.id(c.Name)):
		case !c.Lengthy():
			shared.Cases = append(shared.Cases, c.Name)
		case r.isolated:
			beside.Go(func() { r.finish(ctx, alone) })
		default:
			r.finish(ctx, alone)
		}
	}
	if r.isolated { // the quick ones spend half their time waiting
		second, half := shared, (len(shared.Cases)+1)/2
		shared.Cases, second.Cases = shared.Cases[:half], shared.Cases[half:]
		beside.Go(func() { r.finish(ctx, second) })
	}
	r.finish(ctx, shared)
}

func (r *runner) record(id string, outcome check.Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcomes[id] = outcome
	if r.FailFast && outcome.Status == check.Fail {
		r.stop()
	}
}

func (r *runner) runStack(ctx context.Context, setup stack.Setup) {
	shared := job{Group: setup.Name, Setup: setup}
	var alone []job
	for _, c := range stack.Cases(setup) {
		id := shared.id(c.Name)
		if !r.Match(id) || ctx.Err() != nil {
			continue
		}
		if outcome := r.excuse(ctx, setup, c); outcome.Status != "" {
			if ctx.Err() == nil {
				r.record(id, outcome)
			}
			continue
		}
		shared.Rails = r.survey.Rails
		if !c.Alone() {
			shared.Cases = append(shared.Cases, c.Name)
			continue
		}
		j := shared
		j.Cases, j.kills, j.tidy, j.long = []string{c.Name}, c.Kills(), c.Tidy(), c.Long()
		alone = append(alone, j)
	}
	for _, j := range slices.Insert(alone, 0, shared) {
		r.finish(ctx, j)
	}
}

// excuse returns the outcome of a stack case that cannot run, or else a zero.
func (r *runner) excuse(ctx context.Context, setup stack.Setup, c stack.Case) check.Outcome {
	if r.survey == nil {
		r.survey = &r.attempt(ctx, job{Group: surveyGroup, Cases: []string{surveyGroup}})[0]
	}
	if r.survey.Status != check.Pass {
		return r.survey.Outcome
	}
	why := c.Lacking(setup, r.survey.Rails)
	switch {
	case c.Long() && !r.Long:
		why = "a long case, which runs only when asked for"
	case setup.Threads > 0 && r.harness.OneProcess:
		why = "the transport joins only ranks of one process"
	case setup.Threads > 0 && !r.isolated:
		why = "the harness was not given to conformance.Serve"
	case why == "":
		return check.Outcome{}
	}
	return check.Outcome{Status: check.Skip, Detail: why}
}

// finish runs a job's cases, starting a new job for those after a failure.
func (r *runner) finish(ctx context.Context, j job) {
	for len(j.Cases) > 0 && ctx.Err() == nil {
		verdicts := r.attempt(ctx, j)
		if ctx.Err() != nil {
			return
		}
		for _, v := range verdicts {
			r.record(j.id(v.Case), v.Outcome)
		}
		j.Cases = j.Cases[len(verdicts):]
	}
}

// attempt returns verdicts for the job's first cases: at least one.
func (r *runner) attempt(ctx context.Context, j job) (verdicts []verdict) {
	j.Harness, j.Settings, j.Timeout, j.Seed = r.harness.Name, r.harness.Settings, r.Timeout, r.Seed
	if j.long {
		j.Timeout *= longFactor
	}
	if r.isolated {
		return j.launch(ctx)
	}
	j.run(ctx, r.harness, func(v verdict) { verdicts = append(verdicts, v) })
	return verdicts
}
