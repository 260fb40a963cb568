package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// inParallel calls f in n goroutines, and joins their errors.
func inParallel(n int, f func(i int) error) error {
	errs := make([]error, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { errs[i] = f(i) })
	}
	all.Wait()
	return errors.Join(errs...)
}

// sendWhole starts a send, marks its partitions from the last to the first, and waits.
func sendWhole(ctx context.Context, p *mpi.Partitioned, partitions int) error {
	err := p.Start()
	for i := partitions - 1; i >= 0 && err == nil; i-- {
		err = p.Ready(i)
	}
	return errors.Join(err, p.Wait(ctx))
}

func receiveWhole(ctx context.Context, p *mpi.Partitioned) error {
	return errors.Join(p.Start(), p.Wait(ctx))
}

func awaitPartition(p *mpi.Partitioned, partition int) error {
	for {
		if arrived, err := p.Arrived(partition); arrived || err != nil {
			return err
		}
		runtime.Gosched()
	}
}

// Each rank sends to the next, which on one rank is itself. The Waits run beside the workers.
func TestGoroutinesFillAndReadAPartitionedMessage(t *testing.T) {
	for _, c := range []struct{ ranks, length, writers, readers int }{
		{2, 0, 3, 2}, {2, 12, 4, 3}, {3, 21_000, 7, 3}, {2, 600_000, 5, 8}, {2, 40_000, 1, 16}, {1, 12, 2, 6}, {1, 60_000, 6, 4},
	} {
		onRanks(t, c.ranks, func(ctx context.Context, world *mpi.Comm) error {
			out, in, base := make([]int32, c.length), make([]int32, c.length), ascending(c.length+3)
			send := mpi.PsendInit(world, out, c.writers, (world.Rank()+1)%c.ranks, 5)
			recv := mpi.PrecvInit(world, in, c.readers, (world.Rank()+c.ranks-1)%c.ranks, 5)
			for round := range 3 {
				want := base[round:][:c.length]
				write := func(i int) error {
					each := c.length / c.writers
					copy(out[i*each:][:each], want[i*each:])
					return send.Ready(i)
				}
				read := func(i int) error {
					each := c.length / c.readers
					if err := awaitPartition(recv, i); err != nil {
						return err
					}
					return sameElements(in[i*each:][:each], want[i*each:][:each])
				}
				jobs := []func() error{
					func() error { return inParallel(c.writers, write) }, func() error { return inParallel(c.readers, read) },
					func() error { return send.Wait(ctx) }, func() error { return recv.Wait(ctx) },
				}
				if err := errors.Join(recv.Start(), send.Start(), inParallel(len(jobs), func(i int) error { return jobs[i]() })); err != nil {
					return fmt.Errorf("%+v, round %d: %w", c, round, err)
				}
			}
			return errors.Join(send.Free(), recv.Free())
		})
	}
}

func TestAPartitionArrivesBeforeTheOthersAreReady(t *testing.T) {
	onRanks(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		buf := make([]byte, 256<<10)
		if world.Rank() == 0 {
			p := mpi.PsendInit(world, buf, 2, 1, 0)
			return errors.Join(p.Start(), p.Ready(1), world.Barrier(ctx), p.Ready(0), p.Wait(ctx))
		}
		p := mpi.PrecvInit(world, buf, 2, 0, 0)
		err := errors.Join(p.Start(), awaitPartition(p, 1))
		if early, _ := p.Arrived(0); early {
			t.Error("a partition has arrived that is not ready")
		}
		return errors.Join(err, world.Barrier(ctx), p.Wait(ctx))
	})
}

func TestPartitionedMessagesWithOneTagPairInTheOrderOfTheirSetup(t *testing.T) {
	sim.Seeds(t, 20, func(seed uint64) error {
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: 1 + int(seed%2)}, func(ctx context.Context, r *sim.Rank) error {
			c, peer, got := r.World, r.World.Size()-1-r.World.Rank(), make([]int, 3)
			r.Sleep(time.Duration(r.Rand.IntN(3)) * time.Millisecond)
			plain := mpi.Irecv(c, got[2:], mpi.AnySource, mpi.AnyTag)
			sends := []*mpi.Partitioned{mpi.PsendInit(c, []int{1}, 1, peer, 7), mpi.PsendInit(c, []int{2}, 1, peer, 7)}
			recvs := []*mpi.Partitioned{mpi.PrecvInit(c, got[:1], 1, peer, 7), mpi.PrecvInit(c, got[1:2], 1, peer, 7)}
			err := errors.Join(recvs[0].Start(), recvs[1].Start(), sendWhole(ctx, sends[1], 1), sendWhole(ctx, sends[0], 1),
				recvs[0].Wait(ctx), recvs[1].Wait(ctx), mpi.Send(ctx, c, []int{3}, peer, 7), mpi.WaitAll(ctx, plain))
			for _, p := range slices.Concat(sends, recvs) {
				err = errors.Join(err, p.Free())
			}
			return errors.Join(err, sameElements(got, []int{1, 2, 3}))
		})
		return err
	})
}

func TestAPartitionedMessageWithProcNullMovesNothing(t *testing.T) {
	c, buf := soleRank(t), []int{1, 2}
	send, recv := mpi.PsendInit(c, buf, 2, mpi.ProcNull, 0), mpi.PrecvInit(c, buf, 2, mpi.ProcNull, 0)
	for range 2 {
		expectCause(t, errors.Join(sendWhole(t.Context(), send, 2), recv.Start(), awaitPartition(recv, 1), recv.Wait(t.Context())), nil)
	}
	expectEqual(t, buf, []int{1, 2})
	expectCause(t, errors.Join(send.Free(), recv.Free()), nil)
}

func TestMisuseOfAPartitionedRequestIsRefusedAndHarmsNothing(t *testing.T) {
	ctx, c, buf, got := t.Context(), soleRank(t), []int{1, 2, 3, 4}, make([]int, 4)
	refused := func(errs ...error) {
		t.Helper()
		for i, err := range errs {
			if !errors.Is(err, mpi.ErrInvalid) {
				t.Errorf("call %d gave %v", i, err)
			}
		}
	}
	for _, p := range []*mpi.Partitioned{
		nil, {}, mpi.PsendInit(nil, buf, 1, 0, 0), mpi.PsendInit(c, []string{""}, 1, 0, 0),
		mpi.PsendInit(c, buf, 0, 0, 0), mpi.PsendInit(c, buf, -1, 0, 0), mpi.PsendInit(c, buf, 3, 0, 0), mpi.PsendInit(c, buf[:0], mpi.MaxPartitions+1, 0, 0),
		mpi.PsendInit(c, buf, 1, 1, 0), mpi.PsendInit(c, buf, 1, 0, -1), mpi.PrecvInit(c, buf, 1, mpi.AnySource, 0), mpi.PrecvInit(c, buf, 1, 0, mpi.AnyTag),
	} {
		refused(p.Start(), p.Ready(0), lastOf2(p.Arrived(0)), p.Wait(ctx))
		expectCause(t, p.Free(), nil)
	}

	send, recv := mpi.PsendInit(c, buf, 2, 0, 0), mpi.PrecvInit(c, got, 4, 0, 0)
	refused(send.Ready(0))
	expectCause(t, errors.Join(send.Wait(ctx), send.Start(), recv.Start(), send.Ready(0)), nil)
	refused(send.Start(), send.Ready(0), send.Ready(-1), send.Ready(2), send.Free(), lastOf2(send.Arrived(0)),
		recv.Start(), recv.Ready(0), lastOf2(recv.Arrived(-1)), lastOf2(recv.Arrived(4)), recv.Free())

	// Whichever Wait comes second is refused, and only then can the first return.
	waits := make(chan error)
	for range 2 {
		go func() { waits <- send.Wait(ctx) }()
	}
	refused(<-waits)
	expectCause(t, errors.Join(send.Ready(1), <-waits, recv.Wait(ctx)), nil)
	expectEqual(t, got, buf)

	expectCause(t, errors.Join(send.Free(), send.Free(), recv.Free()), nil)
	refused(send.Start(), send.Ready(0), recv.Start(), lastOf2(recv.Arrived(0)))
}

func TestPartitionedEndsThatDifferAreTold(t *testing.T) {
	for _, lengths := range [][2]int{{4, 8}, {8, 4}, {0, 4}, {4, 0}, {8192, 16384}, {16384, 8192}, {1 << 20, 4}, {4, 4}} {
		for _, polls := range []bool{false, true} {
			err := mpi.RunLocal(t.Context(), 2, func(ctx context.Context, world *mpi.Comm) error {
				if world.Rank() == 0 {
					p := mpi.PsendInit(world, make([]int32, lengths[0]), 2, 1, 0)
					return errors.Join(failsWith(sendWhole(ctx, p, 2), nil, mpi.ErrRevoked), world.Barrier(ctx), p.Free())
				}
				var p *mpi.Partitioned
				if lengths[0] == lengths[1] {
					p = mpi.PrecvInit(world, make([]float32, lengths[1]), 2, 0, 0)
				} else {
					p = mpi.PrecvInit(world, make([]int32, lengths[1]), 2, 0, 0)
				}
				err := p.Start()
				if polls {
					err = errors.Join(err, failsWith(awaitPartition(p, 1), mpi.ErrType))
				}
				return errors.Join(err, failsWith(p.Wait(ctx), mpi.ErrType), failsWith(lastOf2(p.Arrived(0)), mpi.ErrRevoked), world.Barrier(ctx), p.Free())
			}, mpi.WithEnv(nil))
			if err != nil {
				t.Errorf("lengths %v: %v", lengths, err)
			}
		}
	}
}

func TestAnAbandonedPartitionedMessageFailsAtBothEndsForGood(t *testing.T) {
	for quitter := range 2 {
		onRanks(t, 2, func(ctx context.Context, world *mpi.Comm) error {
			setUp := mpi.PsendInit[byte]
			if world.Rank() == 1 {
				setUp = mpi.PrecvInit[byte]
			}
			p := setUp(world, make([]byte, 4<<20), 2, 1-world.Rank(), 0)
			var err error
			switch world.Rank() {
			case quitter:
				err = errors.Join(p.Start(), failsWith(p.Wait(endedContext(t)), context.Canceled), world.Barrier(ctx))
			case 0:
				err = errors.Join(world.Barrier(ctx), failsWith(sendWhole(ctx, p, 2), mpi.ErrRevoked))
			default:
				err = errors.Join(world.Barrier(ctx), failsWith(receiveWhole(ctx, p), mpi.ErrRevoked))
			}
			return errors.Join(err, failsWith(p.Start(), mpi.ErrRevoked), p.Free(), world.Barrier(ctx))
		})
	}
}

func TestAPartitionedMessageFailsWithItsPeerOrItsCommunicator(t *testing.T) {
	for _, want := range []error{mpi.ErrPeerFailed, mpi.ErrPeerClosed, mpi.ErrRevoked} {
		opts := []mpitest.Option{mpitest.Options(mpi.WithEnv(nil))}
		if errors.Is(want, mpi.ErrPeerFailed) {
			opts = append(opts, mpitest.ExpectDeath(1))
		}
		mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
			if world.Rank() == 1 {
				_, err := mpi.Recv[byte](ctx, world, nil, 0, 0)
				switch {
				case errors.Is(want, mpi.ErrPeerFailed):
					mpitest.Die(ctx)
				case errors.Is(want, mpi.ErrRevoked):
					world.Revoke()
					_, err = world.Agree(ctx, 0)
				}
				return err
			}
			send, recv := mpi.PsendInit(world, make([]byte, 4<<20), 2, 1, 0), mpi.PrecvInit(world, make([]byte, 1<<20), 2, 1, 0)
			err := errors.Join(recv.Start(), mpi.Send[byte](ctx, world, nil, 1, 0), inParallel(2, func(i int) error {
				if i == 0 {
					return failsWith(recv.Wait(ctx), want)
				}
				return failsWith(awaitPartition(recv, 1), want, mpi.ErrRevoked)
			}), failsWith(sendWhole(ctx, send, 2), want), send.Free(), recv.Free())
			if errors.Is(want, mpi.ErrRevoked) {
				err = errors.Join(err, lastOf2(world.Agree(ctx, 0)))
			}
			return err
		}, opts...)
	}
}

// The replacement marks its partitions in another order than the rank that has died.
func TestAPartitionedMessageSurvivesAReplay(t *testing.T) {
	sim.Seeds(t, 10, func(seed uint64) error {
		result, err := sim.Run(sim.Config{Seed: seed, Ranks: 2, Replay: true, Calm: true}, func(ctx context.Context, r *sim.Rank) error {
			const length, partitions = 32 << 10, 4
			out, in, base, peer := make([]int32, length), make([]int32, length), ascending(length+3), 1-r.World.Rank()
			send, recv := mpi.PsendInit(r.World, out, partitions, peer, 0), mpi.PrecvInit(r.World, in, 2, peer, 0)
			for round := range 3 {
				copy(out, base[round:])
				err := errors.Join(recv.Start(), send.Start())
				for i := range partitions {
					if peer == 0 && r.Incarnation() == 0 && round*partitions+i == int(seed%(3*partitions)) {
						r.Kill(0, sim.WithProof)
					}
					err = errors.Join(err, send.Ready((i+int(r.Incarnation()))%partitions))
				}
				if err := errors.Join(err, send.Wait(ctx), recv.Wait(ctx), sameElements(in, out)); err != nil {
					return err
				}
			}
			return errors.Join(send.Free(), recv.Free())
		})
		if err == nil && (result.FellBack != "" || len(result.Killed) != 1) {
			err = fmt.Errorf("after the deaths %v it fell back with %q", result.Killed, result.FellBack)
		}
		return err
	})
}
