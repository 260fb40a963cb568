package extent

import "testing"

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
		}
	}
}
