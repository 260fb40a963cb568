package pml_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/transports/self"
	"github.com/railyard-mpi/railyard/transports/shm"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

var internal = pml.Internal(plumbing.Key{})

var loopback = []btl.Interface{{Name: "lo", Addrs: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/8")}}}

// newJob returns engines that know each other, joined through the Go heap unless
// adjust says otherwise. They are aborted when the test ends.
func newJob(tb testing.TB, ranks int, adjust func(*pml.Config)) []*pml.Engine {
	tb.Helper()
	engines, cards, group := make([]*pml.Engine, ranks), make([][]byte, ranks), self.Group()
	for rank := range engines {
		cfg := pml.Config{Rails: bml.Config{
			Rank: rank, Size: ranks, Node: "a", Secret: []byte("secret"), Interfaces: loopback,
			Transports: []bml.Use{{Transport: group}},
		}}
		if adjust != nil {
			adjust(&cfg)
		}
		e, err := pml.New(context.Background(), cfg)
		if err != nil {
			tb.Fatal(err)
		}
		tb.Cleanup(e.Abort)
		engines[rank], cards[rank] = e, e.Card()
	}
	for _, e := range engines {
		if err := e.AddPeers(cards...); err != nil {
			tb.Fatal(err)
		}
	}
	return engines
}

// transports returns one transport of each kind that works here.
func transports() map[string]btl.Transport {
	all := map[string]btl.Transport{"local": self.Group(), "tcp": tcp.Transport()}
	if runtime.GOOS == "linux" {
		all["shm"] = shm.Transport()
	}
	return all
}

// bounded returns a context that turns a hang into a failure.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASteadyStateAllocatesNothing(t *testing.T) {
	for name, transport := range transports() {
		for protocol, size := range map[string]int{"eager": 8, "pipelined": 3 << 10, "rendezvous": 40 << 10} {
			t.Run(fmt.Sprint(name, "/", protocol), func(t *testing.T) {
				engines := newJob(t, 2, func(c *pml.Config) {
					c.Rails.Transports = []bml.Use{{Transport: transport}}
					c.EagerLimit, c.PipelineLimit, c.ChunkSize = 1<<10, 4<<10, 16<<10
				})
				a, b, out, in, none := engines[0], engines[1], make([]byte, size), make([]byte, size), pml.Layout{}
				exchange := func() {
					recv, send := b.World().Irecv(in, none, 0, 0), a.World().Isend(out, none, 1, 0, pml.Standard)
					for !recv.Ready() || !send.Ready() {
						a.Progress()
						b.Progress()
					}
					_, recvErr := recv.Wait(context.Background())
					_, sendErr := send.Wait(context.Background())
					check(t, errors.Join(recvErr, sendErr))
				}
				for range 50 {
					exchange()
				}
				if n := testing.AllocsPerRun(200, exchange); n != 0 {
					t.Errorf("%v allocations for each message", n)
				}
			})
		}
	}
}

func TestACompletedRequestAllocatesNothing(t *testing.T) {
	e := newJob(t, 1, nil)[0]
	if n := testing.AllocsPerRun(100, func() {
		if _, err := internal.Completed(e, errors.ErrUnsupported).Wait(context.Background()); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("got %v", err)
		}
	}); n != 0 {
		t.Errorf("%v allocations for each request", n)
	}
}
