package rma

import (
	"testing"

	"github.com/railyard-mpi/railyard/libmpi/internal/datatype"
	"github.com/railyard-mpi/railyard/libmpi/internal/reduce"
)

func TestEveryPairLiesAsItsDatatypeSaysAndHasAnOperatorOfItsSize(t *testing.T) {
	for _, value := range integerSizes {
		for _, index := range integerSizes {
			pair := datatype.NewPair(datatype.NewScalar(datatype.Unsigned, value), datatype.NewScalar(datatype.Signed, index))
			o, err := OperatorFor(reduce.Replace, pair.Basic())
			size := element{size: pair.TrueExtent()}
			if err != nil || o.size != size.size || o.size-o.gap != pair.Size() || o.index != operators().replacing[size] {
				t.Errorf("a pair of %d and %d bytes, which spans %d, has %+v and %v", value, index, size.size, o, err)
			}
		}
	}
}
