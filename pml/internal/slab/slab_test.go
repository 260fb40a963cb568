package slab

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestChainsKeepTheirBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s Store
		defer s.Release()
		var chains []Chain
		var model [][]byte
		pick := func(t *rapid.T) int {
			if len(chains) == 0 {
				t.Skip("there is no chain")
			}
			return rapid.IntRange(0, len(chains)-1).Draw(t, "chain")
		}
		t.Repeat(map[string]func(*rapid.T){
			"new": func(*rapid.T) { chains, model = append(chains, Chain{}), append(model, nil) },
			"append": func(t *rapid.T) {
				i := pick(t)
				data := bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 0, 7).Draw(t, "pattern"), rapid.IntRange(1, 20_000).Draw(t, "times"))
				s.Append(&chains[i], data)
				model[i] = append(model[i], data...)
			},
			"free": func(t *rapid.T) {
				i := pick(t)
				if rapid.Bool().Draw(t, "by its head") {
					s.FreeFrom(chains[i].Head)
				} else {
					s.Free(chains[i])
				}
				chains, model = slices.Delete(chains, i, i+1), slices.Delete(model, i, i+1)
			},
			"": func(t *rapid.T) {
				footprint := 0
				for i, c := range chains {
					got := make([]byte, c.Len)
					s.Read(c.Head, got)
					if !bytes.Equal(got, model[i]) {
						t.Fatalf("chain %d has changed", i)
					}
					footprint += Footprint(c.Len)
				}
				if used := s.used * Footprint(1); used != footprint {
					t.Fatalf("%d bytes are in use, want %d", used, footprint)
				}
			},
		})
	})
}

func TestFloodStaysOffTheHeapAndIsGivenBack(t *testing.T) {
	const flood = 32 << 20
	var s Store
	defer s.Release()
	data := make([]byte, flood)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var chain Chain
	s.Append(&chain, data)
	runtime.ReadMemStats(&after)
	if grown := after.TotalAlloc - before.TotalAlloc; grown > flood/32 {
		t.Errorf("storing %d bytes took %d from the Go heap", flood, grown)
	}
	s.Free(chain)
	if len(s.cells.mapped) > 0 {
		t.Errorf("%d blocks are still mapped", len(s.cells.mapped))
	}
}

func (t *Table[T]) heldBytes() (n int) {
	for _, block := range t.blocks {
		if block != nil {
			n += t.blockBytes()
		}
	}
	return n
}

func TestEntriesThatOutliveAFloodDoNotKeepItsMemory(t *testing.T) {
	var table Table[[8]uint64]
	defer table.Release()
	kept := map[Ref]uint64{}
	for round := range uint64(3) {
		flood := make([]Ref, 1<<19)
		for i := range flood {
			flood[i] = table.New()
			table.At(flood[i])[0] = round<<32 | uint64(i)
		}
		for i, r := range flood {
			want := round<<32 | uint64(i)
			if table.At(r)[0] != want {
				t.Fatalf("round %d: entry %d was given out twice", round, r)
			}
			if i%100_000 == 7 {
				kept[r] = want
			} else {
				table.Free(r)
			}
		}
		if held := table.heldBytes(); held > idleBytes {
			t.Errorf("round %d: %d entries keep %d bytes", round, len(kept), held)
		}
	}
	for r, want := range kept {
		if table.At(r)[0] != want {
			t.Errorf("entry %d has changed", r)
		}
	}
}

func TestChainsThatOutliveAFloodDoNotKeepItsMemory(t *testing.T) {
	var s Store
	defer s.Release()
	data := bytes.Repeat([]byte("railyard"), 125)
	var kept []Chain
	for round := range 3 {
		flood := make([]Chain, 40_000)
		for i := range flood {
			s.Append(&flood[i], data)
		}
		for i, c := range flood {
			if i%10_000 == 7 {
				kept = append(kept, c)
			} else {
				s.Free(c)
			}
		}
		if held := s.cells.heldBytes(); held > idleBytes {
			t.Errorf("round %d: %d chains keep %d bytes", round, len(kept), held)
		}
	}
	got := make([]byte, len(data))
	for i, c := range kept {
		s.Read(c.Head, got)
		if !bytes.Equal(got, data) {
			t.Errorf("chain %d has changed", i)
		}
	}
}
