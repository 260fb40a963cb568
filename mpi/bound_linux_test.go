package mpi_test

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/mpi"
)

// procsVariable tells a test that it is bound to one CPU, and what GOMAXPROCS it must find.
const procsVariable = "MPI_TEST_PROCS"

// runBound runs the test again in a process that has one CPU, and in which Go preempts nothing.
func runBound(t *testing.T, env ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append([]string{"GODEBUG=asyncpreemptoff=1", "GOGC=off", "GORACE=atexit_sleep_ms=0"}, env...)
	var output []byte
	failure := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with its binding
		var allowed, one unix.CPUSet
		err := unix.SchedGetaffinity(0, &allowed)
		for cpu := 0; err == nil && one.Count() == 0; cpu++ {
			if allowed.IsSet(cpu) {
				one.Set(cpu)
				err = unix.SchedSetaffinity(0, &one)
			}
		}
		if err == nil {
			output, err = cmd.CombinedOutput()
		}
		failure <- err
	}()
	if err := <-failure; err != nil {
		t.Errorf("with %q: %v\n%s", env, err, output)
	}
}

func TestARankWithOneCPUAnswersWhileItComputes(t *testing.T) {
	procs, _ := strconv.Atoi(os.Getenv(procsVariable))
	if procs == 0 {
		runBound(t, procsVariable+"=2")
		runBound(t, procsVariable+"=1", "GOMAXPROCS=1")
		return
	}
	var computing, answered atomic.Bool
	onRanks(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		expectEqual(t, runtime.GOMAXPROCS(0), procs)
		if procs == 1 {
			return nil
		}
		if c.Rank() == 0 {
			defer answered.Store(true)
			for !computing.Load() {
				runtime.Gosched()
			}
			return mpi.Ssend(ctx, c, ascending(rendezvousLength), 1, 0)
		}
		r := mpi.Irecv(c, ascending(rendezvousLength), 0, 0)
		for !answered.Load() {
			computing.Store(true)
		}
		return mpi.WaitAll(ctx, r)
	})
}
