package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
	"github.com/railyard-mpi/railyard/internal/location"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// Pin has a checkpoint stay for good. It works beside a live job: once it has returned nil,
// neither that job, nor a later one, nor Prune removes the checkpoint. One that only the caches
// have stays there until it is in the durable directory, to which a job copies it when it next
// saves or closes, and so does Scavenge.
//
// The checkpoint must be in the directory or in the archive's caches, or be the last one saved.
func (a Archive) Pin(ctx context.Context, id uint64) error {
	return a.marking(ctx, id, func(v *view) error {
		if err := v.pinnable(id); err != nil {
			return err
		}
		file := site.Pinned.File(id)
		if !v.marks.Pinned.Has(id) {
			if err := v.durable().Mark(file); err != nil {
				return err
			}
		}
		if err := v.awaitEvictions(ctx); err != nil {
			return fmt.Errorf("checkpoint %d is marked as pinned, but may have been removed before the job saw that: %w", id, err)
		}
		after, err := v.look(ctx)
		defer after.close()
		if err != nil {
			return err
		}
		if after.pinnable(id) != nil {
			return errors.Join(fault.Invalid("checkpoint %d was removed before it could be pinned", id), v.durable().Unmark(file))
		}
		return nil
	})
}

// Unpin undoes Pin, and what Config.KeepEvery has done for a checkpoint. It may then be removed
// like any other.
func (a Archive) Unpin(ctx context.Context, id uint64) error { return a.unmark(ctx, site.Pinned, id) }

// MarkBad keeps jobs from going on from a checkpoint. Restore, Scavenge and Open pass it over, and
// it does not count among those that are kept. The mark says nothing of later checkpoints, even
// those that came from this one. It works beside a live job.
func (a Archive) MarkBad(ctx context.Context, id uint64) error {
	return a.marking(ctx, id, func(v *view) error {
		// One that is not in sight may be in the caches of other machines.
		if _, err := v.pick(id); err != nil && id > v.line.Last() {
			return err
		}
		if v.marks.Bad.Has(id) {
			return nil
		}
		return v.durable().Mark(site.Bad.File(id))
	})
}

// UnmarkBad undoes MarkBad.
func (a Archive) UnmarkBad(ctx context.Context, id uint64) error { return a.unmark(ctx, site.Bad, id) }

// markedBad is why a checkpoint is passed over, or refused.
func markedBad(id uint64, dir string) error {
	return fault.Invalid("checkpoint %d is marked bad; to take that back, run: railyard ckpt bad --undo --id %d %s", id, id, dir)
}

func (a Archive) marking(ctx context.Context, id uint64, f func(*view) error) error {
	if id == 0 {
		return fault.Invalid("a mark needs the number of a checkpoint, from 1")
	}
	v, err := a.look(ctx)
	defer v.close()
	if err != nil {
		return err
	}
	return f(v)
}

func (a Archive) unmark(ctx context.Context, label site.Label, id uint64) error {
	return a.marking(ctx, id, func(v *view) error {
		at, file := v.durable(), label.File(id)
		if at.Lacks(file) {
			_, err := v.pick(id) // a wrong number is worth an error, and a second call is not
			return err
		}
		if err := at.Unmark(file); err != nil {
			return err
		}
		return at.FS.SyncDir(at.Root)
	})
}

// pinnable returns nil if the view shows that a checkpoint is there. No job evicts its last one.
func (v *view) pinnable(id uint64) error {
	there := func(c source.Candidate) bool {
		_, err := source.ChainOf(c, v.candidates)
		return err == nil
	}
	if id == v.line.Last() || slices.ContainsFunc(source.Choose(v.candidates, v.line, id), there) {
		return nil
	}
	return fault.Invalid("neither %s nor a cache in sight has checkpoint %d: if it is on the job's nodes, pin it on one of them", v.Dir, id)
}

// An eviction only removes files, so one that takes longer than this is stuck.
const evictionPause, evictionPatience = 20 * time.Millisecond, 5 * time.Minute

// awaitEvictions waits for the evictions that are under way now. Later ones see the new marks.
func (v *view) awaitEvictions(ctx context.Context) error {
	at, clock := v.durable(), sched.Host()
	began := clock.Now()
	files, err := at.Evictions()
	for pause := evictionPause; err == nil && len(files) > 0; pause = min(2*pause, time.Second) {
		// If the lock is free, a crash has ended them.
		if lock, err := at.Lock(); err == nil {
			return errors.Join(at.ClearEvictions(), lock.Close())
		}
		if clock.Now()-began > evictionPatience {
			return fmt.Errorf("it has been removing checkpoints for %v; if no job is running, remove %s and try again",
				evictionPatience, location.Join(at.Root, files[0]))
		}
		clock.NewBell().Wait(ctx, pause)
		var now []string
		now, err = at.Evictions()
		files, err = slices.DeleteFunc(files, func(file string) bool { return !slices.Contains(now, file) }), errors.Join(err, ctx.Err())
	}
	return err
}
