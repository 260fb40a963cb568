package wire

import (
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

func TestAnOfferIsOnlyOfTheTransportThatMadeItsKeys(t *testing.T) {
	longest := strings.Repeat("x", MaxTransportName)
	names := []string{"", "sh", "shm", "shm2", longest[1:], longest}
	for _, maker := range names {
		o := NewKeys(nil, maker).With(0, btl.Key{1})
		for _, name := range append(names, longest+"x") {
			if o.IsOf(name) != (name == maker) {
				t.Errorf("for an offer of %q, IsOf(%q) is %v", maker, name, o.IsOf(name))
			}
		}
	}
}

func TestAnOfferKeepsEachRailsKeyInWhateverOrderTheyWereAdded(t *testing.T) {
	rails := []int{5, 0, btl.MaxRails - 1, 3}
	built := NewKeys(nil, "ofi")
	for _, rail := range rails {
		built = built.With(rail, btl.Key{byte(rail), 31: 1})
	}
	o, rest, ok := NextKeys(append(slices.Clone(built), 7))
	if !ok || len(rest) != 1 || o.Rails().Len() != len(rails) {
		t.Fatalf("got %x, %x, %v", o, rest, ok)
	}
	for _, rail := range rails {
		if !o.Rails().Has(rail) || o.Key(rail) != (btl.Key{byte(rail), 31: 1}) {
			t.Errorf("rail %d has the key %x", rail, o.Key(rail))
		}
	}
	for _, damaged := range [][]byte{nil, built[:keysHead-1], built[:len(built)-1], NewKeys(nil, "ofi")} {
		if _, _, ok := NextKeys(damaged); ok {
			t.Errorf("%x was taken for an offer", damaged)
		}
	}
}
