package main

import (
	"context"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
)

// trainOn returns every rank's model, and their accuracy.
func trainOn(t *testing.T, ranks, steps int) (models []model, accuracy float64) {
	t.Helper()
	models = make([]model, ranks)
	err := mpi.RunLocal(t.Context(), ranks, func(ctx context.Context, world *mpi.Comm) error {
		m, a, err := train(ctx, world, 400, steps, io.Discard)
		models[world.Rank()] = m
		if world.Rank() == 0 {
			accuracy = a
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return models, accuracy
}

func TestTheRanksLearnOneModel(t *testing.T) {
	models, accuracy := trainOn(t, 3, 400)
	if accuracy < 0.95 {
		t.Errorf("the accuracy is %v, want at least 0.95", accuracy)
	}
	for rank, m := range models {
		if !slices.Equal(m, models[0]) {
			t.Errorf("rank %d's model differs from rank 0's", rank)
		}
	}
}

func TestSharingTheSamplesChangesOnlyTheRounding(t *testing.T) {
	alone, _ := trainOn(t, 1, 20)
	shared, _ := trainOn(t, 5, 20)
	if !slices.EqualFunc(alone[0], shared[0], func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }) {
		t.Errorf("one rank learned %v, and five %v", alone[0], shared[0])
	}
}
