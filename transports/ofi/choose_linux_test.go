package ofi

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

func addresses(texts ...string) (all []netip.Addr) {
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

var oneMachine, cluster = addresses("127.0.0.1"), addresses("127.0.0.1", "10.0.0.1", "10.1.0.1", "10.2.0.1")

func TestTheLibraryIsLoadedOnlyWhereItMayBeOfUse(t *testing.T) {
	nic, emulated := fstest.MapFS{"infiniband/mlx5_0/device": {}}, fstest.MapFS{"infiniband/rxe0/ports": {}}
	for _, c := range []struct {
		wish    wish
		classes fstest.MapFS
		want    string
	}{
		{wish{addresses: cluster}, nic, ""},
		{wish{addresses: oneMachine, named: true}, nil, ""},
		{wish{addresses: oneMachine}, nic, "one machine"},
		{wish{addresses: cluster}, emulated, "no RDMA hardware"},
	} {
		if err := c.wish.worthLoading(c.classes); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.wish, err, c.want)
		}
	}
	cfg := config(t, 0, map[string]string{librarySetting: "/no/such/library"})
	cfg.Named = false
	if _, err := open(t.Context(), cfg); err == nil || strings.Contains(err.Error(), "cannot load") {
		t.Errorf("by default: %v", err)
	}
}

func TestChoiceOfProviderAndDomains(t *testing.T) {
	ip := func(provider, domain, address string) fabric.Offer {
		return fabric.Offer{Provider: provider, Domain: domain, Format: 2, IP: netip.MustParseAddr(address)}
	}
	software := []fabric.Offer{ip("tcp", "eth0", "10.0.0.1"), ip("tcp", "lo", "127.0.0.1"), ip("tcp", "lo", "127.0.0.1"), {Provider: "shm", Domain: "shm"}}
	verbs := append(slices.Clone(software), ip("verbs;ofi_rxm", "mlx5_0", "10.1.0.1"), ip("verbs;ofi_rxm", "mlx5_1", "10.2.0.1"))
	efa := append(slices.Clone(software), fabric.Offer{Provider: "efa", Domain: "efa0", Format: 12})
	for _, c := range []struct {
		wish   wish
		offers []fabric.Offer
		want   string
	}{
		{wish{addresses: cluster}, verbs, "mlx5_0 (verbs), mlx5_1 (verbs)"},
		{wish{addresses: cluster[:3]}, verbs, "mlx5_0 (verbs)"},
		{wish{addresses: cluster}, efa, "efa0 (efa)"},
		{wish{addresses: cluster}, software, "no hardware provider"},
		{wish{addresses: cluster, named: true}, software, "eth0 (tcp), lo (tcp)"},
		{wish{addresses: oneMachine, named: true}, verbs, "lo (tcp)"},
		{wish{addresses: oneMachine, named: true}, efa, "lo (tcp)"},
		{wish{addresses: oneMachine, named: true}, verbs[4:], "no domain is on an interface"},
		{wish{addresses: oneMachine, named: true, domains: []string{"mlx5_1"}}, verbs, "mlx5_1 (verbs)"},
		{wish{addresses: cluster, named: true, domains: []string{"mlx5_9"}}, verbs, `there is no domain "mlx5_9"`},
	} {
		chosen, err := c.wish.choose(c.offers)
		if err != nil && !strings.HasPrefix(err.Error(), c.want) || err == nil && (listDomains(chosen) != c.want || len(chosen) != strings.Count(c.want, "(")) {
			t.Errorf("%+v: got %q and %v, want %q", c.wish, listDomains(chosen), err, c.want)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	needLibrary(t)
	for want, settings := range map[string]map[string]string{
		`cannot load libfabric from "/no/such/library"`: {librarySetting: "/no/such/library"},
		"fi_version":              {librarySetting: "libc.so.6"},
		`no provider "pigeon"`:    {providerSetting: "pigeon"},
		`no provider "tcp\x00.."`: {providerSetting: "tcp\x00.."},
		`no domain "loft"`:        {providerSetting: "tcp", domainsSetting: "lo,loft"},
	} {
		if _, err := open(t.Context(), config(t, 0, settings)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRailsArePairedByNetworkAndThenInOrder(t *testing.T) {
	card := func(host, network, ip string) wire.Card {
		return wire.Card{Host: host, Provider: "tcp", Network: network, IP: netip.MustParseAddr(ip)}
	}
	low := []wire.Card{card("a", "lo", "127.0.0.1"), card("a", "bridge", "172.17.0.1"), card("a", "x", "10.0.0.1"), card("a", "y", "10.1.0.1")}
	high := []wire.Card{card("b", "y", "10.1.0.2"), card("b", "lo", "127.0.0.1"), card("b", "bridge", "172.17.0.1"), card("b", "z", "10.2.0.2")}
	if got, want := match(low, high), []int{-1, -1, 3, 0}; !slices.Equal(got, want) {
		t.Errorf("between machines: got %v, want %v", got, want)
	}
	if got, want := match(low, low), []int{0, 1, 2, 3}; !slices.Equal(got, want) {
		t.Errorf("on one machine: got %v, want %v", got, want)
	}
}
