package ckpt_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
)

// TestSavesAndStopsAreDueOnTime runs on the simulator's clock. A step takes a second
// and a save takes two, and the network adds a little.
func TestSavesAndStopsAreDueOnTime(t *testing.T) {
	for _, c := range []struct {
		cfg   ckpt.Config
		saves []int // the steps, of which the last stops
	}{
		{ckpt.Config{Interval: 4500 * time.Millisecond, TimeLimit: 23 * time.Second}, []int{5, 10, 14}},
		// Daly's optimum for this cost is 10.8 s, where Young's is 12.
		{ckpt.Config{MTBF: 36 * time.Second, TimeLimit: 34500 * time.Millisecond}, []int{1, 12, 23, 24}},
		{ckpt.Config{Deadline: time.Unix(1, 0)}, []int{1}},
		{ckpt.Config{}, []int{30, 32}},
	} {
		c.cfg.Dir = t.TempDir()
		_, err := sim.Run(sim.Config{Seed: 1, Ranks: 3, Calm: true}, func(ctx context.Context, r *sim.Rank) error {
			m := get(ckpt.Open(ctx, r.World, c.cfg))
			must(m.ProtectFile("slow", func(io.Writer) error { r.Sleep(2 * time.Second); return nil }, ignoring))
			var saves []int
			for step := 1; ; step++ {
				if request := map[int]func(){30: m.RequestSave, 32: m.RequestStop}[step]; request != nil && r.World.Rank() == 2 {
					request()
				}
				r.Sleep(time.Second)
				save, stop, err := m.Due(ctx)
				must(err)
				if save {
					saves = append(saves, step)
				}
				if stop {
					if err := m.Stop(ctx); !errors.Is(err, ckpt.ErrStopped) || fmt.Sprint(saves) != fmt.Sprint(c.saves) {
						return fmt.Errorf("saved in the steps %v, want %v; Stop gave %w", saves, c.saves, err)
					}
					return nil
				} else if save {
					must(m.Save(ctx))
				}
			}
		})
		if err != nil {
			t.Errorf("%+v: %v", c.cfg, err)
		}
	}
}
