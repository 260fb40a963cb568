// Command subject is `railyard conform` for the transports that are mutated.
package main

import (
	"context"
	"syscall"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/stream"
	"github.com/railyard-mpi/railyard/conformance"
	udp "github.com/railyard-mpi/railyard/conformance/internal/mutation/udp"
	"github.com/railyard-mpi/railyard/conformance/internal/reference"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
	"github.com/railyard-mpi/railyard/transports/netpoll"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

func abrupt() btl.Transport {
	network := new(railtest.Abrupt)
	return btl.Transport{Name: "abrupt", Open: func(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
		l := network.Listen()
		module, err := stream.New(cfg, stream.Config{Listener: l, Dial: l.Dial})
		return []btl.Module{module}, err
	}}
}

func main() {
	// A mutant may allocate without end.
	const memory = 3 << 30
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memory, Max: memory}); err != nil {
		panic(err)
	}
	harnesses := []conformance.Harness{{New: udp.Transport}, {New: abrupt}, conformance.Sockets(tcp.Transport), conformance.Sockets(netpoll.Transport)}
	for name, shape := range reference.Shapes {
		harnesses = append(harnesses, conformance.Harness{Name: name, New: func() btl.Transport { return reference.New(shape) }, Break: reference.Break})
	}
	conformance.Main(harnesses...)
}
