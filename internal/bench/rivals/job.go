package rivals

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/bench"
)

// jobTimeout bounds one job of one contestant.
const jobTimeout = 5 * time.Minute

// A job is the rows that one start of a contestant measures. They have the same link,
// ranks and yardstick.
type job []row

// jobs deals the rows of the groups to as few jobs as can be, each row once.
func jobs(groups []group) (all []job) {
	for _, g := range groups {
		for _, r := range g.rows {
			i := slices.IndexFunc(all, func(j job) bool {
				return j[0].link == r.link && j[0].ranks == r.ranks && yardstickOf(j[0].Test) == yardstickOf(r.Test)
			})
			if i < 0 {
				all = append(all, job{r})
			} else if !slices.Contains(all[i], r) {
				all[i] = append(all[i], r)
			}
		}
	}
	return all
}

// command returns the command line by which a contestant runs the job.
func (j job) command(who *contestant) []string {
	args := who.command(j[0].ranks, yardstickOf(j[0].Test))
	var cases []bench.Case
	for _, r := range j {
		c := r.caseFor(who)
		if slices.Contains(cases, c) {
			continue
		}
		cases, args = append(cases, c), append(args, c.Test)
		if c.Test != bench.Start {
			args = append(args, strconv.Itoa(c.Size))
		}
	}
	return args
}

// A runFunc runs a job. With an error it returns what was measured until then.
type runFunc func(context.Context, *contestant, job) ([]bench.Result, error)

// A runner runs jobs as processes.
type runner struct {
	dir    string   // for the file through which ranks measure their distance
	prefix []string // of every command line
}

func (r runner) run(ctx context.Context, who *contestant, j job) ([]bench.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	args := slices.Concat(r.prefix, j.command(who))
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	if runtime.NumCPU() > 1 { // ranks that share a core would take a time slice for each bounce
		path := filepath.Join(r.dir, "distance")
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return nil, err
		}
		defer os.Remove(path)
		cmd.Env = append(os.Environ(), bench.DistanceVariable+"="+path)
	}
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	start := time.Now()
	out, err := cmd.Output()
	whole := bench.Result{Case: bench.Case{Test: bench.Start}, Value: time.Since(start).Seconds(), Unit: "s"}
	results := bench.ParseResults(string(out))
	if err != nil {
		first, _, _ := strings.Cut(strings.TrimSpace(complaints.String()), "\n") // every rank says the same
		return results, fmt.Errorf("%w: %s", err, first)
	}
	return append(results, whole), nil
}

// isolation returns the words that run a command in a network namespace with
// only loopback, so that no MPI picks another interface. It returns none where
// that is not allowed.
func isolation(ctx context.Context) []string {
	words := []string{"unshare", "-n", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}
	if exec.CommandContext(ctx, words[0], append(words[1:], "true")...).Run() != nil {
		return nil
	}
	return words
}
