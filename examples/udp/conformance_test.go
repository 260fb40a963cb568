package udp_test

import (
	"testing"

	"github.com/railyard-mpi/railyard/conformance"
	"github.com/railyard-mpi/railyard/examples/udp"
)

var harness = conformance.Harness{New: udp.Transport}

func TestMain(m *testing.M) {
	conformance.Serve(harness)
	m.Run()
}

func TestConformance(t *testing.T) { conformance.Test(t, harness) }

func BenchmarkTransport(b *testing.B) { conformance.Benchmark(b, harness) }
