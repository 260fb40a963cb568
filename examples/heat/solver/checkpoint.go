package solver

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

// resume protects the solver's state, and brings it back if it has been saved. As a
// block of the plate and two shared values, it fits any number of ranks.
func resume(ctx context.Context, c *mpi.Comm, cfg *Config, b *band, result *Result) error {
	m := cfg.Checkpoints
	if m == nil {
		return nil
	}
	block := ckpt.Block{Global: []int{b.size, b.size}, Offset: []int{b.first, 0}, Size: []int{b.rows, b.size}, Ghost: []int{1, 1}}
	err := errors.Join(
		m.ProtectBlock("plate", &b.cells, block),
		m.ProtectShared("iterations", &result.Iterations),
		m.ProtectShared("residual", &result.Residual),
	)
	if err != nil {
		return err
	}
	restored, err := m.Restore(ctx)
	if restored && c.Rank() == 0 && cfg.Resumed != nil {
		cfg.Resumed(result.Iterations)
	}
	return err
}

// saveIfDue returns ckpt.ErrStopped if the job has been asked to stop, and has.
func saveIfDue(ctx context.Context, m *ckpt.Manager) error {
	if m == nil {
		return nil
	}
	switch save, stop, err := m.Due(ctx); {
	case stop:
		return m.Stop(ctx)
	case save:
		return m.Save(ctx)
	default:
		return err
	}
}
