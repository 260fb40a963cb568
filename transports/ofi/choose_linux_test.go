package ofi

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

// interfaces takes names, each followed by an address.
func interfaces(texts ...string) (all []btl.Interface) {
	for pair := range slices.Chunk(texts, 2) {
		all = append(all, btl.Interface{Name: pair[0], Addrs: []netip.Prefix{netip.MustParsePrefix(pair[1] + "/8")}})
	}
	return all
}

var (
	cluster    = interfaces("lo", "127.0.0.1", "eth0", "10.0.0.1", "ib0", "10.1.0.1", "ib1", "10.2.0.1")
	oneMachine = cluster[:1]
)

// server has two sockets with two NICs each. The last two have no IP address.
func server(cpus ...int) *machine {
	classes := make(fstest.MapFS)
	for i, mask := range []string{"00000000,0000000f\n", "00000000,0000000f\n", "0000000f,00000000\n", "0000000f,00000000\n"} {
		device := fmt.Sprint("infiniband/mlx5_", i, "/device/")
		classes[device+"local_cpus"], classes[fmt.Sprint(device, "net/ib", i)] = &fstest.MapFile{Data: []byte(mask)}, new(fstest.MapFile)
	}
	m := &machine{classes: classes, addressed: func(name string) bool { return name == "ib0" || name == "ib1" }}
	for _, cpu := range cpus {
		m.cpus.Set(cpu)
	}
	return m
}

func TestTheLibraryIsLoadedOnlyWhereItMayBeOfUse(t *testing.T) {
	emulated := &machine{classes: fstest.MapFS{"infiniband/rxe0/ports": {}}}
	for _, c := range []struct {
		wish wish
		want string
	}{
		{wish{interfaces: cluster, machine: server()}, ""},
		{wish{interfaces: oneMachine, named: true}, ""},
		{wish{interfaces: oneMachine, machine: server()}, "one machine"},
		{wish{interfaces: cluster, machine: emulated}, "no RDMA hardware"},
	} {
		if err := c.wish.worthLoading(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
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
	other := func(provider string, domains ...string) (offers []fabric.Offer) {
		for _, domain := range domains {
			offers = append(offers, fabric.Offer{Provider: provider, Domain: domain, Format: 4})
		}
		return offers
	}
	software := []fabric.Offer{ip("tcp", "eth0", "10.0.0.1"), ip("tcp", "lo", "127.0.0.1"), ip("tcp", "lo", "127.0.0.1"), {Provider: "shm", Domain: "shm"}}
	verbs := append(slices.Clone(software), ip("verbs;ofi_rxm", "mlx5_0", "10.1.0.1"), ip("verbs;ofi_rxm", "mlx5_1", "10.2.0.1"))
	ib := slices.Concat(verbs, other("verbs;ofi_rxm", "mlx5_0", "mlx5_0-xrc", "mlx5_1", "mlx5_2"))
	efa := slices.Concat(software, other("efa", "rdmap0-rdm", "rdmap1-rdm"))
	psm := slices.Concat(other("psm2", "hfi1_0"), other("psm3", "eth0"), software)
	omniPath := slices.Concat(psm, other("verbs;ofi_rxm", "hfi1_0"), other("opx", "hfi1_0"))
	for _, c := range []struct {
		wish   wish
		offers []fabric.Offer
		want   string
	}{
		{wish{interfaces: cluster}, verbs, "mlx5_0 (verbs), mlx5_1 (verbs)"},
		{wish{interfaces: cluster[:3]}, verbs, "mlx5_0 (verbs)"},
		{wish{interfaces: cluster}, ib, "mlx5_0 (verbs), mlx5_1 (verbs), mlx5_2 (verbs)"},
		{wish{interfaces: cluster[:3]}, ib, "mlx5_0 (verbs), mlx5_2 (verbs)"},
		{wish{interfaces: cluster, excluded: []string{"ib2", "mlx5_0"}}, ib, "mlx5_1 (verbs)"},
		{wish{interfaces: cluster}, efa, "rdmap0-rdm (efa), rdmap1-rdm (efa)"},
		{wish{interfaces: cluster, excluded: []string{"rdmap0"}}, efa, "rdmap1-rdm (efa)"},
		{wish{interfaces: cluster}, omniPath, "hfi1_0 (opx)"},
		{wish{interfaces: cluster}, psm, "no hardware provider"},
		{wish{interfaces: cluster, named: true}, psm, "eth0 (tcp), lo (tcp)"},
		{wish{interfaces: cluster, named: true, filter: "^tcp,psm2"}, psm[:2], "there are only eth0 (psm3), hfi1_0 (psm2)"},
		{wish{interfaces: cluster, filter: "PSM2"}, psm[:1], "hfi1_0 (psm2)"},
		{wish{interfaces: cluster, named: true, provider: "psm3"}, psm[1:2], "eth0 (psm3)"},
		{wish{interfaces: cluster}, software, "no hardware provider"},
		{wish{interfaces: cluster, named: true}, software, "eth0 (tcp), lo (tcp)"},
		{wish{interfaces: oneMachine, named: true}, ib, "lo (tcp)"},
		{wish{interfaces: oneMachine, named: true}, efa, "lo (tcp)"},
		{wish{interfaces: oneMachine, named: true}, verbs[4:], "no domain is on an interface"},
		{wish{interfaces: oneMachine, named: true, domains: []string{"mlx5_1"}}, verbs, "mlx5_1 (verbs)"},
		{wish{interfaces: cluster, named: true, domains: []string{"mlx5_9"}}, verbs, `there is no domain "mlx5_9"`},
	} {
		c.wish.machine = server()
		chosen, err := c.wish.choose(c.offers)
		if err != nil && !strings.HasPrefix(err.Error(), c.want) || err == nil && (listDomains(chosen) != c.want || len(chosen) != strings.Count(c.want, "(")) {
			t.Errorf("%+v: got %q and %v, want %q", c.wish, listDomains(chosen), err, c.want)
		}
	}
}

func TestRanksStartOnDifferentNICsThatAreNearThem(t *testing.T) {
	var offers []fabric.Offer
	for i := range 4 {
		offers = append(offers, fabric.Offer{Domain: fmt.Sprint("mlx5_", i)})
	}
	for _, c := range []struct {
		cpus, ranks, want []int
	}{
		{[]int{1}, []int{0, 1, 2, 3}, []int{0, 0, 1, 1}},
		{[]int{33, 34}, []int{4, 5, 6, 7}, []int{2, 2, 3, 3}},
		{[]int{1, 33}, []int{8, 9, 10, 11}, []int{0, 1, 2, 3}},
		{[]int{1, 33}, []int{1, 5, 9, 13}, []int{0, 1, 2, 3}}, // dealt to four machines in turn
		{[]int{99}, []int{0, 1, 2, 3}, []int{0, 1, 2, 3}},
	} {
		var got []int
		for _, rank := range c.ranks {
			got = append(got, slices.Index(server(c.cpus...).distances(offers, rank), 0))
		}
		slices.Sort(got)
		if !slices.Equal(got, c.want) {
			t.Errorf("ranks %v on CPUs %v start on %v, want %v", c.ranks, c.cpus, got, c.want)
		}
	}
}

func TestNoXRCDomainIsOpened(t *testing.T) {
	needFake(t)
	settings := settingsOf("verbs")
	delete(settings, domainsSetting)
	cfg := config(t, 0, settings)
	cfg.Interfaces = cluster
	modules, err := open(t.Context(), cfg)
	must(t, err)
	for _, m := range modules {
		must(t, m.Close())
	}
	if len(modules) != 2 {
		t.Errorf("%d rails", len(modules))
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
