package pairing

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

func endpointsOf(rails string) (endpoints [][]Endpoint) {
	for _, c := range cardsOf(0, rails) {
		endpoints = append(endpoints, c.endpoints)
	}
	return endpoints
}

func TestRailsRefusesWhatAPeerCouldNotUse(t *testing.T) {
	for _, tc := range []struct {
		endpoints [][]Endpoint
		want      string
	}{
		{nil, "there are 0 rails"},
		{endpointsOf(strings.Repeat("10.0.0.1/24 |", btl.MaxRails) + "10.0.0.1/24"), "there are 17 rails"},
		{endpointsOf("10.0.0.1/24 |"), "rail 1: it has 0 addresses"},
		{endpointsOf("@203.0.113.5"), "it has 0 addresses"},
		{endpointsOf(strings.Repeat("10.0.0.1/24 ", MaxOwn+1)), "it has 9 addresses"},
		{endpointsOf("10.0.0.1/24" + strings.Repeat(" @203.0.113.5", MaxAdvertised+1)), "advertises 5"},
		{endpointsOf("0.0.0.0/0"), "cannot dial"},
		{[][]Endpoint{{{Prefix: netip.MustParsePrefix("10.0.0.1/24")}}}, "cannot dial 10.0.0.1:0"},
		{[][]Endpoint{{{Port: 9, Advertised: true}}}, "cannot dial"},
	} {
		if _, err := Rails(0, tc.endpoints); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%v gave %v, want %q", tc.endpoints, err, tc.want)
		}
	}
	var zero Rail
	if _, err := zero.Pair(asPeer(1, cardsOf(0, "10.0.0.1/24"))); err == nil || zero.Card() != nil {
		t.Error("the zero Rail has a card or a pair")
	}
}

func TestARailKnowsItselfAsItsPeersDo(t *testing.T) {
	nat := Endpoint{Prefix: netip.MustParsePrefix("2001:db8::5/32"), Port: 7, Advertised: true}
	largest := slices.Concat(slices.Repeat([]Endpoint{nat}, MaxAdvertised), endpointsOf(strings.Repeat("fd00::1/64 ", MaxOwn))[0])
	rails, err := Rails(0, [][]Endpoint{largest})
	if err != nil {
		t.Fatal(err)
	}
	read, err := decodeCard(rails[0].Card())
	if err != nil || read.host != Host() || !slices.Equal(read.endpoints, rails[0].cards[0].endpoints) || read.endpoints[0].Advertised {
		t.Errorf("a peer reads %v, %v", read, err)
	}
	if n := len(rails[0].Card()); n != 257 {
		t.Errorf("the largest card has %d bytes", n)
	}
}

func TestDialableKeepsWhatAPeerCanDial(t *testing.T) {
	var prefixes []netip.Prefix
	for _, e := range endpointsOf("fe80::1/64 0.0.0.0/0 224.0.0.1/4 169.254.0.1/16" + strings.Repeat(" ::1/128", MaxOwn))[0] {
		prefixes = append(prefixes, e.Prefix)
	}
	if got, want := fmt.Sprint(Dialable(prefixes)), "[169.254.0.1/16"+strings.Repeat(" ::1/128", MaxOwn-1)+"]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
