package rma

import (
	"testing"

	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
	"github.com/railyard-mpi/railyard/libmpi/internal/reduce"
)

func TestEveryPairLiesAsItsDatatypeSaysAndHasAnOperatorOfItsSize(t *testing.T) {
	for _, pair := range namedTypes() {
		if pair.Basic().Kind != datatype.Pair {
			continue
		}
		o, err := OperatorFor(reduce.Replace, pair.Basic())
		if err != nil || o.size != pair.TrueExtent() || o.size-o.gap != pair.Size() {
			t.Errorf("a pair of %d bytes, which spans %d, has %+v and %v", pair.Size(), pair.TrueExtent(), o, err)
		}
	}
}
