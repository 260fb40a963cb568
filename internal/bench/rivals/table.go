package rivals

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/internal/bench"
)

// A Table is the outcome of a comparison. Each ratio in it is our time over a rival's,
// also in the rows that measure a rate, or 0 if it is not known.
type Table []Group

// A Group is the outcome for rows that are judged together.
type Group struct {
	Name  string `json:"group"`
	Lines []Line `json:"rows"`
	// Mean is the geometric mean of the rows' ratios, and Worst the greatest.
	Mean     float64 `json:"mean"`
	Worst    float64 `json:"worst"`
	WorstRow string  `json:"worst_row"`
	// Incomplete counts the rows that were not compared with every rival that ran them,
	// or with none.
	Incomplete int  `json:"incomplete_rows"`
	Goal       Goal `json:"goal,omitzero"`
}

// A Line is the outcome for one row.
type Line struct {
	Row  string `json:"row"`
	Unit string `json:"unit"`
	// Ratio is that against the fastest rival.
	Ratio float64 `json:"ratio"`
	// Rivals has those that ran the row, the fastest first.
	Rivals []Match `json:"rivals"`
	// Samples has all that each contestant measured.
	Samples map[string][]bench.Result `json:"samples"`
}

// A Match compares Railyard with one rival in one row.
type Match struct {
	Name  string `json:"name"`
	Pairs int    `json:"pairs"`
	// Ratio is the median of the pairs, and Middle the pair in the middle of their
	// order. Both are zero if the pairs are too few.
	Ratio  float64 `json:"ratio"`
	Middle Pair    `json:"middle,omitzero"`
}

func (c *contest) table(groups []group) (t Table) {
	for _, g := range groups {
		outcome := Group{Name: g.name, Goal: g.goal}
		for _, r := range g.rows {
			outcome.Lines = append(outcome.Lines, c.line(r))
		}
		outcome.sumUp()
		t = append(t, outcome)
	}
	return t
}

func (c *contest) line(r row) Line {
	l := Line{Row: r.String(), Samples: make(map[string][]bench.Result)}
	contestants := c.on(r.link)
	for _, who := range contestants {
		results := c.samples[entry{r, who}]
		if len(results) == 0 {
			continue
		}
		l.Samples[who.name], l.Unit = results, results[0].Unit
		if who.ours {
			continue
		}
		pairs := c.samples.pairs(r, contestants[0], who)
		m := Match{Name: who.name, Pairs: len(pairs)}
		if len(pairs) >= c.minPairs {
			m.Ratio, m.Middle = medianRatio(pairs), pairs[len(pairs)/2]
		}
		l.Rivals, l.Ratio = append(l.Rivals, m), max(l.Ratio, m.Ratio)
	}
	slices.SortStableFunc(l.Rivals, func(a, b Match) int { return cmp.Compare(b.Ratio, a.Ratio) })
	return l
}

// unmatched returns the rivals that ran the row and could not be compared.
func (l Line) unmatched() (names []string) {
	for _, m := range l.Rivals {
		if m.Ratio == 0 {
			names = append(names, m.Name)
		}
	}
	return names
}

func (g *Group) sumUp() {
	var logs, known float64
	for _, l := range g.Lines {
		if l.Ratio == 0 || len(l.unmatched()) > 0 {
			g.Incomplete++
		}
		if l.Ratio > 0 {
			logs, known = logs+math.Log(l.Ratio), known+1
		}
		if l.Ratio > g.Worst {
			g.Worst, g.WorstRow = l.Ratio, l.Row
		}
	}
	if known > 0 {
		g.Mean = math.Exp(logs / known)
	}
}

// String returns two tables in Markdown: the rows, and then the groups.
func (t Table) String() string {
	var b strings.Builder
	b.WriteString("| group | row | unit | Railyard | fastest rival | distance, ns | ratio |\n|---|---|---|---|---|---|---|\n")
	for _, g := range t {
		for _, l := range g.Lines {
			fmt.Fprintf(&b, "| %s | %s | %s | %s |\n", g.Name, l.Row, l.Unit, strings.Join(l.cells(), " | "))
		}
	}
	b.WriteString("\n| group | rows | mean | worst | worst row | goal: mean, worst |\n|---|---|---|---|---|---|\n")
	for _, g := range t {
		rows := fmt.Sprint(len(g.Lines))
		if g.Incomplete > 0 {
			rows += fmt.Sprintf(" (%d incomplete)", g.Incomplete)
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %s | %s |\n", g.Name, rows, ratio(g.Mean), ratio(g.Worst), g.WorstRow, g.verdict())
	}
	return b.String()
}

// cells returns the figures of the middle pair against the fastest rival, and the ratio.
func (l Line) cells() []string {
	if l.Ratio == 0 {
		return []string{"", "", "", ratio(0)}
	}
	fastest := l.Rivals[0]
	cells := []string{figure(fastest.Middle.Ours), figure(fastest.Middle.Theirs) + " " + fastest.Name, "", ratio(l.Ratio)}
	if fastest.Middle.Distance > 0 {
		cells[2] = fmt.Sprintf("%.0f", fastest.Middle.Distance)
	}
	if names := l.unmatched(); len(names) > 0 {
		cells[3] += " without " + strings.Join(names, " and ")
	}
	return cells
}

func (g Group) verdict() string {
	goal := fmt.Sprintf("%v, %v", g.Goal.Mean, g.Goal.Worst)
	switch {
	case g.Goal == Goal{}:
		return ""
	case g.Mean > g.Goal.Mean || g.Worst > g.Goal.Worst:
		return goal + " missed"
	case g.Incomplete > 0:
		return goal + " undecided"
	}
	return goal + " met"
}

func ratio(r float64) string {
	if r == 0 {
		return "none"
	}
	return fmt.Sprintf("%.2f", r)
}

// figure returns a value with three decimals, less one for each digit before the point.
func figure(value float64) string {
	decimals := 3
	for v := value; v >= 1 && decimals > 0; v /= 10 {
		decimals--
	}
	return fmt.Sprintf("%.*f", decimals, value)
}
