package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// expectError runs fn on every rank, and requires an error with one of the texts from each.
func expectError(t *testing.T, ranks int, fn func(context.Context, *mpi.Comm) error, texts ...string) {
	t.Helper()
	err := mpi.RunLocal(t.Context(), ranks, func(ctx context.Context, world *mpi.Comm) error {
		err := fn(ctx, world)
		if err == nil || !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(err.Error(), text) }) {
			return fmt.Errorf("got the error %q, want one of %q", fmt.Sprint(err), texts)
		}
		return nil
	}, mpi.WithLogLevel(slog.LevelError))
	if err != nil {
		t.Error(err)
	}
}

func TestAJobGoesOnFromItsCheckpointAsIfItHadNeverStopped(t *testing.T) {
	printed := func(dir string, steps int) string {
		var out strings.Builder
		mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error { return run(ctx, world, dir, steps, &out) })
		return out.String()
	}
	dir, whole := t.TempDir(), printed(t.TempDir(), 5)
	first, second := printed(dir, 2), printed(dir, 5)
	if first != "step 1: 5\nstep 2: 18\n" || first+second != whole {
		t.Errorf("two runs printed %q and %q, and one run %q", first, second, whole)
	}

	expectError(t, 2, func(ctx context.Context, world *mpi.Comm) error { return run(ctx, world, dir, 6, io.Discard) }, "is of 3 ranks")
	if err := os.Remove(filepath.Join(dir, "5.rank1")); err != nil {
		t.Fatal(err)
	}
	expectError(t, 3, func(ctx context.Context, world *mpi.Comm) error { return run(ctx, world, dir, 6, io.Discard) }, "5.rank1", "1 other ranks")
}

func TestAMessageThatTheSaverCannotRestoreFailsTheSaveOnEveryRank(t *testing.T) {
	dir := t.TempDir()
	expectError(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		s, err := newSaver[int](ctx, world, dir)
		if err != nil {
			return err
		}
		other, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		other.SetName("unsaved")
		if err := mpi.Send(ctx, other, []int{1}, 1-world.Rank(), 0); err != nil {
			return err
		}
		refusal := s.save(ctx, new(int))
		if _, err := mpi.Recv(ctx, other, []int{0}, 1-world.Rank(), 0); err != nil {
			return err
		}
		return refusal
	}, "unsaved")
}
