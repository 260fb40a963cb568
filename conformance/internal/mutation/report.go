package main

import (
	_ "embed"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

//go:embed harmless.tsv
var harmlessText string

// parseHarmless returns, by key, why each listed mutant keeps the contract.
func parseHarmless(text string) (map[string]string, error) {
	harmless := make(map[string]string)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		key, why, _ := strings.Cut(line, "\t")
		if why == "" {
			return nil, fmt.Errorf("harmless.tsv gives no reason, after a tab, for %q", key)
		}
		harmless[key] = why
	}
	return harmless, nil
}

// A tally counts mutants.
type tally struct{ caught, harmless, missed int }

func (t *tally) add(m *mutant, harmless bool) {
	switch {
	case harmless: // also if it was caught, since that is no merit
		t.harmless++
	case m.caughtBy != "":
		t.caught++
	default:
		t.missed++
	}
}

func (t tally) share() float64 { return 100 * float64(t.caught) / float64(max(1, t.caught+t.missed)) }

// report returns an error if too few mutants were caught, or if a run without one failed.
func report(out io.Writer, mutants []*mutant, harmless map[string]string, controls []*mutant) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(name string, of func(*mutant) bool) (t tally) {
		for _, m := range mutants {
			if of(m) {
				t.add(m, harmless[m.key] != "")
			}
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%.1f%%\t\n", name, t.caught+t.harmless+t.missed, t.harmless, t.caught, t.missed, t.share())
		return t
	}
	fmt.Fprintln(table, "\tmutants\tharmless\tcaught\tmissed\tshare\t")
	for _, target := range targets {
		row(target.name, func(m *mutant) bool { return m.target.name == target.name })
	}
	all := row("all", func(*mutant) bool { return true })
	if err := table.Flush(); err != nil {
		return err
	}
	for _, control := range controls {
		if control.caughtBy != "" {
			return fmt.Errorf("a run with no mutant failed, so others may have too; try fewer -jobs: %s", control.caughtBy)
		}
	}
	fmt.Fprintf(out, "%d runs with no mutant, made among the others, all passed\n", len(controls))
	if all.share() < goal {
		return fmt.Errorf("fewer than %d%% were caught", goal)
	}
	return nil
}
