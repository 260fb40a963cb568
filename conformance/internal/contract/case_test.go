package contract_test

import (
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/contract"
	"github.com/railyard-mpi/railyard/conformance/internal/reference"
)

var (
	sound       = reference.Options{Delivery: btl.Sound}
	eventDriven = reference.Options{Delivery: btl.Sound, EventDriven: true}
)

// The reference has no socket, setting or secrecy. The real transports pass these.
var beyondReference = []string{
	"config-interfaces", "config-tls", "config-settings", "stranger-counted", "stray-traffic", "silent-caller", "silent-peer", "confidential",
	"link-silent", "open-fails", "link-damaged", "link-trickles", "link-write-fails", "link-opening", "link-resync", "link-stalls", "link-garbled",
}

func TestCorrectTransportOfEveryShapePasses(t *testing.T) {
	for _, c := range contract.Cases() {
		t.Run(c.Name, func(t *testing.T) {
			passed := false
			for _, name := range slices.Sorted(maps.Keys(reference.Shapes)) {
				s := contract.Subject{New: func() btl.Transport { return reference.New(reference.Shapes[name]) }, Break: reference.Break}
				got := runInBubble(t, c.Name, 5*time.Second, func(*testing.T) contract.Subject { return s })
				if got.Status == check.Fail || (got.Status == check.Skip) != (got.Detail != "") {
					t.Errorf("%s: %s: %s", name, got.Status, got.Detail)
				}
				passed = passed || got.Status == check.Pass
			}
			if passed == slices.Contains(beyondReference, c.Name) {
				t.Errorf("the case passes for some shape: %v", passed)
			}
		})
	}
}

func caseNamed(t *testing.T, name string) contract.Case {
	t.Helper()
	cases := contract.Cases()
	i := slices.IndexFunc(cases, func(c contract.Case) bool { return c.Name == name })
	if i < 0 {
		t.Fatalf("there is no case %q", name)
	}
	return cases[i]
}

func run(t *testing.T, name string, timeout time.Duration, s contract.Subject) check.Outcome {
	t.Helper()
	c := caseNamed(t, name)
	s.Timeout = timeout
	return check.Run(t.Context(), timeout, func(ct *check.T) { (&contract.Trial{Subject: s}).Run(ct, c) })
}

// runInBubble is run where a wait that never ends takes no time.
func runInBubble(t *testing.T, name string, timeout time.Duration, subject func(*testing.T) contract.Subject) (got check.Outcome) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		got = run(t, name, timeout, subject(t))
		time.Sleep(time.Second) // a flaw may have left a call asleep in the sink
	})
	return got
}
