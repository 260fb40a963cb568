package ckpt_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/launch"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// measure runs a role on four processes for b.N rounds, and reports the figures
// that rank 0 prints, one to a line with its unit.
func measure(b *testing.B, role string) {
	b.Helper()
	var out strings.Builder
	err := launch.Run(b.Context(), launch.Config{
		Ranks: 4, Program: os.Args[0], Args: []string{strconv.Itoa(b.N), b.TempDir()}, Bind: true,
		Env: append(os.Environ(), roleVariable+"="+role), Stdout: &out, Stderr: os.Stderr,
	})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	for line := range strings.Lines(out.String()) {
		fields := strings.Fields(line)
		b.ReportMetric(get(strconv.ParseFloat(fields[0], 64)), fields[1])
	}
}

// timed returns the time in seconds from a barrier until the slowest rank has done f.
func timed(ctx context.Context, world *mpi.Comm, f func()) float64 {
	must(world.Barrier(ctx))
	began := time.Now()
	f()
	took := []float64{time.Since(began).Seconds()}
	must(mpi.Allreduce(ctx, world, took, took, mpi.Max))
	return took[0]
}

func median(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }

// BenchmarkQuiesce times a cut and its end, with a message in flight to each rank.
func BenchmarkQuiesce(b *testing.B) { measure(b, "quiesce") }

func timeQuiesce(ctx context.Context, world *mpi.Comm) error {
	among := world.Internal()
	cuts, buf := world.Runtime().Engine().Checkpointer(), make([]byte, 64)
	var times []float64
	for range get(strconv.Atoi(os.Args[1])) {
		times = append(times, timed(ctx, world, func() {
			must(mpi.Send(ctx, world, buf, (world.Rank()+1)%world.Size(), 0))
			get(cuts.Quiesce(ctx, among.P, pml.CutOptions{})).Resume()
		}))
		get(mpi.Recv(ctx, world, buf, mpi.AnySource, 0))
	}
	if world.Rank() == 0 {
		fmt.Printf("%f µs-median\n%f µs-p99\n", 1e6*median(times), 1e6*slices.Sorted(slices.Values(times))[len(times)*99/100])
	}
	return nil
}

// BenchmarkSave times Save of 256 MiB on each rank, in turn with a plain write and
// fsync of the same bytes. Both delete the previous copy. It writes under TMPDIR.
func BenchmarkSave(b *testing.B) { measure(b, "save") }

func timeSave(ctx context.Context, world *mpi.Comm) error {
	data, dir := slices.Repeat([]byte("railyard"), 32<<20), os.Args[2]
	before := peakMemory()
	m := get(ckpt.Open(ctx, world, ckpt.Config{Dir: filepath.Join(dir, "ckpt"), Keep: 1}))
	must(m.Protect("data", &data))
	var plain, saves []float64
	path := filepath.Join(dir, strconv.Itoa(world.Rank()))
	for range 1 + get(strconv.Atoi(os.Args[1])) {
		plain = append(plain, timed(ctx, world, func() {
			f := get(os.Create(path + ".new"))
			get(f.Write(data))
			must(f.Sync(), f.Close(), os.Rename(f.Name(), path))
		}))
		saves = append(saves, timed(ctx, world, func() { must(m.Save(ctx)) }))
	}
	extra := []float64{peakMemory() - before}
	err := mpi.Allreduce(ctx, world, extra, extra, mpi.Max)
	if save, write := median(saves[1:]), median(plain[1:]); world.Rank() == 0 { // the first has nothing to delete
		fmt.Printf("%f s-save\n%f s-plain\n%f x-plain\n%f MiB-extra\n", save, write, save/write, extra[0])
	}
	return errors.Join(err, m.Close(ctx))
}

// peakMemory returns the most that the process has had resident, in MiB.
func peakMemory() float64 {
	var usage syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	if runtime.GOOS == "darwin" {
		usage.Maxrss >>= 10
	}
	return float64(usage.Maxrss) / 1024
}
