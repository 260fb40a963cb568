package sim

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// A sabotage removes one of the stack's safeguards, by changing one passage.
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
		"JudgingByProgress":      {"pml/internal/reliable/stall.go", "		visit(s, f)\n", "", stuck},
		"LeavingABarrenPath":     {"bml/failover.go", "		p.backoff.Penalize(max(wasted, health.MinHoldDown))\n		p.Reset(why)\n", "", "nothing has been delivered|declared dead|given up"},
		"TimeoutOfABarrenPeer":   {"pml/internal/reliable/stall.go", "case s.waited >= timeout:", "case false:", stuck},
		"EndOfAStuckCopy":        {"bml/health.go", "m.checkCopies(p, step)", "_ = p", stuck},
		"SummaryOfAFlappingPath": {"bml/internal/flap/flap.go", "if l.lines < freeLines {", "if true {", "lines were logged"},
	},
	"TestWithNoLauncherEveryRank": {
		"Watch":                  {"pml/internal/membership/watch.go", "if j.watching || j.closing {", "if true {", "broken promise|declared dead|" + stuck},
		"Keeper":                 {"pml/internal/membership/leave.go", "j.leaving = true\n	if !j.watching {", "j.leaving = true\n	if true {", "broken promise|declared dead|" + stuck},
		"EndOfADesertedWildcard": {"pml/failure.go", "o.deserted >= desertedGrace", "false", stuck},
	},
	"TestARankThatHasBeenGivenUp": {
		"Dismissal": {"pml/internal/membership/doubt.go", "dismissalArrived(v wire.Verdict) {", "dismissalArrived(v wire.Verdict) { if m != nil { return }", "after it woke"},
	},
	"TestARankThatWasCutOff": {
		"Witness": {"pml/internal/membership/verdict.go", "v.Proved || v.witnessed || j.isNear(m.rank)", "true", "declared dead|is healthy"},
	},
	"TestAShortage": {
		"OwnShortage": {"bml/health.go", "cause := r.shortage(); cause != nil {", "cause := r.shortage(); false {", "it got|declared dead|is healthy"},
	},
	"TestASendEndsWithItsContext": {
		"EndOfAnOverdueSend": {"pml/background.go", "s.o.endOverdue()", "", "after its deadline"},
	},
	"TestAPeerThatTakesNothingFromAClosingRank": {
		"GivingUpAtClose": {"pml/internal/membership/linger.go", "		j.giveUpOnDebtors()\n", "", "nothing moved"},
	},
}

var safety = map[string]sabotage{
	"DuplicateSuppression": {
		"pml/internal/reliable/receive.go", "c.endpoint.stats.Duplicate++", "return true",
		"broke the protocol|broken promise",
	},
	"Checksum": {
		"pml/internal/wire/header.go", "return payloadSum == le.Uint32(h[len(h)-ChecksumSize:])", "return true",
		"arrived damaged",
	},
	"CreditLimit": {
		"pml/internal/credit/account.go", "min(MaxFloor, limit/2/ranks)", "MaxFloor",
		"too much is held",
	},
	// A request completes while a module still has its buffer.
	"FenceForLoans": {
		"pml/op.go", "if o.loan.Out > 0 {", "if o.loan.Out = 0; false {",
		"changed before they were handed back",
	},
	// A rail that stalled in the middle of a chunk is given the same place again.
	"FenceForPlacing": {
		"pml/dispatch.go", "	return chunk.Dst\n}", `if key := (stalled{path, string(head)}); chunk.Dst == nil {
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

// apply returns the path of the sabotaged file, and what it is to hold.
func (s sabotage) apply(t *testing.T) (path, text string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", "..", s.file))
	must(t, err)
	source, err := os.ReadFile(path)
	must(t, err)
	if n := strings.Count(string(source), s.before); n != 1 {
		t.Fatalf("%s holds %q %d times, and not once: bring the sabotage up to date", s.file, s.before, n)
	}
	return path, strings.Replace(string(source), s.before, s.after, 1)
}

func TestSabotageIsCaught(t *testing.T) {
	for test, group := range sabotages {
		for name, s := range group {
			t.Run(name, func(t *testing.T) { s.mustFail(t, test) })
		}
	}
}

func (s sabotage) mustFail(t *testing.T, test string) {
	t.Helper()
	path, text := s.apply(t)
	if os.Getenv("CI") == "" {
		testenv.Long(t)
	}
	dir := t.TempDir()
	changed, overlay := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json")
	replacement, err := json.Marshal(map[string]map[string]string{"Replace": {path: changed}})
	must(t, err)
	must(t, os.WriteFile(changed, []byte(text), 0o600))
	must(t, os.WriteFile(overlay, replacement, 0o600))

	cmd := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-cpu=1", "-timeout=5m",
		"-run=^"+test, ".")
	// GOGC shortens the compiling, which is much of the time. The tests set their own.
	cmd.Env = append(os.Environ(), "SIM_FIRST=1", "SIM_COUNT=2000", "SIM_TRACE=", "GOGC=400")
	output, err := cmd.CombinedOutput()
	caught := regexp.MustCompile(`seed \d+: .*(` + s.symptom + `).*`).Find(output)
	if err == nil || caught == nil {
		t.Fatalf("no seed reported %q; the run ended with %v:\n%s", s.symptom, err, output)
	}
	t.Logf("%s", caught)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
