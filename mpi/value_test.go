package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

type model struct {
	Name    string
	Weights []float32
}

func ramp(n int) []float32 {
	s := make([]float32, n)
	for i := range s {
		s[i] = float32(i) / 3
	}
	return s
}

func rampRows(rows, n int) (all [][]float32) {
	for range rows {
		all = append(all, ramp(n))
	}
	return all
}

func TestLongValuesDoNotShareMemoryWithLaterOnes(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) (errs error) {
		modelOf := func(round, rank int) model {
			return model{strings.Repeat("m", round), ramp(50_000 + round + rank)[round+rank:]}
		}
		var got, want []model
		for round := range 8 {
			own, peer := modelOf(round, c.Rank()), 1-c.Rank()
			sent := make(chan error, 1)
			go func() { sent <- mpi.SendValue(ctx, c, own, peer, 0) }()
			received, _, err := mpi.RecvValue[model](ctx, c, peer, 0)
			errs = errors.Join(errs, err, <-sent)
			first, err := mpi.BcastValue(ctx, c, own, 0)
			errs = errors.Join(errs, err)
			all, err := mpi.AlltoallValues(ctx, c, []model{own, own})
			errs = errors.Join(errs, err)
			clear(own.Weights)
			got = append(append(got, received, first), all...)
			want = append(want, modelOf(round, peer), modelOf(round, 0), modelOf(round, 0), modelOf(round, 1))
		}
		if !slices.EqualFunc(got, want, func(a, b model) bool { return a.Name == b.Name && slices.Equal(a.Weights, b.Weights) }) {
			return errors.Join(errs, errors.New("a value is not as it was sent"))
		}
		return errs
	})
}

// benchmarkTransfer times messages from a rank to itself.
func benchmarkTransfer(b *testing.B, name string, send, recv func(context.Context, *mpi.Comm) error) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		err := mpi.RunLocal(b.Context(), 1, func(ctx context.Context, c *mpi.Comm) (err error) {
			b.ResetTimer()
			sent := make(chan error, 1)
			go func() {
				var err error
				for i := 0; i < b.N && err == nil; i++ {
					err = send(ctx, c)
				}
				sent <- err
			}()
			for i := 0; i < b.N && err == nil; i++ {
				err = recv(ctx, c)
			}
			b.StopTimer()
			return errors.Join(err, <-sent)
		}, mpi.WithLogLevel(slog.LevelError))
		if err != nil {
			b.Fatal(err)
		}
	})
}

func benchmarkValue[T any](b *testing.B, name string, v T) {
	benchmarkTransfer(b, name,
		func(ctx context.Context, c *mpi.Comm) error { return mpi.SendValue(ctx, c, v, 0, 0) },
		func(ctx context.Context, c *mpi.Comm) error { return lastOf3(mpi.RecvValue[T](ctx, c, 0, 0)) })
}

// BenchmarkValues sends 4 MiB in several shapes, and then some small values.
func BenchmarkValues(b *testing.B) {
	const n = 1 << 20
	weights := ramp(n)
	benchmarkTransfer(b, "Send",
		func(ctx context.Context, c *mpi.Comm) error { return mpi.Send(ctx, c, weights, 0, 0) },
		func(ctx context.Context, c *mpi.Comm) error { return lastOf3(mpi.RecvSlice[float32](ctx, c, 0, 0)) })
	benchmarkValue(b, "one slice", model{"m", weights})
	layers := make(map[string][]float32)
	for i, layer := range rampRows(64, n/64) {
		layers[fmt.Sprint("layer", i)] = layer
	}
	benchmarkValue(b, "map of 64", layers)
	benchmarkValue(b, "rows of 256", rampRows(n/256, 256))
	benchmarkValue(b, "rows of 4", rampRows(n/4, 4))
	type event struct {
		Kind int32
		Time float64
	}
	benchmarkValue(b, "padded", make([]event, n/4))
	benchmarkValue(b, "booleans", make([]bool, 4*n))

	benchmarkValue(b, "1000 singles", slices.Repeat([][]int{{7}}, 1000))
	benchmarkValue(b, "1000 pairs", slices.Repeat([][]int{{7, 8}}, 1000))
	benchmarkValue(b, "number", 7)
	benchmarkValue(b, "small struct", model{"m", ramp(1)})
	benchmarkValue(b, "small map", map[string]int{"steps": 100, "seed": 1, "depth": 3})
	benchmarkValue(b, "strings", []string{"a", "list", "of", "some", "words"})
}
