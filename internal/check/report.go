package check

import (
	"slices"
	"strings"
	"time"
)

// A Report is what a check has found.
type Report struct {
	Began  time.Time `json:"began"`
	Limits Limits    `json:"limits"`
	Hosts  [2]Host   `json:"hosts"`
	// OneNode says that the ranks have one node name. OneMachine says that the launcher knows
	// them to be on one machine, whatever their names.
	OneNode    bool `json:"one_node"`
	OneMachine bool `json:"one_machine"`

	Rails    []Result `json:"rails"`
	Together Result   `json:"together,omitzero"`
	// Stopped is why the check did not get to its end.
	Stopped string  `json:"stopped,omitempty"`
	Trials  []Trial `json:"trials"`

	doing string // what the check is about to do, until it has ended
}

// A Result is what was found of one pair of rails, or of all together.
type Result struct {
	Name     string  `json:"name"`
	Data     Outcome `json:"data,omitzero"`
	Failover Outcome `json:"failover,omitzero"`
	Speed    Outcome `json:"speed,omitzero"`
	// Latency is that of 8 bytes, one way.
	Latency    time.Duration `json:"latency_ns,omitzero"`
	Bandwidths []Bandwidth   `json:"bandwidths,omitempty"`
}

// A Bandwidth is the speed of messages of one size, from rank 0 to rank 1.
type Bandwidth struct {
	Size           int     `json:"size"`
	BytesPerSecond float64 `json:"bytes_per_second"`
}

// An Outcome is the end of one check.
type Outcome struct {
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	// Pause is how long a failover held the data up.
	Pause time.Duration `json:"pause_ns,omitzero"`
}

// A Verdict sums an outcome up. It is empty for a check that was not run.
type Verdict string

// The verdicts.
const (
	OK        Verdict = "ok"
	Fail      Verdict = "FAIL"
	NoStandby Verdict = "no standby"
)

// A Trial holds what the ranks had to tell of one runtime.
type Trial struct {
	Name string `json:"name"`
	Logs [2]Log `json:"ranks"`
}

// A Log is one rank's part of a [Trial].
type Log struct {
	Warnings []string `json:"warnings,omitempty"`
	// Dump has the counters of the rails, and the lines of their modules' Dump.
	Dump []string `json:"dump,omitempty"`
}

func failed(err error) Outcome { return Outcome{Verdict: Fail, Detail: err.Error()} }

// unless returns the outcome, or a failure if there is an error and no earlier one.
func (o Outcome) unless(err error) Outcome {
	if err == nil || o.Verdict == Fail {
		return o
	}
	return failed(err)
}

func (r *Result) passed() bool { return r.Data.Verdict == OK && r.Speed.Verdict == OK }

// results returns the rows of the table.
func (r *Report) results() []Result {
	if r.Together.Name == "" {
		return r.Rails
	}
	return append(slices.Clip(r.Rails), r.Together)
}

// failures names what has failed, or returns "".
func (r *Report) failures() string {
	var names []string
	for _, result := range r.results() {
		if slices.Contains([]Verdict{result.Data.Verdict, result.Failover.Verdict, result.Speed.Verdict}, Fail) {
			names = append(names, result.Name)
		}
	}
	if r.Stopped != "" {
		names = append(names, r.Stopped)
	}
	return strings.Join(names, ", ")
}
