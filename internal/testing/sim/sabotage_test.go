package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// A sabotage removes one of the stack's safeguards, by changing one passage. All are built
// into one binary, so after does what before did unless the condition SABOTAGED holds.
type sabotage struct {
	file, before, after string
	// symptom is what the simulator must then report, for at least one seed.
	symptom string
}

// stuck is how a run that does not end is reported.
const stuck = "not finished|deadlock|livelock|took"

// sabotages holds them by the start of the name of the test that is to catch them.
var sabotages = map[string]map[string]sabotage{
	"TestRandomPrograms": safety,
	"TestUnderALastingFault": {
		"JudgingByProgress":      {"pml/internal/reliable/stall.go", "		visit(s, f)\n", "if !SABOTAGED { visit(s, f) }\n", stuck},
		"LeavingABarrenPath":     {"bml/failover.go", "p.backoff.Penalize(max(wasted, health.MinHoldDown))", "if SABOTAGED { return true }; p.backoff.Penalize(max(wasted, health.MinHoldDown))", "nothing has been delivered|declared dead|given up"},
		"TimeoutOfABarrenPeer":   {"pml/internal/reliable/stall.go", "case s.waited >= timeout:", "case s.waited >= timeout && !SABOTAGED:", stuck},
		"EndOfAStuckCopy":        {"bml/health.go", "m.checkCopies(p, step)", "if !SABOTAGED { m.checkCopies(p, step) }", stuck},
		"SummaryOfAFlappingPath": {"bml/internal/flap/flap.go", "if l.lines < freeLines {", "if SABOTAGED || l.lines < freeLines {", "lines were logged"},
	},
	"TestWithNoLauncherEveryRank": {
		"Watch":                  {"pml/internal/membership/watch.go", "if j.watching || j.closing {", "if SABOTAGED || j.watching || j.closing {", "broken promise|declared dead|" + stuck},
		"Keeper":                 {"pml/internal/membership/leave.go", "j.leaving = true\n	if !j.watching {", "j.leaving = true\n	if SABOTAGED || !j.watching {", "broken promise|declared dead|" + stuck},
		"EndOfADesertedWildcard": {"pml/failure.go", "o.deserted >= desertedGrace", "o.deserted >= desertedGrace && !SABOTAGED", stuck},
	},
	"TestARankThatHasBeenGivenUp": {
		"Dismissal": {"pml/internal/membership/doubt.go", "dismissalArrived(v wire.Verdict) {", "dismissalArrived(v wire.Verdict) { if SABOTAGED { return }", "after it woke"},
	},
	"TestARankThatWasCutOff": {
		"Witness": {"pml/internal/membership/verdict.go", "v.Proved || v.witnessed || j.isNear(m.rank)", "SABOTAGED || v.Proved || v.witnessed || j.isNear(m.rank)", "declared dead|is healthy"},
	},
	"TestAShortage": {
		"OwnShortage": {"bml/health.go", "cause := r.shortage(); cause != nil {", "cause := r.shortage(); cause != nil && !SABOTAGED {", "it got|declared dead|is healthy"},
	},
	"TestASendEndsWithItsContext": {
		"EndOfAnOverdueSend": {"pml/background.go", "s.o.endOverdue()", "if !SABOTAGED { s.o.endOverdue() }", "after its deadline"},
	},
	"TestAPeerThatTakesNothingFromAClosingRank": {
		"GivingUpAtClose": {"pml/internal/membership/linger.go", "		j.giveUpOnDebtors()\n", "if !SABOTAGED { j.giveUpOnDebtors() }\n", "nothing moved"},
	},
}

var safety = map[string]sabotage{
	"DuplicateSuppression": {
		"pml/internal/reliable/receive.go", "c.endpoint.stats.Duplicate++", "if SABOTAGED { return true }; c.endpoint.stats.Duplicate++",
		"broke the protocol|broken promise",
	},
	"Checksum": {
		"pml/internal/wire/header.go", "return payloadSum == le.Uint32(h[len(h)-ChecksumSize:])", "return SABOTAGED || payloadSum == le.Uint32(h[len(h)-ChecksumSize:])",
		"arrived damaged",
	},
	"CreditLimit": {
		"pml/internal/credit/account.go", "min(MaxFloor, limit/2/ranks)", "min(MaxFloor, limit/2/ranks); if SABOTAGED { floor = MaxFloor }",
		"too much is held",
	},
	// A request completes while a module still has its buffer.
	"FenceForLoans": {
		"pml/op.go", "if o.loan.Out > 0 {", "if SABOTAGED { o.loan.Out = 0 }; if o.loan.Out > 0 {",
		"changed before they were handed back",
	},
	// A rail that stalled in the middle of a chunk is given the same place again.
	"FenceForPlacing": {
		"pml/dispatch.go", "	return chunk.Dst\n}", `if key := (stalled{path, string(head)}); !SABOTAGED {
				return chunk.Dst
			} else if chunk.Dst == nil {
				return stalledAt[key]
			} else {
				stalledAt[key] = chunk.Dst
			}
			return chunk.Dst
		}
		type stalled struct { path *bml.Path; header string }
		var stalledAt = map[stalled][]byte{}`,
		"written after its call had returned",
	},
}

// sabotageVariable names the one sabotage that a run of the binary has.
const sabotageVariable = "SIM_SABOTAGE"

// sabotagedFiles returns the text of each file that has a sabotage, by its path, and of one more
// in each of their packages, which reads the variable.
func sabotagedFiles(t *testing.T) map[string]string {
	t.Helper()
	files := make(map[string]string)
	for _, group := range sabotages {
		for name, s := range group {
			path, err := filepath.Abs(filepath.Join("..", "..", "..", s.file))
			must(t, err)
			source, err := os.ReadFile(path)
			must(t, err)
			text := cmp.Or(files[path], string(source))
			if n := strings.Count(text, s.before); n != 1 {
				t.Fatalf("%s holds %q %d times, and not once: bring the sabotage up to date", s.file, s.before, n)
			}
			after := strings.ReplaceAll(s.after, "SABOTAGED", fmt.Sprintf("(sabotage == %q)", name))
			files[path] = strings.Replace(text, s.before, after, 1)
			dir := filepath.Dir(path)
			files[filepath.Join(dir, "sabotage.go")] = fmt.Sprintf(`package %s; import "os"; var sabotage = os.Getenv(%q)`, filepath.Base(dir), sabotageVariable)
		}
	}
	return files
}

// buildWith builds this package's tests as if files held the given texts, and returns the binary.
func buildWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	replace := make(map[string]string)
	for path, text := range files {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		must(t, os.WriteFile(replace[path], []byte(text), 0o600))
	}
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sim.test")
	encoded, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	must(t, err)
	must(t, os.WriteFile(overlay, encoded, 0o600))
	cmd := exec.CommandContext(t.Context(), "go", "test", "-c", "-o", binary, "-overlay", overlay, "-vet=off", ".")
	cmd.Env = append(os.Environ(), "GOGC=400") // which shortens the compiling
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

func TestSabotageIsCaught(t *testing.T) {
	files := sabotagedFiles(t)
	if os.Getenv("CI") == "" {
		testenv.Long(t)
	}
	binary := buildWith(t, files)
	run := func(t *testing.T, test, sabotage, first, count string) ([]byte, error) {
		cmd := exec.CommandContext(t.Context(), binary, "-test.cpu=1", "-test.timeout=5m", "-test.run=^"+test)
		cmd.Env = append(os.Environ(), sabotageVariable+"="+sabotage, "SIM_FIRST="+first, "SIM_COUNT="+count, "SIM_TRACE=")
		return cmd.CombinedOutput()
	}
	for test, group := range sabotages {
		for name, s := range group {
			t.Run(name, func(t *testing.T) {
				output, err := run(t, test, name, "1", "2000")
				caught := regexp.MustCompile(`seed (\d+): .*(` + s.symptom + `).*`).FindSubmatch(output)
				if err == nil || caught == nil {
					t.Fatalf("no seed reported %q; the run ended with %v:\n%s", s.symptom, err, output)
				}
				t.Logf("%s", caught[0])
				// Without the sabotage that seed is sound, so no other in the binary was the cause.
				output, _ = run(t, test, "", string(caught[1]), "1")
				if regexp.MustCompile(`seed \d+: `).Match(output) {
					t.Errorf("the seed also fails with no sabotage:\n%s", output)
				}
			})
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
