package pml_test

import (
	"context"
	"testing"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/transports/self"
	"github.com/railyard-mpi/railyard/transports/shm"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

// These benchmarks drive both ranks from one goroutine, so they show the cost in
// instructions of a small message, with none in cache lines.

func sharedPair(b *testing.B) (sender, receiver *pml.Comm) {
	engines := newJob(b, 2, func(cfg *pml.Config) {
		cfg.Rails.Transports = []bml.Use{{Transport: self.Transport()}, {Transport: shm.Transport()}, {Transport: tcp.Transport()}}
	})
	return engines[0].World(), engines[1].World()
}

func BenchmarkMessage(b *testing.B) {
	sender, receiver := sharedPair(b)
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
	sender, receiver := sharedPair(b)
	ctx, buf, requests := context.Background(), make([]byte, 8), make([]pml.Request, 128)
	for b.Loop() {
		for i := range 64 {
			requests[64+i] = receiver.Irecv(buf, pml.Layout{}, 0, 1)
			requests[i] = sender.Isend(buf, pml.Layout{}, 1, 1, pml.Standard)
		}
		if i := pml.WaitWhileSound(ctx, len(requests), func(i int) pml.Request { return requests[i] }); i < len(requests) {
			b.Fatalf("request %d failed", i)
		}
	}
}
