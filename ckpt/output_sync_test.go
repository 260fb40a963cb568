package ckpt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

func TestAnOutputThatCannotBeSyncedStopsTheCommit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	mpitest.Run(t, 1, func(ctx context.Context, world *mpi.Comm) error {
		m, err := Open(ctx, world, Config{Dir: filepath.Join(dir, "ckpt")})
		if err != nil {
			return err
		}
		defer m.Close(ctx)
		_, err = m.Output("log", filepath.Join(dir, "log"))
		s, w := &snapshot{m: m}, m.store.Begin()
		if err := errors.Join(err, s.writeOutputs(w)); err != nil {
			return err
		}
		m.outputs.close()
		if err := s.commit(ctx, w); !errors.Is(err, fs.ErrClosed) {
			return fmt.Errorf("the commit gave %w", err)
		}
		if _, err := (store.Archive{Dir: m.cfg.Dir}).Open(ctx, store.Newest); !errors.Is(err, store.ErrNoCheckpoint) {
			return fmt.Errorf("looking for the checkpoint gave %w", err)
		}
		return nil
	})
}
