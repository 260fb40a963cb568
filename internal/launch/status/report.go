// Package status is the report of railyard status: what each rank of a running job
// waits for, and what can be concluded from all of them.
//
// A rank encodes its Dump, the launcher gathers those into a Report, and the command
// fetches that over a socket of the launcher's.
package status

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Report describes a job.
type Report struct {
	// PID is the launcher's.
	PID     int    `json:"pid"`
	Program string `json:"program"`
	// Running is the time since the ranks were last all started, in seconds.
	Running float64 `json:"running_seconds"`
	Ranks   []Rank  `json:"ranks"`
	// Cycles lists ranks of which each waits for the next, and the last for the first.
	// No rank is in two.
	Cycles [][]int `json:"cycles"`
	// AllWaiting is true if every rank that has not gone waits for another's call.
	AllWaiting bool `json:"all_waiting"`
}

// A Rank describes the latest process of one rank.
type Rank struct {
	Rank        int    `json:"rank"`
	Incarnation uint32 `json:"incarnation"`
	PID         int    `json:"pid,omitempty"`
	// Host is the name of its launcher's machine, in a job of several launchers.
	Host  string `json:"host,omitempty"`
	State State  `json:"state"`
	// Detail adds to State, in words that follow the rank's name.
	Detail string `json:"detail,omitempty"`
	// Dump is there if State is Answered.
	*Dump

	// Delay is how long the answer took.
	Delay time.Duration `json:"-"`
	// Active is 0 unless the rank has computed or moved between its last two pulses. Then
	// it is the time since the first of them.
	Active time.Duration `json:"-"`
}

// A State says why a rank has a Dump, or has none.
type State string

// The states.
const (
	Starting State = "starting" // it has not joined, or is waiting for the others to
	Answered State = "answered"
	Silent   State = "silent" // it did not answer in time
	Left     State = "left"   // it has closed its runtime, and still runs
	Exited   State = "exited"
	Down     State = "down" // it has died, and its replacement has yet to start
)

// maxNamed is the most ranks of a cycle that the text names.
const maxNamed = 16

// String gives a paragraph for each rank that answered, a line for each run of
// others, and then the conclusions.
func (r Report) String() string {
	var b strings.Builder
	running := time.Duration(r.Running * float64(time.Second)).Round(time.Millisecond)
	fmt.Fprintf(&b, "job %d: %s, size %d, running for %v\n", r.PID, r.Program, len(r.Ranks), running)
	for rest := r.Ranks; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[0].alike(rest[n]) {
			n++
		}
		if n == 1 {
			fmt.Fprintln(&b, rest[0])
		} else {
			fmt.Fprintf(&b, "ranks %d-%d: each %s\n", rest[0].Rank, rest[n-1].Rank, rest[0].Detail)
		}
		rest = rest[n:]
	}
	for _, cycle := range r.Cycles {
		names := convert(first(cycle, maxNamed), strconv.Itoa)
		if len(cycle) > maxNamed {
			names = append(names, fmt.Sprintf("(%d more)", len(cycle)-maxNamed))
		}
		fmt.Fprintf(&b, "cycle: each of these ranks waits for the next: %s -> %d\n", strings.Join(names, " -> "), cycle[0])
	}
	if r.AllWaiting {
		b.WriteString("every rank that is still in the job is waiting\n")
	}
	return b.String()
}

// alike reports whether one line will do for two ranks. A silent one keeps its own,
// with the process to look into.
func (r Rank) alike(other Rank) bool {
	return r.State != Answered && r.State != Silent && r.State == other.State && r.Detail == other.Detail
}

func (r Rank) String() string {
	var about []string
	switch {
	case r.PID != 0 && r.Host != "" && (r.Dump == nil || r.Node != r.Host):
		about = append(about, fmt.Sprintf("pid %d on %s", r.PID, r.Host))
	case r.PID != 0:
		about = append(about, fmt.Sprint("pid ", r.PID))
	}
	if r.Incarnation != 0 {
		about = append(about, fmt.Sprint("incarnation ", r.Incarnation))
	}
	text := r.Detail
	if r.Dump != nil {
		about, text = append(about, "node "+r.Node), r.Text
	}
	if about == nil {
		return fmt.Sprintf("rank %d: %s", r.Rank, text)
	}
	return fmt.Sprintf("rank %d (%s): %s", r.Rank, strings.Join(about, ", "), text)
}
