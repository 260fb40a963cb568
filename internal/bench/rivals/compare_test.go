package rivals

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/internal/bench"
)

func TestExtraRoundsRunOnlyWhatLacksPairs(t *testing.T) {
	const both = "[put 8 get 8]"
	rounds := []string{"Railyard" + both, "A" + both, "B" + both, "Railyard" + both, "A" + both, "B" + both}
	extra := []string{"Railyard[get 8]", "A[get 8]"}
	for farTurns, want := range map[int][]string{0: rounds, 2: append(rounds, extra...), 9: append(append(rounds, extra...), extra...)} {
		var started []string
		var progress strings.Builder
		// A runs get far apart for its first turns, and B fails after put.
		run := func(_ context.Context, who *contestant, j job) (results []bench.Result, err error) {
			started = append(started, fmt.Sprint(who.name, j))
			for _, r := range j {
				result := at(near, 1)[0]
				switch {
				case r.Test == "get" && who.name == "B":
					return results, errors.New("it crashed")
				case r.Test == "get" && who.name == "A" && farTurns > 0:
					result = at(far, 1)[0]
					farTurns--
				}
				result.Case = r.Case
				results = append(results, result)
			}
			return results, nil
		}
		c := newContest(Config{Rounds: 2, Progress: &progress}, threeContestants(), run)
		groups := []group{{rows: []row{shmRow("put", 8), shmRow("get", 8)}}}
		if err := c.hold(t.Context(), groups); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, started); diff != "" {
			t.Error(diff)
		}
		if put := c.table(groups)[0].Lines[0]; len(put.Samples["B"]) != 2 || !strings.Contains(progress.String(), "B on shm: it crashed") {
			t.Errorf("of the job that failed there is %v, and the progress is %q", put.Samples["B"], &progress)
		}
	}
}

func TestRowsShareJobsAndAreMeasuredOnce(t *testing.T) {
	chosen, err := Select([]string{"start", "windows", "alloc", "plain"}, []string{Standard, Between}, regexp.MustCompile(`^(latency|mapped) 1M|^f|start`))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, ours := range []bool{true, false} {
		who := &contestant{inGo: ours, command: func(ranks int, y yardstick) []string { return []string{fmt.Sprint(ranks), string(y)} }}
		for _, j := range jobs(chosen.groups) {
			got = append(got, strings.Join(j.command(who), " "))
		}
	}
	want := []string{
		"2 p2p latency 1048576 mapped 1048576", "2 patterns fetchadd 8 fence 8 fence 200", "64 p2p start",
		"2 p2p latency 1048576", "2 patterns fetchadd 8 fence 8 fence 200", "64 p2p start",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryRowIsATestOfItsYardstickAndOfOurs(t *testing.T) {
	chosen, err := Select(GroupNames(), []string{Standard, Between}, regexp.MustCompile(""))
	if err != nil || len(chosen.groups) != 2*len(definitions) {
		t.Fatalf("got %d groups, %v", len(chosen.groups), err)
	}
	for _, g := range chosen.groups {
		for _, r := range g.rows {
			source, err := sources.ReadFile("c/" + string(yardstickOf(r.Test)) + ".c")
			err = errors.Join(err, bench.Check([]bench.Case{r.Case}, r.ranks))
			if err != nil || !strings.Contains(string(source), `"`+r.caseFor(&contestant{}).Test+`"`) {
				t.Errorf("%s, %v: it is not in %s.c, or %v", g.name, r, yardstickOf(r.Test), err)
			}
		}
	}
}
