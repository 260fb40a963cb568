package s3_test

import (
	"context"

	"github.com/railyard-mpi/railyard/ckpt"
	_ "github.com/railyard-mpi/railyard/ckpt/store/s3"
	"github.com/railyard-mpi/railyard/mpi"
)

func Example() {
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		m, err := ckpt.Open(ctx, world, ckpt.Config{Dir: "s3://bucket/job7?region=eu-west-1"})
		if err != nil {
			return err
		}
		// Protect, Restore and Save are as with any directory.
		return m.Close(ctx)
	})
}
