package ofi

import (
	"os"
	"regexp"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance"
)

// harness is for a provider of the real library, or for one of the fakes.
func harness(provider string) conformance.Harness {
	h := conformance.Harness{Name: "ofi-" + provider, New: Transport, Settings: settingsOf(provider), LibraryListens: true}
	if provider == "tcp" {
		var board *switchboard
		h.New = func() btl.Transport {
			board = new(switchboard)
			return board.transport(func(m *module) btl.Module { return m })
		}
		h.Break = func(btl.Module, int) error { return board.cut() }
	}
	return h
}

// suites says, for each provider, which cases always run, and which never do. The others run with TEST_LONG.
var suites = []struct{ provider, always, never string }{
	{"tcp", "^contract/(sizes|broken-path|wake-frame|memory-(get|fence))$", ""},
	// The shm provider keeps a spin lock in each endpoint's shared memory. If a rank is killed
	// while it holds one, its peers spin inside the library for ever.
	{"shm", "^contract/(sizes|close-silent|wake-frame|memory-(get|fence))$", "dead|death"},
	{"verbs-2", "^contract/memory-(get|put|revoked|fence|other-rail)$", ""},
	{"efa", "^contract/memory-(get|late-put)$", ""},
	{"efa-emulated", "^contract/memory-revoked$", ""},
	{"cxi", "^contract/memory-fence$", ""},
	{"opx", "^contract/(sizes|memory-revoked)$", ""},
	{"psm2", "^contract/wake-frame$", ""},
}

func TestMain(m *testing.M) {
	var all []conformance.Harness
	for _, s := range suites {
		all = append(all, harness(s.provider))
	}
	conformance.Serve(all...)
	m.Run()
	_ = os.RemoveAll(builtFake) // it may never have been made
}

func TestConformance(t *testing.T) {
	for _, s := range suites {
		t.Run(s.provider, func(t *testing.T) {
			need(t, s.provider)
			t.Parallel()
			whole, match := os.Getenv("TEST_LONG") != "", regexp.MustCompile(s.always).MatchString
			if whole {
				never := regexp.MustCompile(s.never)
				match = func(id string) bool { return s.never == "" || !never.MatchString(id) }
			}
			report, err := conformance.Run(t.Context(), harness(s.provider), conformance.Options{Match: match})
			must(t, err)
			passed := report.Count(conformance.Pass)
			if passed == 0 || report.Count(conformance.Fail) > 0 || !whole && passed != len(report) {
				t.Fail()
			}
			must(t, report.WriteTable(t.Output()))
		})
	}
}
