package rma

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// A Report holds every figure of a run whose data was right.
type Report struct {
	Ranks int  `json:"ranks"`
	Heap  bool `json:"heap"`
	// Direct and Framed count the accesses by remote memory and by frames.
	Direct uint64  `json:"direct"`
	Framed uint64  `json:"framed"`
	Speeds []Speed `json:"speeds"`
	Churn  Churn   `json:"churn"`
}

// A Speed is that of one access at one size, under churn.
type Speed struct {
	Op      string `json:"op"`
	Senders int    `json:"senders"`
	Size    int    `json:"size"`
	// LatencyMicros is the mean time of a blocking call.
	LatencyMicros float64 `json:"latency_us"`
	// The rest are of all the senders together, with InFlight accesses each.
	InFlight          int     `json:"in_flight"`
	MillionsPerSecond float64 `json:"millions_per_s"`
	MBPerSecond       float64 `json:"mb_per_s"`
}

// Churn tells what it costs to register and free memory all the time. Where the
// ranks differ, it has the worst.
type Churn struct {
	// CycleMicros is the processor time of one cycle, which the control burns.
	CycleMicros     float64    `json:"cycle_us"`
	CyclesPerSecond float64    `json:"cycles_per_s"`
	Gets            []Slowdown `json:"gets"`
	// Over so many Cycles, the peak of resident memory grew by GrowthMiB, to
	// ResidentMiB.
	Cycles      int     `json:"cycles"`
	GrowthMiB   float64 `json:"growth_mib"`
	ResidentMiB float64 `json:"resident_mib"`
}

// A Slowdown compares the millions of gets in a second, each the median of the rounds.
type Slowdown struct {
	Size     int     `json:"size"`
	InFlight int     `json:"in_flight"`
	Quiet    float64 `json:"quiet"`
	Control  float64 `json:"control"`
	Churn    float64 `json:"churn"`
	// Percent is how much longer a get takes under churn than under the control
	// in the same round.
	Percent float64 `json:"slowdown_percent"`
}

// String returns the report as two tables.
func (r *Report) String() string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "op\tsenders\tbytes\tlatency us\tin flight\tM/s\tMB/s\t")
	for _, s := range r.Speeds {
		fmt.Fprintf(table, "%s\t%d\t%d\t%.3f\t%d\t%.4f\t%.1f\t\n", s.Op, s.Senders, s.Size, s.LatencyMicros, s.InFlight, s.MillionsPerSecond, s.MBPerSecond)
	}
	c := r.Churn
	fmt.Fprintf(table, "\nchurn: %.0f cycles a second in each rank, at %.1f us of processor each\n", c.CyclesPerSecond, c.CycleMicros)
	fmt.Fprintln(table, "get bytes\tin flight\tquiet M/s\tcontrol M/s\tchurn M/s\tslowdown\t")
	for _, g := range c.Gets {
		fmt.Fprintf(table, "%d\t%d\t%.4f\t%.4f\t%.4f\t%+.1f%%\t\n", g.Size, g.InFlight, g.Quiet, g.Control, g.Churn, g.Percent)
	}
	fmt.Fprintf(table, "\nmemory: grew by %.1f MiB, to %.1f MiB, in %d cycles\n", c.GrowthMiB, c.ResidentMiB, c.Cycles)
	fmt.Fprintf(table, "verified: %d accesses by remote memory, %d by frames\n", r.Direct, r.Framed)
	_ = table.Flush() // a strings.Builder takes everything
	return b.String()
}
