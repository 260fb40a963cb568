// Farm counts primes. Rank 0 hands ranges of numbers to the other ranks, and
// when one of those dies it gives the range to another.
//
//	railyard run -n 4 --recover continue ./examples/farm -kill 2
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/big"
	"os"

	"github.com/railyard-mpi/railyard/mpi"
)

const (
	farmer = 0
	tag    = 0

	// Task i is to count the primes among span numbers from i*span on.
	span     = 10000
	maxTasks = 1 << 20
	// noTask tells a worker to stop.
	noTask = -1
)

func main() {
	tasks := flag.Int("tasks", 100, "how many ranges of 10,000 numbers to search")
	victim := flag.Int("kill", 0, "the `rank` of a worker that is to be killed in its first task")
	flag.Parse()

	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		return run(ctx, world, *tasks, *victim, os.Stdout)
	})
}

func run(ctx context.Context, world *mpi.Comm, tasks, victim int, out io.Writer) error {
	switch {
	case tasks < 0 || tasks > maxTasks:
		return fmt.Errorf("-tasks is %d, and must be from 0 to %d", tasks, maxTasks)
	case victim < 0 || victim >= world.Size():
		return fmt.Errorf("-kill is %d, and there is no such worker", victim)
	case world.Rank() != farmer:
		return work(ctx, world, world.Rank() == victim)
	}
	f := farm{world: world, out: out, holding: make(map[int]int)}
	primes, err := f.run(ctx, tasks)
	if err == nil {
		fmt.Fprintf(out, "%d primes below %d\n", primes, tasks*span)
	}
	return err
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
