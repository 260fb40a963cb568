package storelink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/mpi"
)

func contents(rank int) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "rank %d, ", rank), 100_000*rank+1)
}

// inJob runs f on four ranks, each of which is a node.
func inJob(t *testing.T, root string, f func(context.Context, int, *store.Store) error) {
	t.Helper()
	err := mpi.RunLocal(t.Context(), 4, func(ctx context.Context, c *mpi.Comm) error {
		s, err := store.Open(ctx, Group(c), store.Config{
			Dir: filepath.Join(root, "dir"), Cache: filepath.Join(root, "cache"), Node: fmt.Sprint("n", c.Rank()),
			Scheme: store.ReedSolomon, FlushEvery: store.Never, Logger: slog.New(slog.DiscardHandler),
		})
		if err != nil {
			return err
		}
		return f(ctx, c.Rank(), s)
	}, mpi.WithEnv(nil))
	if err != nil {
		t.Fatal(err)
	}
}

func TestLostNodesAreRebuiltThroughACommunicator(t *testing.T) {
	root := t.TempDir()
	inJob(t, root, func(ctx context.Context, rank int, s *store.Store) error {
		w := s.Begin()
		return errors.Join(w.Put("state", nil, contents(rank)), w.Commit(ctx), s.Close(ctx))
	})
	if err := errors.Join(os.RemoveAll(root+"/cache/n0"), os.RemoveAll(root+"/cache/n3")); err != nil {
		t.Fatal(err)
	}
	inJob(t, root, func(ctx context.Context, rank int, s *store.Store) error {
		c, err := s.Restore(ctx)
		if err != nil {
			return err
		}
		other := (rank + 1) % 4
		f, err := c.Open(ctx, other, "state")
		if err != nil {
			return err
		}
		got := make([]byte, f.Size)
		if _, err := f.ReadAt(got, 0); err != nil || !bytes.Equal(got, contents(other)) {
			t.Errorf("rank %d read the wrong bytes of rank %d: %v", rank, other, err)
		}
		return errors.Join(c.Close(ctx), s.Flush(ctx), s.Close(ctx))
	})
}

func TestARankThatGivesUpHangsNobody(t *testing.T) {
	inJob(t, t.TempDir(), func(ctx context.Context, rank int, s *store.Store) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		err := s.Begin().Commit(ctx)
		if rank == 2 {
			cancel()
		}
		if err == nil {
			err = s.Begin().Commit(ctx)
		}
		if closing := s.Close(ctx); !errors.Is(err, store.ErrAbandoned) || !errors.Is(closing, store.ErrAbandoned) {
			t.Errorf("rank %d got %v, and then %v", rank, err, closing)
		}
		return nil
	})
}
