package mpi_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

func onSharingRails(t *testing.T, f func(*testing.T, ...mpitest.Option)) {
	t.Run("local", func(t *testing.T) { f(t, mpitest.Options(mpi.WithEnv(nil))) })
	t.Run("shm", func(t *testing.T) { f(t, onShm(t, mpitest.Env("RAILYARD_SHM_CMA=off"))...) })
}

func TestSharedPartsLieTogetherAndAreTheWindowsRegions(t *testing.T) {
	t.Parallel()
	onSharingRails(t, func(t *testing.T, options ...mpitest.Option) {
		mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
			c, err := world.Split(ctx, 0, -world.Rank())
			if err != nil {
				return err
			}
			lengths := []int{1, 0, 100_000, 3}
			w, err := mpi.NewSharedWindow[int32](ctx, c, lengths[c.Rank()])
			if err != nil {
				return err
			}
			own := w.Shared(c.Rank())
			expectEqual(t, own, make([]int32, lengths[c.Rank()]))
			expectEqual(t, cap(own), len(own))
			for i := range own {
				own[i] = int32(c.Rank() + 1)
			}
			got := make([]int32, lengths[2])
			err = errors.Join(w.Fence(ctx), mpi.Get(ctx, w, got, w.Region(2), 0), lastOf2(mpi.FetchAndAdd(ctx, w, 10, w.Region(3), 1)), w.Fence(ctx))
			if !slices.Equal(w.SharedAll(), slices.Concat([]int32{1}, got, []int32{4, 44, 4})) || got[len(got)-1] != 3 {
				t.Errorf("the memory ends with %v", w.SharedAll()[lengths[2]:])
			}
			expectEqual(t, c.Runtime().Dump().Stats.AccessesFramed, 0)
			expectEqual(t, [][]int32{w.Shared(-1), w.Shared(4)}, [][]int32{nil, nil})
			err = errors.Join(err, w.Free(ctx))
			expectEqual(t, [][]int32{w.Shared(0), w.SharedAll()}, [][]int32{nil, nil})
			return err
		}, options...)
	})
}

func TestSharedMemoryOutlastsTheRankThatAllocatedIt(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"dies", "fails", "closes", "frees"} {
		t.Run(how, func(t *testing.T) {
			onSharingRails(t, func(t *testing.T, options ...mpitest.Option) {
				if how == "dies" || how == "fails" {
					options = append(options, mpitest.ExpectDeath(0))
				}
				mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error { return outlastLender(ctx, c, how) }, options...)
			})
		})
	}
}

func outlastLender(ctx context.Context, c *mpi.Comm, how string) error {
	const length = 5000
	w, err := mpi.NewSharedWindow[int](ctx, c, length)
	if err != nil {
		return err
	}
	want := slices.Repeat([]int{7}, 2*length)
	if c.Rank() == 1 {
		copy(w.SharedAll(), want)
		if err := mpi.Send[byte](ctx, c, nil, 0, 0); err != nil {
			return err
		}
		if _, err := mpi.Recv[byte](ctx, c, nil, 0, 0); err == nil {
			return errors.New("rank 0 has not gone")
		}
		if !slices.Equal(w.SharedAll(), want) {
			return errors.New("the memory has lost its contents")
		}
		clear(w.SharedAll())
		if err := w.Free(ctx); err == nil {
			return errors.New("the window was freed with a rank that has gone")
		}
		return nil
	}
	if _, err := mpi.Recv[byte](ctx, c, nil, 1, 0); err != nil {
		return err
	}
	switch how {
	case "dies":
		mpitest.Die(ctx)
	case "fails":
		return errors.New("it gives up")
	case "frees": // alone, and then it uses what memory it can get
		w.Comm().Revoke()
		if err := w.Free(ctx); !errors.Is(err, mpi.ErrRevoked) {
			return errors.Join(errors.New("want ErrRevoked"), err)
		}
		return lastOf2(mpi.Alloc[int](c, 2*length))
	}
	return nil
}

func TestEveryRankHearsWhyMemoryCannotBeShared(t *testing.T) {
	t.Parallel()
	ask := func(ranks int, n func(rank int) int, option mpitest.Option, cause error, words ...string) {
		mpitest.Run(t, ranks, func(ctx context.Context, c *mpi.Comm) error {
			expectCause(t, lastOf2(mpi.NewSharedWindow[int64](ctx, c, n(c.Rank()))), cause, append(words, "NewSharedWindow")...)
			return c.Barrier(ctx)
		}, option)
	}
	local, one := mpitest.Options(mpi.WithEnv(nil)), func(int) int { return 1 }
	ask(2, func(rank int) int { return -rank }, local, mpi.ErrInvalid, "rank 1 asks for -1")
	ask(2, func(int) int { return math.MaxInt }, local, mpi.ErrInvalid, "all the parts together")
	ask(2, func(int) int { return 1 << 36 }, local, syscall.ENOMEM)
	ask(2, one, mpitest.Options(mpi.WithEnv(nil), mpi.WithTransports("tcp")), errors.ErrUnsupported, "map")
	ask(3, one, withoutMappingsAt(1), errors.ErrUnsupported, "map")

	c := soleRank(t)
	expectCause(t, lastOf2(mpi.NewSharedWindow[string](t.Context(), c, 1)), mpi.ErrInvalid, "pointer")
	expectCause(t, lastOf2(mpi.NewSharedWindow[int](t.Context(), nil, 1)), mpi.ErrInvalid)
	empty, err := mpi.NewSharedWindow[int](t.Context(), c, 0)
	expectCause(t, errors.Join(err, empty.Free(t.Context())), nil)
	plain, _ := soleWindow(t, make([]int, 1))
	for _, w := range []*mpi.Window[int]{plain, nil, {}} {
		expectEqual(t, [][]int{w.Shared(0), w.SharedAll()}, [][]int{nil, nil})
	}
}

func TestASharedWindowIsMadeOnEveryRankOrOnNone(t *testing.T) {
	t.Parallel()
	sim.Seeds(t, 60, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed}, func(ctx context.Context, r *sim.Rank) error {
			node, err := r.World.SplitByNode(ctx)
			if err != nil {
				return err
			}
			if node.Size() < r.World.Size() {
				expectCause(t, lastOf2(mpi.NewSharedWindow[int](ctx, r.World, 1)), mpi.ErrInvalid, "SplitByNode")
			}
			w, err := mpi.NewSharedWindow[int](ctx, node, 1)
			if errors.Is(err, errors.ErrUnsupported) {
				return nil // a rank that had a window would wait for ever
			} else if err != nil {
				return err
			}
			w.Shared(node.Rank())[0] = 1
			err = errors.Join(w.Fence(ctx), lastOf2(mpi.FetchAndAdd(ctx, w, 1, w.Region((node.Rank()+1)%node.Size()), 0)), w.Fence(ctx))
			expectEqual(t, w.SharedAll(), slices.Repeat([]int{2}, node.Size()))
			return errors.Join(err, w.Free(ctx))
		})
		return err
	})
}
