package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

// dumpWhen returns the first snapshot that satisfies ready, or the last before ctx ends.
func dumpWhen(ctx context.Context, c *mpi.Comm, ready func(mpi.Snapshot) bool) mpi.Snapshot {
	for {
		if s := c.Runtime().Dump(); ready(s) || ctx.Err() != nil {
			return s
		}
		time.Sleep(time.Millisecond)
	}
}

func TestADumpNamesTheOneThingThatKeepsAReceiveFromAMessage(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := mpi.RunLocal(ctx, 3, func(ctx context.Context, world *mpi.Comm) error {
		reversed, err := world.Split(ctx, 0, -world.Rank())
		if err != nil {
			return err
		}
		if world.Rank() == 2 {
			err = mpi.Send(ctx, world, []byte{1}, 0, 7)
		}
		if world.Rank() != 0 {
			return errors.Join(err, world.Barrier(ctx))
		}
		if _, err := mpi.Probe[byte](ctx, world, 2, 7); err != nil {
			return err
		}
		withdrawn, withdraw := context.WithCancel(ctx)
		withdraw()
		for _, c := range []struct {
			comm        *mpi.Comm
			source, tag int
			want        string
		}{
			{world, 2, 8, "tag"},
			{world, mpi.AnySource, 8, "tag"},
			{world, 1, 7, "source"},
			{world, 1, mpi.AnyTag, "source"},
			{reversed, 0, 7, "communicator"},
			{reversed, 2, 7, ""},
			{world, 1, 8, ""},
		} {
			request, got := mpi.Irecv(c.comm, []byte{0}, c.source, c.tag), ""
			s := world.Runtime().Dump()
			for _, m := range s.NearMisses {
				got += m.Differs
			}
			if got != c.want || got != "" && !strings.Contains(s.String(), "would take the message from rank 2, tag 7, 1 bytes, on world but for its "+got) {
				t.Errorf("want a miss by %q in %v", c.want, s)
			}
			_, _ = request.Wait(withdrawn)
		}
		_, err = mpi.Recv(ctx, world, []byte{0}, 2, 7)
		return errors.Join(err, world.Barrier(ctx))
	})
	if err != nil {
		t.Error(err)
	}
}

func TestADumpPutsFirstWhatTheProgramSleepsFor(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := mpi.RunLocal(ctx, 2, func(ctx context.Context, world *mpi.Comm) error {
		reversed, err := world.Split(ctx, 0, -world.Rank())
		if err != nil || world.Rank() == 1 {
			return errors.Join(err, world.Barrier(ctx))
		}
		requests := make([]mpi.Request, 100)
		for tag := range requests {
			requests[tag] = mpi.Irecv(world, []byte{0}, 1, tag)
		}
		waiting, stop := context.WithCancel(ctx)
		dumped := make(chan mpi.Snapshot, 1)
		go func() {
			defer stop()
			dumped <- dumpWhen(ctx, world, func(s mpi.Snapshot) bool { return s.Pending[0].Waited > 0 })
		}()
		_, _ = mpi.Recv(waiting, reversed, []byte{0}, 0, 500)
		s := <-dumped
		if p := s.Pending[0]; p.Tag != 500 || p.WorldRank != 1 || !p.Unmatched || len(s.Pending) != 64 || s.Stats.PendingOperations != 101 ||
			!strings.Contains(p.String(), "from rank 0 (1 of the world)") || !strings.Contains(fmt.Sprint(s), "1 active") {
			t.Errorf("got %v", s)
		}
		_ = mpi.WaitAll(waiting, requests...)
		return world.Barrier(ctx)
	})
	if err != nil {
		t.Error(err)
	}
}
