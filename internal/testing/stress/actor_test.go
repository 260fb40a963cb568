package stress

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/mpi"
)

// A stage is one rank's side of one scene.
type stage struct {
	job    *job
	ctx    context.Context // it ends when the job has failed
	comm   *mpi.Comm
	number int
	actors []*actor

	revocable bool        // ErrRevoked is to be expected
	revoked   atomic.Bool // a call has given it
}

// An actor is the state of one goroutine.
type actor struct {
	*stage
	id     uint32 // no other in the scene has it
	random *rand.Rand
	shelf  shelf
	record record
}

// newActor may be called only by the goroutine that plays the stage.
func (s *stage) newActor() *actor {
	id := uint32(s.comm.Rank()<<4 | len(s.actors))
	a := &actor{stage: s, id: id, random: s.job.random(s.number, id)}
	if a.random.IntN(4) == 0 {
		a.shelf.alloc = func(size int) []byte {
			buf, err := mpi.Alloc[byte](s.comm, size)
			if !s.must(err) {
				return make([]byte, size)
			}
			return buf
		}
	}
	s.actors = append(s.actors, a)
	return a
}

// going reports whether the job has yet to fail, and the communicator to be found revoked.
func (s *stage) going() bool { return s.ctx.Err() == nil && !s.revoked.Load() }

// must reports whether err is nil. Any error but an expected revocation fails the job.
func (s *stage) must(err error) bool {
	if s.revocable && errors.Is(err, mpi.ErrRevoked) {
		s.revoked.Store(true)
	} else if err != nil {
		s.job.fail(fmt.Errorf("rank %d in %s: %w", s.comm.Rank(), s.comm.Name(), err))
	}
	return err == nil
}

// happened reports whether an operation took effect. The only errors allowed are those of
// a withdrawal: ctx's own, or ErrCancelled if the request was cancelled.
func (s *stage) happened(ctx context.Context, cancelled bool, err error) bool {
	withdrawn := ctx.Err() != nil && errors.Is(err, ctx.Err()) || cancelled && errors.Is(err, mpi.ErrCancelled)
	return !withdrawn && s.must(err)
}

func (s *stage) left() int  { return (s.comm.Rank() + s.comm.Size() - 1) % s.comm.Size() }
func (s *stage) right() int { return (s.comm.Rank() + 1) % s.comm.Size() }

// checkPoison checks the buffers of every actor, apart from those that Close has freed.
func (s *stage) checkPoison(closed bool) error {
	for _, a := range s.actors {
		if closed && a.shelf.alloc != nil {
			continue
		}
		if err := a.shelf.check(); err != nil {
			return fmt.Errorf("rank %d in %s: %w", s.comm.Rank(), s.comm.Name(), err)
		}
	}
	return nil
}

// moment returns a time from a microsecond to two milliseconds, as likely to be short as long.
func (a *actor) moment() time.Duration {
	return time.Microsecond + time.Duration(a.random.IntN(1000<<a.random.IntN(12)))
}

// expiring returns a context that ends in a moment, by its deadline or from another goroutine.
func (a *actor) expiring() (context.Context, context.CancelFunc) {
	if a.random.IntN(2) == 0 {
		return context.WithTimeout(a.ctx, a.moment())
	}
	ctx, cancel := context.WithCancel(a.ctx)
	time.AfterFunc(a.moment(), cancel)
	return ctx, cancel
}

// either returns an expiring context, or sometimes one that lasts as long as patient does.
func (a *actor) either(patient context.Context) (context.Context, context.CancelFunc) {
	if a.random.IntN(4) == 0 {
		return context.WithCancel(patient)
	}
	return a.expiring()
}

// dawdle sometimes lets others run, which varies the order of events.
func (a *actor) dawdle() {
	switch a.random.IntN(8) {
	case 0:
		time.Sleep(a.moment())
	case 1, 2:
		runtime.Gosched()
	}
}

// size returns the length of a message, which is usually next to a threshold.
func (a *actor) size() int {
	threshold := pick(a.random, a.job.thresholds...)
	if a.random.IntN(4) == 0 {
		return a.random.IntN(threshold + 1)
	}
	return max(0, threshold-1+a.random.IntN(3))
}

// longest returns a length that no message exceeds.
func (a *actor) longest() int {
	longest := 0
	for _, threshold := range a.job.thresholds {
		longest = max(longest, threshold+1)
	}
	return longest
}
