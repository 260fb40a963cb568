package bench

import (
	"fmt"
	"math"
	"strings"
)

// A Result is a case's measured value.
type Result struct {
	Case
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
	// The distances are the nanoseconds that a cache line took from one rank to
	// the other, or 0 if that was not measured.
	DistanceBefore float64 `json:"distance_before_ns,omitzero"`
	DistanceAfter  float64 `json:"distance_after_ns,omitzero"`
}

// String returns the result as the yardsticks print one: a line, between those of
// its distances if it has any.
func (r Result) String() string {
	line := fmt.Sprintf("%s %d %.4f %s", r.Test, r.Size, r.Value, r.Unit)
	if r.DistanceBefore == 0 {
		return line
	}
	return fmt.Sprintf("distance %.0f\n%s\ndistance %.0f", r.DistanceBefore, line, r.DistanceAfter)
}

// ParseResults finds the results in the output of a job, and skips all else.
func ParseResults(output string) (results []Result) {
	lines := strings.Split("\n"+output+"\n", "\n")
	for i, line := range lines {
		var r Result
		_, err := fmt.Sscanf(line, "%s %d %f %s", &r.Test, &r.Size, &r.Value, &r.Unit)
		if err == nil && find(r.Test) != nil && isMeasure(r.Value) {
			r.DistanceBefore, r.DistanceAfter = parseDistance(lines[i-1]), parseDistance(lines[i+1])
			results = append(results, r)
		}
	}
	return results
}

// parseDistance returns 0 for a line that gives no distance.
func parseDistance(line string) (nanoseconds float64) {
	if _, err := fmt.Sscanf(line, "distance %f", &nanoseconds); err != nil || !isMeasure(nanoseconds) {
		return 0
	}
	return nanoseconds
}

func isMeasure(v float64) bool { return v >= 0 && !math.IsInf(v, 0) }
