package stress

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/transports/self"
)

// whileReserved stops rank 1 between its withdrawal of a message and its last word, and runs
// fn as rank 0 meanwhile. A message from rank 2 with the same tag, 0, is then waiting behind
// that one, and again makes rank 2 send a second.
func whileReserved(t *testing.T, fn func(ctx context.Context, world *mpi.Comm, again func()) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	f, withdrawn, again := &freezer{rank: 1}, make(chan struct{}), make(chan struct{})
	var outcome error
	// The other ranks' calls may fail because of what fn does, so only its error counts.
	_ = mpi.RunLocal(ctx, 3, func(ctx context.Context, world *mpi.Comm) error {
		switch world.Rank() {
		case 1:
			r := mpi.Isend(world, make([]byte, 1<<20), 0, 0)
			_ = mpi.Ssend[byte](ctx, world, nil, 0, 1)
			f.freeze(1)
			r.Cancel()
			close(withdrawn)
			_, _ = r.Wait(ctx)
		case 2:
			<-withdrawn
			_ = mpi.Send[byte](ctx, world, nil, 0, 0)
			_ = mpi.Send[byte](ctx, world, nil, 0, 2)
			select {
			case <-again:
				_ = mpi.Send[byte](ctx, world, nil, 0, 0)
			case <-ctx.Done():
			}
		default:
			defer f.thaw()
			_, first := mpi.Recv[byte](ctx, world, nil, 1, 1)
			_, second := mpi.Recv[byte](ctx, world, nil, 2, 2)
			outcome = errors.Join(first, second, fn(ctx, world, func() { close(again) }))
			return errors.New("the test is over")
		}
		return nil
	}, mpi.WithEnv([]string{"RAILYARD_LOG=off"}), mpi.WithPlugin(f.wrap(self.Group())))
	if outcome != nil {
		t.Error(outcome)
	}
}

func TestASenderThatStallsWhileWithdrawingHoldsUpNobodyElse(t *testing.T) {
	whileReserved(t, func(ctx context.Context, world *mpi.Comm, again func()) error {
		first, second := mpi.Irecv[byte](world, nil, mpi.AnySource, 0), mpi.Irecv[byte](world, nil, mpi.AnySource, 0)
		again()
		return mpi.WaitAll(ctx, first, second)
	})
}

func TestAReceiveFailsAfterACloseThatMetAReservation(t *testing.T) {
	whileReserved(t, func(ctx context.Context, world *mpi.Comm, _ func()) error {
		ended, cancel := context.WithCancel(ctx)
		cancel()
		// Close returns only after the thaw, since it tells the frozen rank. Its engine ends first.
		events, _ := world.Runtime().Subscribe()
		go func() { _ = world.Runtime().Close(ended) }()
		for open := true; open; {
			_, open = <-events
		}
		if _, err := mpi.Recv[byte](ctx, world, nil, 1, 0); !errors.Is(err, mpi.ErrClosed) {
			return fmt.Errorf("want ErrClosed, not %w", err)
		}
		return nil
	})
}
