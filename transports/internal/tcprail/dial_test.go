package tcprail

import (
	"fmt"
	"net/netip"
	"testing"
)

func TestADialLeavesFromTheRailsNearestAddress(t *testing.T) {
	var d dialer
	for _, text := range []string{"10.0.0.1/24", "10.1.0.1/24", "fd00::1/64"} {
		d.sources = append(d.sources, netip.MustParsePrefix(text))
	}
	for to, want := range map[string]string{
		"10.1.0.2": "10.1.0.1 true", "10.9.0.2": "10.0.0.1 false", "fd00::2": "fd00::1 true",
		"10.1.0.1": "invalid IP false", "127.0.0.1": "invalid IP false",
	} {
		if got := fmt.Sprint(d.source(netip.MustParseAddr(to))); got != want {
			t.Errorf("to %s: from %s, want %s", to, got, want)
		}
	}
}
