package site

import (
	"context"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
)

// Warm leaves a file of at least size bytes for Create, as Recycle would have, where that is worth
// doing. If it fails, Create makes its own.
func (s Site) Warm(ctx context.Context, file string, size int64) {
	if host, ok := s.FS.(disk.Host); ok && host.Warms(s.Root) && disk.MkdirAll(host, s.spare("")) == nil {
		_ = host.Warm(ctx, s.spare(file), size) // the save meets any failure that matters
	}
}
