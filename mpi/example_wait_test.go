package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/railyard-mpi/railyard/mpi"
)

// finishStep waits for a step's requests, which are all on c. Whatever it returns, their
// buffers are the caller's again.
func finishStep(ctx context.Context, c *mpi.Comm, reqs ...mpi.Request) error {
	_, err := mpi.WaitAllOrError(ctx, reqs...)
	if err != nil {
		c.Revoke()                    // this ends the other requests, on every rank
		_ = mpi.WaitAll(ctx, reqs...) // their errors only follow from the first
	}
	return err
}

// Rank 0 fails while each rank still waits for the other. With WaitAll in the place of
// WaitAllOrError it would never get as far as Revoke.
func ExampleWaitAllOrError() {
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, c *mpi.Comm) error {
		reqs := []mpi.Request{mpi.Irecv(c, make([]int, 1), 1-c.Rank(), 0)}
		if c.Rank() == 0 {
			reqs = append(reqs, mpi.Isend(c, []int{1}, 7, 0)) // there is no rank 7
		}
		ok := uint64(1)
		failure := finishStep(ctx, c, reqs...)
		if failure != nil {
			ok = 0
		}
		ok, err := c.Agree(ctx, ok)
		if c.Rank() == 0 {
			fmt.Println("invalid:", errors.Is(failure, mpi.ErrInvalid), "the step counts:", ok == 1)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: invalid: true the step counts: false
}
