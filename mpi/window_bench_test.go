package mpi_test

import (
	"context"
	"errors"
	"runtime"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

// BenchmarkLock times a lock and its unlock at rank 0, by rank 1 alone and by both at once.
func BenchmarkLock(b *testing.B) {
	for _, transport := range []string{"shm", "tcp"} {
		for _, contended := range []bool{false, true} {
			for _, mode := range []mpi.LockMode{mpi.LockExclusive, mpi.LockShared} {
				name := transport + "/" + mode.String()
				if contended {
					name += "/contended"
				}
				b.Run(name, func(b *testing.B) { benchmarkLock(b, transport, mode, contended) })
			}
		}
	}
}

func benchmarkLock(b *testing.B, transport string, mode mpi.LockMode, contended bool) {
	if transport == "shm" && runtime.GOOS != "linux" {
		b.Skip("shm needs Linux")
	}
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, c, nil)
		if err != nil {
			return err
		}
		if c.Rank() == 1 {
			b.ResetTimer()
			defer b.StopTimer()
		}
		for i := 0; i < b.N && err == nil && (contended || c.Rank() == 1); i++ {
			if _, err = w.Lock(ctx, 0, mode); err == nil {
				err = w.Unlock(ctx, 0)
			}
		}
		return errors.Join(err, w.Free(ctx))
	}, mpi.WithEnv(nil), mpi.WithTransports(transport))
	if err != nil {
		b.Fatal(err)
	}
}
