package collective

import (
	"testing"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/pml"
)

func TestATagGivesBackItsHeaderAndOperation(t *testing.T) {
	for k := algorithm.Barrier; k < algorithm.Kinds; k++ {
		root, last := 511, reduction.Custom
		switch k {
		case algorithm.Reduce:
			last = reduction.MaxLoc
		case algorithm.Allreduce, algorithm.ReduceScatter, algorithm.Scan, algorithm.Exscan:
			root, last = 0, reduction.MaxLoc
		}
		h := newHeader(k, root, lengthModulus-1).numbered(31)
		for op := range last + 1 {
			tag := h.tag(op)
			if got, gotOp := splitTag(tag); got != h || gotOp != op || tag > pml.MaxTag {
				t.Errorf("%v with %v has the tag %#x, which gives %#x with %v", k, op, tag, got, gotOp)
			}
		}
	}
}

// Checkpoints hold the tags of messages that were sent before operations were compared.
func TestASavedTagIsOfACustomOperation(t *testing.T) {
	for tag, want := range map[int]header{
		0x0c202008: newHeader(algorithm.Reduce, 2, 8).numbered(1),
		0x10200008: newHeader(algorithm.Allreduce, 0, 8).numbered(1),
	} {
		if h, op := splitTag(tag); h != want || op != reduction.Custom {
			t.Errorf("%#x gives %#x with %v, want %#x", tag, h, op, want)
		}
	}
}
