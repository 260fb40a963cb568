package check

import (
	"cmp"
	"fmt"
	"iter"
	"strings"
	"text/tabwriter"
	"time"
)

// Summary returns the table of results, and a line for each failure.
func (r *Report) Summary() string {
	var b strings.Builder
	nodes := [2]string{cmp.Or(r.Hosts[0].Node, "an unknown node"), cmp.Or(r.Hosts[1].Node, "an unknown node")}
	switch {
	case r.OneNode:
		fmt.Fprintf(&b, "Both ranks are on one node, %s, so this says nothing of the network between nodes.\n", nodes[0])
	case r.OneMachine:
		fmt.Fprintf(&b, "Both ranks are on one machine, as nodes %s and %s, so this says nothing of the network between nodes.\n", nodes[0], nodes[1])
	default:
		fmt.Fprintf(&b, "Rank 0 is on %s, and rank 1 is on %s.\n", nodes[0], nodes[1])
	}
	if len(r.Rails) > 0 {
		b.WriteString("\n")
		r.writeTable(&b)
	}
	b.WriteString("\n")
	for name, o := range r.outcomes() {
		if o.Verdict == Fail {
			fmt.Fprintf(&b, "FAIL %s: %s\n", name, o.Detail)
		}
	}
	switch {
	case r.doing != "":
		fmt.Fprintf(&b, "UNFINISHED: the check is still running, or its process ended at this point: %s\n", r.doing)
	case r.Stopped != "":
		fmt.Fprintf(&b, "FAIL: the check stopped early: %s\n", r.Stopped)
	case r.failures() == "":
		b.WriteString("All checks passed.\n")
	}
	return b.String()
}

func (r *Report) writeTable(b *strings.Builder) {
	table := tabwriter.NewWriter(b, 0, 0, 3, ' ', 0)
	sizes := r.Limits.bandwidthSizes()
	fmt.Fprint(table, "rail\tdata\tfailover (simulated)\tlatency")
	for _, size := range sizes {
		fmt.Fprint(table, "\t", sizeText(size))
	}
	fmt.Fprintln(table)
	for _, result := range r.results() {
		failover := string(result.Failover.Verdict)
		if result.Failover.Verdict == OK {
			failover = fmt.Sprintf("ok, paused %.1f ms", result.Failover.Pause.Seconds()*1e3)
		}
		cells := []string{result.Name, string(result.Data.Verdict), failover}
		if result.Latency > 0 {
			cells = append(cells, fmt.Sprintf("%.2f us", result.Latency.Seconds()*1e6))
		}
		for _, bandwidth := range result.Bandwidths {
			cells = append(cells, fmt.Sprintf("%.0f MB/s", bandwidth.BytesPerSecond/1e6))
		}
		if result.Speed.Verdict == Fail {
			cells = append(cells, string(Fail))
		}
		row := make([]string, 4+len(sizes))
		copy(row, cells)
		for i := range row {
			row[i] = cmp.Or(row[i], "-")
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // writing to a strings.Builder cannot fail
}

// outcomes yields each outcome that has something to say, under a name such as "tcp eth0, data".
func (r *Report) outcomes() iter.Seq2[string, Outcome] {
	return func(yield func(string, Outcome) bool) {
		for _, result := range r.results() {
			for i, o := range []Outcome{result.Data, result.Failover, result.Speed} {
				if o.Detail != "" && !yield(result.Name+", "+[]string{"data", "failover", "speed"}[i], o) {
					return
				}
			}
		}
	}
}

const method = `Data: messages both ways from the Go heap and from mpi.Alloc, and Put and Get, with every byte compared.
Failover: the failure is simulated in software, by a wrapper around the rail's module, halfway through a message to rank 1.
  No cable, port or driver fails. The pause is the longest time without data until another rail took over.
Speed: half a round trip of 8 bytes, and messages on the Go heap from rank 0 to rank 1. MB is 10^6 bytes.
`

// Text returns the whole report, to attach to a bug.
func (r *Report) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "railyard check --max-size %q --time %v --timeout %v, begun at %s\n\n%s",
		sizeText(r.Limits.MaxSize), r.Limits.Time, r.Limits.Timeout, r.Began.Format(time.RFC3339), r.Summary())

	fmt.Fprintf(&b, "\n== Results ==\n\n%s\n", method)
	for name, o := range r.outcomes() {
		fmt.Fprintf(&b, "%s: %s: %s\n", name, cmp.Or(o.Verdict, "not run"), o.Detail)
	}
	for rank := range r.Hosts {
		fmt.Fprintf(&b, "\n== Rank %d ==\n\n", rank)
		r.Hosts[rank].write(&b)
	}
	b.WriteString("\n== What each rank logged, and what its modules held afterwards ==\n")
	for _, trial := range r.Trials {
		trial.write(&b)
	}
	return b.String()
}

func (h *Host) write(b *strings.Builder) {
	if h.Kernel == "" {
		b.WriteString("It has not been heard from.\n")
		return
	}
	fmt.Fprintf(b, "node: %s\nrailyard: %s\nkernel: %s\nCPU: %s\nlocked memory: %s\nlauncher: %s\nvariables:\n",
		h.Node, h.Version, h.Kernel, h.CPU, h.LockedMemory, h.Launcher)
	fmt.Fprintf(b, "  %s\n\n%s", cmp.Or(strings.Join(h.Variables, "\n  "), "none"), h.Report)
}

func (t *Trial) write(b *strings.Builder) {
	fmt.Fprintf(b, "\n%s:\n", t.Name)
	empty := b.Len()
	for rank, log := range t.Logs {
		for _, line := range log.Warnings {
			fmt.Fprintf(b, "  rank %d log: %s\n", rank, line)
		}
		for _, line := range log.Dump {
			fmt.Fprintf(b, "  rank %d dump: %s\n", rank, line)
		}
	}
	if b.Len() == empty {
		b.WriteString("  nothing\n")
	}
}

// sizeText writes a number of bytes in the largest unit that divides it.
func sizeText(bytes int) string {
	units := []string{"B", "KiB", "MiB", "GiB"}
	for len(units) > 1 && bytes > 0 && bytes%1024 == 0 {
		bytes, units = bytes/1024, units[1:]
	}
	return fmt.Sprint(bytes, " ", units[0])
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
