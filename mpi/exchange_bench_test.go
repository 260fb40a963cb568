package mpi_test

import (
	"context"
	"errors"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

// BenchmarkStartingAnExchange times the calls alone, since the rank sends to itself.
func BenchmarkStartingAnExchange(b *testing.B) {
	ctx := context.Background()
	rt, err := mpi.Init(ctx, mpi.WithEnv(nil), mpi.WithTransports("self"))
	if err != nil {
		b.Fatal(err)
	}
	c, in, out := rt.World(), make([]byte, 128), make([]byte, 128)
	b.Run("nonblocking", func(b *testing.B) {
		for b.Loop() && err == nil {
			err = mpi.WaitAll(ctx, mpi.Irecv(c, in[:64], 0, 0), mpi.Irecv(c, in[64:], 0, 1), mpi.Isend(c, out[:64], 0, 0), mpi.Isend(c, out[64:], 0, 1))
		}
	})
	b.Run("persistent", func(b *testing.B) {
		p := []*mpi.Persistent{mpi.RecvInit(c, in[:64], 0, 0), mpi.RecvInit(c, in[64:], 0, 1), mpi.SendInit(c, out[:64], 0, 0), mpi.SendInit(c, out[64:], 0, 1)}
		for b.Loop() && err == nil {
			if err = mpi.StartAll(p...); err == nil {
				err = mpi.WaitAll(ctx, p[0].Request(), p[1].Request(), p[2].Request(), p[3].Request())
			}
		}
	})
	b.Run("views", func(b *testing.B) {
		grid := make([]float64, 8*8)
		var v [4]mpi.View[float64]
		for j := range v {
			v[j] = mpi.Strided(grid[j:], 8, 1, 8)
		}
		for b.Loop() && err == nil {
			err = mpi.WaitAll(ctx, mpi.IrecvView(c, v[0], 0, 0), mpi.IrecvView(c, v[1], 0, 1), mpi.IsendView(c, v[2], 0, 0), mpi.IsendView(c, v[3], 0, 1))
		}
	})
	if err := errors.Join(err, rt.Close(ctx)); err != nil {
		b.Fatal(err)
	}
}
