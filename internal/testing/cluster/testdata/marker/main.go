// Command marker has each rank send every other a short and a long message, which are filled
// with its argument in lower case. A launcher may send the argument itself over the network.
package main

import (
	"bytes"
	"context"
	"os"

	_ "github.com/railyard-mpi/railyard/bootstrap/pmix"
	"github.com/railyard-mpi/railyard/mpi"
)

func main() {
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		for _, repeats := range []int{4, 1 << 16} {
			out := bytes.Repeat(bytes.ToLower([]byte(os.Args[1])), repeats*world.Size())
			if err := mpi.Alltoall(ctx, world, out, make([]byte, len(out))); err != nil {
				return err
			}
		}
		return nil
	})
}
