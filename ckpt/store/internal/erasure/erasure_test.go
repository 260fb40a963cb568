package erasure

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

func TestTheFormatFixesTheCoefficients(t *testing.T) {
	for p := range format.MaxParity {
		for j := range format.MaxSetSize {
			if c, y := coefficient(p, j), byte(128+j); mul(c, byte(p)^y) != y {
				t.Fatalf("coefficient(%d, %d) is %d", p, j, c)
			}
		}
	}
	if got := mul(2, 128); got != 0x1d {
		t.Errorf("x^8 is %#x", got)
	}
}

func TestAnyBlocksOfAStripeGiveTheRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := rapid.IntRange(1, format.MaxParity).Draw(t, "parity")
		k := rapid.IntRange(1, format.MaxSetSize-m).Draw(t, "data")
		s := stripe{set: &format.Set{Data: k, Parity: m, Members: make([]format.Member, k+m)}, row: 2, first: k / 2}
		blocks, cells := make(map[Cell][]byte), make([]Cell, k+m)
		for position := range cells {
			cells[position] = s.cell(position)
			blocks[cells[position]] = make([]byte, 3)
		}
		for j := range k {
			data := rapid.SliceOfN(rapid.Byte(), 3, 3).Draw(t, "block")
			blocks[cells[m+j]] = data
			for p := range m {
				for i, b := range data {
					blocks[cells[p]][i] ^= mul(coefficient(p, j), b)
				}
			}
		}
		order := rapid.Permutation(cells).Draw(t, "losses")
		for lost, want := range map[int]error{m: nil, m + 1: ErrTooFew} {
			got := make([]byte, 3)
			err := Rebuild(s.set, order[0], got, func(c Cell) ([]byte, bool) { return blocks[c], !slices.Contains(order[:lost], c) })
			if !errors.Is(err, want) || err == nil && !bytes.Equal(got, blocks[order[0]]) {
				t.Fatalf("with %d lost: %v, %v", lost, got, err)
			}
		}
	})
}

func TestEveryRankIsProtectedOnceAcrossDomains(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		losses := rapid.IntRange(1, 3).Draw(t, "losses")
		setSize := rapid.IntRange(losses+1, 9).Draw(t, "set size")
		var domains []string
		for d, ranks := range rapid.SliceOfN(rapid.IntRange(1, 12), losses+1, 20).Draw(t, "ranks in each domain") {
			domains = append(domains, slices.Repeat([]string{fmt.Sprint(d)}, ranks)...)
		}
		domains = rapid.Permutation(domains).Draw(t, "placement")
		protected := make([]int, len(domains))
		for _, set := range Plan(domains, setSize, losses, false) {
			seen := make(map[string]bool)
			for _, m := range set.Members {
				seen[domains[m.Rank]] = true
				if !m.Helper {
					protected[m.Rank]++
				}
			}
			if n := len(set.Members); len(seen) != n || n > setSize || set.Data < 1 || set.Parity != losses || set.Data+set.Parity != n {
				t.Fatalf("bad set %+v", set)
			}
		}
		if slices.Min(protected) != 1 || slices.Max(protected) != 1 {
			t.Fatalf("times protected: %v", protected)
		}
	})
}
