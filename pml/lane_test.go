package pml

import "testing"

func TestTheNeighboursOfARankInAGridEachKeepTheirLane(t *testing.T) {
	const nx, ny, rank = 16, 32, 5000
	named := noneNamed
	neighbours := []int{rank - 1, rank + 1, rank - nx, rank + nx, rank - nx*ny, rank + nx*ny}
	for _, member := range neighbours {
		named.add(&lane{rank: member})
	}
	for _, member := range neighbours {
		if got := named.at(member).rank; got != member {
			t.Errorf("the place of member %d has the lane to %d", member, got)
		}
	}
	if noneNamed[0] != &noLane {
		t.Error("the table that all communicators start with has been written")
	}
}

func TestMembersThatTheLongestTableCannotKeepApartTakeTurns(t *testing.T) {
	named := noneNamed
	named.add(&lane{rank: 1})
	named.add(&lane{rank: 1 + 16*maxNamed})
	if len(named) != maxNamed || named.at(1).rank != 1+16*maxNamed {
		t.Errorf("the table has %d places, and member 1's has the lane to %d", len(named), named.at(1).rank)
	}
}
