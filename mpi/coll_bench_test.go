package mpi_test

import (
	"context"
	"errors"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

// BenchmarkAShortBroadcast is the work of both its ends, with no waiting: one goroutine makes the
// root's call and then the other rank's.
func BenchmarkAShortBroadcast(b *testing.B) {
	other, done := make(chan *mpi.Comm), make(chan struct{})
	err := mpi.RunLocal(b.Context(), 2, func(ctx context.Context, world *mpi.Comm) error {
		_, err := world.Survey(ctx)
		if world.Rank() == 1 {
			other <- world
			<-done
			return err
		}
		defer close(done)
		leaf, out, in := <-other, []int64{1}, []int64{0}
		b.ResetTimer()
		for i := 0; i < b.N && err == nil; i++ {
			err = errors.Join(mpi.Bcast(ctx, world, out, 0), mpi.Bcast(ctx, leaf, in, 0))
		}
		b.StopTimer()
		return err
	}, mpi.WithEnv(nil), mpi.WithTransports("shm"))
	if err != nil {
		b.Fatal(err)
	}
}
