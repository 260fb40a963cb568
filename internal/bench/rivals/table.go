package rivals

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/railyard-mpi/railyard/internal/bench"
)

// A Table is the outcome of a comparison.
type Table []Line

// A Line is the outcome for one row.
type Line struct {
	Row  string `json:"row"`
	Unit string `json:"unit"`
	// Ours is nil if Railyard could not run the row.
	Ours *Score `json:"railyard"`
	// Rivals has the best first.
	Rivals []Score `json:"rivals"`
	// Ratio is our best over the best rival's best, or 0 if either is missing.
	Ratio float64 `json:"ratio"`
	// Goal is the ratio to reach, or 0 if the row has none.
	Goal           float64 `json:"goal"`
	HigherIsBetter bool    `json:"higher_is_better"`
}

// A Score sums up one contestant's rounds.
type Score struct {
	Name   string  `json:"name"`
	Best   float64 `json:"best"`
	Median float64 `json:"median"`
}

func (s samples) table(rows []row, contestants []*contestant) (t Table) {
	for _, r := range rows {
		line := Line{Row: r.name, Goal: r.goal, HigherIsBetter: r.higherIsBetter()}
		for _, c := range contestants {
			results := s[entrant{r.name, c}]
			if len(results) == 0 {
				continue
			}
			slices.SortFunc(results, func(a, b bench.Result) int { return line.compare(a.Value, b.Value) })
			n := len(results)
			score := Score{c.name, results[0].Value, (results[(n-1)/2].Value + results[n/2].Value) / 2}
			line.Unit = results[0].Unit
			if c.ours {
				line.Ours = &score
			} else {
				line.Rivals = append(line.Rivals, score)
			}
		}
		slices.SortFunc(line.Rivals, func(a, b Score) int { return line.compare(a.Best, b.Best) })
		if line.Ours != nil && len(line.Rivals) > 0 && line.Rivals[0].Best > 0 {
			line.Ratio = line.Ours.Best / line.Rivals[0].Best
		}
		t = append(t, line)
	}
	return t
}

// compare puts the better value first.
func (l *Line) compare(a, b float64) int {
	switch {
	case a == b:
		return 0
	case a < b != l.HigherIsBetter:
		return -1
	}
	return 1
}

// String returns the table in Markdown, with each median after its best.
func (t Table) String() string {
	var b strings.Builder
	b.WriteString("| row | unit | Railyard | best rival | ratio | goal |\n|---|---|---|---|---|---|\n")
	for _, l := range t {
		ours, rival, ratio, goal := "none", "none", "", ""
		if l.Ours != nil {
			ours = l.Ours.figures()
		}
		if len(l.Rivals) > 0 {
			rival = l.Rivals[0].figures() + " " + l.Rivals[0].Name
		}
		if l.Ratio > 0 {
			ratio = fmt.Sprintf("%.2f", l.Ratio)
		}
		if l.Goal > 0 {
			goal = map[bool]string{false: "≤ ", true: "≥ "}[l.HigherIsBetter] + strconv.FormatFloat(l.Goal, 'f', -1, 64)
			if l.Ratio == 0 || l.compare(l.Ratio, l.Goal) > 0 {
				goal += " missed"
			}
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %s | %s |\n", l.Row, l.Unit, ours, rival, ratio, goal)
	}
	return b.String()
}

func (s *Score) figures() string {
	digits := 3
	for v := s.Best; v >= 1 && digits > 0; v /= 10 {
		digits--
	}
	return fmt.Sprintf("%.*f (%.*f)", digits, s.Best, digits, s.Median)
}
