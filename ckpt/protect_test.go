package ckpt_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/mpi"
)

type tree struct {
	Label    string
	Weights  map[string]complex128
	At       time.Time
	Children []*tree
}

func TestVariablesComeBack(t *testing.T) {
	cfg := fresh(t)
	want := tree{"root", map[string]complex128{"a": 1i}, time.Unix(5, 0).UTC(), []*tree{{Label: "leaf"}}}
	names := []string{"", "../../x", "/etc/x", "a\x00\xff\n", "journal", strings.Repeat("é", 2000)}
	runJob(t, cfg, 3, func(r *rank) {
		roomy, tight, value, step := series(r.me, 5*r.me), series(7, 100_000), want, 41
		must(r.Protect("roomy", &roomy), r.Protect("tight", &tight), r.Protect("tree", &value), r.Protect("step", &step))
		for i, name := range names {
			must(r.Protect(name, &i))
		}
		must(r.ProtectFile("log", func(w io.Writer) error { _, err := io.WriteString(w, "own"); return err }, func(io.Reader) error { return nil }))
		equal("restored with no checkpoint", false, get(r.Restore(r.ctx)))
		r.save()
		step++
		r.save()
	})
	for range 2 { // a second restart needs no checkpoint in between
		runJob(t, cfg, 3, func(r *rank) {
			memory, numbers, log := make([]int32, 20), make([]int, len(names)), ""
			roomy, tight, value, step := memory[:0], make([]int32, 0, 3), tree{Weights: map[string]complex128{"stale": 1}}, 0
			must(r.Protect("step", &step), r.Protect("roomy", &roomy), r.Protect("tight", &tight), r.Protect("tree", &value))
			for i, name := range names {
				must(r.Protect(name, &numbers[i]))
			}
			must(r.ProtectFile("log", func(io.Writer) error { return nil }, func(f io.Reader) error { log = string(get(io.ReadAll(f))); return nil }))
			r.restore()
			equal("the slice that fits, in place", series(r.me, 5*r.me), memory[:len(roomy)])
			equal("the slice that does not", series(7, 100_000)[99_990:], tight[99_990:])
			equal("the value", want, value)
			equal("the rest", []any{42, []int{0, 1, 2, 3, 4, 5}, "own"}, []any{step, numbers, log})
		})
	}
}

func TestWhatCannotBeSavedIsRefused(t *testing.T) {
	runJob(t, fresh(t), 1, func(r *rank) {
		var n int
		grid := make([]float64, 3)
		must(r.Protect("n", &n))
		for text, err := range map[string]error{
			"protected already":      r.Protect("n", &n),
			"pointer that is not":    r.Protect("x", grid),
			"that is not nil":        r.Protect("x", nil),
			"is given by a pointer":  r.Protect("x", (*int)(nil)),
			"not exported":           r.Protect("x", &struct{ s string }{}),
			"no meaning":             r.Protect("x", new(chan int)),
			"the limit is 4000":      r.Protect(strings.Repeat("x", 4001), &n),
			"cannot be shared":       r.ProtectShared("x", &r.world),
			"must be a slice":        r.ProtectBlock("x", &n, ckpt.Block{}),
			"number of dimensions":   r.ProtectBlock("x", &grid, ckpt.Block{Global: []int{3}}),
			"outside its array":      r.ProtectBlock("x", &grid, ckpt.Block{Global: []int{3}, Offset: []int{1}, Size: []int{3}}),
			"is larger than":         r.ProtectBlock("x", &grid, ckpt.Block{Global: []int{1 << 40, 1 << 40}, Offset: []int{0, 0}, Size: []int{1 << 40, 1 << 40}}),
			"needs a function":       r.ProtectFile("x", nil, nil),
			"is not protected":       r.Unprotect("x"),
			"did not come from Open": (*ckpt.Manager)(nil).Save(r.ctx),
		} {
			fails(err, mpi.ErrInvalid, text)
		}
		must(r.ProtectBlock("grid", &grid, ckpt.Block{Global: []int{3}, Offset: []int{0}, Size: []int{3}, Ghost: []int{1}}))
		fails(r.Save(r.ctx), mpi.ErrInvalid, `"grid"`, "its block has 5")
		must(r.Unprotect("grid"), r.Save(r.ctx), r.Close(r.ctx))
		fails(r.Save(r.ctx), mpi.ErrInvalid, "closed")
	})
}

func TestACheckpointOfAnotherProgramChangesNothing(t *testing.T) {
	cfg := fresh(t)
	type state struct{ Name string }
	runJob(t, cfg, 2, func(r *rank) {
		must(r.Protect("step", new(7)), r.Protect("grid", new(series(1, 8))), r.Protect("state", &state{"x"}), r.Save(r.ctx))
	})
	runJob(t, cfg, 2, func(r *rank) {
		step := 0
		must(r.Protect("step", &step), r.Protect("state", new(state)))
		r.cannotRestore(ckpt.ErrMismatch, `"grid"`, "not protected now")
		try := func(name string, odd, usual any, cause error, text string) {
			must(r.Protect(name, []any{usual, odd}[r.me]))
			r.cannotRestore(cause, name, text, "on rank 1")
			must(r.Unprotect(name))
		}
		grid := new([]int32)
		try("grid", new([]float32), grid, mpi.ErrType, "another type")
		try("grid", new([]byte), grid, mpi.ErrType, "another type")
		try("grid", new([8]int32), grid, mpi.ErrType, "is now a plain value")
		try("grid", new(get(mpi.Alloc[int32](r.world, 4))), grid, ckpt.ErrMismatch, "cannot be replaced")
		exposed, lent := make([]int32, 4), make([]int32, 4)
		w, p := get(mpi.NewWindow(r.ctx, r.world, exposed)), mpi.RecvInit(r.world, lent[1:], 0, 0)
		try("grid", &exposed, grid, ckpt.ErrMismatch, "cannot be replaced")
		try("grid", &lent, grid, ckpt.ErrMismatch, "cannot be replaced")
		must(w.Free(r.ctx), p.Free(), r.Protect("grid", new(lent[:0])), r.Unprotect("state"))
		try("state", new(struct{ Name, More string }), new(state), mpi.ErrType, "another type")
		must(r.Protect("state", new(struct{ Name string })), r.Protect("extra", new(1)))
		r.cannotRestore(ckpt.ErrMismatch, `nothing named "extra"`)
		equal("a variable after the refusals", 0, step)
		must(r.Unprotect("extra"))
		r.restore()
	})
}

func TestAFailedWriteFailsEveryRankAndKeepsTheLastCheckpoint(t *testing.T) {
	cfg := fresh(t)
	run := func(body func(r *rank, step *int, full *bool)) {
		runJob(t, cfg, 3, func(r *rank) {
			step, full := 0, false
			must(r.Protect("step", &step), r.ProtectFile("file", func(io.Writer) error {
				if full && r.me == 2 {
					return syscall.ENOSPC
				}
				return nil
			}, func(io.Reader) error { return nil }))
			body(r, &step, &full)
		})
	}
	run(func(r *rank, step *int, full *bool) {
		*step = 1
		r.save()
		*step, *full = 2, true
		fails(r.Save(r.ctx), syscall.ENOSPC, `"file"`)
		*full = false
		if away := cfg.Dir + ".away"; r.me == 0 {
			must(os.Rename(cfg.Dir, away), os.WriteFile(cfg.Dir, nil, 0o600))
			defer func() { must(os.Remove(cfg.Dir), os.Rename(away, cfg.Dir)) }()
		}
		fails(r.Save(r.ctx), syscall.ENOTDIR)
	})
	run(func(r *rank, step *int, _ *bool) {
		r.restore()
		equal("the step", 1, *step)
		r.save()
	})
}

func TestUnusableCheckpointsAreNeverAFreshStart(t *testing.T) {
	cfg := fresh(t)
	runJob(t, cfg, 2, func(r *rank) { must(r.Protect("grid", new(series(r.me, 50_000))), r.Save(r.ctx)) })
	must(filepath.Walk(cfg.Dir, func(path string, info os.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() && info.Size() >= 200_000 {
			data := get(os.ReadFile(path))
			data[100_000] ^= 1
			err = errors.Join(os.Remove(path), os.WriteFile(path, data, 0o600))
		}
		return err
	}))
	runJob(t, cfg, 2, func(r *rank) {
		must(r.Protect("grid", new([]int32)))
		r.cannotRestore(store.ErrDamaged)
	})
}

func TestOpenRefusesWhatCannotWork(t *testing.T) {
	cfg := fresh(t)
	open := func(ctx context.Context, cfg ckpt.Config) error {
		return mpi.RunLocal(ctx, 2, func(ctx context.Context, world *mpi.Comm) error {
			_, err := ckpt.Open(ctx, world, cfg)
			return err
		}, mpi.WithEnv(nil))
	}
	fails(open(t.Context(), ckpt.Config{}), mpi.ErrInvalid, "RAILYARD_CKPT_DIR")
	fails(open(t.Context(), ckpt.Config{Dir: cfg.Dir, Interval: -1}), mpi.ErrInvalid, "negative")
	runJob(t, cfg, 1, func(r *rank) {
		fails(open(r.ctx, cfg), store.ErrLocked)
		_, err := ckpt.Open(r.ctx, nil, cfg)
		fails(err, mpi.ErrInvalid)
	})
}
