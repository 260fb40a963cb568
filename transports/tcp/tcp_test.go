package tcp_test

import (
	"net"
	"net/netip"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, rank int, adjust func(*btl.Config)) ([]btl.Module, error) {
	cfg := railtest.Config(t, rank, 2, tcp.Transport().Settings)
	adjust(cfg)
	return tcp.Transport().Open(t.Context(), cfg)
}

func exchange(t *testing.T, adjust func(*btl.Config)) *railtest.Job {
	var both []btl.Module
	for rank := range 2 {
		modules, err := open(t, rank, adjust)
		if err != nil || len(modules) != 1 {
			t.Fatalf("%d modules, %v", len(modules), err)
		}
		both = append(both, modules[0])
	}
	j := railtest.Start(t, both...).Introduce()
	j.Exchange()
	return j
}

func on(name, prefix string) btl.Interface {
	return btl.Interface{Name: name, Addrs: []netip.Prefix{netip.MustParsePrefix(prefix)}}
}

func TestFramesTravelOverIPv4(t *testing.T) {
	info := exchange(t, func(*btl.Config) {}).Ranks[0].Info()
	if info.Rail != "lo" || !info.Polled || info.Intact || info.Delivery != btl.Sound {
		t.Errorf("the rail says %+v", info)
	}
}

func TestFramesTravelOverIPv6(t *testing.T) {
	l, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		testenv.Unavailable(t, "IPv6 on loopback: "+err.Error())
	}
	l.Close()
	exchange(t, func(cfg *btl.Config) { cfg.Interfaces = []btl.Interface{on("lo", "::1/128")} })
}

func TestTheHostsListenerIsUsedAndClosed(t *testing.T) {
	var listeners []net.Listener
	j := exchange(t, func(cfg *btl.Config) {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		cfg.Interfaces, cfg.Listener = nil, l
		listeners = append(listeners, l)
	})
	for i, l := range listeners {
		j.Ranks[i].Stop()
		if l.Close() == nil {
			t.Error("the listener was left open")
		}
	}
}

func TestEachInterfaceIsARailOrHasAReason(t *testing.T) {
	useless := on("local", "fe80::1/64")
	modules, err := open(t, 0, func(cfg *btl.Config) {
		cfg.Interfaces = []btl.Interface{useless, on("a", "127.0.0.1/8"), on("b", "127.0.0.1/8")}
	})
	if err != nil || len(modules) != 2 {
		t.Fatalf("%d modules, %v", len(modules), err)
	}
	railtest.Start(t, modules...)
	if a, b := modules[0].Info(), modules[1].Info(); a.Rail != "a" || b.Rail != "b" || len(a.Notes) != 1 || !strings.Contains(a.Notes[0], "local") {
		t.Errorf("the rails say %+v and %+v", a, b)
	}
	for want, interfaces := range map[string][]btl.Interface{"no network interface": nil, "local: it has no address": {useless}} {
		if _, err := open(t, 0, func(cfg *btl.Config) { cfg.Interfaces = interfaces }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
