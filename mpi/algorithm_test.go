package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// lineAllreduce reduces along the line of ranks, and the last gives the result to all.
func lineAllreduce(s *mpi.Schedule) bool {
	last := s.Size() - 1
	s.Copy(s.Out(), s.In())
	if s.Rank() > 0 {
		lower := s.Scratch(s.In().Len())
		s.Recv(lower, s.Rank()-1)
		s.Reduce(s.Out(), lower, s.Out())
	}
	if s.Rank() < last {
		s.Send(s.Out(), s.Rank()+1)
		s.Recv(s.Out(), last)
		return true
	}
	for rank := range last {
		s.Send(s.Out(), rank)
	}
	return true
}

// plainAlltoall sends even a rank's own block as a message.
func plainAlltoall(s *mpi.Schedule) bool {
	each := s.In().Len() / s.Size()
	for rank := range s.Size() {
		s.Recv(s.Out().Slice(rank*each, (rank+1)*each), rank)
		s.Send(s.In().Slice(rank*each, (rank+1)*each), rank)
	}
	return true
}

func plainBcast(s *mpi.Schedule) bool {
	for rank := range s.Size() {
		if s.Rank() == s.Root() && rank != s.Root() {
			s.Send(s.Out(), rank)
		}
	}
	if s.Rank() != s.Root() {
		s.Recv(s.Out(), s.Root())
	}
	return true
}

func plainBarrier(s *mpi.Schedule) bool {
	for step := 1; step < s.Size(); step *= 2 {
		s.Recv(mpi.Span{}, (s.Rank()+s.Size()-step)%s.Size())
		s.Send(mpi.Span{}, (s.Rank()+step)%s.Size())
		s.Wait()
	}
	return true
}

func TestSuppliedAlgorithmsRunAndAreRight(t *testing.T) {
	plans := map[string]func(*mpi.Schedule) bool{
		"ALLREDUCE": lineAllreduce, "alltoall": plainAlltoall, "Bcast": plainBcast, "barrier": plainBarrier,
		"gather": func(s *mpi.Schedule) bool { s.Send(s.In(), 0); return false },
	}
	opts, asked := []mpi.Option{mpi.WithEnv(nil)}, map[string]*atomic.Int32{}
	for collective, plan := range plans {
		asked[collective] = new(atomic.Int32)
		opts = append(opts, mpi.WithAlgorithm(mpi.Algorithm{Collective: collective, Name: "mine", Plan: func(s *mpi.Schedule) bool {
			asked[collective].Add(1)
			return plan(s)
		}}))
	}
	for _, ranks := range []int{1, 3} {
		mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
			sum := []int{0}
			persistent := mpi.AllreduceInit(world, sum, sum, mpi.Sum)
			for round := range 6 {
				sum[0] = round
				words := []affine{{A: 2, B: uint32(world.Rank())}}
				want := []affine{{A: 2}}
				for rank := 1; rank < ranks; rank++ {
					compose(want, []affine{{A: 2, B: uint32(rank)}})
				}
				err := errors.Join(persistent.Start(), mpi.WaitAll(ctx, world.Ibarrier(), mpi.Iallreduce(world, words, words, compose), persistent.Request()),
					sameElements(sum, []int{round * ranks}), sameElements(words, want))
				if err != nil {
					return err
				}
			}
			return tryCollectives(ctx, world, 1, 0, 7, 20_000)
		}, mpitest.Options(opts...))
	}
	for collective, n := range asked {
		if n.Load() == 0 {
			t.Errorf("the algorithm for %s was never asked", collective)
		}
	}
}

func TestABadScheduleFailsItsCollective(t *testing.T) {
	for words, plan := range map[string]func(s *mpi.Schedule){
		"rank 2 is not":     func(s *mpi.Schedule) { s.Send(s.In(), 2) },
		"rank -1 is not":    func(s *mpi.Schedule) { s.Recv(s.Out(), -1) },
		"rank 7 is not":     func(s *mpi.Schedule) { s.Node(7) },
		"sliced beyond":     func(s *mpi.Schedule) { s.Copy(s.Out().Slice(0, 5), s.In()) },
		"been sliced":       func(s *mpi.Schedule) { s.Send(s.In().Slice(-1, 2).Slice(0, 0), 0) },
		"beyond its ends":   func(s *mpi.Schedule) { s.Recv(s.Out().Slice(3, 2), 0) },
		"In is written":     func(s *mpi.Schedule) { s.Recv(s.In(), 0) },
		"are copied to 2":   func(s *mpi.Schedule) { s.Copy(s.Out().Slice(0, 2), s.In()) },
		"differ in length":  func(s *mpi.Schedule) { s.Reduce(s.Out(), s.In(), s.Scratch(3)) },
		"overlap in part":   func(s *mpi.Schedule) { s.Reduce(s.Out().Slice(0, 2), s.Out().Slice(1, 3), s.Scratch(2)) },
		"scratch for -1":    func(s *mpi.Schedule) { s.Scratch(-1) },
		"cannot be had":     func(s *mpi.Schedule) { s.Scratch(math.MaxInt) },
		"sent 16 bytes":     func(s *mpi.Schedule) { s.Recv(s.Out(), 1-s.Rank()); s.Send(s.In().Slice(0, 2), 1-s.Rank()) },
		"more than the 16 ": func(s *mpi.Schedule) { s.Recv(s.Out().Slice(0, 2), 1-s.Rank()); s.Send(s.In(), 1-s.Rank()) },
	} {
		for _, start := range []int{0, 4} { // in place, and not
			err := mpi.RunLocal(t.Context(), 2, func(ctx context.Context, world *mpi.Comm) error {
				buf := make([]int64, 8)
				return mpi.Allreduce(ctx, world, buf[start:][:4], buf[:4], mpi.Sum)
			}, mpi.WithEnv(nil), mpi.WithAlgorithm(mpi.Algorithm{Collective: "allreduce", Name: "bad", Plan: func(s *mpi.Schedule) bool { plan(s); return true }}))
			expectCause(t, err, mpi.ErrInvalid, "Allreduce", words)
		}
	}
}

func TestAScheduleAndItsSpansServeOnlyTheirOwnPlan(t *testing.T) {
	kept, span := new(mpi.Schedule), mpi.Span{}
	err := mpi.RunLocal(t.Context(), 1, func(ctx context.Context, world *mpi.Comm) error {
		if err := mpi.Bcast(ctx, world, make([]int, 9), 0); err != nil {
			return err
		}
		return mpi.Bcast(ctx, world, make([]int, 2), 0)
	}, mpi.WithEnv(nil), mpi.WithAlgorithm(mpi.Algorithm{Collective: "bcast", Name: "keeper", Plan: func(s *mpi.Schedule) bool {
		kept.Recv(kept.Scratch(kept.Size()), kept.Node(kept.Rank()))
		kept.Wait()
		s.Copy(span, span)
		kept, span = s, s.Out()
		return true
	}}))
	expectCause(t, err, mpi.ErrInvalid, `"keeper"`, "not of this schedule")
}

func TestBadChoicesOfAlgorithmsStopTheStart(t *testing.T) {
	for words, opt := range map[string]mpi.Option{
		"not one of the collectives": mpi.WithAlgorithm(mpi.Algorithm{Collective: "gatherv", Name: "mine", Plan: plainBcast}),
		"needs a Name":               mpi.WithAlgorithm(mpi.Algorithm{Collective: "bcast", Plan: plainBcast}),
		"and a Plan":                 mpi.WithAlgorithm(mpi.Algorithm{Collective: "bcast", Name: "mine"}),
		"only doubling, halving":     mpi.WithCollectives("allreduce=fastest"),
		`no algorithm "shared"`:      mpi.WithCollectives("bcast=shared"),
		`no algorithm ""`:            mpi.WithCollectives("bcast="),
		`"sum" is not one`:           mpi.WithCollectives("sum=ring"),
		"RAILYARD_COLLECTIVES":       mpi.WithEnv([]string{"RAILYARD_COLLECTIVES=ring"}),
		"RAILYARD_REPRODUCIBLE":      mpi.WithEnv([]string{"RAILYARD_REPRODUCIBLE=perhaps"}),
	} {
		_, err := mpi.Init(t.Context(), mpi.WithEnv(nil), mpi.WithTransports("self"), opt)
		expectCause(t, err, mpi.ErrInvalid, words)
		expectCause(t, mpi.RunLocal(t.Context(), 2, func(context.Context, *mpi.Comm) error { return nil }, mpi.WithEnv(nil), opt), mpi.ErrInvalid, words)
	}
}

func TestTheDumpShowsTheAlgorithm(t *testing.T) {
	for want, opt := range map[string]mpi.Option{
		"halving": mpi.WithEnv([]string{"RAILYARD_COLLECTIVES= Flat , AllReduce = HALVING ,"}),
		"hub":     mpi.WithCollectives("allreduce=hub,auto"),
		"line":    mpi.WithAlgorithm(mpi.Algorithm{Collective: "allreduce", Name: "line", Plan: lineAllreduce}),
	} {
		mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
			buf := make([]int, 8)
			if world.Rank() == 1 {
				return errors.Join(lastOf2(mpi.Recv[byte](ctx, world, nil, 0, 0)), mpi.Allreduce(ctx, world, buf, buf, mpi.Sum))
			}
			return inParallel(2, func(i int) error {
				if i == 0 {
					return mpi.Allreduce(ctx, world, buf, buf, mpi.Sum)
				}
				dumpWhen(ctx, world, func(s mpi.Snapshot) bool { return strings.Contains(s.String(), "(algorithm "+want+")") })
				return mpi.Send[byte](ctx, world, nil, 1, 0)
			})
		}, mpitest.Options(mpi.WithEnv(nil), opt))
	}
}

// A message to another peer would open another connection, which makes a job slow to start.
func TestTheFirstBarrierOnANodeHasEachRankTalkToOnePeer(t *testing.T) {
	err := mpi.RunLocal(t.Context(), 8, func(ctx context.Context, world *mpi.Comm) error {
		if err := world.Barrier(ctx); err != nil {
			return err
		}
		if sent := world.Runtime().Stats().MessagesSent; world.Rank() > 0 && sent != 1 {
			return fmt.Errorf("it sent %d messages", sent)
		}
		return nil
	}, mpi.WithEnv(nil))
	expectCause(t, err, nil)
}

// onRanksWith runs ranks that each have their own options, over loopback.
func onRanksWith(t *testing.T, ranks int, opts func(rank int) []mpi.Option, fn func(context.Context, *mpi.Comm) error) error {
	interfaces, err := net.Interfaces()
	loopback := slices.IndexFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagLoopback != 0 })
	if loopback < 0 {
		t.Skipf("there is no loopback interface: %v", err)
	}
	var all [][]mpi.Option
	for rank := range ranks {
		all = append(all, slices.Concat(opts(rank), []mpi.Option{mpi.WithInterfaces(interfaces[loopback].Name)}))
	}
	runtimes, errs := initRanks(t, all...)
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return inParallel(ranks, func(rank int) error {
		return errors.Join(fn(t.Context(), runtimes[rank].World()), runtimes[rank].Close(t.Context()))
	})
}

func TestRanksThatDifferInTheirAlgorithmsAreTold(t *testing.T) {
	for _, opt := range []mpi.Option{
		mpi.WithCollectives("allreduce=hub"), mpi.WithCollectives("flat"), mpi.WithReproducible(true),
		mpi.WithAlgorithm(mpi.Algorithm{Collective: "allreduce", Name: "line", Plan: lineAllreduce}),
	} {
		err := onRanksWith(t, 3, func(rank int) []mpi.Option { return []mpi.Option{opt}[:rank%2] }, func(ctx context.Context, world *mpi.Comm) error {
			return lastOf2(mpi.AllreduceOne(ctx, world, 1, mpi.Sum))
		})
		expectCause(t, err, mpi.ErrInvalid, "other settings for its algorithm")
	}
}

// sumsOfNoise returns the results of reductions whose bits show how their operands were grouped.
func sumsOfNoise(ctx context.Context, c *mpi.Comm) (all []float32, err error) {
	random := rand.New(rand.NewPCG(1, uint64(c.Rank())))
	for _, each := range []int{4, 300, 30_000, 4} {
		send := make([]float32, each*c.Size())
		for i := range send {
			send[i] = random.Float32() * float32(random.IntN(1000))
		}
		sums, atRoot, block, prefix := make([]float32, len(send)), make([]float32, len(send)), make([]float32, each), make([]float32, len(send))
		err = errors.Join(err, mpi.Allreduce(ctx, c, send, sums, mpi.Sum), mpi.Reduce(ctx, c, send, atRoot, mpi.Sum, 2),
			mpi.ReduceScatter(ctx, c, send, block, mpi.Sum), mpi.Scan(ctx, c, send, prefix, mpi.Sum))
		all = slices.Concat(all, sums, atRoot, block, prefix)
	}
	return all, err
}

func TestReproducibleSumsHaveTheSameBitsOnAnyNodes(t *testing.T) {
	sumsOn := func(nodes string, reproducible bool) []float32 {
		results := make([][]float32, len(nodes))
		expectCause(t, onRanksWith(t, len(nodes), func(rank int) []mpi.Option {
			return []mpi.Option{mpi.WithNode(fmt.Sprintf("node-%c", nodes[rank])), mpi.WithReproducible(reproducible)}
		}, func(ctx context.Context, world *mpi.Comm) (err error) {
			results[world.Rank()], err = sumsOfNoise(ctx, world)
			return err
		}), nil)
		return slices.Concat(results...)
	}
	want := sumsOn("aaaaaa", true)
	for _, nodes := range []string{"aaabbb", "ababab", "abbbbc", "abcdef"} {
		if err := sameElements(sumsOn(nodes, true), want); err != nil {
			t.Errorf("on %s: %v", nodes, err)
		}
	}
	if slices.Equal(sumsOn("aaabbb", false), want) {
		t.Error("the sums do not show their grouping, so this test proves nothing")
	}
}
