package fifo

import "testing"

func TestARingKeepsItsOrderWhereverItGrows(t *testing.T) {
	var r Ring[int]
	popped := 0
	for pushed := range 300 {
		*r.Push() = pushed
		if pushed%3 == 1 {
			r.Pop()
			popped++
		}
		if r.Len() != pushed+1-popped {
			t.Fatalf("%d are left of %d, less %d", r.Len(), pushed+1, popped)
		}
		for i := range r.Len() {
			if *r.At(i) != popped+i {
				t.Fatalf("place %d holds %d, want %d", i, *r.At(i), popped+i)
			}
		}
	}
}

func TestARingInASteadyStateAllocatesNothing(t *testing.T) {
	var r Ring[int]
	round := func() {
		for i := range 100 {
			*r.Push() = i
			r.Pop()
		}
	}
	if n := testing.AllocsPerRun(10, round); n != 0 {
		t.Errorf("it allocates %v times", n)
	}
}
