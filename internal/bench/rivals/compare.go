package rivals

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/bench"
)

// jobTimeout bounds one job of one contestant.
const jobTimeout = 5 * time.Minute

// Config describes a comparison.
type Config struct {
	// Railyard is the path of the railyard command.
	Railyard string
	// OpenMPI and MPICH are where those are installed. Empty means on PATH, if
	// anywhere.
	OpenMPI, MPICH string
	Rounds         int
	// Progress is told of each round, and of each contestant that fails.
	Progress io.Writer
}

// Compare runs the rounds, and returns a line for each row whose name matches.
func Compare(ctx context.Context, cfg Config, chosen *regexp.Regexp) (Table, error) {
	groups := jobs(chosen)
	if len(groups) == 0 {
		return nil, fmt.Errorf("no row matches %q", chosen)
	}
	return contest(ctx, cfg, groups)
}

// contest gives every contestant a job for each group of rows, in each round.
func contest(ctx context.Context, cfg Config, groups [][]row) (Table, error) {
	dir, err := os.MkdirTemp("", "railyard-bench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	rivals, err := findRivals(ctx, &cfg, dir)
	if err != nil {
		return nil, err
	}
	contestants, prefix := append(railyard(cfg.Railyard), rivals...), isolation(ctx)
	measured := make(samples)
	for round := range cfg.Rounds {
		fmt.Fprintf(cfg.Progress, "round %d of %d\n", round+1, cfg.Rounds)
		for _, group := range groups {
			for _, c := range contestants {
				if !slices.Contains(c.links, group[0].link) {
					continue
				}
				if err := measured.take(ctx, prefix, c, group); ctx.Err() != nil {
					return nil, ctx.Err()
				} else if err != nil {
					fmt.Fprintf(cfg.Progress, "%s on %s: %v\n", c.name, group[0].link, err)
				}
			}
		}
	}
	return measured.table(slices.Concat(groups...), contestants), nil
}

// samples holds each value measured for a row by a contestant.
type samples map[entrant][]bench.Result

type entrant struct {
	row string
	who *contestant
}

// take runs one job.
func (s samples) take(ctx context.Context, prefix []string, c *contestant, group []row) error {
	args := slices.Concat(prefix, c.command(group[0].ranks))
	var cases []bench.Case
	for _, r := range group {
		if next := (bench.Case{Test: r.testFor(c), Size: r.size}); !slices.Contains(cases, next) {
			cases, args = append(cases, next), append(args, next.Test)
			if r.test != startup {
				args = append(args, strconv.Itoa(r.size))
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	start := time.Now()
	out, err := cmd.Output()
	if err != nil {
		first, _, _ := strings.Cut(strings.TrimSpace(complaints.String()), "\n") // every rank says the same
		return fmt.Errorf("%w: %s", err, first)
	}
	results := []bench.Result{{Case: bench.Case{Test: startup}, Value: time.Since(start).Seconds(), Unit: "s"}}
	results = append(results, bench.ParseResults(string(out))...)
	for _, r := range group {
		i := slices.IndexFunc(results, func(got bench.Result) bool { return got.Test == r.testFor(c) && got.Size == r.size })
		if i < 0 {
			return fmt.Errorf("it printed no result for %s", r.name)
		}
		s[entrant{r.name, c}] = append(s[entrant{r.name, c}], results[i])
	}
	return nil
}
