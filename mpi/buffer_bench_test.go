package mpi_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

// BenchmarkAllocAmongHoles allocates and frees on shm, between holes that are too small.
func BenchmarkAllocAmongHoles(b *testing.B) {
	for _, holes := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(holes), func(b *testing.B) {
			err := mpi.RunLocal(b.Context(), 2, func(ctx context.Context, c *mpi.Comm) error {
				if c.Rank() == 0 {
					if err := allocAmongHoles(b, c, holes); err != nil {
						return err
					}
				}
				return c.Barrier(ctx)
			}, mpi.WithTransports("shm"))
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}

func allocAmongHoles(b *testing.B, c *mpi.Comm, holes int) (err error) {
	// Two more keep the last page in use, so that no system call gives it back.
	small := make([][]byte, 2*holes+2)
	for i := 0; i < len(small) && err == nil; i++ {
		small[i], err = mpi.Alloc[byte](c, 64)
	}
	for i := 0; i < len(small) && err == nil; i += 2 {
		err = mpi.Free(c, small[i])
	}
	for err == nil && b.Loop() {
		for _, size := range []int{64, 128} { // one fits the first hole, and one none
			var buf []byte
			if buf, err = mpi.Alloc[byte](c, size); err == nil {
				err = mpi.Free(c, buf)
			}
			if err != nil {
				break
			}
		}
	}
	return err
}
