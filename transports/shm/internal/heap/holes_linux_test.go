package heap

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestHolesAgreeWithAMapOfEveryUnit(t *testing.T) {
	const units, free, used = 300, 0, 1
	h, model, random := newHoles(units*alignment), make([]byte, units), rand.New(rand.NewPCG(3, 4))
	mark := func(e extent, as byte) { copy(model[e.from/alignment:e.to/alignment], bytes.Repeat([]byte{as}, units)) }
	var taken []extent
	for step := 0; step < 5000 || len(taken) > 0; step++ {
		if step < 5000 && (len(taken) == 0 || random.IntN(5) < 3) {
			n := 1 + random.IntN(40)>>random.IntN(5)
			first := bytes.Index(model, make([]byte, n))
			e, ok := h.take(n * alignment)
			if ok != (first >= 0) || ok && e != (extent{first * alignment, (first + n) * alignment}) {
				t.Fatalf("step %d: taking %d units gave %v, %v, and the first fit is at unit %d", step, n, e, ok, first)
			}
			if ok {
				mark(e, used)
				taken = append(taken, e)
			}
			continue
		}
		i := random.IntN(len(taken))
		mark(taken[i], free)
		at := taken[i].from / alignment
		from, to := bytes.LastIndexByte(model[:at], used)+1, units-len(bytes.TrimLeft(model[at:], "\x00"))
		if got := h.give(taken[i]); got != (extent{from * alignment, to * alignment}) {
			t.Fatalf("step %d: giving %v made %v, want units %d to %d", step, taken[i], got, from, to)
		}
		taken = slices.Delete(taken, i, i+1)
	}
	if len(h.starts) != 1 || len(h.ends) != 1 || h.root.longest != units*alignment {
		t.Errorf("with everything given back there are %v and %v", h.starts, h.ends)
	}
}

func TestTheStepsOfAnAllocationDoNotGrowWithTheHoles(t *testing.T) {
	steps := func(holes int) int {
		h := newHeap(t)
		var small [][]byte
		for range 2 * holes {
			small = append(small, alloc(t, h, alignment, 1))
		}
		for i := 0; i < len(small); i += 2 {
			if err := h.Free(small[i]); err != nil {
				t.Fatal(err)
			}
		}
		free := h.arenas[0].free
		free.steps = 0
		// The first fits no hole, and the second is joined with the first two.
		for _, buf := range [][]byte{alloc(t, h, 2*alignment, 1), small[1]} {
			if err := h.Free(buf); err != nil {
				t.Fatal(err)
			}
		}
		return free.steps
	}
	if few, many := steps(10), steps(5000); few == 0 || many != few {
		t.Errorf("%d steps among 10 holes, and %d among 5000", few, many)
	}
}
