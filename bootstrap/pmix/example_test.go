package pmix_test

import (
	"context"
	"fmt"

	_ "github.com/railyard-mpi/railyard/bootstrap/pmix"
	"github.com/railyard-mpi/railyard/mpi"
)

// Under mpirun -n 4 this program is one of four ranks. By itself it is the only one.
func Example() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		fmt.Printf("rank %d of %d\n", world.Rank(), world.Size())
		return nil
	})
	// Output: rank 0 of 1
}
