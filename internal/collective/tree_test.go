package collective

import (
	"math/bits"
	"testing"
)

func TestATreeReachesEveryRankOnceThroughConsecutiveRuns(t *testing.T) {
	for size := 1; size <= 40; size++ {
		for root := range size {
			var visit func(b branch, parent, depth int)
			visit = func(b branch, parent, depth int) {
				tr := (&call{rank: b.head, size: size}).tree(root)
				if tr.subtree() != b || b.head != root && tr.parent() != parent || depth > bits.Len(uint(size-1)) {
					t.Fatalf("size %d, root %d: rank %d heads %v at depth %d; its parent %d expects %v", size, root, b.head, tr.subtree(), depth, parent, b)
				}
				lo, hi := b.head, b.head+1
				for level := range tr.height {
					child, ok := tr.child(level)
					if !ok {
						continue
					}
					if child.hi != lo && child.lo != hi {
						t.Fatalf("size %d, root %d: %v does not adjoin ranks %d to %d", size, root, child, lo, hi)
					}
					lo, hi = min(lo, child.lo), max(hi, child.hi)
					visit(child, b.head, depth+1)
				}
				if lo != b.lo || hi != b.hi {
					t.Fatalf("size %d, root %d: the children of %v cover ranks %d to %d", size, root, b, lo, hi)
				}
			}
			visit(branch{root, 0, size}, root, 0)
		}
	}
}
