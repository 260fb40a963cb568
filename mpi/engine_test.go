package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/transports/self"
)

// ownEngines returns the engines of a job that was made without package mpi.
func ownEngines(t *testing.T, size int) (engines []*pml.Engine) {
	t.Helper()
	uses := []bml.Use{{Transport: self.Group()}}
	var cards [][]byte
	for rank := range size {
		e, err := pml.New(t.Context(), pml.Config{Rails: bml.Config{Rank: rank, Size: size, Secret: []byte("secret"), Transports: uses}})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(e.Abort)
		engines, cards = append(engines, e), append(cards, e.Card())
	}
	for _, e := range engines {
		expectCause(t, e.AddPeers(cards...), nil)
	}
	return engines
}

// overOwnEngines runs fn on a runtime over each of a job's engines, and closes it.
func overOwnEngines(t *testing.T, size int, fn func(context.Context, *mpi.Runtime) error) {
	t.Helper()
	var ranks sync.WaitGroup
	for _, e := range ownEngines(t, size) {
		ranks.Go(func() {
			rt, err := mpi.FromEngine(e)
			if err == nil {
				err = errors.Join(fn(t.Context(), rt), rt.Close(t.Context()))
			}
			expectCause(t, err, nil)
			expectCause(t, e.World().Send(t.Context(), nil, pml.Layout{}, 0, 0, pml.Standard), pml.ErrClosed)
		})
	}
	ranks.Wait()
}

// sumRanks adds up the ranks in each element of a buffer, and checks the sums.
func sumRanks(ctx context.Context, c *mpi.Comm, length int) error {
	sums := slices.Repeat([]int{c.Rank()}, length)
	if err := mpi.Allreduce(ctx, c, sums, sums, mpi.Sum); err != nil {
		return err
	}
	if want := c.Size() * (c.Size() - 1) / 2; slices.Min(sums) != want || slices.Max(sums) != want {
		return fmt.Errorf("the sums are from %d to %d, want %d", slices.Min(sums), slices.Max(sums), want)
	}
	return nil
}

// putToNext has each rank fill the next one's window with its number, and checks its own.
func putToNext(ctx context.Context, c *mpi.Comm, length int) error {
	memory := slices.Repeat([]int{-1}, length)
	w, err := mpi.NewWindow(ctx, c, memory)
	if err != nil {
		return err
	}
	err = mpi.Put(ctx, w, slices.Repeat([]int{c.Rank()}, length), w.Region((c.Rank()+1)%c.Size()), 0)
	if err = errors.Join(err, w.Fence(ctx), w.Free(ctx)); err != nil {
		return err
	}
	if want := (c.Rank() + c.Size() - 1) % c.Size(); slices.Min(memory) != want || slices.Max(memory) != want {
		return fmt.Errorf("the window holds from %d to %d, want %d", slices.Min(memory), slices.Max(memory), want)
	}
	return nil
}

func TestAProgramsOwnEngineGetsCollectivesAndWindows(t *testing.T) {
	overOwnEngines(t, 4, func(ctx context.Context, rt *mpi.Runtime) error {
		half, err := rt.World().Split(ctx, rt.World().Rank()%2, 0)
		if err != nil {
			return err
		}
		return errors.Join(sumRanks(ctx, rt.World(), 3), sumRanks(ctx, half, 3), putToNext(ctx, rt.World(), 3))
	})
}

func TestAProgramsOwnCommunicatorGetsCollectivesBesideItsOwn(t *testing.T) {
	overOwnEngines(t, 2, func(ctx context.Context, rt *mpi.Runtime) error {
		world := rt.Engine().World()
		// This stands for a collective of the program's, which mpi must leave alone.
		own := world.Collective().Isend([]byte{7}, pml.Layout{}, 1-world.Rank(), 0, pml.Standard)
		p, err := rt.Engine().AddComm(world.ID().Child(1), []int{1, 0})
		if err != nil {
			return err
		}
		reversed, err := rt.FromPML(p)
		if err != nil {
			return err
		}
		expectEqual(t, reversed.Rank(), 1-world.Rank())
		expectEqual(t, reversed.PML(), p)
		expectCause(t, errors.Join(sumRanks(ctx, reversed, 1), reversed.Free()), nil)
		expectEqual(t, reversed.PML(), nil)

		got := []byte{0}
		_, err = world.Collective().Recv(ctx, got, pml.Layout{}, 1-world.Rank(), 0)
		expectEqual(t, got[0], 7)
		return errors.Join(err, lastOf2(own.Wait(ctx)))
	})
}

func TestAMessageCrossesBetweenTheLayers(t *testing.T) {
	c := soleRank(t)
	expectCause(t, mpi.Send(t.Context(), c, []uint16{0x0101}, 0, 5), nil)
	raw := make([]byte, 2)
	expectCause(t, lastOf2(c.PML().Recv(t.Context(), raw, pml.Layout{}, 0, 5)), nil)
	expectCause(t, c.PML().Send(t.Context(), raw, pml.Layout{}, 0, 6, pml.Standard), nil)
	back := []uint16{0}
	expectCause(t, lastOf2(mpi.Recv(t.Context(), c, back, 0, 6)), nil)
	expectEqual(t, back[0], 0x0101)
}

func TestAbortOverAProgramsOwnEngineTellsItsPeers(t *testing.T) {
	engines := ownEngines(t, 2)
	rt, err := mpi.FromEngine(engines[0])
	if err != nil {
		t.Fatal(err)
	}
	expectCause(t, mpi.Send(t.Context(), rt.World(), []byte{}, 1, 0), nil)
	peer := engines[1].World()
	expectCause(t, lastOf2(peer.Recv(t.Context(), nil, pml.Layout{}, 0, 0)), nil)
	rt.World().Abort(9)
	expectCause(t, lastOf2(peer.Recv(t.Context(), nil, pml.Layout{}, 0, 0)), pml.ErrPeerFailed, "aborted the job with code 9")
	expectCause(t, rt.Close(t.Context()), mpi.ErrClosed)
}

func TestWhatCannotBeGivenCollectivesIsRefused(t *testing.T) {
	c, engines := soleRank(t), ownEngines(t, 2)
	rt := c.Runtime()
	dup, err := c.Dup(t.Context())
	expectCause(t, err, nil)
	removed, err := rt.Engine().AddComm(dup.PML().ID().Child(1), []int{0})
	expectCause(t, err, nil)
	removed.Remove()
	for _, bad := range []struct {
		p    *pml.Comm
		want string
	}{
		{nil, "is nil"},
		{engines[0].World(), "not this engine's"},
		{c.PML(), "already"},
		{dup.PML(), "already"},
		{c.PML().Collective(), "give one from AddComm"},
		{rt.Engine().System(), "give one from AddComm"},
		{removed, "freed"},
	} {
		expectCause(t, lastOf2(rt.FromPML(bad.p)), mpi.ErrInvalid, "FromPML", bad.want)
	}

	expectCause(t, lastOf2(mpi.FromEngine(nil)), mpi.ErrInvalid, "is nil")
	expectCause(t, lastOf2(mpi.FromEngine(rt.Engine())), mpi.ErrInvalid, "already")
	engines[1].Abort()
	expectCause(t, lastOf2(mpi.FromEngine(engines[1])), mpi.ErrClosed)
	t.Setenv("RAILYARD_CKPT_KEEP", "many")
	expectCause(t, lastOf2(mpi.FromEngine(engines[0])), mpi.ErrInvalid, "RAILYARD_CKPT_KEEP")
	expectEqual(t, (*mpi.Comm)(nil).PML(), nil)
}
