package mpi

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/pml"
)

// WaitAll waits for every request, despite errors, and returns those joined.
// If ctx ends, the requests that have not committed are withdrawn. Either way
// all their buffers are the caller's again. Where one failure may keep the others
// from ever completing, use [WaitAllOrError].
func WaitAll(ctx context.Context, reqs ...Request) error { return waitAll(ctx, nil, reqs) }

// WaitAllStatus is [WaitAll] that puts the status of reqs[i] in statuses[i].
// If statuses is too short it fails with ErrInvalid, and waits for nothing.
func WaitAllStatus(ctx context.Context, statuses []Status, reqs ...Request) error {
	if len(statuses) < len(reqs) {
		return tooFewStatuses("WaitAllStatus", statuses, reqs)
	}
	return waitAll(ctx, statuses, reqs)
}

func tooFewStatuses(op string, statuses []Status, reqs []Request) error {
	return (*Comm)(nil).invalid(op, "%d statuses cannot describe %d requests", len(statuses), len(reqs))
}

func waitAll(ctx context.Context, statuses []Status, reqs []Request) error {
	if statuses == nil {
		reqs = reqs[private.WaitWhileSound(ctx, unwrap(reqs), nil):]
	} else {
		for i := range reqs {
			statuses[i] = noMessage() // that of a request which is spent already
		}
		n := private.WaitWhileSound(ctx, unwrap(reqs), func(i int, s pml.Status) { statuses[i] = statusOf(s) })
		reqs, statuses = reqs[n:], statuses[n:]
	}
	if len(reqs) == 0 {
		return nil
	}
	var errs []error
	var ended error // why the rest have been withdrawn
	canEnd, told := ctx.Done() != nil, false
	for i, r := range reqs {
		// Wait would withdraw only r, and might then outlast ctx while the
		// others went on matching.
		if canEnd && ended == nil {
			if _, err := waitReady(ctx, reqs[i:i+1]); err != nil {
				withdraw(reqs[i:])
				ended = causeOf(err)
			}
		}
		s, err := r.p.Wait(ctx)
		if statuses != nil {
			statuses[i] = statusOf(s)
		}
		if err == nil {
			continue
		}
		if ended != nil {
			err = blame(ended, err)
			if errors.Is(err, ended) {
				if told {
					continue
				}
				told = true
			}
		}
		errs = append(errs, err)
	}
	if len(errs) == 1 {
		return errs[0]
	}
	return errors.Join(errs...)
}

// WaitAllOrError waits until every request has succeeded or one has failed,
// wherever that is among them. It withdraws nothing.
//
//   - If all succeed, it returns Undefined and nil. All are spent, and their
//     buffers are the caller's again.
//   - If one fails, it returns that one's index and error. Only that request is
//     spent, and only its buffer is the caller's again.
//   - If ctx ends first, it returns Undefined and ctx's error, and spends none.
//
// So after an error every other request keeps its buffer, whether or not it is
// complete, and must still be waited on. Make sure that they end, by [Comm.Revoke]
// or [Request.Cancel], and then pass the same requests to [WaitAll].
//
// As for [WaitAny], the pending requests must be of one rank. Otherwise it fails
// with ErrInvalid, and spends none.
func WaitAllOrError(ctx context.Context, reqs ...Request) (int, error) {
	i, err := private.WaitAllOrError(ctx, unwrap(reqs), nil)
	if i < 0 {
		return Undefined, renamed(err, "WaitAllOrError")
	}
	return i, err
}

// WaitAllOrErrorStatus is [WaitAllOrError] that puts in statuses[i] the status of each reqs[i]
// that it spends. If statuses is too short it fails with ErrInvalid, and waits for nothing.
func WaitAllOrErrorStatus(ctx context.Context, statuses []Status, reqs ...Request) (int, error) {
	if len(statuses) < len(reqs) {
		return Undefined, tooFewStatuses("WaitAllOrErrorStatus", statuses, reqs)
	}
	for i := range reqs {
		statuses[i] = noMessage()
	}
	i, err := private.WaitAllOrError(ctx, unwrap(reqs), func(i int, s pml.Status) { statuses[i] = statusOf(s) })
	if i < 0 {
		return Undefined, renamed(err, "WaitAllOrErrorStatus")
	}
	return i, err
}

// waitReady returns the index of a complete request, or -1 if all are spent.
func waitReady(ctx context.Context, reqs []Request) (int, error) {
	return private.WaitAny(ctx, unwrap(reqs))
}

// unwrap returns the same memory as requests of package pml.
func unwrap(reqs []Request) []pml.Request { return layout.Unwrap[pml.Request](reqs) }

// withdraw goes backwards, so that no message can pass a withdrawn receive to
// reach a later one.
func withdraw(reqs []Request) {
	for _, r := range slices.Backward(reqs) {
		r.Cancel()
	}
}

// causeOf returns the context's error from that of a wait. A replay may have that
// although its own context has not ended.
func causeOf(err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Err
	}
	return err
}

// blame gives a context's error to a request that was withdrawn because of it.
func blame(ended, err error) error {
	e, ok := errors.AsType[*Error](err)
	if !ok || !errors.Is(err, ErrCancelled) {
		return err
	}
	blamed := *e
	blamed.Err = ended
	return &blamed
}

// WaitAny waits for one request to complete, and returns its index and its
// outcome. The index is Undefined if every request is zero or spent, or if ctx
// ends. It withdraws nothing: the other requests keep their buffers.
func WaitAny(ctx context.Context, reqs ...Request) (int, Status, error) {
	i, err := waitReady(ctx, reqs)
	if err != nil || i < 0 {
		return Undefined, noMessage(), renamed(err, "WaitAny")
	}
	status, err := reqs[i].Wait(ctx)
	return i, status, err
}

// A Completion is the outcome of one of several requests.
type Completion struct {
	// Index is the request's place among them.
	Index  int
	Status Status
	Err    error
}

// WaitSome waits for a request to complete, and returns the outcomes of all
// that have. It returns none if every request is zero or spent. Its own error
// is ctx's, and like [WaitAny] it withdraws nothing.
func WaitSome(ctx context.Context, reqs ...Request) ([]Completion, error) {
	if _, err := waitReady(ctx, reqs); err != nil {
		return nil, renamed(err, "WaitSome")
	}
	var all completions
	private.Collect(unwrap(reqs), all.add)
	return all, nil
}

type completions []Completion

func (c *completions) add(index int, s pml.Status, err error) (more bool) {
	*c = append(*c, Completion{index, statusOf(s), err})
	return true
}

// Completions yields the outcome of each request, once, as it completes. If
// ctx ends, the rest are withdrawn as by [WaitAll], and yielded too. A loop
// that stops early must wait for the rest itself.
//
// The loop may put a new request in the slice that it passed as reqs, and that
// is waited for too.
func Completions(ctx context.Context, reqs ...Request) iter.Seq[Completion] {
	return func(yield func(Completion) bool) {
		ended := private.EachDone(ctx, unwrap(reqs), func(i int) bool {
			status, err := reqs[i].Wait(ctx)
			return yield(Completion{i, status, err})
		})
		if ended == nil {
			return
		}
		withdraw(reqs)
		for i := range reqs {
			// Once each, or a loop that replaces every request would never end.
			if r := reqs[i]; r.p.Active() {
				if status, err := r.Wait(ctx); !yield(Completion{i, status, blame(causeOf(ended), err)}) {
					return
				}
			}
		}
	}
}

// TestAll is [WaitAll] if every request is complete. Otherwise it reports
// false and spends none.
func TestAll(reqs ...Request) (bool, error) { return testAll(nil, reqs) }

// TestAllStatus is [TestAll] that fills statuses as [WaitAllStatus] does.
func TestAllStatus(statuses []Status, reqs ...Request) (bool, error) {
	if len(statuses) < len(reqs) {
		return false, tooFewStatuses("TestAllStatus", statuses, reqs)
	}
	return testAll(statuses, reqs)
}

func testAll(statuses []Status, reqs []Request) (bool, error) {
	if !private.TestAll(unwrap(reqs)) {
		return false, nil
	}
	return true, waitAll(context.Background(), statuses, reqs)
}

// TestAny is [WaitAny] if that would not block, and otherwise reports false.
func TestAny(reqs ...Request) (index int, status Status, done bool, err error) {
	index, status = Undefined, noMessage()
	active := private.TestSome(unwrap(reqs), func(i int, s pml.Status, outcome error) (more bool) {
		index, status, err = i, statusOf(s), outcome
		return false
	})
	return index, status, index != Undefined || !active, err
}

// TestSome returns the outcomes of the requests that are complete, without waiting.
func TestSome(reqs ...Request) []Completion {
	var all completions
	private.TestSome(unwrap(reqs), all.add)
	return all
}
