package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

func TestBytesThatAreNoWholeNumberOfElementsAreAnError(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	receives := map[string]func() error{
		"Recv":      func() error { return lastOf2(mpi.Recv(ctx, world, make([]int32, 1<<18), 0, 0)) },
		"Irecv":     func() error { return lastOf2(mpi.Irecv(world, make([]int32, 1<<18), 0, 0).Wait(ctx)) },
		"RecvSlice": func() error { return lastOf3(mpi.RecvSlice[int32](ctx, world, 0, 0)) },
		"RecvView": func() error {
			return lastOf2(mpi.IrecvView(world, mpi.Strided(make([]int32, 1<<19), 1<<18, 1, 2), 0, 0).Wait(ctx))
		},
	}
	for name, receive := range receives {
		for _, size := range []int{3, 7, 1<<19 + 1} {
			t.Run(fmt.Sprint(name, " of ", size), func(t *testing.T) {
				send := mpi.Isend(world, make([]byte, size), 0, 0)
				expectCause(t, receive(), mpi.ErrTruncated)
				expectCause(t, lastOf2(send.Wait(ctx)), nil)
			})
		}
	}
}

// Each rank tries until it is done, with deadlines so short that either half may be left over.
func TestSendrecvTellsWhichHalfWentSoThatARetryRepeatsNothing(t *testing.T) {
	sim.Seeds(t, 200, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 2}, func(ctx context.Context, r *sim.Rank) error {
			peer := 1 - r.Number()
			for round := range 5 {
				out, in := make([]int, 1+r.Rand.IntN(1<<r.Rand.IntN(11))), make([]int, 1<<10)
				out[0], in[0] = round, -1
				r.Sleep(time.Duration(r.Rand.IntN(1 << r.Rand.IntN(24))))
				for dest, source, patience := peer, peer, time.Microsecond; ; patience *= 2 {
					short, cancel := r.WithTimeout(ctx, patience)
					_, err := mpi.Sendrecv(short, r.World, out, dest, 0, in, source, 0)
					cancel()
					if err == nil {
						break
					}
					switch {
					case !errors.Is(err, context.DeadlineExceeded):
						return err
					case errors.Is(err, mpi.ErrSent):
						dest = mpi.ProcNull
					case errors.Is(err, mpi.ErrReceived):
						source = mpi.ProcNull
					}
				}
				if in[0] != round {
					return fmt.Errorf("round %d brought the message of round %d", round, in[0])
				}
			}
			return nil
		})
		return err
	})
}

func TestACollectiveThatSomeRankNeverCalledFailsTheJob(t *testing.T) {
	for name, call := range map[string]func(context.Context, *mpi.Comm) error{
		"each its own root": func(ctx context.Context, c *mpi.Comm) error { return mpi.Bcast(ctx, c, []int{0}, c.Rank()) },
		"only the root": func(ctx context.Context, c *mpi.Comm) error {
			if c.Rank() != 0 {
				return nil
			}
			return mpi.Bcast(ctx, c, []int{0}, 0)
		},
	} {
		for _, transport := range []string{"local", "tcp"} {
			t.Run(name+" over "+transport, func(t *testing.T) {
				err := mpi.RunLocal(t.Context(), 2, func(ctx context.Context, c *mpi.Comm) error {
					peer := 1 - c.Rank()
					return errors.Join(call(ctx, c), lastOf2(mpi.SendrecvReplace(ctx, c, []int{0}, peer, 0, peer, 0)))
				}, mpi.WithEnv(nil), mpi.WithTransports(transport))
				expectCause(t, err, mpi.ErrMismatch, "on world")
			})
		}
	}
}

// A callingHandler calls the runtime for each record, and then passes the record on.
type callingHandler struct {
	slog.Handler
	world   func() *mpi.Comm
	handled chan<- slog.Record
}

func (callingHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}
func (h callingHandler) WithAttrs([]slog.Attr) slog.Handler { return h }

func (h callingHandler) Handle(_ context.Context, r slog.Record) error {
	h.world().Runtime().Dump()
	_, _, err := mpi.Iprobe[byte](h.world(), 0, 0)
	h.handled <- r
	return err
}

func TestTheLimitIsLoggedOnceWithItsCauseToAHandlerThatCallsTheRuntime(t *testing.T) {
	const heavy, light = 7, 8
	var receiver *mpi.Comm
	handled := make(chan slog.Record, 100)
	logger := slog.New(callingHandler{slog.DiscardHandler, func() *mpi.Comm { return receiver }, handled})
	attrs := make(map[string]string)
	err := mpi.RunLocal(t.Context(), 2, func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == 1 {
			receiver = c
		}
		err := c.Barrier(ctx)
		const messages = 2000
		if c.Rank() == 0 {
			reqs := make([]mpi.Request, messages)
			for i := range reqs {
				reqs[i] = mpi.Isend(c, make([]byte, 1000), 1, []int{light, heavy, heavy}[i%3])
			}
			return errors.Join(err, mpi.WaitAll(ctx, reqs...), c.Barrier(ctx))
		}
		(<-handled).Attrs(func(a slog.Attr) bool {
			attrs[a.Key] = a.Value.String()
			return true
		})
		for i := 0; i < messages && err == nil; i++ {
			err = mpi.Discard(c, 0, mpi.AnyTag)
		}
		return errors.Join(err, c.Barrier(ctx))
	}, mpi.WithEnv(nil), mpi.WithLogger(logger), mpi.WithUnexpectedLimit(256<<10))
	expectCause(t, err, nil)
	expectEqual(t, []string{attrs["source"], attrs["tag"], attrs["comm"]}, []string{"0", fmt.Sprint(heavy), "world"})
	expectEqual(t, len(handled), 0)
}

func TestARankMayLeaveBeforeACollectiveThatThenFails(t *testing.T) {
	sim.Seeds(t, 100, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 3}, func(ctx context.Context, r *sim.Rank) error {
			r.Sleep(time.Duration(r.Rand.IntN(1 << r.Rand.IntN(24))))
			if r.Number() == 0 {
				return nil
			}
			if mpi.Allreduce(ctx, r.World, []int{1}, []int{0}, mpi.Sum) == nil {
				return errors.New("it succeeded without rank 0")
			}
			r.World.Revoke()
			return nil
		})
		return err
	})
}
