// Package check tries each rail between the two ranks of a job. It is `railyard check`.
//
// A launcher lets a process join only once. So the ranks use it to start one runtime, the
// control channel, and start all the others over that. Each of those is a trial: a runtime with
// the user's settings, whose modules are behind gates that decide which of them reach the peer.
// A rail that hangs takes only its own trial with it.
//
// Both ranks run the same steps in the same order, and tell each other the result of each.
// They therefore take the same decisions, and end with the same report:
//
//  1. list the rails that reach the peer, and find each one's partner there (pair.go);
//  2. for each pair alone, verify messages and windows (data.go), and time it (speed.go);
//  3. fail each pair that passed, with the others standing by (failover.go);
//  4. time all the rails as a job would use them.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/lifecycle"
)

// The range of [Limits.MaxSize]. The least still has several chunks after its middle, for a failover.
const (
	MinSize = 1 << 20
	MaxSize = 1 << 30
)

// Limits say how much work a check does. Those of rank 0 count.
type Limits struct {
	// MaxSize is the length of the longest message.
	MaxSize int `json:"max_size"`
	// Time is how long each figure is measured for.
	Time time.Duration `json:"time_ns"`
	// Timeout bounds each step.
	Timeout time.Duration `json:"timeout_ns"`
}

// A Config describes one rank's part in a check.
type Config struct {
	Limits
	// Env has the form of os.Environ, and holds the user's settings.
	Env []string
	// Version is the command's, for the report.
	Version string
	// Path is where rank 0 writes the report.
	Path string
	// Show is given the report on rank 0, before either rank returns. A launcher may kill
	// the other rank as soon as one has exited with an error.
	Show func(*Report) error

	// hurried has shorter bounds for some steps, under "trial: step". With it a test waits little
	// for a rail that hangs, and yet long enough for a sound one on a busy machine.
	hurried map[string]time.Duration
}

// ErrFailed is wrapped by the error of a check that has found a fault.
var ErrFailed = errors.New("the check failed")

// A checker is one rank of a check.
type checker struct {
	cfg      Config
	job      bootstrap.Job
	settings *lifecycle.Config
	log      *logbook // of what happens outside the trials
	control  *control
	rails    [2][]rail // by rank
	trials   int       // that have been started
	current  string    // the name of the latest
	report   Report
}

// Run is one rank of a check. It closes boot.
func Run(ctx context.Context, boot bootstrap.Bootstrap, cfg Config) error {
	c := &checker{cfg: cfg, job: boot.Job(), log: newLogbook(cfg.Env)}
	err := c.run(ctx, boot)
	_, leaveErr := bounded(ctx, startPatience, func(ctx context.Context) (none, error) { return none{}, boot.Close(ctx) })
	if err := cmp.Or(err, leaveErr); err != nil {
		return fmt.Errorf("rank %d: %w", c.job.Rank, err)
	}
	return nil
}

// ValidateRanks returns an error unless a job of that size can be checked.
func ValidateRanks(size int) error {
	if size != 2 {
		return fmt.Errorf("a check needs exactly two ranks, one on each node, and this job has %d: "+
			"try srun -N2 --ntasks-per-node=1, or mpiexec -n 2 -ppn 1", size)
	}
	return nil
}

func (c *checker) run(ctx context.Context, boot bootstrap.Bootstrap) error {
	if err := ValidateRanks(c.job.Size); err != nil {
		return err
	}
	c.report = Report{Began: time.Now(), Limits: c.cfg.Limits}
	c.report.Hosts[c.job.Rank] = describeHost(c.cfg.Version, c.cfg.Env)
	refusal := c.save("starting")

	err := c.meet(ctx, boot, refusal)
	defer c.control.close(ctx)
	if errors.Is(err, errNoReport) {
		return err
	}
	if err == nil {
		err = c.checkRails(ctx)
	}
	return c.finish(ctx, err)
}

// checkRails fills in the results. Its error is why it could not go on.
func (c *checker) checkRails(ctx context.Context) error {
	if err := c.survey(ctx); err != nil {
		return err
	}
	pairs := c.findPairs(ctx)
	c.report.Rails = make([]Result, len(pairs))
	for i, p := range pairs {
		c.report.Rails[i].Name = p.String()
	}

	var sound []pair
	for i, p := range pairs {
		result := &c.report.Rails[i]
		c.checkAlone(ctx, p, sound, result)
		if result.passed() && !p.memoryOnly() {
			sound = append(sound, p)
		}
	}
	for i, p := range pairs {
		if result := &c.report.Rails[i]; result.passed() && c.control.lost == nil {
			result.Failover = c.checkFailover(ctx, p, sound)
		}
	}
	c.checkTogether(ctx, &c.report.Together)
	return c.control.lost
}

// checkAlone verifies and times one pair. One without frames borrows those of the first sound pair.
func (c *checker) checkAlone(ctx context.Context, p pair, sound []pair, result *Result) {
	if c.control.lost != nil {
		return
	}
	if p.unpaired != nil {
		result.Data = failed(p.unpaired)
		return
	}
	alone := plan{name: p.String() + " alone", access: map[string]access{p.ends[c.job.Rank].Name: full}}
	if p.memoryOnly() {
		if len(sound) == 0 {
			result.Data.Detail = "it carries no frames, and no rail that does has passed"
			return
		}
		alone.access[sound[0].ends[c.job.Rank].Name] = framesOnly
	}
	err := c.try(ctx, alone, func(t *trial) {
		result.Data = t.checkData(ctx, p)
		if result.Data.Verdict == OK {
			result.Speed = t.measure(ctx, result)
		}
	})
	result.Data = result.Data.unless(err)
}

// checkTogether tries the rails as the user's settings choose them.
func (c *checker) checkTogether(ctx context.Context, result *Result) {
	result.Name = "all active rails"
	if c.control.lost != nil {
		return
	}
	err := c.try(ctx, plan{name: result.Name}, func(t *trial) {
		result.Data = t.checkStriped(ctx)
		if result.Data.Verdict == OK {
			result.Speed = t.measure(ctx, result)
		}
	})
	result.Data = result.Data.unless(err)
}

// finish writes and shows the report, and returns the verdict. stopped is why the check did not get to its end, or nil.
func (c *checker) finish(ctx context.Context, stopped error) error {
	own := Log{Warnings: c.log.lines()}
	logs, err := exchange(ctx, c.control, own)
	if err != nil {
		logs[c.job.Rank] = own
	}
	c.report.Trials = append(c.report.Trials, Trial{Name: "start-up and the control channel", Logs: logs})
	if stopped != nil {
		c.report.Stopped = stopped.Error()
	}

	var unwritten error
	if c.job.Rank == 0 {
		unwritten = errors.Join(c.save(""), c.cfg.Show(&c.report))
	}
	c.control.part(ctx)
	if failures := c.report.failures(); failures != "" {
		return errors.Join(fmt.Errorf("%w: %s", ErrFailed, failures), unwritten)
	}
	return unwritten
}

var errNoReport = errors.New("the report cannot be written on rank 0's node")

// save writes the report as it stands, on rank 0. That is done before each trial too, so that a
// driver which crashes the process leaves a report that says where. doing is empty at the end.
func (c *checker) save(doing string) error {
	if c.job.Rank != 0 {
		return nil
	}
	c.report.doing = doing
	if err := os.WriteFile(c.cfg.Path, []byte(c.report.Text()), 0o666); err != nil {
		return fmt.Errorf("%w; name another file with --report", err)
	}
	return nil
}
