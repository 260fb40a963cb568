package soak

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

const stateWords = 1 << 17

// open makes a manager that protects a new state, and restores that if it can.
func (r *rank) open(ctx context.Context) (err error) {
	if r.manager, err = ckpt.Open(ctx, r.world, ckpt.Config{Dir: r.durableDir(), Cache: r.cacheDir(), FlushEvery: 3}); err != nil {
		return err
	}
	r.state = make([]uint64, stateWords)
	if err := r.manager.Protect("state", &r.state); err != nil {
		return err
	}
	_, err = r.manager.Restore(ctx)
	return err
}

// save takes a checkpoint with a message in flight, which must arrive afterwards.
func (r *rank) save(ctx context.Context) error {
	n := r.length()
	from, to := r.neighbours()
	r.fill(r.state, r.me, r.me)
	sent := mpi.Isend(r.world, r.fill(make([]uint64, n), r.me, to), to, 0)
	if err := r.manager.Save(ctx); err != nil {
		return err
	}
	in := make([]uint64, n)
	return errors.Join(mpi.WaitAll(ctx, sent, mpi.Irecv(r.world, in, from, 0)), r.check(in, from, r.me))
}

// restore takes a checkpoint, and has a new manager bring it back.
func (r *rank) restore(ctx context.Context) error {
	r.fill(r.state, r.me, r.me)
	if err := r.manager.Save(ctx); err != nil {
		return err
	}
	if err := r.manager.Close(ctx); err != nil {
		return err
	}
	if err := r.open(ctx); err != nil {
		return err
	}
	return r.check(r.state, r.me, r.me)
}
