package main

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

const answer = "9592 primes below 100000\n"

// expect runs the farm, and checks what the farmer prints.
func expect(victim int, lines ...string) func(context.Context, *mpi.Comm) error {
	return func(ctx context.Context, world *mpi.Comm) error {
		var out strings.Builder
		if err := run(ctx, world, nil, 10, victim, &out); err != nil || world.Rank() != farmer {
			return err
		}
		if want := strings.Join(lines, ""); out.String() != want {
			return fmt.Errorf("the farmer printed %q, want %q", &out, want)
		}
		return nil
	}
}

func TestTheFarmCountsPrimes(t *testing.T) {
	mpitest.Run(t, 4, expect(0, answer))
}

func TestTheFarmSurvivesAKilledWorker(t *testing.T) {
	mpitest.Run(t, 4, expect(2, "worker 2 has died; task 1 will be done again\n", answer), mpitest.Processes(), mpitest.ExpectDeath(2))
}

func TestTheFarmerWorksAloneWhenNoWorkerIsLeft(t *testing.T) {
	mpitest.Run(t, 2, expect(1, "worker 1 has died; task 0 will be done again\n", answer), mpitest.Processes(), mpitest.ExpectDeath(1))
}
