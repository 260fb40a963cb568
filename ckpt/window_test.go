package ckpt_test

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

func TestASharedWindowIsRestoredInPlaceAndNeverMadeAnew(t *testing.T) {
	cfg := fresh(t)
	runJob(t, cfg, 2, func(r *rank) {
		w := get(mpi.NewSharedWindow[int32](r.ctx, r.world, 4))
		must(r.Protect("window", &w))
		copy(w.Shared(r.next), series(r.next, 4))
		r.save()
		must(w.Free(r.ctx))
		r.interrupt()
	})
	runJob(t, cfg, 2, func(r *rank) {
		w := get(mpi.NewSharedWindow[int32](r.ctx, r.world, 4))
		all := w.SharedAll()
		must(r.Protect("window", &w))
		r.restore()
		equal("the memory", slices.Concat(series(0, 4), series(1, 4)), all)
		must(w.Free(r.ctx))
		r.interrupt()
	})
	runJob(t, cfg, 2, func(r *rank) {
		var w *mpi.Window[int32]
		must(r.Protect("window", &w))
		r.cannotRestore(ckpt.ErrMismatch, "call NewSharedWindow before Restore")
		w = get(mpi.NewWindow(r.ctx, r.world, make([]int32, 4)))
		r.cannotRestore(ckpt.ErrMismatch, "only one of the two runs")
	})
}

func TestAWindowIsNotSavedWhileItsLockIsHeld(t *testing.T) {
	runJob(t, fresh(t), 2, func(r *rank) {
		w := get(mpi.NewWindow(r.ctx, r.world, make([]int32, 1)))
		if r.me == 1 {
			get(w.Lock(r.ctx, 0, mpi.LockShared))
		}
		r.save() // the window is no part of this one
		must(r.Protect("window", &w))
		fails(r.Save(r.ctx), mpi.ErrInvalid, "rank 1", "the lock of rank 0")
		if r.me == 1 {
			must(w.Unlock(r.ctx, 0))
		}
		r.save()
		must(w.Free(r.ctx))
	})
}

func TestMappedAccessesAndLocksWaitWhileACheckpointIsWritten(t *testing.T) {
	runJob(t, fresh(t), 1, func(r *rank) {
		memory := make([]int32, 1)
		w := get(mpi.NewWindow(r.ctx, r.world, memory))
		own, one := w.Region(0), []int32{1}
		calls := []func(){
			func() { must(mpi.Get(r.ctx, w, nil, own, 0)) },
			func() { must(mpi.Accumulate(r.ctx, w, one, own, 0, mpi.AtomicSum)) },
			func() { get(mpi.FetchAndAdd(r.ctx, w, 1, own, 0)) },
			func() { get(w.Lock(r.ctx, 0, mpi.LockShared)); must(w.Unlock(r.ctx, 0)) },
		}
		for _, call := range calls {
			call() // so that everything is mapped
		}
		var callers sync.WaitGroup
		var returned atomic.Int32
		must(r.Protect("window", &w), r.ProtectFile("file", writing(func() {
			for _, call := range calls {
				callers.Go(func() { call(); returned.Inc() })
			}
			for len(r.world.Runtime().Dump().Pending)+int(returned.Load()) < len(calls) {
				runtime.Gosched()
			}
			equal("the calls that returned", 0, returned.Load())
		}), ignoring))
		r.save()
		callers.Wait()
		equal("the sum", 4, memory[0])
		must(w.Free(r.ctx))
	})
}
