package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// A scene is three simulated ranks, of which the others keep rank 0 waiting.
type scene struct {
	*sim.Rank
	ctx     context.Context //nolint:containedctx // it keeps each case to one line
	window  *mpi.Window[int64]
	manager *ckpt.Manager
}

// receives starts a receive from each of the other ranks.
func (s scene) receives() []mpi.Request {
	return []mpi.Request{mpi.Irecv(s.World, []int{0}, 1, 0), mpi.Irecv(s.World, []int{0}, 2, 0)}
}

func (s scene) loop(test func() (bool, error)) error {
	for {
		if done, err := test(); done || err != nil {
			return err
		}
		s.Sleep(50 * time.Millisecond)
	}
}

// Each case has the call, on the line that it marks, and what a dump is to say of it.
var waysToWait = map[string]struct {
	collective bool
	want       string
	wait       func(s scene, reqs []mpi.Request) error
}{
	"Allreduce": {true, "in Allreduce on world", func(s scene, _ []mpi.Request) error {
		return mpi.Allreduce(s.ctx, s.World, []int{1}, []int{0}, mpi.Sum) // Allreduce
	}},
	"Iallreduce": {true, "in Wait for Iallreduce on world", func(s scene, _ []mpi.Request) error {
		r := mpi.Iallreduce(s.World, []int{1}, []int{0}, mpi.Sum)
		return lastOf2(r.Wait(s.ctx)) // Iallreduce
	}},
	"queued": {true, "in Barrier on world", func(s scene, _ []mpi.Request) error {
		r := s.World.Ibarrier()
		return errors.Join(s.World.Barrier(s.ctx), lastOf2(r.Wait(s.ctx))) // queued
	}},
	"Agree": {true, "in Agree on world [1]", func(s scene, _ []mpi.Request) error {
		return lastOf2(s.World.Agree(s.ctx, 1)) // Agree
	}},
	"Shrink": {true, "in Shrink on world [1]", func(s scene, _ []mpi.Request) error {
		return lastOf2(s.World.Shrink(s.ctx)) // Shrink
	}},
	"Fence": {true, "in Fence on ", func(s scene, _ []mpi.Request) error {
		return s.window.Fence(s.ctx) // Fence
	}},
	"Save": {true, "in Save", func(s scene, _ []mpi.Request) error {
		return s.manager.Save(s.ctx) // Save
	}},
	"Close": {true, "in Close", func(s scene, _ []mpi.Request) error {
		return s.manager.Close(s.ctx) // Close
	}},
	"WaitAll": {false, "in WaitAll on world [1]", func(s scene, reqs []mpi.Request) error {
		ctx, cancel := s.WithTimeout(s.ctx, time.Hour)
		defer cancel()
		return mpi.WaitAll(ctx, reqs...) // WaitAll
	}},
	"WaitAllOrError": {false, "in WaitAllOrError on world [1 2] all", func(s scene, reqs []mpi.Request) error {
		return lastOf2(mpi.WaitAllOrError(s.ctx, reqs...)) // WaitAllOrError
	}},
	"WaitAny": {false, "in WaitAny on world [1 2] any", func(s scene, reqs []mpi.Request) error {
		return lastOf3(mpi.WaitAny(s.ctx, reqs...)) // WaitAny
	}},
	"WaitSome": {false, "in WaitSome on world [1 2] any", func(s scene, reqs []mpi.Request) error {
		return lastOf2(mpi.WaitSome(s.ctx, reqs...)) // WaitSome
	}},
	"Completions": {false, "in Completions on world [1 2] any", func(s scene, reqs []mpi.Request) (err error) {
		for c := range mpi.Completions(s.ctx, reqs...) { // Completions
			err = errors.Join(err, c.Err)
		}
		return err
	}},
	"Done": {false, "in Done on world [2] any polling", func(s scene, reqs []mpi.Request) error {
		done := reqs[1].Done() // Done
		return s.loop(func() (bool, error) {
			select {
			case <-done:
				return true, nil
			default:
				return false, nil
			}
		})
	}},
	"Test": {false, "in Test on world [1 2] any polling", func(s scene, reqs []mpi.Request) error {
		return s.loop(func() (done bool, err error) {
			for i := 0; i < len(reqs) && !done; i++ {
				_, done, err = reqs[i].Test() // Test
			}
			return done, err
		})
	}},
	"TestAll": {false, "in TestAll on world [1 2] all polling", func(s scene, reqs []mpi.Request) error {
		return s.loop(func() (bool, error) {
			return mpi.TestAll(reqs...) // TestAll
		})
	}},
	"TestAny": {false, "in TestAny on world [1 2] any polling", func(s scene, reqs []mpi.Request) error {
		return s.loop(func() (bool, error) {
			_, _, done, err := mpi.TestAny(reqs...) // TestAny
			return done, err
		})
	}},
	"Iprobe": {false, "in Iprobe on world [2] any polling", func(s scene, _ []mpi.Request) error {
		return s.loop(func() (bool, error) {
			_, found, err := mpi.Iprobe[int](s.World, 2, 1) // Iprobe
			return found, err
		})
	}},
}

func TestADumpNamesTheCallAndTheLineOfEachWayToWait(t *testing.T) {
	source, err := os.ReadFile("dump_waits_test.go")
	if err != nil {
		t.Fatal(err)
	}
	for name, way := range waysToWait {
		t.Run(name, func(t *testing.T) {
			before, _, _ := strings.Cut(string(source), " // "+name+"\n")
			line, dir := strings.Count(before, "\n")+1, t.TempDir()
			check := func(s mpi.Snapshot) error {
				if len(s.Waits) != 1 {
					return fmt.Errorf("want one wait in %v", s)
				}
				w := s.Waits[0]
				call, _, _ := strings.Cut(w.String(), ",")
				got := fmt.Sprint(call, " ", w.Peers, map[bool]string{true: " any", false: " all"}[w.Any], map[bool]string{true: " polling"}[w.Polling])
				if !strings.HasPrefix(got, way.want) || filepath.Base(w.File) != "dump_waits_test.go" || w.Line != line || w.Waited < time.Second {
					return fmt.Errorf("got %q, want %q at line %d, in %v", got, way.want, line, s)
				}
				if name != "Iprobe" && !way.collective && s.Pending[0].Waited < time.Second {
					return fmt.Errorf("the receive shows no time in %v", s)
				}
				return nil
			}
			_, err := sim.Run(sim.Config{Seed: 1, Ranks: 3, Calm: true}, func(ctx context.Context, r *sim.Rank) (err error) {
				s := scene{Rank: r, ctx: ctx}
				if s.window, err = mpi.NewWindow(ctx, r.World, []int64{0}); err != nil {
					return err
				}
				if s.manager, err = ckpt.Open(ctx, r.World, ckpt.Config{Dir: dir}); err != nil {
					return err
				}
				if err := s.play(way.collective, way.wait, check); err != nil {
					return err
				}
				if left := r.Runtime.Dump().Waits; len(left) > 0 {
					return fmt.Errorf("it still shows %v", left)
				}
				if name != "Close" {
					err = s.manager.Close(ctx)
				}
				return errors.Join(err, s.window.Free(ctx))
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
}

// play has rank 0 wait for three seconds, and checks its dump after two.
func (s scene) play(collective bool, wait func(scene, []mpi.Request) error, check func(mpi.Snapshot) error) error {
	if s.Number() != 0 {
		s.Sleep(3 * time.Second)
		if collective {
			return wait(s, nil)
		}
		return errors.Join(mpi.Send(s.ctx, s.World, []int{1}, 0, 0), mpi.Send(s.ctx, s.World, []int{1}, 0, 1))
	}
	defer s.Go(func() error {
		s.Sleep(2 * time.Second)
		return check(s.Runtime.Dump())
	})()
	if collective {
		return wait(s, nil)
	}
	reqs := s.receives()
	return errors.Join(wait(s, reqs), mpi.WaitAll(s.ctx, reqs...),
		lastOf2(mpi.Recv(s.ctx, s.World, []int{0}, 1, 1)), lastOf2(mpi.Recv(s.ctx, s.World, []int{0}, 2, 1)))
}

// Under replay Close waits for the other ranks. The simulator calls it once the program has returned.
func TestADumpShowsTheCloseAtTheEndOfAProgram(t *testing.T) {
	var runtimes [2]*mpi.Runtime
	_, err := sim.Run(sim.Config{Seed: 1, Ranks: 2, Calm: true, Replay: true}, func(_ context.Context, r *sim.Rank) error {
		runtimes[r.Number()] = r.Runtime
		if r.Number() == 0 {
			return nil
		}
		r.Sleep(2 * time.Second)
		if s := runtimes[0].Dump(); len(s.Waits) != 1 || s.Waits[0].Call != "Close" || fmt.Sprint(s.Waits[0].Peers) != "[1]" {
			return fmt.Errorf("got %v", s)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestALoopThatHasStoppedTestingIsNoWait(t *testing.T) {
	_, err := sim.Run(sim.Config{Seed: 1, Ranks: 2, Calm: true}, func(ctx context.Context, r *sim.Rank) error {
		req := mpi.Irecv(r.World, []int{0}, r.Number(), 0)
		for range 10 {
			_, _, _ = req.Test()
			r.Sleep(100 * time.Millisecond)
		}
		during := r.Runtime.Dump().Waits
		r.Sleep(time.Second)
		if after := r.Runtime.Dump().Waits; len(during) != 1 || len(after) != 0 {
			return fmt.Errorf("it shows %v, and then %v", during, after)
		}
		return mpi.WaitAll(ctx, req, mpi.Isend(r.World, []int{1}, r.Number(), 0))
	})
	if err != nil {
		t.Error(err)
	}
}

func TestAProbeThatFindsItsMessageEndsItsWait(t *testing.T) {
	_, err := sim.Run(sim.Config{Seed: 1, Ranks: 2, Calm: true}, func(ctx context.Context, r *sim.Rank) (err error) {
		if r.Number() == 1 {
			r.Sleep(time.Second)
			return mpi.Send(ctx, r.World, []int{1}, 0, 0)
		}
		for found := false; !found && err == nil; r.Sleep(50 * time.Millisecond) {
			_, found, err = mpi.Iprobe[int](r.World, 1, 0)
		}
		if waits := r.Runtime.Dump().Waits; len(waits) > 0 {
			return fmt.Errorf("it still shows %v", waits)
		}
		return errors.Join(err, lastOf2(mpi.Recv(ctx, r.World, []int{0}, 1, 0)))
	})
	if err != nil {
		t.Error(err)
	}
}

func TestALoopOverMoreRequestsThanAreFollowedIsOpen(t *testing.T) {
	_, err := sim.Run(sim.Config{Seed: 1, Ranks: 2, Calm: true}, func(ctx context.Context, r *sim.Rank) error {
		if r.Number() == 1 {
			return nil
		}
		reqs, _ := postReceives(r.World, 1500)
		for range 10 {
			for _, req := range reqs {
				_, _, _ = req.Test()
			}
			r.Sleep(100 * time.Millisecond)
		}
		waits := r.Runtime.Dump().Waits
		for _, req := range reqs {
			req.Cancel()
		}
		_ = mpi.WaitAll(ctx, reqs...)
		if len(waits) != 1 || !waits[0].Open {
			return fmt.Errorf("it shows %+v", waits)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}
