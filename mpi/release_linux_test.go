package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/railyard-mpi/railyard/mpi"
)

// holdings is what a process has of the things that a runtime takes.
type holdings struct{ descriptors, memfds, heap int }

func measureHoldings(t *testing.T) holdings {
	runtime.GC()
	runtime.GC() // a sync.Pool is emptied by the second
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	descriptors, err := os.ReadDir("/proc/self/fd")
	maps, mapsErr := os.ReadFile("/proc/self/maps")
	if err := errors.Join(err, mapsErr); err != nil {
		t.Fatal(err)
	}
	return holdings{len(descriptors), strings.Count(string(maps), "memfd:railyard"), int(stats.HeapAlloc)}
}

// takeMemory uses every kind of memory that a runtime has, and frees none.
func takeMemory(ctx context.Context, c *mpi.Comm) error {
	buf, err := mpi.Alloc[float64](c, 1<<19)
	if err != nil {
		return err
	}
	peer := 1 - c.Rank()
	return errors.Join(
		mpi.Allreduce(ctx, c, buf, buf, mpi.Sum),
		lastOf2(mpi.SendrecvReplace(ctx, c, buf, peer, 0, peer, 0)),
		lastOf2(mpi.NewWindow(ctx, c, buf)),
		c.Barrier(ctx))
}

func TestARuntimeThatHasEndedHoldsNothing(t *testing.T) {
	for _, transport := range []string{"local", "shm", "tcp"} {
		for _, ending := range []error{nil, errors.New("it gives up")} {
			t.Run(fmt.Sprint(transport, " ", ending), func(t *testing.T) {
				var (
					mu     sync.Mutex
					worlds []*mpi.Comm // a program may keep these
				)
				run := func() {
					earlier := goleak.IgnoreCurrent()
					err := mpi.RunLocal(t.Context(), 2, func(ctx context.Context, c *mpi.Comm) error {
						mu.Lock()
						worlds = append(worlds, c)
						mu.Unlock()
						return errors.Join(takeMemory(ctx, c), ending)
					}, mpi.WithEnv(nil), mpi.WithTransports(transport))
					if !errors.Is(err, ending) {
						t.Fatal(err)
					}
					goleak.VerifyNone(t, earlier)
				}
				run()
				before := measureHoldings(t)
				const jobs, perRank = 8, 256 << 10
				for range jobs {
					run()
				}
				after := measureHoldings(t)
				if after.descriptors > before.descriptors || after.memfds > before.memfds || after.heap-before.heap > jobs*2*perRank {
					t.Errorf("before %d jobs the process had %+v, and after them %+v", jobs, before, after)
				}
				t.Log(before, after)
				runtime.KeepAlive(worlds)
			})
		}
	}
}
