package conformance_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/conformance"
)

const awkward = "a <b> & \"c\" ]]>\n\tünïcode"

var sample = conformance.Report{
	{"radio", conformance.Case{ID: "contract/sizes", Cites: "One."}, conformance.Pass, "", time.Second},
	{"radio", conformance.Case{ID: "contract/loans", Cites: "Two."}, conformance.Skip, "it copies", 0},
	{"radio", conformance.Case{ID: "local/order", Cites: "Three."}, conformance.Fail, awkward, time.Millisecond},
}

func TestTableCountsNoSkipAsAPass(t *testing.T) {
	var out strings.Builder
	if err := sample.WriteTable(&out); err != nil {
		t.Fatal(err)
	}
	want := `TRANSPORT  GROUP     PASS  FAIL  SKIP  TIME
radio      contract  1     0     1     1s
radio      local     0     1     0     1ms

Skipped for radio:
    contract/loans: it copies

FAIL radio local/order
    checks: Three.
    a <b> & "c" ]]>
    	ünïcode

1 passed, 1 failed, 1 skipped
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestJSONHoldsEveryResult(t *testing.T) {
	type document struct {
		Passed, Failed, Skipped int
		Results                 conformance.Report
	}
	var (
		out bytes.Buffer
		got document
	)
	if err := errors.Join(sample.WriteJSON(&out), json.Unmarshal(out.Bytes(), &got)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(document{1, 1, 1, sample}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestJUnitKeepsTextAsText(t *testing.T) {
	report := slices.Clone(sample)
	report[2].Detail += "\x00"
	var (
		out bytes.Buffer
		got struct {
			Failures []string   `xml:"testsuite>testcase>failure"`
			Skips    []struct{} `xml:"testsuite>testcase>skipped"`
		}
	)
	if err := errors.Join(report.WriteJUnit(&out), xml.Unmarshal(out.Bytes(), &got)); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(got.Failures, []string{awkward + "\uFFFD"}) || len(got.Skips) != 1 ||
		!strings.Contains(out.String(), `tests="3" failures="1" skipped="1"`) {
		t.Errorf("read %q from:\n%s", got, &out)
	}
}

func TestCommandFailsUnlessSomethingIsProved(t *testing.T) {
	for args, want := range map[string]string{
		"--run contract/open$":            "",
		"--run contract/open$ absent tcp": "1 of 2 cases failed",
		"--run contract/durable":          "every case was skipped",
		"--run (":                         "bad arguments: --run",
		"--run nothing-of-the-kind":       "bad arguments: no case matches",
		"--json --junit":                  "bad arguments: give only one",
		"--timeout 0s":                    "bad arguments: --timeout",
		"--jason":                         "bad arguments: unknown flag",
		"radio":                           `bad arguments: there is no transport "radio"; there are absent, tcp`,
	} {
		err := conformance.Command(t.Context(), strings.Fields(args), new(bytes.Buffer), absent, tcpHarness)
		if (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("conform %s: got %v, want %q", args, err, want)
		}
	}
}

func TestSuiteDoesNotLinkPackageTesting(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	if slices.Contains(strings.Fields(string(out)), "testing") {
		t.Error("package conformance depends on package testing")
	}
}
