package stress

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

// A pending is a request, and what is to be done with its outcome.
type pending struct {
	request mpi.Request
	finish  func(status mpi.Status, happened bool)
	// needsStatus is set for a receive. WaitAllOrError gives no status.
	needsStatus bool
}

// await ends a batch of requests in one of the ways that a program can. Some may be
// cancelled, and whatever is left when ctx ends is withdrawn.
func (a *actor) await(ctx context.Context, batch []pending) {
	requests, cancelled := make([]mpi.Request, len(batch)), make([]bool, len(batch))
	var cancelling sync.WaitGroup
	defer cancelling.Wait()
	for i, p := range batch {
		requests[i], cancelled[i] = p.request, a.random.IntN(4) == 0
		switch {
		case !cancelled[i]:
		case a.random.IntN(2) == 0:
			p.request.Cancel()
		default:
			// This may come after the request is spent, and must then touch no other.
			delay := a.moment() / 4
			cancelling.Go(func() {
				time.Sleep(delay)
				p.request.Cancel()
			})
		}
	}
	finished := make([]bool, len(batch))
	finish := func(i int, status mpi.Status, err error) {
		if finished[i] {
			a.must(errors.New("a request was reported twice"))
			return
		}
		finished[i] = true
		batch[i].finish(status, a.happened(ctx, cancelled[i], err))
	}

	switch a.random.IntN(7) {
	case 0:
		for {
			i, status, err := mpi.WaitAny(ctx, requests...)
			if i == mpi.Undefined {
				a.happened(ctx, false, err)
				break
			}
			finish(i, status, err)
		}
	case 1:
		if slices.ContainsFunc(batch, func(p pending) bool { return p.needsStatus }) {
			break
		}
		switch i, err := mpi.WaitAllOrError(ctx, requests...); {
		case err == nil:
			for i := range batch {
				finish(i, mpi.Status{}, nil)
			}
		case i != mpi.Undefined:
			finish(i, mpi.Status{}, err)
		default:
			a.happened(ctx, false, err)
		}
	case 2:
		for c := range mpi.Completions(ctx, requests...) {
			finish(c.Index, c.Status, c.Err)
		}
	case 3:
		for _, r := range requests {
			select {
			case <-r.Done():
			case <-ctx.Done():
			}
		}
	case 4:
		for _, c := range mpi.TestSome(requests...) {
			finish(c.Index, c.Status, c.Err)
		}
	case 5:
		if slices.ContainsFunc(batch, func(p pending) bool { return !p.needsStatus }) {
			break
		}
		// Only its status tells which receive an error belongs to: a withdrawn one stores nothing.
		statuses := make([]mpi.Status, len(batch))
		err := mpi.WaitAllStatus(ctx, statuses, requests...)
		a.happened(ctx, slices.Contains(cancelled, true), err)
		for i, p := range batch {
			p.finish(statuses[i], err == nil || statuses[i].Count > 0 || statuses[i].Tag >= shortTags)
		}
		return
	}
	for i, r := range slices.Backward(requests) {
		if !finished[i] {
			status, err := r.Wait(ctx)
			finish(i, status, err)
		}
	}
}
