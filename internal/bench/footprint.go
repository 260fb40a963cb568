package bench

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

// These tests measure rank 0, while rank 1 makes it wait or floods it.

func usage() (ru syscall.Rusage) {
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &ru) // it fails only for a bad argument
	return ru
}

func cpuTime() time.Duration {
	ru := usage()
	return time.Duration(ru.Utime.Nano() + ru.Stime.Nano())
}

// peakResident returns the most MiB that the process has had resident.
func peakResident() (float64, error) {
	if runtime.GOOS != "linux" {
		return float64(usage().Maxrss) / (1 << 20), nil
	}
	// Linux's Maxrss also counts the launcher, of which a rank starts as a copy.
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	return kib / 1024, err
}

func idle(r *rank) (float64, error) {
	if err := r.world.Barrier(r.ctx); err != nil {
		return 0, err
	}
	if r.me == 1 {
		time.Sleep(time.Duration(r.size) * time.Millisecond)
		return 0, mpi.Send[byte](r.ctx, r.world, nil, 0, 1)
	}
	start, used := time.Now(), cpuTime()
	_, err := mpi.Recv[byte](r.ctx, r.world, nil, 1, 1)
	return 100 * (cpuTime() - used).Seconds() / time.Since(start).Seconds(), err
}

func resident(r *rank) (float64, error) {
	if _, err := idle(r); err != nil {
		return 0, err
	}
	return peakResident()
}

// flood is at its worst for the receiver: every message has a tag of its own, and
// the one behind them all is received first.
func flood(r *rank) (float64, error) {
	buf := make([]byte, 1024)
	if r.me == 1 {
		reqs := make([]mpi.Request, r.size+1)
		for tag := range reqs {
			reqs[tag] = mpi.Isend(r.world, buf, 0, tag)
		}
		return 0, mpi.WaitAll(r.ctx, reqs...)
	}
	for i := range r.size + 1 {
		if _, err := mpi.Recv(r.ctx, r.world, buf, 1, (r.size+i)%(r.size+1)); err != nil {
			return 0, err
		}
	}
	return peakResident()
}
