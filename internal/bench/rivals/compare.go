package rivals

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/railyard-mpi/railyard/internal/bench"
)

// Config describes a comparison.
type Config struct {
	// Railyard is the path of the railyard command.
	Railyard string
	// OpenMPI and MPICH are where those are installed. Empty means on PATH, if
	// anywhere.
	OpenMPI, MPICH string
	// Libmpi, unless it is empty, is where Railyard's C library is installed. Railyard then runs
	// the rivals' own C programs.
	Libmpi string
	// Rounds is how often each contestant runs each row. A row that then has too
	// few pairs runs up to as often again.
	Rounds int
	// Progress is told of each round, and of each contestant that fails.
	Progress io.Writer
}

// Compare runs the rounds, and returns the outcome for each group. If ctx ends during
// them, it returns the outcome so far with the error.
func Compare(ctx context.Context, cfg Config, chosen Selection) (Table, error) {
	dir, err := os.MkdirTemp("", "railyard-bench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	rivals, err := findRivals(ctx, &cfg, dir)
	if err != nil {
		return nil, err
	}
	ours, err := railyard(ctx, &cfg, dir)
	if err != nil {
		return nil, err
	}
	c := newContest(cfg, append(ours, rivals...), runner{dir, isolation(ctx)}.run)
	err = c.hold(ctx, chosen.groups)
	return c.table(chosen.groups), err
}

// A contest has the contestants take turns, and keeps their samples.
type contest struct {
	contestants []*contestant
	run         runFunc
	rounds      int
	minPairs    int // for a ratio
	progress    io.Writer
	samples     samples
}

func newContest(cfg Config, contestants []*contestant, run runFunc) *contest {
	minPairs := 3
	if cfg.Rounds == 1 {
		minPairs = 1 // it can give no more
	}
	return &contest{contestants, run, cfg.Rounds, minPairs, cfg.Progress, make(samples)}
}

// on returns the contestants that run on a link, of which the first is ours.
func (c *contest) on(l link) []*contestant {
	return slices.DeleteFunc(slices.Clone(c.contestants), func(who *contestant) bool { return !slices.Contains(who.links, l) })
}

// hold runs the rounds, and then extra ones for the rows that lack pairs.
func (c *contest) hold(ctx context.Context, groups []group) error {
	all := jobs(groups)
	for round := 1; round <= c.rounds; round++ {
		fmt.Fprintf(c.progress, "round %d of %d\n", round, c.rounds)
		if err := c.round(ctx, all, func(row, *contestant) bool { return true }); err != nil {
			return err
		}
	}
	for round := 1; round <= c.rounds; round++ {
		lacking := c.lacking(all)
		if len(lacking) == 0 {
			break
		}
		fmt.Fprintf(c.progress, "extra round %d, for the rows with too few samples at the same distance\n", round)
		if err := c.round(ctx, all, func(r row, who *contestant) bool { return lacking[entry{r, who}] }); err != nil {
			return err
		}
	}
	return nil
}

// lacking returns both sides of each comparison that has too few pairs. It leaves out
// those in which one side has no sample at all, since that cannot run the row.
func (c *contest) lacking(all []job) map[entry]bool {
	entries := make(map[entry]bool)
	for _, r := range slices.Concat(all...) {
		contestants := c.on(r.link)
		for _, rival := range contestants[1:] {
			ours, theirs := entry{r, contestants[0]}, entry{r, rival}
			if len(c.samples[ours]) > 0 && len(c.samples[theirs]) > 0 && len(c.samples.pairs(r, ours.who, rival)) < c.minPairs {
				entries[ours], entries[theirs] = true, true
			}
		}
	}
	return entries
}

// round has the contestants run the wanted rows of each job in turn.
func (c *contest) round(ctx context.Context, all []job, wanted func(row, *contestant) bool) error {
	for _, whole := range all {
		for _, who := range c.on(whole[0].link) {
			j := slices.DeleteFunc(slices.Clone(whole), func(r row) bool { return !wanted(r, who) })
			if len(j) == 0 {
				continue
			}
			err := c.take(ctx, who, j)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err != nil {
				fmt.Fprintf(c.progress, "%s on %s: %v\n", who.name, j[0].link, err)
			}
		}
	}
	return nil
}

// take runs one job, and keeps what it has measured even if it then fails.
func (c *contest) take(ctx context.Context, who *contestant, j job) error {
	results, err := c.run(ctx, who, j)
	for _, r := range j {
		i := slices.IndexFunc(results, func(got bench.Result) bool { return got.Case == r.caseFor(who) })
		if i >= 0 {
			c.samples[entry{r, who}] = append(c.samples[entry{r, who}], results[i])
		} else if err == nil {
			err = fmt.Errorf("it printed no result for %v", r)
		}
	}
	return err
}
