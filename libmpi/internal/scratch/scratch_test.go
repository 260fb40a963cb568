package scratch

import (
	"math"
	"testing"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

func TestSpacesHaveTheirSizeAndAreApart(t *testing.T) {
	for _, size := range []int{1, 64, 65, largeSize, 1<<maxShift + 1} {
		var spaces [2]*Space
		for i := range spaces {
			s, err := Get(size)
			if err != nil || len(s.Bytes) != size {
				t.Fatalf("Get(%d) gave the wrong size, or failed: %v", size, err)
			}
			s.Bytes[size-1] = byte(i)
			spaces[i] = s
		}
		for i, s := range spaces {
			if s.Bytes[size-1] != byte(i) {
				t.Errorf("two spaces of %d bytes overlap", size)
			}
			s.Release()
		}
	}
}

func TestTooMuchIsAnError(t *testing.T) {
	for _, size := range []int{-1, 1 << 60, math.MaxInt} {
		s, err := Get(size)
		if err == nil || fault.Class(err) != abi.ERR_NO_MEM {
			t.Errorf("Get(%d) gave %v", size, err)
		}
		s.Release()
	}
}
