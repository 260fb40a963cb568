package pml

import "testing"

func TestARingKeepsItsOrderWhereverItGrows(t *testing.T) {
	var r ring[int]
	popped := 0
	for pushed := range 300 {
		*r.push() = pushed
		if pushed%3 == 1 {
			r.pop()
			popped++
		}
		if r.len != pushed+1-popped {
			t.Fatalf("%d are left of %d, less %d", r.len, pushed+1, popped)
		}
		for i := range r.len {
			if *r.at(i) != popped+i {
				t.Fatalf("place %d holds %d, want %d", i, *r.at(i), popped+i)
			}
		}
	}
}
