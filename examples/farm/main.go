// Farm counts primes. Rank 0 hands ranges of numbers to the other ranks, and
// when one of those dies it gives the range to another.
//
//	railyard run -n 4 --recover continue ./examples/farm -kill 2
//
// Given a directory for checkpoints, it works in batches and saves between them. Then
// any rank can be killed and replaced, the farmer too.
//
//	railyard run -n 4 --recover replay --ckpt-dir ckpt --ckpt-interval 1s ./examples/farm -tasks 2000
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/big"
	"os"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

const (
	farmer = 0
	tag    = 0

	// Task i is to count the primes among span numbers from i*span on.
	span     = 10000
	maxTasks = 1 << 20
	// noTask tells a worker that the batch is done.
	noTask = -1
	// A save can come after every so many tasks.
	batch = 20
)

func main() {
	tasks := flag.Int("tasks", 100, "how many ranges of 10,000 numbers to search")
	victim := flag.Int("kill", 0, "the `rank` of a worker that is to be killed in its first task")
	flag.Parse()

	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		if os.Getenv("RAILYARD_CKPT_DIR") == "" {
			return run(ctx, world, nil, *tasks, *victim, os.Stdout)
		}
		m, err := ckpt.Open(ctx, world, ckpt.Config{})
		if err != nil {
			return err
		}
		if err := run(ctx, world, m, *tasks, *victim, os.Stdout); err != nil {
			return err
		}
		return m.Close(ctx)
	})
}

// run takes checkpoints unless m is nil.
func run(ctx context.Context, world *mpi.Comm, m *ckpt.Manager, tasks, victim int, out io.Writer) error {
	switch {
	case tasks < 0 || tasks > maxTasks:
		return fmt.Errorf("-tasks is %d, and must be from 0 to %d", tasks, maxTasks)
	case victim < 0 || victim >= world.Size():
		return fmt.Errorf("-kill is %d, and there is no such worker", victim)
	}
	var done struct{ Tasks, Primes int }
	step := tasks
	if m != nil {
		if err := m.Protect("done", &done); err != nil {
			return err
		}
		if _, err := m.Restore(ctx); err != nil {
			return err
		}
		step = batch
	}
	for done.Tasks < tasks {
		end, primes := min(done.Tasks+step, tasks), 0
		var err error
		if world.Rank() == farmer {
			f := farm{world: world, out: out, holding: make(map[int]int)}
			primes, err = f.run(ctx, done.Tasks, end)
		} else {
			err = work(ctx, world, world.Rank() == victim)
		}
		done.Tasks, done.Primes = end, done.Primes+primes
		if err == nil && m != nil {
			err = saveIfDue(ctx, m)
		}
		if err != nil {
			return err
		}
	}
	if world.Rank() == farmer {
		fmt.Fprintf(out, "%d primes below %d\n", done.Primes, tasks*span)
	}
	return nil
}

func saveIfDue(ctx context.Context, m *ckpt.Manager) error {
	switch save, stop, err := m.Due(ctx); {
	case stop:
		return m.Stop(ctx)
	case save:
		return m.Save(ctx)
	default:
		return err
	}
}

func work(ctx context.Context, world *mpi.Comm, doomed bool) error {
	for {
		task, _, err := mpi.RecvValue[int](ctx, world, farmer, tag)
		if err != nil || task == noTask {
			return err
		}
		if doomed {
			return killSelf()
		}
		if err := mpi.SendValue(ctx, world, countPrimes(task), farmer, tag); err != nil {
			return err
		}
	}
}

func killSelf() error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	return self.Kill()
}

func countPrimes(task int) (count int) {
	var n big.Int
	for i := range span {
		if n.SetInt64(int64(task)*span + int64(i)).ProbablyPrime(0) { // exact below 1<<64
			count++
		}
	}
	return count
}
