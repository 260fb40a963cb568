package extent

import (
	"math/bits"
	"testing"
)

func TestASetHoldsOnlyWhatLiesWithinOneBuffer(t *testing.T) {
	mem := make([]byte, 12)
	var s Set
	for _, buf := range [][]byte{mem[8:11], mem[1:4], mem[4:6], mem[6:8]} {
		s.Add(buf)
	}
	s.Remove(mem[6:8])
	s.Remove(mem[6:8])
	for from := range mem {
		for to := from + 1; to <= len(mem); to++ {
			want := 1 <= from && to <= 4 || 4 <= from && to <= 6 || 8 <= from && to <= 11
			if got := s.Holds(mem[from:to]); got != want {
				t.Errorf("bytes %d to %d: got %v", from, to, got)
			}
			if got := s.Overlaps(mem[from:to]); got != (to > 1 && from < 6 || to > 8 && from < 11) {
				t.Errorf("bytes %d to %d: Overlaps gave %v", from, to, got)
			}
		}
	}
}

// count returns the number of nodes under n, and the steps that finding them all takes.
func count(n *node) (nodes, steps int) {
	if n == nil {
		return 0, 0
	}
	below, stepsBelow := count(n.below)
	above, stepsAbove := count(n.above)
	nodes = below + above + 1
	return nodes, stepsBelow + stepsAbove + nodes
}

func TestASearchTakesFewStepsAmongBuffersThatCameInOrder(t *testing.T) {
	const kept = 1 << 13
	mem := make([]byte, 2*kept)
	var s Set
	for i := range mem {
		s.Add(mem[i : i+1])
	}
	for i := 0; i < len(mem); i += 2 {
		s.Remove(mem[i : i+1])
	}
	// The mean is about 16, give or take 1.
	if nodes, steps := count(s.root); nodes != kept || steps/kept > 3*bits.Len(kept) {
		t.Errorf("%d nodes take %d steps each to find", nodes, steps/kept)
	}
	for i := range mem {
		if s.Holds(mem[i:i+1]) != (i%2 == 1) || s.Overlaps(mem[i:i]) {
			t.Fatalf("byte %d is misplaced", i)
		}
	}
}
