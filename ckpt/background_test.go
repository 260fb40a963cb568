package ckpt_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// drifting is state of each kind that a save reads in its own way.
type drifting struct {
	Grid []int32
	Rows [][]int32
}

func driftingAt(step, rank int) *drifting {
	return &drifting{series(step+rank, 200_000), slices.Collect(slices.Chunk(series(-step-rank, 60_000), 3))}
}

func (d *drifting) become(step, rank int) {
	now := driftingAt(step, rank)
	copy(d.Grid, now.Grid)
	for i, row := range now.Rows {
		copy(d.Rows[i], row)
	}
}

func TestABackgroundSaveHoldsTheStateAsItWasAtTheCut(t *testing.T) {
	for name, budget := range map[string]int{"all copied": 0, "some copied": 900_000, "none copied": 1} {
		t.Run(name, func(t *testing.T) {
			cfg := fresh(t)
			cfg.Async, cfg.AsyncMemory = true, budget
			runJob(t, cfg, 2, func(r *rank) {
				d := driftingAt(1, r.me)
				must(r.Protect("grid", &d.Grid), r.Protect("rows", &d.Rows))
				must(mpi.Send(r.ctx, r.world, series(r.me, 5), r.next, 7))
				r.save()
				d.become(2, r.me)
				r.expect(r.world, r.previous, 7, series(r.previous, 5))
			})
			runJob(t, cfg, 2, func(r *rank) {
				var d drifting
				must(r.Protect("grid", &d.Grid), r.Protect("rows", &d.Rows))
				r.restore()
				want := driftingAt(1, r.me)
				equal("the state's being that of the cut", true, slices.Equal(want.Grid, d.Grid) && slices.EqualFunc(want.Rows, d.Rows, slices.Equal))
				r.expect(r.world, r.previous, 7, series(r.previous, 5))
			})
		})
	}
}

// block puts a file in the place of a directory, until the result is called.
func (r *rank) block(dir string) (unblock func()) {
	on := func(f func()) {
		r.barrier()
		if r.me == 0 {
			f()
		}
		r.barrier()
	}
	on(func() { must(os.Rename(dir, dir+".away"), os.WriteFile(dir, nil, 0o600)) })
	return func() { on(func() { must(os.Remove(dir), os.Rename(dir+".away", dir)) }) }
}

func TestTheFailureOfABackgroundSaveIsReportedOnceOnEveryRank(t *testing.T) {
	for name, hear := range map[string]func(*rank) error{
		"Wait": func(r *rank) error { return r.Wait(r.ctx) },
		"Save": func(r *rank) error { return r.Save(r.ctx) },
		"Due": func(r *rank) (err error) {
			for err == nil {
				_, _, err = r.Due(r.ctx)
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := fresh(t)
			cfg.Async, cfg.Cache = true, filepath.Join(t.TempDir(), "cache")
			for run := range 2 {
				runJob(t, cfg, 3, func(r *rank) {
					step := 1
					must(r.Protect("step", &step))
					if get(r.Restore(r.ctx)) {
						equal("the step", 3, step)
						return
					}
					equal("the run that starts afresh", 0, run)
					r.save()
					must(r.Wait(r.ctx))
					unblock := r.block(cfg.Cache)
					step++
					r.save()
					fails(hear(r), syscall.ENOTDIR, "in the background", "checkpoint 2")
					unblock()
					step++
					r.save()
				})
			}
		})
	}
}

func TestCloseReportsAFailedBackgroundSaveAndAProgramThatForgetsItFails(t *testing.T) {
	for _, closes := range []bool{true, false} {
		cfg := ckpt.Config{Dir: t.TempDir(), Cache: filepath.Join(t.TempDir(), "cache"), Async: true}
		err := mpi.RunLocal(t.Context(), 2, func(ctx context.Context, world *mpi.Comm) error {
			r := &rank{Manager: get(ckpt.Open(ctx, world, cfg)), ctx: ctx, world: world, me: world.Rank()}
			r.block(cfg.Cache)
			r.save()
			if closes {
				return r.Close(ctx)
			}
			return nil
		}, mpi.WithLogLevel(slog.LevelError))
		if !errors.Is(err, syscall.ENOTDIR) {
			t.Errorf("with Close %v, the job ended with %v", closes, err)
		}
	}
}

func TestAProgramThatReturnsDuringABackgroundSaveStillHasIt(t *testing.T) {
	cfg := fresh(t)
	cfg.Async, cfg.Cache = true, t.TempDir()
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		m, grid := get(ckpt.Open(ctx, world, cfg)), series(1, 1<<18)
		return errors.Join(m.Protect("grid", &grid), m.Save(ctx))
	}, mpitest.Env("RAILYARD_LOG=off"))
	if found := get(store.Archive{Dir: cfg.Dir}.List(t.Context())); len(found) != 1 {
		t.Errorf("the directory has %+v", found)
	}
}

// The second save waits in the background for the flush of the first, which takes ten seconds.
func TestNoSaveIsDueWhileOneIsUnderWayButAStopIs(t *testing.T) {
	cfg := fresh(t)
	cfg.Async, cfg.Cache, cfg.FlushEvery, cfg.Rate, cfg.Interval = true, t.TempDir(), 1, 24_000, time.Nanosecond
	_, err := sim.Run(sim.Config{Seed: 1, Ranks: 2, Calm: true}, func(ctx context.Context, r *sim.Rank) error {
		m, grid := get(ckpt.Open(ctx, r.World, cfg)), series(1, 30_000)
		must(m.Protect("grid", &grid), m.Save(ctx), m.Save(ctx))
		for _, wantStop := range []bool{false, false, true} {
			m.RequestSave()
			if wantStop {
				m.RequestStop()
			}
			save, stop, err := m.Due(ctx)
			must(err)
			equal("what is due", []bool{wantStop, wantStop}, []bool{save, stop})
		}
		fails(m.Stop(ctx), ckpt.ErrStopped)
		return nil
	})
	if found := get(store.Archive{Dir: cfg.Dir}.List(t.Context())); err != nil || found[0].ID != 3 {
		t.Errorf("the job ended with %v, and the directory has %+v", err, found)
	}
}

func TestUnderReplayWaitNeverVouchesForASaveThatADeathHasEnded(t *testing.T) {
	restarts := 0
	for seed := range uint64(12) {
		p := &plague{seed: seed, dir: t.TempDir()}
		cfg := ckpt.Config{Dir: filepath.Join(p.dir, "durable"), Async: true}
		run := sim.Config{Seed: seed, Ranks: 3, Calm: true, Replay: true, Options: []mpi.Option{mpi.WithReplayDir(p.dir)}}
		result, err := sim.Run(run, func(ctx context.Context, r *sim.Rank) error {
			m, grid := get(ckpt.Open(ctx, r.World, cfg)), series(1, 100)
			must(m.Protect("grid", &grid))
			if !get(m.Restore(ctx)) {
				must(m.Save(ctx))
			}
			if r.Number() == 1 && p.deaths == 0 {
				p.doom(r, 0)
			}
			if seed%2 == 0 {
				_, _, err := m.Due(ctx)
				must(err)
			}
			must(m.Wait(ctx))
			if len(get(store.Archive{Dir: cfg.Dir}.List(ctx))) == 0 {
				t.Errorf("seed %d: Wait returned nil, and there is no checkpoint", seed)
			}
			return m.Close(ctx)
		})
		if err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
		if result.FellBack != "" {
			restarts++
		}
	}
	if restarts == 0 {
		t.Error("no death came before the commit")
	}
}
