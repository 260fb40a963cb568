package bml

import "testing"

func TestExtentsHoldOnlyWhatWasAllocated(t *testing.T) {
	mem := make([]byte, 12)
	var s extents
	for _, buf := range [][]byte{mem[8:11], mem[1:4], mem[4:6], mem[6:8]} {
		s.add(buf)
	}
	s.remove(mem[6:8])
	s.remove(mem[6:8])
	for from := range mem {
		for to := from + 1; to <= len(mem); to++ {
			want := 1 <= from && to <= 4 || 4 <= from && to <= 6 || 8 <= from && to <= 11
			if got := s.holds(mem[from:to]); got != want {
				t.Errorf("bytes %d to %d: got %v", from, to, got)
			}
		}
	}
}
