package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/mpi"
)

// DistanceVariable is the environment variable that names the file through which
// two ranks measure their distance, here and in rivals/c/distance.h.
const DistanceVariable = "DISTANCE_FILE"

const (
	// distanceTimeout bounds one measurement, which takes milliseconds on two cores.
	distanceTimeout = 10 * time.Second
	spinsPerCheck   = 1 << 20
)

var errNoBounce = errors.New("the distance cannot be measured: it needs two ranks on one machine, each with a core of its own")

// A sharedLine is a cache line that two ranks bounce, to find how far apart their
// cores are. A host may move virtual cores, which changes every shared-memory time.
// The line holds the number of the next turn, and rank 0 has the even ones.
type sharedLine struct {
	world   *mpi.Comm
	memory  []byte
	turn    int64
	bounces int64
}

// shareLine maps an empty file in both ranks.
func shareLine(ctx context.Context, world *mpi.Comm, path string, bounces int) (*sharedLine, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() != 0 {
		return nil, fmt.Errorf("%s is not empty: give each job a new file", path)
	}
	if err := world.Barrier(ctx); err != nil { // both have found it empty
		return nil, err
	}
	if err := file.Truncate(page); err != nil {
		return nil, err
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", path, err)
	}
	l := &sharedLine{world: world, memory: memory, bounces: int64(bounces)}
	// The first measurement is thrown away, because the end of the job's start slows it.
	if _, err := l.distance(ctx); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *sharedLine) close() {
	_ = syscall.Munmap(l.memory) // it fails only for memory that is not mapped
}

// distance returns the nanoseconds of one bounce, or 0 if l is nil.
func (l *sharedLine) distance(ctx context.Context) (float64, error) {
	if l == nil {
		return 0, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, distanceTimeout, errNoBounce)
	defer cancel()
	if err := l.world.Barrier(ctx); err != nil {
		return 0, err
	}
	line, first := &layout.Slice[atomic.Int64](l.memory, 1)[0], l.turn+int64(l.world.Rank())
	l.turn += l.bounces
	start := time.Now()
	for turn := first; turn < l.turn; turn += 2 {
		for spins := 1; line.Load() != turn; spins++ {
			if spins%spinsPerCheck == 0 && ctx.Err() != nil {
				return 0, context.Cause(ctx)
			}
		}
		line.Store(turn + 1)
	}
	return float64(time.Since(start).Nanoseconds()) / float64(l.bounces), nil
}
