package udp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

func on(name, prefix string) btl.Interface {
	return btl.Interface{Name: name, Addrs: []netip.Prefix{netip.MustParsePrefix(prefix)}}
}

var loopback = on("lo", "127.0.0.1/8")

func openOn(t *testing.T, rank int, allowed string, interfaces ...btl.Interface) ([]btl.Module, error) {
	settings, err := btl.ParseSettings(Transport().Settings, map[string]string{"ports": allowed})
	if err != nil {
		t.Fatal(err)
	}
	modules, err := open(t.Context(), &btl.Config{Rank: rank, Size: 2, Interfaces: interfaces, Settings: settings})
	for _, m := range modules {
		t.Cleanup(func() { m.Close() })
	}
	return modules, err
}

// A listener is a sink that passes on each frame's header, or why it was refused.
type listener struct {
	btl.Sink
	heard chan string
}

func (l listener) Frame(_ int, header, _ []byte) { l.heard <- string(header) }
func (l listener) Refused(why error)             { l.heard <- why.Error() }

func TestEachUsableInterfaceIsARailThatTalksToItsOwnPartner(t *testing.T) {
	var (
		ranks [2][]btl.Module
		peers [2]btl.Peer
	)
	for rank := range ranks {
		var err error
		ranks[rank], err = openOn(t, rank, "", on("a", "127.0.0.1/8"), on("useless", "fe80::1/64"), on("b", "127.0.0.1/8"))
		if err != nil || len(ranks[rank]) != 2 {
			t.Fatalf("%d modules, %v", len(ranks[rank]), err)
		}
		peers[rank] = btl.Peer{Rank: rank, Cards: [][]byte{ranks[rank][0].Card(), ranks[rank][1].Card()}}
	}
	for rail, name := range []string{"a", "b"} {
		sink := listener{heard: make(chan string, 1)}
		for rank, modules := range ranks {
			modules[rail].Start(sink)
			modules[rail].AddPeers([]btl.Peer{peers[1-rank]})
		}
		from := ranks[0][rail]
		if _, err := from.Send(1, &btl.Frame{Header: []byte(from.Info().Rail)}); err != nil {
			t.Fatal(err)
		}
		if got := <-sink.heard; got != name {
			t.Errorf("rail %s heard %q", name, got)
		}
	}
}

func TestARangeThatIsTooSmallIsAnErrorAndLeavesNothingOpen(t *testing.T) {
	spare, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	spare.Close()
	port := fmt.Sprint(spare.LocalAddr().(*net.UDPAddr).Port)
	if _, err := openOn(t, 0, port, loopback, loopback); !errors.Is(err, btl.ErrSetting) {
		t.Fatalf("two rails on one port gave %v", err)
	}
	modules, err := openOn(t, 0, port, loopback)
	if err != nil {
		t.Fatal(err)
	}
	if got := modules[0].(*module).conn.LocalAddr().String(); got != spare.LocalAddr().String() {
		t.Errorf("it listens at %s, and not on port %s", got, port)
	}
}
