package ports

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

func of(t *testing.T, rank int, text string) (Range, error) {
	settings, err := btl.ParseSettings([]btl.Setting{Setting()}, map[string]string{"ports": text})
	if err != nil {
		t.Fatal(err)
	}
	return Of(&btl.Config{Rank: rank, Settings: settings})
}

func TestRangesAreParsed(t *testing.T) {
	for text, want := range map[string]Range{"": {}, "7": {First: 7, Last: 7}, "40000 - 65535": {First: 40000, Last: 65535}} {
		if got, err := of(t, 0, text); got != want || err != nil {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"0", "9-8", "1-65536", "-5", "5-", "http"} {
		if _, err := of(t, 0, text); !errors.Is(err, btl.ErrSetting) || !strings.Contains(err.Error(), "40000-40099") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestBindStartsByRankAndPassesOverOnlyThePortsThatAreTaken(t *testing.T) {
	top, err := of(t, 4, "65533-65535")
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		r       Range
		answers []error
		tried   []uint16
		want    error
	}{
		"the third is free": {top, []error{syscall.EADDRINUSE, syscall.EACCES, nil}, []uint16{65534, 65535, 65533}, nil},
		"none is free":      {top, slices.Repeat([]error{syscall.EADDRINUSE}, 3), []uint16{65534, 65535, 65533}, btl.ErrSetting},
		"another fault":     {top, []error{syscall.EMFILE}, []uint16{65534}, syscall.EMFILE},
		"any port":          {Range{}, []error{syscall.EADDRINUSE}, []uint16{0}, syscall.EADDRINUSE},
		"backwards":         {Range{First: 9, Last: 8}, nil, nil, btl.ErrSetting},
		"from 0":            {Range{Last: 8}, nil, nil, btl.ErrSetting},
	} {
		var tried []uint16
		_, err := Bind(tc.r, netip.IPv6Loopback(), func(at netip.AddrPort) (struct{}, error) {
			tried = append(tried, at.Port())
			return struct{}{}, tc.answers[len(tried)-1]
		})
		if !errors.Is(err, tc.want) || !slices.Equal(tried, tc.tried) {
			t.Errorf("%s: tried %v, and gave %v", name, tried, err)
		}
	}
}
