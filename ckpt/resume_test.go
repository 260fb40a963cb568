package ckpt_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// count runs a job that restores a number, checks it, and saves the next so many.
func count(t *testing.T, cfg ckpt.Config, from, saves int, env ...string) {
	t.Helper()
	runJob(t, cfg, 2, func(r *rank) {
		step := 0
		must(r.Protect("step", &step))
		equal("restored", from > 0, get(r.Restore(r.ctx)))
		equal("the step", from, step)
		for range saves {
			step++
			r.save()
		}
	}, mpi.WithEnv(env))
}

func kept(t *testing.T, dir string) (ids []uint64) {
	for _, s := range get(store.Archive{Dir: dir}.List(t.Context())) {
		ids = append(ids, s.ID)
	}
	return ids
}

func TestAnotherComputationIsRefusedAndLosesNothing(t *testing.T) {
	cfg := fresh(t)
	cfg.Identity = "rate 1"
	count(t, cfg, 0, 2)
	other := cfg
	other.Identity = "rate 5"
	for _, ranks := range []int{3, 2} {
		runJob(t, other, ranks, func(r *rank) {
			must(r.Protect("step", new(0)))
			r.cannotRestore(ckpt.ErrMismatch, `"rate 1"`, `"rate 5"`, "RAILYARD_CKPT_RESUME")
			for range 3 * (3 - ranks) { // the program starts afresh all the same
				r.save()
			}
		})
	}
	equal("the checkpoints", []uint64{5, 4, 2, 1}, kept(t, cfg.Dir))
	count(t, cfg, 2, 1, "RAILYARD_CKPT_RESUME=2")
	count(t, other, 3, 0, "RAILYARD_CKPT_RESUME= Any ")
	count(t, ckpt.Config{Dir: cfg.Dir}, 3, 0)
}

func TestResumeChoosesWhereAJobBegins(t *testing.T) {
	cfg := fresh(t)
	refused := func(resume ckpt.Resume, cause error, text string) {
		runJob(t, ckpt.Config{Dir: cfg.Dir, Resume: resume}, 2, func(r *rank) { r.cannotRestore(cause, text) })
	}
	refused(ckpt.ResumeMust, store.ErrNoCheckpoint, "RAILYARD_CKPT_RESUME is must")
	count(t, cfg, 0, 3)
	count(t, cfg, 3, 0, "RAILYARD_CKPT_RESUME=must")
	refused(ckpt.ResumeFrom(1), store.ErrInvalid, "[3 2]")
	count(t, cfg, 2, 0, "RAILYARD_CKPT_RESUME=00000002")

	// A job that is requeued goes on from what it has saved, and only from that.
	job := []string{"RAILYARD_CKPT_RESUME=never", "SLURM_JOB_ID=7"}
	requeued := append(slices.Clone(job), "SLURM_RESTART_COUNT=1")
	count(t, cfg, 0, 1, requeued...)
	count(t, cfg, 1, 1, requeued...)
	count(t, cfg, 0, 2, job...)
	equal("the checkpoints", []uint64{7, 6}, kept(t, cfg.Dir))
	count(t, cfg, 0, 0, append(job, "RAILYARD_LAUNCHER_BEGAN=1", "RAILYARD_LAUNCHER_RESTARTS=1")...) // a later step of the job

	err := mpi.RunLocal(t.Context(), 1, nil, mpi.WithEnv([]string{"RAILYARD_CKPT_RESUME=newest"}))
	fails(err, mpi.ErrInvalid, "RAILYARD_CKPT_RESUME", "auto, any, must, never")
}

func TestASliceThatNeverChangedItsLengthMustHaveIt(t *testing.T) {
	cfg := fresh(t)
	type state struct {
		Named map[string][]float64
		Log   []string
	}
	var grid, queue []int
	var s state
	run := func(cells, columns int, body func(r *rank)) {
		grid, queue, s = make([]int, cells), []int{1}, state{map[string][]float64{"u": make([]float64, columns)}, []string{"begun"}}
		runJob(t, cfg, 1, func(r *rank) {
			must(r.Protect("grid", &grid), r.Protect("queue", &queue), r.Protect("state", &s))
			body(r)
		})
	}
	run(4, 3, func(r *rank) {
		queue, s.Log = append(queue, 2), nil
		r.save()
	})
	// Neither an empty slice nor a run in which nothing grows makes it forget which do.
	for _, cells := range []int{0, 4} {
		run(cells, 3, func(r *rank) {
			r.restore()
			equal("the lengths", []int{4, 2, 0}, []int{len(grid), len(queue), len(s.Log)})
			r.save()
		})
		run(5, 3, func(r *rank) { r.cannotRestore(ckpt.ErrMismatch, `"grid"`, "had 4 elements", "now there are 5") })
		run(4, 2, func(r *rank) { r.cannotRestore(ckpt.ErrMismatch, "at .Named[], taken together, had 3 elements") })
	}
	run(4, 3, func(r *rank) {
		r.restore()
		grid = grid[:1]
		r.restore() // a job may always go back to its own
		equal("the length", 4, len(grid))
	})
}

func TestWhatRefersToProtectedStateStaysTied(t *testing.T) {
	cfg := fresh(t)
	type state struct {
		Source *rand.PCG
		Field  []float64
		Out    io.Writer `msgpack:"-"`
	}
	runJob(t, cfg, 1, func(r *rank) {
		must(r.Protect("state", &state{Source: rand.NewPCG(3, 4), Field: []float64{1, 2}}),
			r.Protect("current", &[]int{5}), r.Protect("best", &[]int{6}), r.Protect("view", &[]int{5}),
			r.Protect("row", &[]int{8}), r.Protect("flat", &[]int{7, 8, 9}), r.Save(r.ctx))
	})
	runJob(t, cfg, 1, func(r *rank) {
		s, current := state{rand.NewPCG(1, 2), make([]float64, 2), io.Discard}, []int{0}
		random, second, best, view := rand.New(s.Source), s.Field[1:], current, current
		must(r.Protect("state", &s), r.Protect("current", &current), r.Protect("best", &best), r.Protect("view", &view))
		flat := make([]int, 3)
		must(r.Protect("row", new(flat[1:2])), r.Protect("flat", new(flat)))
		r.restore()
		equal("the slice with a row that is protected too", []int{7, 8, 9}, flat)
		equal("the state", []any{rand.NewPCG(3, 4).Uint64(), 2.0, true}, []any{random.Uint64(), second[0], s.Out != nil})
		equal("the slices that began as one", []any{5, 6, true}, []any{current[0], best[0], &view[0] == &current[0]})
	})
}

func TestVariablesThatReferToEachOtherComeBackRight(t *testing.T) {
	cfg := fresh(t)
	type holder struct {
		Buf  [2]int
		Name string
	}
	runJob(t, cfg, 1, func(r *rank) {
		a, b, h := []int{1}, []int{2}, holder{Buf: [2]int{3, 4}}
		must(r.Protect("a", &a), r.Protect("b", &b), r.Protect("front", new(&b)), r.Protect("view", new(h.Buf[:])), r.Protect("holder", &h), r.Save(r.ctx))
	})
	runJob(t, cfg, 1, func(r *rank) {
		a, b, h := []int{0}, []int{0}, new(holder)
		front, view := &a, h.Buf[:]
		must(r.Protect("a", &a), r.Protect("b", &b), r.Protect("front", &front), r.Protect("view", &view), r.Protect("holder", h))
		r.restore()
		equal("the contents", []any{1, 2, 2, 4, true}, []any{a[0], b[0], (*front)[0], view[1], &view[0] == &h.Buf[0]})
	})
}

func TestReorderedFieldsAreRefused(t *testing.T) {
	type before struct{ X, V, Mass float64 }
	type after struct{ Mass, X, V float64 }
	type renamedType before
	for name, pointers := range map[string][3]func(*rank) any{
		"a value":  {func(*rank) any { return new(before) }, func(*rank) any { return new(after) }, func(*rank) any { return new(renamedType) }},
		"a slice":  {func(*rank) any { return new([]before) }, func(*rank) any { return new([]after) }, func(*rank) any { return new([]renamedType) }},
		"an array": {func(*rank) any { return new(before) }, func(*rank) any { return new([3]float64) }, func(*rank) any { return new(before) }},
		"a map":    {func(*rank) any { return new(map[int]*before) }, func(*rank) any { return new(map[int]*after) }, func(*rank) any { return new(map[int]*before) }},
		"a window": {
			func(r *rank) any { return new(get(mpi.NewWindow(r.ctx, r.world, make([]before, 1)))) },
			func(*rank) any { return new(*mpi.Window[after]) }, func(*rank) any { return new(*mpi.Window[before]) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := fresh(t)
			runJob(t, cfg, 1, func(r *rank) { must(r.Protect("p", pointers[0](r)), r.Save(r.ctx)) })
			runJob(t, cfg, 1, func(r *rank) {
				must(r.Protect("p", pointers[1](r)))
				r.cannotRestore(ckpt.ErrMismatch, "struct{X float64; V float64; Mass float64}")
				must(r.Unprotect("p"), r.Protect("p", pointers[2](r)))
				r.restore()
			})
		})
	}
}

type event struct {
	Kind int32
	Time float64
}

// soiled returns equal events whose padding holds the given byte.
func soiled(dirt byte) []event {
	events := make([]event, 2)
	layout.Bytes(events)[4], layout.Bytes(events)[21] = dirt, dirt
	return events
}

func TestPaddingIsNoPartOfASharedValue(t *testing.T) {
	runJob(t, fresh(t), 2, func(r *rank) {
		events := soiled(byte(r.me))
		must(r.ProtectShared("slice", &events), r.ProtectShared("value", &events[0]), r.ProtectShared("map", &map[string][]event{"": events}))
		r.save()
		events[1].Kind = int32(r.me)
		fails(r.Save(r.ctx), mpi.ErrInvalid, "is shared")
	})
}

func TestAnUnreportedIgetIsKeptOrFailsTheSave(t *testing.T) {
	cfg := fresh(t)
	type state struct{ Buffers map[string][]int }
	runJob(t, cfg, 2, func(r *rank) {
		w, plain, s := get(mpi.NewWindow(r.ctx, r.world, []int{r.me + 7})), []int{0, 0}, state{map[string][]int{"": {0}}}
		must(r.Protect("plain", &plain), r.Protect("state", &s))
		lost := mpi.Iget(w, make([]int, 1), w.Region(r.next), 0)
		fails(r.Save(r.ctx), mpi.ErrInvalid, "Iget of 8 bytes")
		get(lost.Wait(r.ctx))
		first, second := mpi.Iget(w, plain[1:], w.Region(r.next), 0), mpi.Iget(w, s.Buffers[""], w.Region(r.next), 0)
		must(r.Save(r.ctx), mpi.WaitAll(r.ctx, first, second), w.Free(r.ctx))
	})
	runJob(t, cfg, 2, func(r *rank) {
		var plain []int
		var s state
		must(r.Protect("plain", &plain), r.Protect("state", &s))
		r.restore()
		equal("the results", []int{r.next + 7, r.next + 7}, []int{plain[1], s.Buffers[""][0]})
	})
}

func TestAnErrorHasTheSameCausesOnEveryRank(t *testing.T) {
	errOwn := errors.New("the program's own")
	runJob(t, fresh(t), 3, func(r *rank) {
		var inHook, inWrite, inRead error
		onOne := func(err *error) error { return []error{nil, *err, nil}[r.me] }
		must(r.AddHooks(ckpt.Hooks{Before: func(context.Context) error { return onOne(&inHook) }}),
			r.ProtectFile("file", func(io.Writer) error { return onOne(&inWrite) }, func(io.Reader) error { return onOne(&inRead) }), r.Save(r.ctx))
		for _, cause := range []error{errOwn, fs.ErrNotExist, context.Canceled, mpi.ErrType, store.ErrLocked, ckpt.ErrMismatch} {
			inHook, inWrite, inRead = cause, nil, nil
			fails(r.Save(r.ctx), cause)
			inHook, inWrite, inRead = nil, cause, cause
			fails(r.Save(r.ctx), cause)
			r.cannotRestore(cause)
		}
	})
}

func TestACrashLoopDoesNotPushOutTheCheckpointBefore(t *testing.T) {
	cfg := fresh(t)
	var state struct {
		Step    int
		Elapsed time.Duration
		Stamp   int64
	}
	var env []string
	runSteps := func(steps ...int) {
		runJob(t, cfg, 1, func(r *rank) {
			must(r.Protect("state", &state), r.ProtectFile("file", writing(func() {}), ignoring))
			get(r.Restore(r.ctx))
			state.Elapsed, state.Stamp = state.Elapsed+1, time.Now().UnixNano()
			for _, n := range steps {
				state.Step += n
				r.save()
			}
		}, mpi.WithEnv(env))
	}
	runSteps(1, 1)
	runSteps(0)
	runSteps(0, 0)
	equal("the checkpoints", []uint64{5, 1}, kept(t, cfg.Dir))
	runSteps(1)
	equal("the checkpoints after a step", []uint64{6, 5}, kept(t, cfg.Dir))
	env = []string{"RAILYARD_LAUNCHER_RESTARTS=1"}
	runSteps(1)
	equal("the checkpoints after a crash", []uint64{7, 5}, kept(t, cfg.Dir))
	cfg.Keep = 3
	runSteps(0)
	equal("the checkpoints while there is room", []uint64{8, 7, 5}, kept(t, cfg.Dir))
}

// logOf runs two ranks, which need not close their manager, and returns their lines of log.
func logOf(t *testing.T, cfg ckpt.Config, body func(r *rank), env ...string) []string {
	log := get(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	must(mpi.RunLocal(t.Context(), 2, func(ctx context.Context, world *mpi.Comm) error {
		body(&rank{Manager: get(ckpt.Open(ctx, world, cfg)), ctx: ctx, world: world, me: world.Rank()})
		return nil
	}, mpi.WithEnv(env), mpi.WithLogger(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})))))
	return slices.Collect(strings.Lines(string(get(os.ReadFile(log.Name())))))
}

func says(t *testing.T, lines []string, texts ...string) {
	t.Helper()
	if !slices.EqualFunc(lines, texts, strings.Contains) {
		t.Errorf("the log is %q, and should say %q", lines, texts)
	}
}

func TestWhatAUserWouldNotExpectIsLoggedOnce(t *testing.T) {
	cfg := fresh(t)
	use := func(r *rank) {
		get(r.Restore(r.ctx))
		for range 2 {
			_, stop, err := r.Due(r.ctx)
			equal("stop", false, stop)
			must(err, r.Save(r.ctx))
		}
		must(r.Close(r.ctx))
	}
	const restored = `"restored a checkpoint" rank=0 checkpoint=2 age=`
	says(t, logOf(t, cfg, use, "RAILYARD_CKPT_DIR="+cfg.Dir+"/", "RAILYARD_CKPT_KEEP=3"))
	says(t, logOf(t, cfg, use, "RAILYARD_RECOVER=restart"), restored, "nothing makes saves due")

	cfg = ckpt.Config{Dir: t.TempDir(), Interval: time.Hour}
	says(t, logOf(t, cfg, use, "RAILYARD_RECOVER=restart", "RAILYARD_CKPT_DIR=elsewhere", "RAILYARD_CKPT_INTERVAL=1s"),
		"--ckpt-dir, has no effect", "--ckpt-interval, has no effect")
	must(store.Halt(cfg.Dir))
	says(t, logOf(t, cfg, use), "ignoring a request to halt", restored)
}

func TestAProgramThatDoesNotCloseItsManagerIsFlushed(t *testing.T) {
	cfg := fresh(t)
	cfg.Cache = t.TempDir()
	says(t, logOf(t, cfg, func(r *rank) { r.save() }), "flushing the last checkpoint")
	equal("the durable checkpoints", []uint64{1}, kept(t, cfg.Dir))

	for range 2 { // with nothing to flush, it only unlocks
		says(t, logOf(t, cfg, func(*rank) {}), "has not closed")
	}

	// A rank that goes on asking does not wait for ever.
	err := mpi.RunLocal(t.Context(), 2, func(ctx context.Context, world *mpi.Comm) error {
		m := get(ckpt.Open(ctx, world, cfg))
		must(m.Save(ctx))
		if world.Rank() == 0 {
			return nil
		}
		_, _, err := m.Due(ctx)
		return err
	}, mpi.WithLogLevel(slog.LevelError))
	if err == nil {
		t.Error("Due succeeded with one rank gone")
	}
}

func TestAHaltEndsWithItsJob(t *testing.T) {
	cfg := fresh(t)
	mpitest.Run(t, 1, func(ctx context.Context, world *mpi.Comm) error {
		time.Sleep(20 * time.Millisecond) // a file's time is coarser than the clock's
		must(store.Halt(cfg.Dir))
		m := get(ckpt.Open(ctx, world, cfg))
		_, stop, err := m.Due(ctx)
		equal("stop, after a request between the start and Open", true, stop)
		return errors.Join(err, m.Close(ctx))
	})
	equal("a request after Close", false, store.HaltRequested(cfg.Dir))

	// It holds for a job that is requeued, even one that is stopping for another reason.
	must(store.Halt(cfg.Dir))
	runJob(t, cfg, 2, func(r *rank) {
		err := r.Stop(r.ctx)
		fails(err, ckpt.ErrHalted)
		fails(err, ckpt.ErrStopped)
	}, mpi.WithEnv([]string{"SLURM_JOB_ID=7", "SLURM_RESTART_COUNT=1"}))
	equal("a request after Stop", false, store.HaltRequested(cfg.Dir))
}
