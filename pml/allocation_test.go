package pml_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml"
)

func TestASteadyStateAllocatesNothing(t *testing.T) {
	for name, transport := range transports() {
		for protocol, size := range map[string]int{"eager": 8, "pipelined": 3 << 10, "rendezvous": 40 << 10} {
			t.Run(fmt.Sprint(name, "/", protocol), func(t *testing.T) {
				engines := newJob(t, 2, func(c *pml.Config) {
					c.Rails.Transports = []bml.Use{{Transport: transport}}
					c.EagerLimit, c.PipelineLimit, c.ChunkSize = 1<<10, 4<<10, 16<<10
				})
				a, b, out, in, none := engines[0], engines[1], make([]byte, size), make([]byte, size), pml.Layout{}
				exchange := func() {
					recv, send := b.World().Irecv(in, none, 0, 0), a.World().Isend(out, none, 1, 0, pml.Standard)
					for !recv.Ready() || !send.Ready() {
						a.Progress()
						b.Progress()
					}
					_, recvErr := recv.Wait(context.Background())
					_, sendErr := send.Wait(context.Background())
					check(t, errors.Join(recvErr, sendErr))
				}
				for range 50 {
					exchange()
				}
				if n := testing.AllocsPerRun(200, exchange); n != 0 {
					t.Errorf("%v allocations for each message", n)
				}
			})
		}
	}
}

func TestACompletedRequestAllocatesNothing(t *testing.T) {
	e := newJob(t, 1, nil)[0]
	if n := testing.AllocsPerRun(100, func() {
		if _, err := internal.Completed(e, errors.ErrUnsupported).Wait(context.Background()); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("got %v", err)
		}
	}); n != 0 {
		t.Errorf("%v allocations for each request", n)
	}
}
