package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/railyard-mpi/railyard/mpi"
)

// The allreduce is set up once. Each start reads what the buffer holds then.
func ExampleAllreduceInit() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		sum := []int{0}
		allreduce := mpi.AllreduceInit(world, sum, sum, mpi.Sum)
		for step := 1; step <= 2; step++ {
			sum[0] = step * world.Rank()
			if err := allreduce.Start(); err != nil {
				return err
			}
			// Work that does not touch sum goes here.
			if _, err := allreduce.Wait(ctx); err != nil {
				return err
			}
			if world.Rank() == 0 {
				fmt.Println("step", step, "sums to", sum[0])
			}
		}
		return allreduce.Free()
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// step 1 sums to 3
	// step 2 sums to 6
}

// Each rank of a ring swaps its outermost cells with the ranks before and after it.
func ExampleNeighborAlltoall() {
	err := mpi.RunLocal(context.Background(), 4, func(ctx context.Context, world *mpi.Comm) error {
		ring, err := world.Cart(ctx, []int{4}, []bool{true})
		if err != nil {
			return err
		}
		edges, ghosts := []int{10 * ring.Rank(), 10*ring.Rank() + 9}, make([]int, 2)
		err = mpi.NeighborAlltoall(ctx, ring, edges, ghosts)
		if ring.Rank() == 1 {
			fmt.Println("the cells", edges, "lie between", ghosts)
		}
		return errors.Join(err, ring.Free())
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: the cells [10 19] lie between [9 20]
}

// Four goroutines each fill a quarter of one message.
func ExamplePartitioned() {
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, world *mpi.Comm) error {
		buf := make([]int, 8)
		if world.Rank() == 1 {
			recv := mpi.PrecvInit(world, buf, 1, 0, 0)
			if err := recv.Start(); err != nil {
				return err
			}
			err := recv.Wait(ctx)
			fmt.Println(buf)
			return errors.Join(err, recv.Free())
		}
		send := mpi.PsendInit(world, buf, 4, 1, 0)
		if err := send.Start(); err != nil {
			return err
		}
		var workers sync.WaitGroup
		errs := make([]error, 4)
		for part := range 4 {
			workers.Go(func() {
				buf[2*part], buf[2*part+1] = part, part*part
				errs[part] = send.Ready(part)
			})
		}
		workers.Wait()
		if err := errors.Join(errs...); err != nil {
			return err
		}
		return errors.Join(send.Wait(ctx), send.Free())
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [0 0 1 1 2 4 3 9]
}

// A broadcast is passed along the ranks, each to the next.
func ExampleWithAlgorithm() {
	relay := mpi.Algorithm{Collective: "Bcast", Name: "relay", Plan: func(s *mpi.Schedule) bool {
		next, previous := (s.Rank()+1)%s.Size(), (s.Rank()+s.Size()-1)%s.Size()
		if s.Rank() != s.Root() {
			s.Recv(s.Out(), previous)
		}
		if next != s.Root() {
			s.Send(s.Out(), next) // waits for the receive, whose memory it reads
		}
		return true
	}}
	err := mpi.RunLocal(context.Background(), 4, func(ctx context.Context, world *mpi.Comm) error {
		buf := []int{100 + world.Rank()}
		err := mpi.Bcast(ctx, world, buf, 2)
		if world.Rank() == 1 {
			fmt.Println(buf)
		}
		return err
	}, mpi.WithAlgorithm(relay))
	if err != nil {
		log.Fatal(err)
	}
	// Output: [102]
}

// The even ranks and the odd ones each get the sum of the other group.
func ExampleComm_Intercomm() {
	err := mpi.RunLocal(context.Background(), 4, func(ctx context.Context, world *mpi.Comm) error {
		parity := world.Rank() % 2
		own, err := world.FromGroup([]int{parity, parity + 2}, 0)
		if err != nil {
			return err
		}
		inter, err := own.Intercomm(ctx, 0, world, 1-parity, 0)
		if err != nil {
			return err
		}
		sum, err := mpi.AllreduceOne(ctx, inter, world.Rank(), mpi.Sum)
		if world.Rank() == 0 {
			fmt.Println("the odd ranks add up to", sum)
		}
		return errors.Join(err, inter.Free(), own.Free())
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: the odd ranks add up to 4
}
