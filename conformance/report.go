package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
)

// A Status says how a case ended.
type Status string

// The ways in which a case ends. A skip proves nothing, and is never a pass.
const (
	Pass = Status(check.Pass)
	Fail = Status(check.Fail)
	Skip = Status(check.Skip)
)

// A Result is what came of one case on one transport.
type Result struct {
	// Transport is the harness's name.
	Transport string `json:"transport"`
	Case
	Status Status `json:"status"`
	// Detail says what went wrong, or why the case was skipped.
	Detail  string        `json:"detail,omitempty"`
	Elapsed time.Duration `json:"elapsed_ns"`
}

// A Report is the results of a run. Reports can be appended to each other.
type Report []Result

// Count returns the number of results with a status.
func (r Report) Count(s Status) int {
	n := 0
	for _, result := range r {
		if result.Status == s {
			n++
		}
	}
	return n
}

// split cuts the report wherever the key of its results changes.
func (r Report) split(key func(Result) string) (parts []Report) {
	for len(r) > 0 {
		n := slices.IndexFunc(r, func(x Result) bool { return key(x) != key(r[0]) })
		if n < 0 {
			n = len(r)
		}
		parts, r = append(parts, r[:n]), r[n:]
	}
	return parts
}

func (r Report) elapsed() (sum time.Duration) {
	for _, result := range r {
		sum += result.Elapsed
	}
	return sum
}

func (r Result) group() string {
	group, _, _ := strings.Cut(r.ID, "/")
	return group
}

func (r Report) groups() []Report {
	return r.split(func(x Result) string { return x.Transport + "/" + x.group() })
}

// WriteTable writes the report for a person: a row for each transport and
// group, the skips by reason, and every failure in full.
func (r Report) WriteTable(w io.Writer) error {
	var out bytes.Buffer
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TRANSPORT\tGROUP\tPASS\tFAIL\tSKIP\tTIME")
	for _, g := range r.groups() {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%v\n",
			g[0].Transport, g[0].group(), g.Count(Pass), g.Count(Fail), g.Count(Skip), g.elapsed().Round(time.Millisecond))
	}
	table.Flush()

	for _, part := range r.split(func(x Result) string { return x.Transport }) {
		part.writeSkips(&out)
	}
	for _, x := range r {
		if x.Status == Fail {
			fmt.Fprintf(&out, "\nFAIL %s %s\n    checks: %s\n    %s\n", x.Transport, x.ID, x.Cites, strings.ReplaceAll(x.Detail, "\n", "\n    "))
		}
	}
	fmt.Fprintf(&out, "\n%d passed, %d failed, %d skipped\n", r.Count(Pass), r.Count(Fail), r.Count(Skip))
	_, err := out.WriteTo(w)
	return err
}

func (r Report) writeSkips(out *bytes.Buffer) {
	const shown = 3
	var reasons []string
	ids := make(map[string][]string)
	for _, x := range r {
		if x.Status == Skip {
			if ids[x.Detail] == nil {
				reasons = append(reasons, x.Detail)
			}
			ids[x.Detail] = append(ids[x.Detail], x.ID)
		}
	}
	if len(reasons) > 0 {
		fmt.Fprintf(out, "\nSkipped for %s:\n", r[0].Transport)
	}
	for _, why := range reasons {
		list := strings.Join(ids[why][:min(shown, len(ids[why]))], ", ")
		if more := len(ids[why]) - shown; more > 0 {
			list += fmt.Sprintf(" and %d more", more)
		}
		fmt.Fprintf(out, "    %s: %s\n", list, why)
	}
}

// WriteJSON writes the report as one object: the counts, and every result.
func (r Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		Passed  int      `json:"passed"`
		Failed  int      `json:"failed"`
		Skipped int      `json:"skipped"`
		Results []Result `json:"results"`
	}{r.Count(Pass), r.Count(Fail), r.Count(Skip), append([]Result{}, r...)})
}
