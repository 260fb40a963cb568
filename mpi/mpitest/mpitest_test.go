package mpitest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// A witness is a test whose failure is recorded and not reported.
type witness struct {
	*testing.T
	said strings.Builder
}

func (w *witness) Logf(format string, args ...any) { fmt.Fprintf(&w.said, format+"\n", args...) }
func (w *witness) Fatal(args ...any)               { w.Fatalf("%s", fmt.Sprint(args...)) }
func (w *witness) Fatalf(format string, args ...any) {
	w.Logf("FATAL "+format, args...)
	runtime.Goexit()
}

// mustFail checks that Run ends its test, saying each of the words.
func mustFail(t *testing.T, ranks int, fn func(context.Context, *mpi.Comm) error, opts []mpitest.Option, words ...string) {
	t.Helper()
	w, done := &witness{T: t}, make(chan struct{})
	go func() {
		defer close(done)
		mpitest.Run(w, ranks, fn, opts...)
	}()
	<-done
	for _, word := range append(words, "FATAL") {
		if !strings.Contains(w.said.String(), word) {
			t.Errorf("the report lacks %q:\n%s", word, &w.said)
		}
	}
}

func bothWays(t *testing.T, test func(t *testing.T, way mpitest.Option)) {
	t.Parallel()
	t.Run("goroutines", func(t *testing.T) { t.Parallel(); test(t, mpitest.Option{}) })
	t.Run("processes (a|b)/c+", func(t *testing.T) { t.Parallel(); test(t, mpitest.Processes()) })
}

func receiveFrom(ctx context.Context, c *mpi.Comm, source int) error {
	_, err := mpi.Recv(ctx, c, []int{}, source, 4242)
	return err
}

func TestEachCallRunsItsOwnFunctionWithItsOwnSettings(t *testing.T) {
	bothWays(t, func(t *testing.T, way mpitest.Option) {
		for ranks := 1; ranks <= 3; ranks++ {
			node := fmt.Sprint("node", ranks)
			mpitest.Run(t, ranks, func(ctx context.Context, c *mpi.Comm) error {
				if got := c.Runtime().Node(0); c.Size() != ranks || got != node || len(c.Runtime().Transports()) != 2 {
					return fmt.Errorf("size %d, node %s, transports %v", c.Size(), got, c.Runtime().Transports())
				}
				return c.Barrier(ctx)
			}, way, mpitest.Env("RAILYARD_NODE="+node), mpitest.Options(mpi.WithTransports("tcp")))
		}
	})
}

func TestProcessesAreReal(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		pid, peer := []int{os.Getpid()}, 1-c.Rank()
		if _, err := mpi.SendrecvReplace(ctx, c, pid, peer, 0, peer, 0); err != nil {
			return err
		}
		if pid[0] == os.Getpid() || runtime.GOMAXPROCS(0) != 5 {
			return fmt.Errorf("pids %d and %d, GOMAXPROCS %d", pid[0], os.Getpid(), runtime.GOMAXPROCS(0))
		}
		return nil
	}, mpitest.Processes(), mpitest.Env("GOMAXPROCS=5"))
}

func TestAFailureNamesItsRank(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error": func() error { return errors.New("wrong sum") },
		"panic": func() error { panic("wrong sum") },
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, way mpitest.Option) {
				mustFail(t, 3, func(ctx context.Context, c *mpi.Comm) error {
					if c.Rank() == 1 {
						return fail()
					}
					return receiveFrom(ctx, c, 1)
				}, []mpitest.Option{way}, "FATAL rank 1", "wrong sum")
			})
		})
	}
}

func TestAnErrorGivenToTheTestInAProcessFailsIt(t *testing.T) {
	mustFail(t, 2, func(_ context.Context, c *mpi.Comm) error {
		if c.Rank() == 1 {
			t.Error("said in a rank")
		}
		return nil
	}, []mpitest.Option{mpitest.Processes()}, "FATAL rank 1", "said in a rank")
}

func TestAHangPrintsWhatEachRankWaitsFor(t *testing.T) {
	bothWays(t, func(t *testing.T, way mpitest.Option) {
		mustFail(t, 2, func(ctx context.Context, c *mpi.Comm) error { return receiveFrom(ctx, c, 1-c.Rank()) },
			[]mpitest.Option{way, mpitest.Timeout(2 * time.Second)}, "hung", "rank 0: is still running", "rank 1: is still running", "4242")
	})
}

func TestARankMayBeExpectedToDie(t *testing.T) {
	job := func(survivorsError error) func(context.Context, *mpi.Comm) error {
		return func(ctx context.Context, c *mpi.Comm) error {
			if c.Rank() == 2 {
				mpitest.Die(ctx)
			}
			if err := receiveFrom(ctx, c, 2); !errors.Is(err, mpi.ErrPeerFailed) {
				return fmt.Errorf("a receive from the dead gave %w", err)
			}
			if c.Rank() == 0 {
				return survivorsError
			}
			return nil
		}
	}
	quiet := mpitest.Env("RAILYARD_LOG=off")
	bothWays(t, func(t *testing.T, way mpitest.Option) {
		mpitest.Run(t, 3, job(nil), way, quiet, mpitest.ExpectDeath(2))
		t.Run("survivor fails", func(t *testing.T) {
			mustFail(t, 3, job(errors.New("lost heart")), []mpitest.Option{way, quiet, mpitest.ExpectDeath(2)}, "FATAL rank 0: lost heart")
		})
		t.Run("lives", func(t *testing.T) {
			mustFail(t, 3, job(nil), []mpitest.Option{way, quiet, mpitest.ExpectDeath(1, 2)}, "FATAL rank 1 was expected to die")
		})
		t.Run("unexpected", func(t *testing.T) { mustFail(t, 3, job(nil), []mpitest.Option{way, quiet}, "FATAL rank 2") })
	})
}

func TestWhatARankLeavesBehindFailsTheTest(t *testing.T) {
	for report, leave := range map[string]func(context.Context, *mpi.Comm) error{
		"requests never waited on": func(_ context.Context, c *mpi.Comm) error {
			if c.Rank() == 1 {
				mpi.Irecv(c, []int{0}, 1, 0)
			}
			return nil
		},
		"messages never received": func(ctx context.Context, c *mpi.Comm) error {
			if c.Rank() == 0 {
				return errors.Join(mpi.Send(ctx, c, []int{0}, 1, 0), mpi.Send(ctx, c, []int{}, 1, 4242))
			}
			return receiveFrom(ctx, c, 0)
		},
	} {
		t.Run(report, func(t *testing.T) {
			bothWays(t, func(t *testing.T, way mpitest.Option) {
				mustFail(t, 2, leave, []mpitest.Option{way}, "FATAL rank 1", report)
			})
		})
	}
}

func TestLeavingSomethingBehindIsNoDeath(t *testing.T) {
	bothWays(t, func(t *testing.T, way mpitest.Option) {
		mustFail(t, 1, func(_ context.Context, c *mpi.Comm) error {
			mpi.Irecv(c, []int{0}, 0, 0)
			return nil
		}, []mpitest.Option{way, mpitest.ExpectDeath(0)}, "expected to die")
	})
}

func TestARankThatClosesItselfJudgesWhatItLeft(t *testing.T) {
	bothWays(t, func(t *testing.T, way mpitest.Option) {
		mpitest.Run(t, 1, func(ctx context.Context, c *mpi.Comm) error {
			mpi.Irecv(c, []int{0}, 0, 0)
			if err := c.Runtime().Close(ctx); !errors.Is(err, mpi.ErrUnfinished) {
				return fmt.Errorf("it was closed with %w", err)
			}
			return nil
		}, way)
	})
}

func TestAProcessThatNeverReachesTheCallFailsTheTest(t *testing.T) {
	if os.Getenv("STRAY") != "" {
		return
	}
	mustFail(t, 1, func(context.Context, *mpi.Comm) error { return nil },
		[]mpitest.Option{mpitest.Processes(), mpitest.Env("STRAY=1")}, "did not get as far")
}

func TestBadArgumentsFailTheTest(t *testing.T) {
	idle := func(context.Context, *mpi.Comm) error { return nil }
	mustFail(t, 0, idle, nil, "not 0")
	mustFail(t, 1, nil, nil, "nil")
	mustFail(t, 1, idle, []mpitest.Option{mpitest.ExpectDeath(1)}, "no rank 1")
	mustFail(t, 1, idle, []mpitest.Option{mpitest.Env("X")}, "NAME=value")
	mustFail(t, 1, idle, []mpitest.Option{mpitest.Timeout(0)}, "positive")
}
