// Counter counts to its first argument, and saves at each step. If it has a second, rank 0
// is killed at that step of a run that has not restored. It stops when asked.
package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/railyard-mpi/railyard/ckpt"
	_ "github.com/railyard-mpi/railyard/ckpt/store/s3"
	"github.com/railyard-mpi/railyard/mpi"
)

func main() {
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		last, _ := strconv.Atoi(os.Args[1])
		fatal := -1
		if len(os.Args) > 2 {
			fatal, _ = strconv.Atoi(os.Args[2])
		}
		m, err := ckpt.Open(ctx, world, ckpt.Config{Identity: "counter"})
		if err != nil {
			return err
		}
		step := 0
		if err := m.ProtectShared("step", &step); err != nil {
			return err
		}
		restored, err := m.Restore(ctx)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println("from", step)
		}
		for step < last {
			if step == fatal && !restored && world.Rank() == 0 {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}
			step++
			if _, stop, err := m.Due(ctx); err != nil {
				return err
			} else if stop {
				return m.Stop(ctx)
			}
			if err := m.Save(ctx); err != nil {
				return err
			}
		}
		if world.Rank() == 0 {
			fmt.Println("to", step)
		}
		return m.Close(ctx)
	})
}
