package tcprail

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/pairing"
	"github.com/railyard-mpi/railyard/btl/ports"
	"github.com/railyard-mpi/railyard/btl/stream"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

func TestABadPortOrAddressStopsTheStart(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for _, tc := range []struct{ ports, advertise, want string }{
		{"0", "", "40000-40099"},
		{fmt.Sprint(portOf(taken).First), "", "each rank of a host needs one"},
		{"", "0.0.0.0", "that a peer could dial"},
		{"", "192.0.2.1,", "that a peer could dial"},
		{"7", "192.0.2.1:http", "that a peer could dial"},
		{"", "192.0.2.1:7", `needs the setting "ports"`},
		{"7-9", "192.0.2.1:65534", "does not fit"},
		{"", strings.Repeat("192.0.2.1,", pairing.MaxAdvertised) + "192.0.2.1", "the limit is 4"},
	} {
		job := railtest.Config(t, 0, 2, nil)
		if job.Settings, err = btl.ParseSettings(Settings(), map[string]string{"ports": tc.ports, advertiseKey: tc.advertise}); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(t.Context(), job, nil, stream.Config{}); !errors.Is(err, btl.ErrSetting) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v gave %v", tc, err)
		}
	}
}

func TestAnAdvertisedPortFollowsThePortBehindIt(t *testing.T) {
	at := func(prefix string, port uint16) *rail {
		return &rail{endpoints: []pairing.Endpoint{{Prefix: netip.MustParsePrefix(prefix), Port: port}}}
	}
	rails, allowed := []*rail{at("10.0.0.1/24", 40002), at("fd00::1/64", 40005)}, ports.Range{First: 40000, Last: 40009}
	public, err := resolveAdvertised(t.Context(), "192.0.2.1:31000, [2001:db8::1], 2001:db8::2", allowed)
	if err != nil {
		t.Fatal(err)
	}
	advertise(rails, public, allowed)
	const want = "[10.0.0.1:40002 192.0.2.1:31002] [[fd00::1]:40005 [2001:db8::1]:40005 [2001:db8::2]:40005]"
	if got := fmt.Sprint(rails[0].endpoints, rails[1].endpoints); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
