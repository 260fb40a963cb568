package pml_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/transports/self"
	"github.com/railyard-mpi/railyard/transports/shm"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

// These benchmarks drive both ranks from one goroutine, so they show the cost in
// instructions of a small message, with none in cache lines.

func pair(b *testing.B, sharing bool) (sender, receiver *pml.Comm) {
	engines := newJob(b, 2, func(cfg *pml.Config) {
		if !sharing {
			cfg.Rails.Node = strconv.Itoa(cfg.Rails.Rank)
		}
		cfg.Rails.Transports = []bml.Use{{Transport: self.Transport()}, {Transport: shm.Transport()}, {Transport: tcp.Transport()}}
	})
	return engines[0].World(), engines[1].World()
}

func BenchmarkMessage(b *testing.B) {
	sender, receiver := pair(b, true)
	ctx, buf := context.Background(), make([]byte, 8)
	for b.Loop() {
		if err := sender.Send(ctx, buf, pml.Layout{}, 1, 1, pml.Standard); err != nil {
			b.Fatal(err)
		}
		if _, err := receiver.Recv(ctx, buf, pml.Layout{}, 0, 1); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkWindowOf64(b *testing.B) {
	b.Run("shm", func(b *testing.B) { window(b, true) })
	b.Run("tcp", func(b *testing.B) { window(b, false) })
}

func window(b *testing.B, sharing bool) {
	sender, receiver := pair(b, sharing)
	ctx, buf, requests := context.Background(), make([]byte, 8), make([]pml.Request, 128)
	for b.Loop() {
		for i := range 64 {
			requests[64+i] = receiver.Irecv(buf, pml.Layout{}, 0, 1)
			requests[i] = sender.Isend(buf, pml.Layout{}, 1, 1, pml.Standard)
		}
		if i := internal.WaitWhileSound(ctx, requests, nil); i < len(requests) {
			b.Fatalf("request %d failed", i)
		}
	}
}
