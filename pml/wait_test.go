package pml_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/railyard-mpi/railyard/pml"
)

func TestAWaitForAFailureLooksAtEachRequestAFewTimes(t *testing.T) {
	const n = 500
	e := newJob(t, 1, nil)[0]
	c, reqs := e.World(), make([]pml.Request, n)
	for tag := range reqs {
		reqs[tag] = c.Irecv(nil, pml.Layout{}, 0, tag)
	}
	var sender sync.WaitGroup
	sender.Go(func() {
		for !e.Activity().Waiting {
			runtime.Gosched()
		}
		for tag := n - 1; tag >= 0; tag-- {
			check(t, c.Send(t.Context(), nil, pml.Layout{}, 0, tag, pml.Synchronous))
			// The failure of another request costs it nothing either.
			other := c.Irecv(nil, pml.Layout{}, 0, n)
			other.Cancel()
			_, _ = other.Wait(t.Context())
			runtime.Gosched()
		}
	})
	if looks := pml.LooksUntilFailure(t, reqs); looks > 50*n {
		t.Errorf("%d looks at %d requests", looks, n)
	}
	sender.Wait()
	_, err := internal.WaitAllOrError(t.Context(), reqs)
	check(t, err)
}

func TestAWaitThatSleepsAllocatesNothing(t *testing.T) {
	e := newJob(t, 1, nil)[0]
	c, reqs := e.World(), make([]pml.Request, 1)
	asked := make(chan struct{})
	var sender sync.WaitGroup
	sender.Go(func() {
		for range asked {
			for !pml.HasSleeper(e) {
				runtime.Gosched()
			}
			check(t, c.Send(t.Context(), nil, pml.Layout{}, 0, 0, pml.Standard))
		}
	})
	allocations := testing.AllocsPerRun(30, func() {
		reqs[0] = c.Irecv(nil, pml.Layout{}, 0, 0)
		asked <- struct{}{}
		_, err := internal.WaitAllOrError(t.Context(), reqs)
		check(t, err)
	})
	close(asked)
	sender.Wait()
	if allocations != 0 {
		t.Errorf("%v allocations for each wait", allocations)
	}
}
