package pml

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/fifo"
)

// maxKeptFailures is how many failed requests a window keeps for their own
// waits after a flush has reported them.
const maxKeptFailures = 1024

// started is the accesses of a window that have a Request.
type started struct {
	requests []numbered // in order; some are spent
	count    uint64
	failures fifo.Ring[Request]
}

type numbered struct {
	Request
	number uint64
}

func (s *started) add(r Request) {
	if n := len(s.requests); n == cap(s.requests) {
		s.requests = slices.DeleteFunc(s.requests, func(r numbered) bool { return r.o == nil || r.spent() })
		s.requests = slices.Grow(s.requests, len(s.requests)) // so that the sweeps are rare
	}
	s.requests = append(s.requests, numbered{r, s.count})
	s.count++
}

// next returns the first request that is active, is for the rank, and has a
// number from from up to end. It is good until the engine is unlocked.
func (s *started) next(from, end uint64, rank int) *numbered {
	i, _ := slices.BinarySearchFunc(s.requests, from, func(r numbered, n uint64) int { return cmp.Compare(r.number, n) })
	for ; i < len(s.requests) && s.requests[i].number < end; i++ {
		if r := &s.requests[i]; r.o != nil && !r.spent() && (rank == AnySource || r.o.rank == rank || r.o.rank == Undefined) {
			return r
		}
	}
	return nil
}

// Flush waits for every access to a member, or to all for AnySource, that Start
// had started and that has not been reported. If ctx ends, those that have not
// committed are withdrawn.
//
// It spends the requests of those that succeed. It returns the first failure,
// and leaves the requests of the latest 1024 for their own waits to report too.
func (w *Window) Flush(ctx context.Context, rank int) error {
	c, s := w.comm, &w.started
	if uint(rank) >= uint(c.size) && rank != AnySource && rank != ProcNull {
		return c.errorOf("Flush", errs.Invalid("the target must be a rank from 0 to %d, or ProcNull", c.size-1))
	}
	e := c.e
	e.enter()
	var first error
	failed, end := 0, s.count
	for from := uint64(0); ; {
		next := s.next(from, end, rank)
		if next == nil {
			break
		}
		r := next.Request
		from = next.number
		if !r.settled() {
			if !e.await(ctx, r.o, r.settled) {
				s.withdraw(from, end, rank, ctx.Err())
				ctx = context.WithoutCancel(ctx)
			}
			continue
		}
		from++
		if r.o.err == nil {
			r.o.release()
			continue
		}
		failed++
		if failed == 1 {
			first = r.o.failure()
		}
		next.o, r.o.blocking = nil, true // Close has no need to tell of it
		*s.failures.Push() = r
		s.forgetFailures(maxKeptFailures)
	}
	e.flush()
	e.sendDue()
	e.unlock()
	if failed > 1 {
		return errors.Join(first, fmt.Errorf("and %d more accesses failed", failed-1))
	}
	return first
}

func (s *started) withdraw(from, end uint64, rank int, why error) {
	for r := s.next(from, end, rank); r != nil; r = s.next(r.number+1, end, rank) {
		r.o.Withdraw(why)
	}
}

// forgetFailures spends the oldest of the failures that a flush has reported.
func (s *started) forgetFailures(keep int) {
	for ; s.failures.Len() > keep; s.failures.Pop() {
		if r := s.failures.At(0); !r.spent() {
			r.o.release()
		}
	}
}
