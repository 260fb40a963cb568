package railtest_test

import (
	"context"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/stream"
	"github.com/railyard-mpi/railyard/conformance"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

func abrupt() btl.Transport {
	network := new(railtest.Abrupt)
	return btl.Transport{Name: "abrupt", Open: func(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
		l := network.Listen()
		module, err := stream.New(cfg, stream.Config{Listener: l, Dial: l.Dial})
		if err != nil {
			return nil, err
		}
		return []btl.Module{module}, nil
	}}
}

var harness = conformance.Harness{New: abrupt, OneProcess: true}

func TestMain(m *testing.M) {
	conformance.Serve(harness)
	m.Run()
}

// This test of package stream is here so that a module which imports that package does not
// need the suite's dependencies in its go.sum.
func TestAStreamKeepsTheContractOverAbruptConnections(t *testing.T) {
	chosen := func(id string) bool { return strings.HasPrefix(id, "contract/") || id == "local/peer-closes" }
	report, err := conformance.Run(t.Context(), harness, conformance.Options{Match: chosen})
	if err != nil || report.Count(conformance.Pass) == 0 {
		t.Fatalf("no case passed: %v", err)
	}
	for _, r := range report {
		if r.Status == conformance.Fail {
			t.Errorf("%s: %s", r.ID, r.Detail)
		}
	}
}
