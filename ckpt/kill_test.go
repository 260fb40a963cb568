package ckpt_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/mpi"
)

// These variables make the test binary a rank, and have one kill itself.
const (
	roleVariable   = "CKPT_TEST_ROLE"
	victimVariable = "CKPT_TEST_VICTIM"
	delayVariable  = "CKPT_TEST_DELAY"
)

func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		m.Run()
		return
	}
	if os.Getenv(victimVariable) == os.Getenv("PMI_RANK") {
		time.AfterFunc(get(time.ParseDuration(os.Getenv(delayVariable))), die)
	}
	mpi.Main(map[string]func(context.Context, *mpi.Comm) error{
		"chatter": chatter, "loop": loop, "deaf": deaf, "pestered": pestered, "late": late, "reborn": reborn, "quiesce": timeQuiesce, "save": timeSave,
	}[role])
	syscall.Exit(0) // os.Exit would wait a second under the race detector
}

func die() {
	must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	select {}
}

func job(t *testing.T, role, dir string, env ...string) launch.Config {
	t.Helper()
	return launch.Config{
		Ranks: 3, Program: os.Args[0], Timeout: time.Minute,
		Env: slices.Concat(os.Environ(), []string{roleVariable + "=" + role, "RAILYARD_CKPT_DIR=" + dir}, env),
	}
}

// run returns a job's lines of output, sorted, and its standard error.
func run(t *testing.T, job launch.Config) (lines, complaints string, err error) {
	t.Helper()
	var stdout, stderr strings.Builder
	job.Stdout, job.Stderr = &stdout, &stderr
	err = launch.Run(t.Context(), job)
	return strings.Join(slices.Sorted(strings.Lines(stdout.String())), ""), stderr.String(), err
}

func mix(sum uint64, words []uint64) uint64 {
	for _, w := range words {
		sum = (sum ^ w) * 1099511628211
	}
	return sum
}

const resumed = "resumed from a checkpoint"

// chatter saves in every step, between its sends and the waits for its receives. A
// message that is lost, repeated or out of order changes what it prints.
func chatter(ctx context.Context, world *mpi.Comm) error {
	const steps, small, large, wild = 12, 1, 2, 3
	me, size := world.Rank(), world.Size()
	var state struct {
		Step     int
		Sum      uint64
		BySender [3]uint64
	}
	var ring *mpi.Comm
	m := get(ckpt.Open(ctx, world, ckpt.Config{MessageMemory: 100 << 10}))
	must(m.Protect("state", &state), m.Protect("ring", &ring))
	restored := get(m.Restore(ctx))
	if !restored {
		ring = get(world.Dup(ctx))
	} else {
		fmt.Fprintln(os.Stderr, resumed)
	}
	for ; state.Step < steps; state.Step++ {
		var sends []mpi.Request
		if !restored {
			long := slices.Repeat([]uint64{state.Sum, uint64(me)}, 5000<<(state.Step%3))
			sends = append(sends, mpi.Isend(ring, long, (me+1)%size, large), mpi.Isend(ring, long[:2], (me+1)%size, small))
			for to := range size {
				sends = append(sends, mpi.Isend(world, long[:1+state.Step*700], to, wild))
			}
		}
		first, short := make([]uint64, steps*700), make([]uint64, 2)
		anyone, neighbour := mpi.Irecv(world, first, mpi.AnySource, mpi.AnyTag), mpi.Irecv(ring, short, (me+size-1)%size, small)
		if !restored {
			if err := m.Save(ctx); err != nil {
				return err
			}
		}
		restored = false
		status, err := anyone.Wait(ctx)
		for words, left := first[:status.Count], size; ; {
			if err != nil {
				return err
			}
			state.BySender[status.Source] = mix(state.BySender[status.Source], words)
			if left == 1 {
				break
			}
			left--
			words, status, err = mpi.RecvSlice[uint64](ctx, world, mpi.AnySource, wild)
		}
		long, _, err := mpi.RecvSlice[uint64](ctx, ring, mpi.AnySource, large)
		if err := errors.Join(err, mpi.WaitAll(ctx, append(sends, neighbour)...)); err != nil {
			return err
		}
		state.Sum = mix(mix(state.Sum+1, long), short)
	}
	fmt.Println(me, state)
	return m.Close(ctx)
}

func TestAJobKilledAtAnyMomentEndsWithTheSameAnswer(t *testing.T) {
	t.Parallel()
	kills, seed := 6, uint64(time.Now().UnixNano())
	if os.Getenv("TEST_LONG") != "" {
		kills = 200
	}
	if text := os.Getenv("TEST_SEED"); text != "" {
		seed = get(strconv.ParseUint(text, 10, 64))
	}
	t.Logf("TEST_SEED=%d repeats the choice of victims and moments", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	began := time.Now()
	want, complaints, err := run(t, job(t, "chatter", t.TempDir()))
	if err != nil || strings.Count(want, "\n") != 3 {
		t.Fatalf("undisturbed: %v\n%s%s", err, want, complaints)
	}
	planned, resumptions := kills, 0
	for span, dir := time.Since(began), t.TempDir(); ; {
		var env []string
		if kills > 0 {
			env = []string{fmt.Sprint(victimVariable, "=", random.IntN(3)), fmt.Sprint(delayVariable, "=", time.Duration(random.Int64N(int64(span))))}
		}
		env = append(env, "RAILYARD_TRANSPORTS="+[]string{"^tcp", "tcp"}[kills%2])
		for _, way := range []string{"ASYNC", "INCREMENTAL", "COMPRESS"} {
			env = append(env, fmt.Sprint("RAILYARD_CKPT_", way, "=", random.IntN(2)))
		}
		got, complaints, err := run(t, job(t, "chatter", dir, env...))
		if strings.Contains(complaints, resumed) {
			resumptions++
		}
		if f, ok := errors.AsType[*launch.Failure](err); ok && f.Code == 128+int(syscall.SIGKILL) && kills > 0 {
			kills--
			continue
		}
		if err != nil || got != want {
			t.Fatalf("with %v: %v\n%s\ngot\n%swant\n%s", env, err, complaints, got, want)
		}
		if kills == 0 {
			// A few kills may all come before the first save, but many cannot.
			t.Logf("%d runs resumed after %d kills", resumptions, planned)
			if resumptions < planned/10 {
				t.Error("too few runs had a checkpoint to resume from")
			}
			return
		}
		span, dir = span-span/50, t.TempDir() // in case the first run was slow
	}
}

// loop counts steps until it is stopped, or until it has saved as often as its
// first argument says. With a second, a rank dies after each save but the last.
func loop(ctx context.Context, world *mpi.Comm) error {
	m, saves := get(ckpt.Open(ctx, world, ckpt.Config{})), 0
	must(m.ProtectShared("saves", &saves))
	get(m.Restore(ctx))
	if world.Rank() == 0 {
		fmt.Println("began after", saves)
	}
	for goal := get(strconv.Atoi(os.Args[1])); saves < goal; time.Sleep(time.Millisecond) {
		save, stop, err := m.Due(ctx)
		if save {
			saves++
		}
		if stop {
			return m.Stop(ctx)
		} else if save {
			err = errors.Join(m.Save(ctx), world.Barrier(ctx))
		}
		if err != nil {
			return err
		}
		if save && len(os.Args) > 2 && saves < goal && world.Rank() == saves%3 {
			die()
		}
	}
	return m.Close(ctx)
}

func TestTheLauncherRestartsAJobABoundedNumberOfTimes(t *testing.T) {
	t.Parallel()
	j := job(t, "loop", t.TempDir(), "RAILYARD_CKPT_INTERVAL=1ns", "RAILYARD_TRANSPORTS=tcp")
	j.Args, j.Recover, j.Restarts, j.Grace = []string{"4", "die"}, launch.RecoverRestart, 1, time.Minute
	lines, complaints, err := run(t, j)
	if want := "rank 2 was killed by signal 9 (SIGKILL); giving up after 1 restarts"; fmt.Sprint(err) != want || lines != "began after 0\nbegan after 1\n" {
		t.Fatalf("got %v, want %s\n%s%s", err, want, lines, complaints)
	}
	lines, complaints, err = run(t, j)
	if err != nil || lines != "began after 2\nbegan after 3\n" || !strings.Contains(complaints, "starting the job again (1 of 1)") {
		t.Errorf("got %v\n%s%s", err, lines, complaints)
	}
}

// deaf opens a manager, and never asks it what is due.
func deaf(ctx context.Context, world *mpi.Comm) error {
	get(ckpt.Open(ctx, world, ckpt.Config{}))
	fmt.Println("open")
	_, err := mpi.Probe[byte](ctx, world, mpi.AnySource, 0)
	return err
}

func TestTheTimeToSaveIsBounded(t *testing.T) {
	t.Parallel()
	j, signals := job(t, "deaf", t.TempDir()), make(chan os.Signal, 1)
	terminate := trigger(func() { signals <- syscall.SIGTERM })
	j.Stdout, j.Signals, j.SaveTime, j.Grace = &terminate, signals, 50*time.Millisecond, time.Hour
	if err := launch.Run(t.Context(), j); !strings.Contains(fmt.Sprint(err), "SIGTERM), and had not stopped after 50ms") {
		t.Errorf("got %v", err)
	}
}

// A trigger acts on the first output that it is given.
type trigger func()

func (f *trigger) Write(p []byte) (int, error) {
	if act := *f; act != nil {
		*f = nil
		act()
	}
	return len(p), nil
}

func TestSignalsSaveAndStop(t *testing.T) {
	t.Parallel()
	dir, signals := t.TempDir(), make(chan os.Signal, 2)
	for i, c := range []struct {
		act  trigger
		code int
	}{
		{func() { signals <- syscall.SIGUSR1 }, 0},
		{func() { signals <- syscall.SIGTERM; signals <- syscall.SIGTERM }, ckpt.ExitStopped},
		{func() { must(store.Halt(dir)) }, ckpt.ExitHalted},
	} {
		// The caches are lost each time, so only a flush can keep the count.
		j := job(t, "loop", dir, "RAILYARD_CKPT_CACHE="+t.TempDir(), "RAILYARD_CKPT_RESUME=any", "RAILYARD_LOG=error")
		var stdout, stderr strings.Builder
		j.Args, j.Recover, j.Restarts, j.Grace, j.Signals = []string{fmt.Sprint(i + 1)}, launch.RecoverRestart, 1, time.Nanosecond, signals
		j.Stdout, j.Stderr = io.MultiWriter(&stdout, &c.act), &stderr
		err, code := launch.Run(t.Context(), j), 0
		if f, ok := errors.AsType[*launch.Failure](err); ok {
			code = f.Code
		}
		if code != c.code || stdout.String() != fmt.Sprintln("began after", i) || stderr.Len() > 0 || store.HaltRequested(dir) {
			t.Fatalf("run %d: got %v, want the code %d\n%s%s", i, err, c.code, &stdout, &stderr)
		}
	}
}
