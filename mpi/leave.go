package mpi

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/internal/inside"
)

var _ inside.Leaver[*Comm] = door{}

func (door) Leave(ctx context.Context, world *Comm) error {
	rt := world.rt
	if rt.closing.Load() {
		return nil // the program closed it, and saw the outcome
	}
	return errors.Join(rt.leaveManagers(ctx, true), rt.Close(ctx))
}
