package compress_test

import (
	"runtime"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance"
	"github.com/railyard-mpi/railyard/examples/compress"
	"github.com/railyard-mpi/railyard/transports/shm"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

var (
	overTCP = conformance.Sockets(func() btl.Transport { return compress.Wrap(tcp.Transport()) })
	overShm = conformance.Harness{New: func() btl.Transport { return compress.Wrap(shm.Transport()) }}
)

func TestMain(m *testing.M) {
	conformance.Serve(overTCP, overShm)
	m.Run()
}

func needsLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has shm, and a tcp that places")
	}
}

func TestConformanceOverTCP(t *testing.T) { conformance.Test(t, overTCP) }

func TestConformanceOverShm(t *testing.T) {
	needsLinux(t)
	conformance.Test(t, overShm)
}
