package conformance_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/conformance"
	"github.com/railyard-mpi/railyard/transports/netpoll"
	"github.com/railyard-mpi/railyard/transports/self"
	"github.com/railyard-mpi/railyard/transports/shm"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

var (
	selfHarness    = conformance.Harness{New: self.Transport}
	groupHarness   = conformance.Harness{New: self.Group, OneProcess: true}
	shmHarness     = conformance.Harness{New: shm.Transport}
	noCMAHarness   = conformance.Harness{New: shm.Transport, Name: "shm-no-cma", Settings: map[string]string{"cma": "off"}}
	tcpHarness     = conformance.Sockets(tcp.Transport)
	netpollHarness = conformance.Sockets(netpoll.Transport)
)

func TestMain(m *testing.M) {
	conformance.Serve(slices.Concat(odd, []conformance.Harness{selfHarness, groupHarness, shmHarness, noCMAHarness, tcpHarness, netpollHarness})...)
	m.Run()
}

// suite lets the transports share the machine, since each has its own processes.
func suite(t *testing.T, h conformance.Harness) {
	t.Parallel()
	conformance.Test(t, h)
}

func needsLinux(tb testing.TB) {
	if runtime.GOOS != "linux" {
		tb.Skip("shm works only on Linux")
	}
}

func TestSelf(t *testing.T)          { suite(t, selfHarness) }
func TestSelfGroup(t *testing.T)     { suite(t, groupHarness) }
func TestShm(t *testing.T)           { needsLinux(t); suite(t, shmHarness) }
func TestShmWithoutCMA(t *testing.T) { needsLinux(t); suite(t, noCMAHarness) }
func TestTCP(t *testing.T)           { suite(t, tcpHarness) }
func TestNetpoll(t *testing.T)       { suite(t, netpollHarness) }

func BenchmarkSelf(b *testing.B)    { conformance.Benchmark(b, selfHarness) }
func BenchmarkShm(b *testing.B)     { needsLinux(b); conformance.Benchmark(b, shmHarness) }
func BenchmarkTCP(b *testing.B)     { conformance.Benchmark(b, tcpHarness) }
func BenchmarkNetpoll(b *testing.B) { conformance.Benchmark(b, netpollHarness) }
