package pml_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml"
)

// receive waits for a message in one of the ways that there are.
func receive(ctx context.Context, c *pml.Comm, buf []byte, source, tag, way int) (pml.Status, error) {
	switch way % 7 {
	case 0:
		return c.Recv(ctx, buf, pml.Layout{}, source, tag)
	case 1:
		m, status, err := c.Claim(ctx, pml.AnySource, tag)
		if err != nil {
			return status, err
		}
		return m.Irecv(buf, pml.Layout{}).Wait(ctx)
	}
	r := c.Irecv(buf, pml.Layout{}, source, tag)
	at := func(int) pml.Request { return r }
	switch way % 7 {
	case 2:
		select {
		case <-r.Done():
		case <-ctx.Done():
		}
	case 3:
		if _, err := pml.WaitAny(ctx, 1, at); err != nil {
			r.Cancel()
		}
	case 4:
		for !r.Ready() && ctx.Err() == nil {
			internal.TestAll([]pml.Request{r})
		}
	case 5:
		r.Cancel()
		if status, err := r.Wait(ctx); !errors.Is(err, pml.ErrCancelled) {
			return status, err
		}
		return c.Recv(ctx, buf, pml.Layout{}, source, tag)
	}
	return r.Wait(ctx)
}

// rally plays one end of an exchange in which each message waits for the last,
// so that one lost wake-up stops it.
func rally(ctx context.Context, c *pml.Comm, tag, rounds int) error {
	other := 1 - c.Rank()
	for round := range rounds {
		message := bytes.Repeat([]byte{byte(round + tag)}, []int{0, 8, 200, 3000}[(round+tag)%4])
		if round%2 == c.Rank() {
			if err := c.Send(ctx, message, pml.Layout{}, other, tag, pml.Mode(round/8%2)); err != nil {
				return err
			}
			continue
		}
		buf := make([]byte, len(message))
		if _, err := receive(ctx, c, buf, other, tag, round+tag); err != nil {
			return err
		}
		if !bytes.Equal(buf, message) {
			return fmt.Errorf("tag %d, round %d: wrong bytes", tag, round)
		}
	}
	return nil
}

func eachCrowd(t *testing.T, test func(t *testing.T, engines []*pml.Engine)) {
	for name, transport := range transports() {
		for _, procs := range []int{1, 2} {
			t.Run(fmt.Sprint(name, "/", procs), func(t *testing.T) {
				defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
				test(t, newJob(t, 2, func(c *pml.Config) {
					c.Rails.Transports = []bml.Use{{Transport: transport}}
					c.EagerLimit, c.PipelineLimit, c.ChunkSize, c.UnexpectedLimit = 64, 256, 512, 16<<10
				}))
			})
		}
	}
}

func TestManyGoroutinesWaitInEveryWayAtOnce(t *testing.T) {
	eachCrowd(t, func(t *testing.T, engines []*pml.Engine) {
		ctx := bounded(t)
		var all sync.WaitGroup
		for _, e := range engines {
			for tag := range 8 {
				all.Go(func() {
					if err := rally(ctx, e.World(), tag, 56); err != nil {
						t.Errorf("%v\n%v", err, e.Dump())
					}
				})
			}
		}
		all.Wait()
		check(t, errors.Join(ctx.Err(), engines[0].Close(ctx), engines[1].Close(ctx)))
	})
}

func TestClosingAndAbortingEndEveryCallOfEveryGoroutine(t *testing.T) {
	eachCrowd(t, func(t *testing.T, engines []*pml.Engine) {
		ctx := bounded(t)
		var all sync.WaitGroup
		for _, e := range engines {
			for tag := range 8 {
				all.Go(func() {
					err := rally(ctx, e.World(), tag, 1<<30)
					if !errors.Is(err, pml.ErrClosed) && !errors.Is(err, pml.ErrPeerClosed) && !errors.Is(err, pml.ErrPeerFailed) {
						t.Errorf("got %v", err)
					}
				})
			}
			all.Go(func() {
				// Whatever they report, it is their return that is tested.
				_ = rally(ctx, e.World(), 8, 14)
				all.Go(func() { _ = e.Close(ctx) })
				if e == engines[0] {
					all.Go(e.Abort)
				}
				_ = e.Close(ctx)
				engines[1].PeerFailed(0, 0, nil)
			})
		}
		all.Wait()
		check(t, ctx.Err())
	})
}
