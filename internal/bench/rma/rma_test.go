package rma

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

var brief = Config{MaxSize: 20, InFlight: 5, Time: time.Microsecond, Rounds: 1}

func TestEverySizeIsMeasuredFromEveryNumberOfSenders(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		report, err := Run(ctx, world, brief)
		if err != nil {
			return err
		}
		var got, want string
		for _, s := range report.Speeds {
			got += fmt.Sprintln(s.Senders, s.Op, s.Size, s.InFlight, s.LatencyMicros > 0 && s.MBPerSecond > 0)
		}
		for _, prefix := range []string{"1 get", "1 put", "2 get", "2 put"} {
			for _, size := range []int{1, 4, 16, 20} {
				want += fmt.Sprintln(prefix, size, 5, true)
			}
		}
		if got != want || len(report.Churn.Gets) != 3 || report.Direct == 0 {
			return fmt.Errorf("the report is\n%v", report)
		}
		return nil
	}, mpitest.Options(mpi.WithEnv(nil)))
}

func TestWrongDataFailsTheRun(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		r, err := newRig(ctx, world, brief)
		if err != nil {
			return err
		}
		if world.Rank() == target {
			for i := 9; i < len(r.pattern); i += shiftStep { // in the middle of every get
				r.pattern[i]++
			}
		}
		if err := r.window.Fence(ctx); err != nil {
			return err
		}
		for inFlight := 1; inFlight <= 2 && world.Rank() != target; inFlight++ {
			if _, err := r.send(load{get, 1, 20, inFlight}); !errors.Is(err, errWrongData) {
				t.Errorf("%d wrong gets in flight gave %v", inFlight, err)
			}
			if err := r.verify(put, &slot{buf: r.slots[:20], want: r.pattern[:20]}); !errors.Is(err, errWrongData) {
				t.Errorf("a put that never arrived gave %v", err)
			}
		}
		return r.close()
	}, mpitest.Options(mpi.WithEnv(nil)))
}
