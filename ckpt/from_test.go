package ckpt_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
)

func TestFromGoesWithEachChoice(t *testing.T) {
	other := fresh(t)
	other.Identity = "rate 1"
	count(t, other, 0, 3, "RAILYARD_CKPT_KEEP_EVERY=1")
	from := "RAILYARD_CKPT_FROM= " + other.Dir + "/ "
	for resume, step := range map[string]int{"auto": 3, "any": 3, "must": 3, "1": 1, "never": 0} {
		// When Slurm starts the job again it goes on from what it has saved, if anything.
		cfg, job := ckpt.Config{Dir: t.TempDir()}, []string{from, "RAILYARD_CKPT_RESUME=" + resume, "SLURM_JOB_ID=7", "SLURM_RESTART_COUNT=1"}
		count(t, cfg, step, 0, job...)
		count(t, cfg, step, 1, job...)
		count(t, cfg, step+1, 0, job...)
		equal("its own checkpoints", []uint64{uint64(step + 1)}, kept(t, cfg.Dir))
	}
	equal("the other's checkpoints", []uint64{3, 2, 1}, kept(t, other.Dir))

	cfg := ckpt.Config{Dir: t.TempDir()}
	cfg.From, cfg.Identity = other.Dir, "rate 5"
	runJob(t, cfg, 2, func(r *rank) {
		must(r.Protect("step", new(0)))
		r.cannotRestore(ckpt.ErrMismatch, other.Dir, `"rate 1"`)
	})
	cfg.Resume = ckpt.ResumeAny
	count(t, cfg, 3, 0)
	cfg.From = t.TempDir()
	runJob(t, cfg, 2, func(r *rank) { r.cannotRestore(store.ErrInvalid, "RAILYARD_CKPT_FROM", "no checkpoint") })
}

// One rank dies before the job's first save, and another after it or, with no save, before Close.
func TestJobThatBeganFromAnothersDirectoryIsReplayed(t *testing.T) {
	const cells = 12
	count := func(r *mortal, cfg ckpt.Config, from, until int) {
		step, each := 0, cells/r.World.Size()
		block := make([]int, each)
		cfg.FlushEvery, cfg.Timeout = store.Never, 10*time.Second
		m := get(ckpt.Open(r.ctx, r.World, cfg))
		must(m.ProtectShared("step", &step), m.ProtectBlock("block", &block, ckpt.Block{Global: []int{cells}, Offset: []int{r.me * each}, Size: []int{each}}))
		equal("restored", from > 0, get(m.Restore(r.ctx)))
		for step < until {
			equal("a cell", step*(r.me*each+1), block[0])
			block[0] += r.me*each + 1
			for i := 1; i < each; i++ {
				block[i] = block[0] + i*(step+1)
			}
			r.confide(step)
			step++
			if step == 3 || step == 5 {
				r.dies(step / 2)
			}
			if step == 2 || step == 4 && r.seed%4 != 1 {
				must(m.Save(r.ctx))
			}
		}
		must(m.Close(r.ctx))
	}
	ordeal{Config: sim.Config{Ranks: 3}, earlier: func(r *mortal) { count(r, r.config(), 0, 2) }}.run(t, func(r *mortal) {
		cfg := r.config()
		cfg.From, cfg.Dir = cfg.Dir, filepath.Join(r.dir, "heir")
		count(r, cfg, 2, 6)
	})
}

func TestJobWhoseCheckpointIsMarkedBadIsReplayed(t *testing.T) {
	ordeal{Config: sim.Config{Ranks: 3}, seeds: 3}.run(t, func(r *mortal) {
		step := 0
		m := r.open(&step)
		get(m.Restore(r.ctx))
		if step == 0 {
			step++
			must(m.Save(r.ctx))
		}
		r.confide(step)
		if r.me == 0 {
			// The save may still be under way, and then there is nothing to mark yet.
			for a := (store.Archive{Dir: r.config().Dir}); a.MarkBad(r.ctx, 1) != nil; {
				r.Sleep(time.Millisecond)
			}
		}
		r.dies(1)
		r.confide(step)
		must(m.Close(r.ctx))
	})
}
