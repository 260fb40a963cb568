package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/railyard-mpi/railyard/mpi"
)

// A farm is rank 0's books. Every task is waiting, held by one worker, or
// counted; every worker is idle, holding a task, or dead.
type farm struct {
	world   *mpi.Comm
	out     io.Writer
	waiting []int       // tasks
	idle    []int       // workers
	holding map[int]int // each busy worker's task
	primes  int
}

// run does the tasks from first up to end.
func (f *farm) run(ctx context.Context, first, end int) (primes int, err error) {
	for task := first; task < end; task++ {
		f.waiting = append(f.waiting, task)
	}
	for worker := 1; worker < f.world.Size(); worker++ {
		f.idle = append(f.idle, worker)
	}
	for {
		if err := f.handOut(ctx); err != nil {
			return 0, err
		}
		if len(f.holding) == 0 {
			break
		}
		if err := f.collect(ctx); err != nil {
			return 0, err
		}
	}
	for _, task := range f.waiting { // only if no worker is left
		f.primes += countPrimes(task)
	}
	for _, worker := range f.idle {
		if err := mpi.SendValue(ctx, f.world, noTask, worker, tag); err != nil && !errors.Is(err, mpi.ErrPeerFailed) {
			return 0, err
		}
	}
	return f.primes, nil
}

func (f *farm) handOut(ctx context.Context) error {
	for len(f.waiting) > 0 && len(f.idle) > 0 {
		worker, task := f.idle[0], f.waiting[0]
		f.idle, f.waiting = f.idle[1:], f.waiting[1:]
		f.holding[worker] = task
		if err := mpi.SendValue(ctx, f.world, task, worker, tag); errors.Is(err, mpi.ErrPeerFailed) {
			f.takeBack(worker)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// collect waits for a result or a death.
func (f *farm) collect(ctx context.Context) error {
	count, status, err := mpi.RecvValue[int](ctx, f.world, mpi.AnySource, tag)
	if errors.Is(err, mpi.ErrPeerFailed) {
		// Acknowledging the deaths makes AnySource work again.
		for _, worker := range f.world.AcknowledgeFailed() {
			f.takeBack(worker)
		}
		return nil
	}
	if err != nil {
		return err
	}
	// A dead worker's last result can come after its task was taken back.
	if _, held := f.holding[status.Source]; held {
		delete(f.holding, status.Source)
		f.idle = append(f.idle, status.Source)
		f.primes += count
	}
	return nil
}

func (f *farm) takeBack(worker int) {
	if task, held := f.holding[worker]; held {
		fmt.Fprintf(f.out, "worker %d has died; task %d will be done again\n", worker, task)
		delete(f.holding, worker)
		f.waiting = append(f.waiting, task)
	}
}
