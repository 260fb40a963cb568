package pairing

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

// cardsOf makes a rank's cards from a list of rails, each a list of addresses.
func cardsOf(h byte, rails string) (cards []card) {
	for rail := range strings.SplitSeq(rails, "|") {
		c := card{host: [16]byte{h}}
		for text := range strings.FieldsSeq(rail) {
			if addr, ok := strings.CutPrefix(text, "@"); ok {
				c.endpoints = append(c.endpoints, advertisedAt(netip.MustParseAddr(addr), 9))
			} else {
				c.endpoints = append(c.endpoints, Endpoint{Prefix: netip.MustParsePrefix(text), Port: 9})
			}
		}
		cards = append(cards, c)
	}
	return cards
}

func asPeer(rank int, cards []card) btl.Peer {
	p := btl.Peer{Rank: rank}
	for _, c := range cards {
		p.Cards = append(p.Cards, c.encode())
	}
	return p
}

func TestRailsArePairedByKinship(t *testing.T) {
	for _, tc := range []struct {
		name, ours, theirs string
		oneHost            bool
		want               []string
	}{
		{"subnets beat order", "10.0.1.1/24 | 10.0.2.1/24", "10.0.2.2/24 | 10.0.1.2/24", false, []string{"{1 [10.0.1.2:9]}", "{0 [10.0.2.2:9]}"}},
		{"leftovers are routed", "10.1.0.1/24 | 10.0.0.1/24 | 10.2.0.1/24", "10.0.0.2/24 | 10.9.0.2/24", false, []string{"{1 [10.9.0.2:9]}", "{0 [10.0.0.2:9]}", "paired with another"}},
		{"a bridge on both hosts", "172.17.0.1/16 | 10.1.0.1/32", "172.17.0.1/16 | 10.2.0.1/32", false, []string{"172.17.0.1 too", "{1 [10.2.0.1:9]}"}},
		{"the same on one host", "172.17.0.1/16 | 10.0.0.1/24 | 10.0.0.2/24", "10.0.0.2/24 | 10.0.0.1/24 | 172.17.0.1/16", true, []string{"{2 [172.17.0.1:9]}", "{1 [10.0.0.1:9]}", "{0 [10.0.0.2:9]}"}},
		{"loopback on one host", "127.0.0.1/8 ::1/128", "127.0.0.1/8 ::1/128", true, []string{"{0 [127.0.0.1:9]}"}},
		{"loopback elsewhere", "127.0.0.1/8 | 10.0.0.1/24", "127.0.0.2/8", false, []string{"loopback does not reach", "no address"}},
		{"IP versions", "fd00::1/64", "10.0.0.2/24", false, []string{"IP version"}},
		{"the nearest address first", "10.0.0.1/24 fd00::1/64", "10.5.0.2/24 fd00::2/64", false, []string{"{0 [[fd00::2]:9 10.5.0.2:9]}"}},
		{"a peer behind NAT", "10.0.0.1/24 | 172.17.0.1/16", "172.17.0.2/16 @203.0.113.5", false, []string{"{0 [203.0.113.5:9 172.17.0.2:9]}", "paired with another"}},
		{"a NAT on one of our subnets", "10.0.0.1/24 | 10.1.0.1/24", "172.17.0.2/16 @10.1.0.5", false, []string{"paired with another", "{0 [10.1.0.5:9 "}},
		{"one address behind two NATs", "172.17.0.2/16 @203.0.113.4", "172.17.0.2/16 @203.0.113.5", false, []string{"{0 [203.0.113.5:9]}"}},
		{"one subnet behind two NATs", "172.17.0.2/16 @203.0.113.4", "172.17.0.3/16 @203.0.113.5", false, []string{"{0 [203.0.113.5:9 172.17.0.3:9]}"}},
		{"both behind one NAT", "172.17.0.2/16 @203.0.113.5", "172.17.0.3/16 @203.0.113.5", false, []string{"{0 [172.17.0.3:9 203.0.113.5:9]}"}},
		{"only addresses that we can dial", "10.0.0.1/24", "fd00::2/64 10.5.0.2/24", false, []string{"{0 [10.5.0.2:9]}"}},
	} {
		other := byte(2)
		if tc.oneHost {
			other = 1
		}
		for i, want := range tc.want {
			r, err := route(cardsOf(1, tc.ours), i, 0, asPeer(1, cardsOf(other, tc.theirs)))
			if got := fmt.Sprintf("{%d %v} %v", r.Rail, r.Addresses, err); !strings.Contains(got, want) {
				t.Errorf("%s: rail %d got %s, want %s", tc.name, i, got, want)
			}
		}
	}
}

func TestBothEndsChooseTheSamePairs(t *testing.T) {
	pool := strings.Fields("127.0.0.1/8 ::1/128 172.17.0.1/16 10.0.0.1/24 10.0.0.2/24 10.0.0.3/8 10.0.0.4/32 10.1.0.1/24 10.1.0.2/24 fd00::1/64 fd00::2/64 fd01::1/64 @10.0.0.2 @203.0.113.5 @fd00::2")
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var ranks [2][]card
		for rank := range ranks {
			rails := make([]string, 1+random.IntN(4))
			for i := range rails {
				for range 1 + random.IntN(2) {
					rails[i] += " " + pool[random.IntN(len(pool))]
				}
			}
			ranks[rank] = cardsOf(byte(random.IntN(2)), strings.Join(rails, "|"))
		}
		for rank, ours := range ranks {
			for i := range ours {
				there, err := route(ours, i, rank, asPeer(1-rank, ranks[1-rank]))
				if err != nil {
					continue
				}
				back, err := route(ranks[1-rank], there.Rail, 1-rank, asPeer(rank, ours))
				if err != nil || back.Rail != i || back.Local != there.Local || len(there.Addresses) == 0 {
					t.Fatalf("seed %d: rail %d of rank %d chose %v, which chose %v, %v", seed, i, rank, there, back, err)
				}
			}
		}
	}
}

func TestARouteIsLocalOnlyIfItCannotLeaveTheHost(t *testing.T) {
	for _, tc := range []struct {
		ours, theirs string
		host         byte
		local        bool
	}{
		{"10.0.0.1/24", "10.0.0.1/24", 1, true},
		{"127.0.0.1/8", "::1/128", 1, true},
		{"10.0.0.1/24", "10.0.0.2/24", 2, false},
		{"10.0.0.1/24", "10.0.0.2/24", 1, false}, // a clone of this machine
		{"10.0.0.1/24 @203.0.113.5", "10.0.0.2/24 @203.0.113.5", 1, false},
	} {
		if r, err := route(cardsOf(1, tc.ours), 0, 0, asPeer(1, cardsOf(tc.host, tc.theirs))); err != nil || r.Local != tc.local {
			t.Errorf("%+v: got %v, %v", tc, r, err)
		}
	}
}

func TestADamagedCardIsAReason(t *testing.T) {
	ours := cardsOf(1, "10.0.0.1/24")
	good := ours[0].encode()
	bad := [][]byte{
		append([]byte{2}, good[1:]...),
		cardsOf(1, "0.0.0.0/0")[0].encode(),
		cardsOf(1, "fe80::1/64")[0].encode(),
		cardsOf(1, strings.Repeat("10.0.0.1/24 ", maxEndpoints+1))[0].encode(),
	}
	for n := range good {
		bad = append(bad, good[:n])
	}
	for _, b := range bad {
		if _, err := route(ours, 0, 0, btl.Peer{Rank: 1, Cards: [][]byte{b}}); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("the card %x gave %v", b, err)
		}
	}
}

func FuzzCard(f *testing.F) {
	ours := cardsOf(1, "10.0.0.1/24 fd00::1/64 @203.0.113.5")
	f.Add(ours[0].encode())
	f.Fuzz(func(t *testing.T, b []byte) {
		if c, err := decodeCard(b); err == nil && !bytes.Equal(c.encode(), b) {
			t.Errorf("decoded as %v", c)
		}
		if r, err := route(ours, 0, 0, btl.Peer{Rank: 1, Cards: [][]byte{b}}); err == nil && len(r.Addresses) == 0 {
			t.Error("a route without an address")
		}
	})
}
