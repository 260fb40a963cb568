package bml

import (
	"reflect"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

func TestACardSaysWhoAndHowAndIsRefusedWhereverItIsCut(t *testing.T) {
	m, err := Open(t.Context(), Config{Rank: 300, Size: 1000, Incarnation: 7, Node: "n", Secret: []byte("s"), Transports: []Use{
		using("a", network("a0", 1), network("a1", 1)), using("b"),
	}}, BaseOwner{})
	if err != nil {
		t.Fatal(err)
	}
	data := m.Card()
	want := Card{300, 1000, 7, "n", []moduleCards{{[]byte("a"), [][]byte{[]byte("a0"), []byte("a1")}}, {[]byte("b"), [][]byte{}}}}
	if got, err := ParseCard(data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v", got, err)
	}
	for n := range data {
		if _, err := ParseCard(data[:n]); err == nil {
			t.Errorf("its first %d bytes pass for a card", n)
		}
	}
}

func FuzzParseCard(f *testing.F) {
	f.Add([]byte("\x95\x01\x02\x00\xa1n\x81\xa1a\x92\xc4\x01x\xc4\x00"))
	f.Add([]byte("\x95\x00\x01\x00\xa0\xdf\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := ParseCard(data)
		if err != nil {
			return
		}
		if c.Rank < 0 || c.Rank >= c.Size || c.Size > MaxRanks || len(c.node) > maxNodeName || len(c.modules) > maxTransports {
			t.Fatalf("got %+v", c)
		}
		for _, m := range c.modules {
			for i, card := range m.cards {
				if i >= btl.MaxRails || cap(card) > btl.MaxCard {
					t.Fatalf("card %d of %q reaches %d bytes", i, m.transport, cap(card))
				}
			}
		}
	})
}
