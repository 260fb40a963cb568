package tcprail

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/stream"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

func TestPortRangesAreParsed(t *testing.T) {
	for text, want := range map[string]portRange{"": {}, "7": {first: 7, last: 7}, "40000 - 65535": {first: 40000, last: 65535}} {
		if got, err := parsePorts(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestABadPortOrAddressStopsTheStart(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for _, tc := range []struct{ ports, advertise, want string }{
		{"0", "", "40000-40099"},
		{"9-8", "", "40000-40099"},
		{"1-65536", "", "40000-40099"},
		{"-5", "", "40000-40099"},
		{fmt.Sprint(portOf(taken).first), "", "each rank of a host needs one"},
		{"", "0.0.0.0", "that a peer could dial"},
		{"", "192.0.2.1,", "that a peer could dial"},
		{"7", "192.0.2.1:http", "that a peer could dial"},
		{"", "192.0.2.1:7", `needs the setting "ports"`},
		{"7-9", "192.0.2.1:65534", "does not fit"},
		{"", strings.Repeat("192.0.2.1,", maxAdvertised) + "192.0.2.1", "the limit is 4"},
	} {
		job := railtest.Config(t, 0, 2, nil)
		if job.Settings, err = btl.ParseSettings(Settings(), map[string]string{portsKey: tc.ports, advertiseKey: tc.advertise}); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(t.Context(), job, nil, stream.Config{}); !errors.Is(err, btl.ErrSetting) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v gave %v", tc, err)
		}
	}
}

func TestAnAdvertisedPortFollowsThePortBehindIt(t *testing.T) {
	at := func(prefix string, port uint16) *rail {
		return &rail{card: card{endpoints: []endpoint{{prefix: netip.MustParsePrefix(prefix), port: port}}}}
	}
	rails, ports := []*rail{at("10.0.0.1/24", 40002), at("fd00::1/64", 40005)}, portRange{first: 40000, last: 40009}
	public, err := resolveAdvertised(t.Context(), "192.0.2.1:31000, [2001:db8::1], 2001:db8::2", ports)
	if err != nil {
		t.Fatal(err)
	}
	advertise(rails, public, ports)
	const want = "[10.0.0.1:40002 192.0.2.1:31002] [[fd00::1]:40005 [2001:db8::1]:40005 [2001:db8::2]:40005]"
	if got := fmt.Sprint(rails[0].card.endpoints, rails[1].card.endpoints); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
