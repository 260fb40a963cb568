package ckpt_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/mpi"
)

func codeOf(err error) int {
	if f, ok := errors.AsType[*launch.Failure](err); ok {
		return f.Code
	}
	return 0
}

// pestered is sent SIGTERM before its save, during it, and after it has stopped.
func pestered(ctx context.Context, world *mpi.Comm) error {
	pester := func() {
		for range 3 {
			must(syscall.Kill(os.Getpid(), syscall.SIGTERM))
			time.Sleep(5 * time.Millisecond)
		}
	}
	m := get(ckpt.Open(ctx, world, ckpt.Config{}))
	must(m.ProtectFile("file", writing(pester), ignoring))
	if world.Rank() == 0 {
		pester()
	}
	for {
		if _, stop, err := m.Due(ctx); err != nil {
			return err
		} else if stop {
			defer pester()
			return m.Stop(ctx)
		}
	}
}

func TestNoSIGTERMEndsAJobThatIsStopping(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if _, complaints, err := run(t, job(t, "pestered", dir)); codeOf(err) != ckpt.ExitStopped || len(kept(t, dir)) != 1 {
		t.Errorf("got %v\n%s", err, complaints)
	}
}

func TestAJobBehindAWrapperSavesAndStops(t *testing.T) {
	t.Parallel()
	j, signals := job(t, "loop", t.TempDir()), make(chan os.Signal, 1)
	terminate := trigger(func() { signals <- syscall.SIGTERM })
	j.Program, j.Args = "/bin/sh", []string{"-c", `"$0" 1; exit $?`, j.Program}
	j.Stdout, j.Stderr, j.Signals = &terminate, t.Output(), signals
	if err := launch.Run(t.Context(), j); codeOf(err) != ckpt.ExitStopped {
		t.Errorf("got %v", err)
	}
}

func TestARestartThatCannotHelpIsNotTried(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	try := func(mode launch.Recovery, arg string, texts ...string) {
		t.Helper()
		j := job(t, "loop", dir, "RAILYARD_CKPT_INTERVAL=1ns")
		j.Args, j.Recover, j.Restarts, j.ReplayTries = []string{arg}, mode, 3, 3
		_, complaints, err := run(t, j)
		for _, text := range texts {
			if !strings.Contains(fmt.Sprint(err, complaints), text) {
				t.Errorf("%q is not in %v\n%s", text, err, complaints)
			}
		}
		if (err == nil) != (texts == nil) || strings.Contains(complaints, "starting the job again (") {
			t.Errorf("got %v\n%s", err, complaints)
		}
	}
	try(launch.RecoverNone, "1")
	for _, mode := range []launch.Recovery{launch.RecoverRestart, launch.RecoverReplay} {
		try(mode, "2", `the arguments ["1"]`, `the arguments ["2"]`, "would not help")
		runJob(t, ckpt.Config{Dir: dir}, 1, func(*rank) { try(mode, "1", "in use by a live job", "would not help") })
	}
}

func TestARestartGoesOnFromWhatAFreshStartHasSaved(t *testing.T) {
	t.Parallel()
	j := job(t, "loop", t.TempDir(), "RAILYARD_CKPT_INTERVAL=1ns", "RAILYARD_CKPT_RESUME=never")
	j.Args, j.Recover, j.Restarts = []string{"2", "die"}, launch.RecoverRestart, 1
	for range 2 {
		if lines, complaints, err := run(t, j); err != nil || lines != "began after 0\nbegan after 1\n" {
			t.Fatalf("got %v\n%s%s", err, lines, complaints)
		}
	}
}

// late fails in its first run when its time limit has passed, and in its second says what is due.
func late(ctx context.Context, world *mpi.Comm) error {
	const limit = time.Second
	m := get(ckpt.Open(ctx, world, ckpt.Config{TimeLimit: limit}))
	if os.Getenv("RAILYARD_LAUNCHER_RESTARTS") == "0" {
		time.Sleep(limit)
		die()
	}
	_, stop, err := m.Due(ctx)
	fmt.Println("stop:", stop)
	return errors.Join(err, m.Close(ctx))
}

func TestATimeLimitCountsAcrossRestarts(t *testing.T) {
	t.Parallel()
	j := job(t, "late", t.TempDir())
	j.Ranks, j.Recover, j.Restarts = 1, launch.RecoverRestart, 1
	if lines, complaints, err := run(t, j); err != nil || lines != "stop: true\n" {
		t.Errorf("got %v\n%s%s", err, lines, complaints)
	}
}

// reborn crashes with its manager open, and in its next run gets SIGTERM before it has opened one.
func reborn(ctx context.Context, world *mpi.Comm) error {
	if os.Getenv("RAILYARD_LAUNCHER_RESTARTS") == "0" {
		get(ckpt.Open(ctx, world, ckpt.Config{}))
		die()
	}
	must(syscall.Kill(os.Getpid(), syscall.SIGTERM))
	select {}
}

func TestASIGTERMBetweenARestartAndOpenStopsTheJob(t *testing.T) {
	t.Parallel()
	j := job(t, "reborn", t.TempDir())
	j.Ranks, j.Recover, j.Restarts = 1, launch.RecoverRestart, 3
	if _, complaints, err := run(t, j); codeOf(err) != ckpt.ExitStopped {
		t.Errorf("got %v\n%s", err, complaints)
	}
}
