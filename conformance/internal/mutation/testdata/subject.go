// Command subject is `railyard conform` for the transports that are mutated.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/stream"
	"github.com/railyard-mpi/railyard/conformance"
	udp "github.com/railyard-mpi/railyard/conformance/internal/mutation/udp"
	"github.com/railyard-mpi/railyard/conformance/internal/reference"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
	"github.com/railyard-mpi/railyard/transports/netpoll"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

// abrupt is a stream over connections like QUIC's. Its rails are as the functions shape them.
func abrupt(name string, shapes ...func(*btl.Config, *stream.Config)) conformance.Harness {
	return conformance.Harness{New: func() btl.Transport {
		network := new(railtest.Abrupt)
		return btl.Transport{Name: name, Open: func(_ context.Context, job *btl.Config) (modules []btl.Module, _ error) {
			for rail, shape := range shapes {
				l := network.Listen()
				cfg := stream.Config{Listener: l, Dial: l.Dial, Rail: rail, Info: btl.Info{Rail: fmt.Sprint(rail)}}
				shape(job, &cfg)
				module, err := stream.New(job, cfg)
				if err != nil {
					return nil, err
				}
				modules = append(modules, module)
			}
			return modules, nil
		}}
	}}
}

func plain(*btl.Config, *stream.Config) {}

func eventDriven(_ *btl.Config, cfg *stream.Config) {
	cfg.Engine = func(conn net.Conn) (io.ReadWriteCloser, error) { return conn, nil }
}

// addresses is a stream over TCP whose peers have several addresses.
func addresses() btl.Transport {
	return btl.Transport{Name: "addresses", Open: func(_ context.Context, job *btl.Config) ([]btl.Module, error) {
		if len(job.Interfaces) == 0 {
			return nil, errors.New("no interface")
		}
		l, err := net.Listen("tcp", netip.AddrPortFrom(job.Interfaces[0].Addrs[0].Addr(), 0).String())
		if err != nil {
			return nil, err
		}
		// It connects even if it has lost the race meanwhile.
		cfg := stream.Config{Listener: l, Dial: func(_ context.Context, address string) (net.Conn, error) {
			return net.DialTimeout("tcp", address, time.Second)
		}}
		severalAddresses(&cfg)
		module, err := stream.New(job, cfg)
		return []btl.Module{module}, err
	}}
}

// severalAddresses gives a peer addresses that refuse, beside one that works. Those of
// ranks 2 and 3 begin with one that is slow, which for rank 3 is the only one that works.
func severalAddresses(cfg *stream.Config) {
	cfg.Route = func(peer btl.Peer) (stream.Route, error) {
		good := string(peer.Cards[0])
		switch peer.Rank {
		case 2:
			return stream.Route{Addresses: []string{"slow " + good, good, "refusing"}}, nil
		case 3:
			return stream.Route{Addresses: []string{"slow " + good, "refusing"}}, nil
		}
		return stream.Route{Addresses: []string{"refusing", good, good}}, nil
	}
	dial := cfg.Dial
	cfg.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		address, slow := strings.CutPrefix(address, "slow ")
		if slow {
			select {
			case <-time.After(270 * time.Millisecond):
			case <-ctx.Done():
			}
		}
		return patient(dial(ctx, address))
	}
	cfg.Listener = patientListener{cfg.Listener}
}

// A patientConn's Close waits for a Read that is under way, which only a deadline ends.
type patientConn struct {
	net.Conn
	reading sync.Mutex
}

func patient(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return &patientConn{Conn: conn}, nil
}

func (c *patientConn) Read(p []byte) (int, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	return c.Conn.Read(p)
}

func (c *patientConn) Close() error {
	c.reading.Lock()
	defer c.reading.Unlock()
	return c.Conn.Close()
}

type patientListener struct{ net.Listener }

func (l patientListener) Accept() (net.Conn, error) { return patient(l.Listener.Accept()) }

func main() {
	// A mutant may allocate without end.
	const memory = 3 << 30
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memory, Max: memory}); err != nil {
		panic(err)
	}
	harnesses := []conformance.Harness{
		{New: udp.Transport}, conformance.Sockets(tcp.Transport), conformance.Sockets(netpoll.Transport),
		abrupt("abrupt", plain), abrupt("engines", eventDriven, eventDriven), {New: addresses},
	}
	for name, shape := range reference.Shapes {
		harnesses = append(harnesses, conformance.Harness{Name: name, New: func() btl.Transport { return reference.New(shape) }, Break: reference.Break})
	}
	conformance.Main(harnesses...)
}
