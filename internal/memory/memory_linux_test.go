package memory_test

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"testing"

	"github.com/railyard-mpi/railyard/internal/memory"
	"github.com/railyard-mpi/railyard/internal/testing/memorytest"
)

const room = 512 << 20

// exhaust allocates pieces of a size until it is refused.
func exhaust(t *testing.T, size int) (kept [][]byte) {
	for len(kept) <= 2*room/size {
		piece, err := memory.Make[byte](size)
		if err != nil {
			if !errors.Is(err, memory.ErrExhausted) {
				t.Errorf("got %v", err)
			}
			return kept
		}
		kept = append(kept, piece)
	}
	t.Error("nothing was refused")
	return kept
}

func TestRunningOutIsAnErrorAtAnySize(t *testing.T) {
	for name, limit := range map[string]func(*testing.T, int){"addresses": memorytest.LimitAddresses, "data": memorytest.LimitData} {
		for _, size := range []int{40 << 10, 1 << 20, 30 << 20, 100 << 20} {
			t.Run(fmt.Sprint(name, size), func(t *testing.T) {
				if !memorytest.Isolate(t) {
					return
				}
				limit(t, room)
				var (
					all  [4][][]byte
					done sync.WaitGroup
				)
				for i := range all {
					done.Go(func() { all[i] = exhaust(t, size) })
				}
				done.Wait()
				if got := size * (len(all[0]) + len(all[1]) + len(all[2]) + len(all[3])); got < room/3 {
					t.Errorf("it was refused after %d of %d bytes", got, room)
				}
			})
		}
	}
}

func TestGarbageDoesNotCountAgainstTheLimit(t *testing.T) {
	if !memorytest.Isolate(t) {
		return
	}
	const size = 50 << 20
	memorytest.LimitAddresses(t, room)
	runtime.KeepAlive(exhaust(t, size))
	for i := range 20 {
		if _, err := memory.Make[byte](size); err != nil {
			t.Fatalf("piece %d: %v", i, err)
		}
	}
}

func TestSizesThatNoSystemHasAreErrors(t *testing.T) {
	for _, n := range []int{-1, 1 << 45, 1 << 61, math.MaxInt} {
		if _, err := memory.Make[int64](n); !errors.Is(err, memory.ErrExhausted) {
			t.Errorf("%d elements: got %v", n, err)
		}
	}
}
