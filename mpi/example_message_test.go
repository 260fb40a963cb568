package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

// A token goes round a ring, and each rank adds to it.
func ExampleSend() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		token := []int{100}
		if world.Rank() == 0 {
			if err := mpi.Send(ctx, world, token, next, 0); err != nil {
				return err
			}
			_, err := mpi.Recv(ctx, world, token, previous, 0)
			fmt.Println(token[0])
			return err
		}
		if _, err := mpi.Recv(ctx, world, token, previous, 0); err != nil {
			return err
		}
		token[0] += world.Rank()
		return mpi.Send(ctx, world, token, next, 0)
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 103
}

// A receive whose context ends has consumed nothing.
func ExampleRecv() {
	err := mpi.RunLocal(context.Background(), 1, func(ctx context.Context, world *mpi.Comm) error {
		brief, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		buf := make([]int, 8)
		_, err := mpi.Recv(brief, world, buf, 0, 0)
		fmt.Println("timed out:", errors.Is(err, context.DeadlineExceeded))

		if err := mpi.Bsend(ctx, world, []int{4, 2}, 0, 0); err != nil {
			return err
		}
		status, err := mpi.Recv(ctx, world, buf, 0, 0)
		fmt.Println(buf[:status.Count])
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// timed out: true
	// [4 2]
}

// The receiver need not know the length.
func ExampleRecvSlice() {
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.Send(ctx, world, []int32{2, 3, 5, 7}, 1, 0)
		}
		primes, _, err := mpi.RecvSlice[int32](ctx, world, 0, 0)
		fmt.Println(primes)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [2 3 5 7]
}

// Every rank passes its number to the right at once, which with Send could deadlock.
func ExampleSendrecv() {
	err := mpi.RunLocal(context.Background(), 3, func(ctx context.Context, world *mpi.Comm) error {
		right, left := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		got := make([]int, 1)
		_, err := mpi.Sendrecv(ctx, world, []int{world.Rank()}, right, 0, got, left, 0)
		if world.Rank() == 0 {
			fmt.Println("from the left:", got[0])
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: from the left: 2
}

func ExampleIrecv() {
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, world *mpi.Comm) error {
		other, in := 1-world.Rank(), make([]float64, 2)
		recv := mpi.Irecv(world, in, other, 0)
		send := mpi.Isend(world, []float64{float64(world.Rank()), 0.5}, other, 0)

		// Here is the place for work that touches neither buffer.

		err := mpi.WaitAll(ctx, recv, send)
		if world.Rank() == 0 {
			fmt.Println(in)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 0.5]
}

// The tag of a message says which type to receive.
func ExampleProbe() {
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, world *mpi.Comm) error {
		const tagText, tagNumbers = 1, 2
		if world.Rank() == 0 {
			return mpi.Send(ctx, world, []byte("hello"), 1, tagText)
		}
		status, err := mpi.Probe[byte](ctx, world, 0, mpi.AnyTag)
		if err != nil {
			return err
		}
		if status.Tag == tagNumbers {
			numbers, _, err := mpi.RecvSlice[float64](ctx, world, 0, tagNumbers)
			fmt.Println(numbers)
			return err
		}
		text := make([]byte, status.Count)
		_, err = mpi.Recv(ctx, world, text, 0, tagText)
		fmt.Println(string(text))
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: hello
}

func ExampleRequest_Cancel() {
	err := mpi.RunLocal(context.Background(), 1, func(ctx context.Context, world *mpi.Comm) error {
		req := mpi.Irecv(world, make([]byte, 8), mpi.AnySource, mpi.AnyTag)
		req.Cancel()
		_, err := req.Wait(ctx) // only now is the buffer free again
		fmt.Println(errors.Is(err, mpi.ErrCancelled))
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: true
}

func ExampleError() {
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.Send(ctx, world, []int{1, 2, 3}, 1, 7)
		}
		_, err := mpi.Recv(ctx, world, make([]int, 2), 0, 7)
		if e, ok := errors.AsType[*mpi.Error](err); ok {
			fmt.Println("peer", e.Peer, "tag", e.Tag, "truncated:", errors.Is(err, mpi.ErrTruncated))
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: peer 0 tag 7 truncated: true
}

func ExampleAlloc() {
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, world *mpi.Comm) error {
		buf, err := mpi.Alloc[float64](world, 1<<17)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			buf[len(buf)-1] = 2.5
			err = mpi.Send(ctx, world, buf, 1, 0)
		} else {
			_, err = mpi.Recv(ctx, world, buf, 0, 0)
			fmt.Println(buf[len(buf)-1])
		}
		return errors.Join(err, mpi.Free(world, buf))
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 2.5
}
