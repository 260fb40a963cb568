package pml_test

import (
	"context"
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
